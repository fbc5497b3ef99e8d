package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open makes a store in a database that script has prepared.
func open(t *testing.T, path, script string) *Store {
	t.Helper()
	db, err := statedb.Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	check(t, db.Write(func(tx *statedb.Tx) error { tx.Script(script); return nil }))
	store, err := Open(db)
	check(t, err)
	return store
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "odd ?#% name", "state.db") }

func begin(t testing.TB, s *Store, id, text string) {
	t.Helper()
	check(t, s.BeginTurn(Opening{ID: id, Source: "cli"}, &turn.Message{From: turn.User, Text: text, Time: time.Now()}))
}

func TestMessagesComeBackAsStored(t *testing.T) {
	s := open(t, tempPath(t), "")
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", structured, structured + `["x"]`, "a\x00b", "备份 <&>"}))
	sessions := 0
	proptest.Check(t, func(r *rapid.T) {
		sessions++
		id := fmt.Sprint("s", sessions)
		begin(t, s, id, text.Draw(r, "first"))
		want := turn.Message{From: turn.Assistant, Text: text.Draw(r, "text"), Model: "m", Finish: turn.FinishStop,
			Time: time.UnixMicro(rapid.Int64Range(1, 4e15).Draw(r, "time"))}
		if rapid.Bool().Draw(r, "rich") {
			want.Images = []turn.Image{{URL: "data:image/png;base64,AA=="}}
			want.Calls = []turn.ToolCall{{ID: "c", Name: "n", Arguments: text.Draw(r, "arguments"), Extra: json.RawMessage(`{"sig":"<x>"}`)}}
			want.Reasoning = turn.Reasoning{Text: "why", Echo: rapid.Bool().Draw(r, "echo"), Details: json.RawMessage(`[ 1]`), Items: json.RawMessage(`[2]`)}
		}
		check(t, s.Append(id, &want))
		got, err := s.Messages(id)
		check(t, err)
		if !reflect.DeepEqual(got[1], want) {
			r.Fatalf("got %#v, want %#v", got[1], want)
		}
	})
}

// inlineIndex is the layout of upstream's schemas 11 to 22.
const inlineIndex = `CREATE VIRTUAL TABLE messages_fts USING fts5(content);
	CREATE VIRTUAL TABLE messages_fts_trigram USING fts5(content, tokenize='trigram');
	CREATE TRIGGER messages_fts_insert AFTER INSERT ON messages BEGIN
		INSERT INTO messages_fts(rowid, content) VALUES (new.id, new.content);
		INSERT INTO messages_fts_trigram(rowid, content) VALUES (new.id, new.content);
	END;`

func TestUpstreamLineagesAndRows(t *testing.T) {
	s := open(t, tempPath(t), PythonTables+inlineIndex+`
		UPDATE schema_version SET version = 22;
		ALTER TABLE messages ADD COLUMN active INTEGER NOT NULL DEFAULT 1;
		ALTER TABLE messages ADD COLUMN compacted INTEGER NOT NULL DEFAULT 0;
		INSERT INTO sessions (id, source, title, parent_session_id, started_at, ended_at, end_reason, model_config) VALUES
			('one', 'cli', 'Backups', NULL, 1, 10, 'compression', NULL),
			('mismarked', 'cli', NULL, NULL, 0, NULL, NULL, '{"_delegate_from":"__orphaned__"}'),
			('helper', 'cli', NULL, 'one', 5, 6, NULL, NULL),
			('two', 'cli', 'Backups #2', 'one', 10, 30, 'cli_close', NULL),
			('branch', 'cli', NULL, 'two', 20, NULL, NULL, '{"_branched_from":"two"}');
		INSERT INTO messages (session_id, role, content, tool_calls, timestamp, active, compacted) VALUES
			('two', 'user', 'summarised', NULL, 11, 0, 1), ('two', 'user', 'undone', NULL, 12, 0, 0),
			('two', 'session_meta', NULL, NULL, 13, 1, 0),
			('two', 'assistant', NULL, '[{"name":"terminal","arguments":"{}"}]', 14, 1, 0),
			('helper', 'user', 'later', NULL, 15, 1, 0)`)
	for _, name := range []string{"one", "Backups", "backups", "tw"} {
		if id, err := s.Resumable(name); id != "two" {
			t.Errorf("%q resumes %q: %v", name, id, err)
		}
	}
	if id, err := s.Latest("cli"); id != "two" {
		t.Errorf("the latest is %q: %v", id, err)
	}
	listed := func() (ids []string) {
		sessions, err := s.List(Scope{}, "", 10)
		check(t, err)
		for _, summary := range sessions {
			ids = append(ids, summary.ID)
		}
		return ids
	}
	if got := fmt.Sprint(listed()); got != "[branch two mismarked]" {
		t.Errorf("listed %s", got)
	}
	if messages, _ := s.Messages("two"); len(messages) != 1 || messages[0].Calls[0].Name != "terminal" {
		t.Errorf("replayed %+v", messages)
	}
	if messages, _ := s.Transcript("two"); len(messages) != 2 || messages[0].Text != "summarised" {
		t.Errorf("showed %+v", messages)
	}
	if version, _ := s.text(`SELECT group_concat(version) FROM schema_version`); version != "22" {
		t.Errorf("upstream's version became %s", version)
	}
	check(t, s.Delete("two"))
	if got := fmt.Sprint(listed()); got != "[branch mismarked]" {
		t.Errorf("after the delete, listed %s", got)
	}
}

func TestADamagedIndexLosesNoMessageAndIsRebuilt(t *testing.T) {
	for layout, schema := range map[string]string{"ours": "", "inline": PythonTables + inlineIndex} {
		for _, damage := range []string{
			`UPDATE messages_fts_data SET block = x'ffffffffffffffffffff'`,
			`DROP TABLE messages_fts_config`,
			`DROP TABLE messages_fts_data`,
			`DROP TABLE messages_fts`,
		} {
			t.Run(layout+" "+damage, func(t *testing.T) {
				path := tempPath(t)
				first := open(t, path, schema)
				begin(t, first, "s", "needle one")
				check(t, first.exec(damage))
				s := open(t, path, "")
				begin(t, s, "s", "needle two")
				if messages, _ := s.Messages("s"); len(messages) != 2 || !s.IndexDamaged() {
					t.Fatalf("kept %d messages; damage noticed: %v", len(messages), s.IndexDamaged())
				}
				check(t, s.RebuildIndex())
				begin(t, s, "s", "needle three")
				if found, err := s.text(`SELECT count(*) FROM messages_fts WHERE messages_fts MATCH 'needle'`); found != "3" {
					t.Errorf("found %s: %v", found, err)
				}
			})
		}
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	s := open(t, tempPath(t), "")
	begin(t, s, "s", "hi")
	check(t, s.exec(`PRAGMA max_page_count = 1`))
	err := s.Append("s", &turn.Message{From: turn.User, Text: strings.Repeat("word ", 1e5), Time: time.Now()})
	if err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("got %v", err)
	}
	if messages, _ := s.Messages("s"); len(messages) != 1 {
		t.Errorf("%d messages", len(messages))
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	s := open(t, tempPath(t), "")
	check(t, s.exec(`UPDATE go_versions SET version = version + 1`))
	if _, err := Open(s.db); err == nil || !strings.Contains(err.Error(), "upgrade hermes") {
		t.Errorf("got %v", err)
	}
}

func TestOneTurnAtATime(t *testing.T) {
	s := open(t, tempPath(t), "")
	for range 2 {
		unlock, err := s.Lock("../a")
		check(t, err)
		if _, err := s.Lock("../a"); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
		unlock()
	}
}
