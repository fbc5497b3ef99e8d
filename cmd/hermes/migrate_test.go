package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/realtest"
	"hermes/internal/store/session"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

// pythonLayouts are the full-text indexes of the Python Hermes's schemas to 10, to 22, and after.
func pythonLayouts() map[string]string {
	return map[string]string{
		"external": `CREATE VIRTUAL TABLE messages_fts USING fts5(content, content=messages, content_rowid=id);
			CREATE TRIGGER messages_fts_insert AFTER INSERT ON messages BEGIN INSERT INTO messages_fts(rowid, content) VALUES (new.id, new.content); END;`,
		"inline": `CREATE VIRTUAL TABLE messages_fts USING fts5(content);
			CREATE VIRTUAL TABLE messages_fts_trigram USING fts5(content, tokenize='trigram');
			CREATE TRIGGER messages_fts_insert AFTER INSERT ON messages BEGIN
				INSERT INTO messages_fts(rowid, content) VALUES (new.id, new.content);
				INSERT INTO messages_fts_trigram(rowid, content) VALUES (new.id, new.content); END;`,
		"view": `CREATE VIEW messages_fts_src AS SELECT id, substr(content, 1, 8192) AS content, tool_name, tool_calls FROM messages;
			CREATE VIRTUAL TABLE messages_fts USING fts5(content, tool_name, tool_calls, content='messages_fts_src', content_rowid='id');
			CREATE TRIGGER messages_fts_insert AFTER INSERT ON messages BEGIN
				INSERT INTO messages_fts(rowid, content, tool_name, tool_calls) VALUES (new.id, substr(new.content, 1, 8192), new.tool_name, new.tool_calls); END;`,
	}
}

// inherit makes a database as the Python Hermes would, with the session "old" and so many messages in "bulk".
func (u *user) inherit(layout string, bulk int) {
	u.sql("PRAGMA journal_mode=WAL;" + session.PythonTables + pythonLayouts()[layout] + fmt.Sprintf(`
		INSERT INTO sessions (id, source, started_at) VALUES ('old', 'cli', 1), ('bulk', 'cli', 2);
		INSERT INTO messages (session_id, role, content, timestamp) VALUES ('old', 'user', '备份 the replica', 1), ('old', 'assistant', 'It is saved.', 2),
			('old', 'user', char(0) || 'json:[{"type":"text","text":"a picture of the rack"}]', 3), ('old', 'assistant', 'Tidy.', 4);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO messages (session_id, role, content, timestamp) SELECT 'bulk', 'user', 'filler' || i || ' of a disk that is nearly full, and more words', i FROM n`, bulk))
}

func sqlIn(t *testing.T, path, query string) string {
	t.Helper()
	output, err := exec.Command(realtest.Program(t, "sqlite3"), path, query).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", query, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestAPythonHomeIsBackedUpAndCarriedOn(t *testing.T) {
	for layout := range pythonLayouts() {
		t.Run(layout, func(t *testing.T) {
			u := newUser(t, say("Carried on."))
			u.inherit(layout, 1)
			u.write(u.home+"/memories/MEMORY.md", "db7 is the replica")
			const everything = "SELECT sql FROM sqlite_schema; SELECT id, hex(content) FROM messages"
			before := u.sql(everything)
			u.run("-r", "old", "-z", "and now?")
			contains(t, string(u.lastRequest().Body), "备份 the replica", "a picture of the rack")
			equal(t, sqlIn(t, u.home+"/backups/python-hermes/state.db", everything), before)
			equal(t, u.read(u.home+"/backups/python-hermes/memories/MEMORY.md"), "db7 is the replica")
			for range 2 {
				contains(t, u.run("sessions", "search", "备份").stdout, "old")
				equal(t, u.sql("SELECT count(*) FROM messages_fts WHERE messages_fts MATCH 'carried OR replica'"), "2")
				u.run("sessions", "repair")
			}
		})
	}
}

func TestNothingIsAdoptedWithoutItsBackup(t *testing.T) {
	u := newUser(t)
	u.inherit("external", 1)
	u.write(u.home+"/backups", "not a folder")
	contains(t, u.exits(1, "-z", "hello").stderr, "backed up before its first change")
	lacks(t, u.sql("SELECT sql FROM sqlite_schema"), "go_")
}

func TestALargeHistoryIsIndexedInTheBackgroundThroughAKill(t *testing.T) {
	u := newUser(t)
	u.inherit("external", 12_000)
	contains(t, u.run("status").stdout, "Search index", "0% done", "state.db")
	mark := func() string { return u.sql("SELECT message_id FROM go_words_mark") }
	gateway := u.command("gateway")
	wait := u.start(gateway)
	eventually(t, "indexing has begun", func() bool { return mark() != "0" })
	_ = gateway.Process.Kill()
	wait()
	u.run("sessions", "index")
	equal(t, mark(), "12004")
	equal(t, u.sql("SELECT count(*) FROM go_words WHERE go_words MATCH 'disk'"), "12000")
}

func TestChatsCarryOnInTheirPythonSessions(t *testing.T) {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.inherit("inline", 1)
	b.settle("session_reset: {mode: idle}")
	b.write(b.home+"/sessions/sessions.json", fmt.Sprintf(`{"_README": "a note", "k": {"session_key": "agent:main:telegram:dm:%[1]s", "session_id": "old",
		"updated_at": %[2]q, "origin": {"platform": "telegram", "chat_id": %[1]q, "chat_type": "dm", "user_id": %[1]q, "thread_id": null}}}`,
		b.direct(owner), time.Now().Add(-time.Minute).Format("2006-01-02T15:04:05.000000")))

	b.write(b.home+"/gateway.pid", `{"pid": 4242, "kind": "hermes-gateway", "argv": ["gateway", "run"]}`)
	theirs := flock.New(b.home + "/gateway.lock")
	if err := theirs.Lock(); err != nil {
		t.Fatal(err)
	}
	contains(t, b.exits(1, "gateway").stderr, "the Python Hermes's gateway", "4242")
	theirs.Close()

	b.launch()
	b.asks(owner, "say one", "one")
	contains(t, string(b.lastRequest().Body), "It is saved.")
	b.asks(owner, "/new", "Started session")
	b.stop(syscall.SIGTERM)
	b.launch()
	b.asks(owner, "say two", "two")
	lacks(t, string(b.lastRequest().Body), "It is saved.")
}

func TestMigrateReportsAndTakesOver(t *testing.T) {
	u := newUser(t)
	u.inherit("inline", 1)
	root := filepath.Dir(u.home)
	unit, python := root+"/.config/systemd/user/hermes-gateway.service", root+"/venv/hermes"
	u.write(unit, "[Service]\nExecStart=/venv/bin/python -m hermes_cli.main gateway run\n")
	u.write(python, "#!/usr/bin/python3\nfrom hermes_cli.main import main\n")
	u.script("../.local/bin/dba", "exec "+python+` -p dba "$@"`)
	u.write(root+"/.local/bin/other", "#!/bin/sh\nexec /bin/ls -p dba \"$@\"\n")
	if err := os.Symlink(python, root+"/.local/bin/hermes"); err != nil {
		t.Fatal(err)
	}
	for _, program := range []string{"systemctl", "loginctl"} {
		u.script("../bin/"+program, `echo "$@" >>"$HOME/calls"; echo active`)
	}
	u.env = append(u.env, "PATH="+root+"/bin:"+os.Getenv("PATH"))
	u.write(u.home+"/.env", "WHATSAPP_ENABLED=true")
	u.write(u.home+"/tools/pager.py", "")
	u.write(u.home+"/skills/SOUL.md", "You are a DBA.")
	u.write(u.home+"/profiles/dba/config.yaml", "terminal: {backed: ssh}")
	before := u.sql("SELECT sql FROM sqlite_schema")

	contains(t, u.exits(1, "migrate", "--dry-run").stdout, "sessions: 2", "messages: 5", "whatsapp", "pager.py", "plugins/pager/__init__.py", "skills/SOUL.md",
		"did you mean terminal.backend", "hermes -p dba config edit", unit, ".local/bin/dba", ".local/bin/hermes")
	equal(t, u.sql("SELECT sql FROM sqlite_schema"), before)
	contains(t, u.exits(1, "migrate", "--yes").stderr, "profile dba cannot run")
	contains(t, u.read(unit), "hermes_cli.main")

	u.write(u.home+"/profiles/dba/config.yaml", u.read(u.home+"/config.yaml"))
	contains(t, u.run("migrate").stdout, "Left as it is", "backups/python-hermes")
	lacks(t, u.run("migrate", "--yes").stdout, "bin/other")
	contains(t, u.read(unit), binary)
	contains(t, u.read(root+"/calls"), "restart hermes-gateway.service")
	contains(t, u.read(root+"/.local/bin/hermes-python"), "hermes_cli")
	lacks(t, u.run("migrate").stdout, "starts the Python Hermes")
	u.program = root + "/.local/bin/dba"
	contains(t, u.run("status").stdout, "profiles/dba")
}

func TestRepairSalvagesADamagedDatabase(t *testing.T) {
	for name, harm := range map[string]func(data []byte) []byte{
		"overwritten": func(data []byte) []byte {
			page := strings.Index(string(data), "filler700 of") / 4096 * 4096
			copy(data[page:], strings.Repeat("garbage!", 512))
			return data
		},
		"cut short": func(data []byte) []byte { return data[:strings.Index(string(data), "filler1450 of")/4096*4096] },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, say("Hello."))
			u.inherit("external", 1500)
			damaged := string(harm([]byte(u.read(u.home + "/state.db"))))
			u.write(u.home+"/state.db", damaged)
			contains(t, u.run("sessions", "repair").stdout, "messages: saved 1", "the others cannot be read", "A new state.db")
			equal(t, u.sql("PRAGMA integrity_check; SELECT count(*) BETWEEN 1350 AND 1503 FROM messages"), "ok\n1")
			contains(t, u.run("sessions", "search", "filler1300").stdout, "bulk")
			contains(t, u.run("sessions", "show", "old").stdout, "a picture of the rack")
			kept, _ := filepath.Glob(u.home + "/backups/damaged-*/state.db")
			equal(t, len(kept) == 1 && u.read(kept[0]) == damaged, true)
			u.run("-z", "hi")
		})
	}
}
