package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
)

func answerOK(llmtest.Request) llmtest.Reply { return say("Ok.") }

func TestSessionCommands(t *testing.T) {
	u := newUserOf(t, answerOK)
	u.write(filepath.Join(u.home, "state.db"), "")
	u.run("-z", "fix issue #2\nin detail")
	u.run("-z", "fix issue #2")
	u.run("-z", "检查备份", "--source", "tool")
	ids := strings.Fields(u.sql(`SELECT id FROM sessions ORDER BY started_at`))
	equal(t, u.sql(`SELECT title FROM sessions ORDER BY started_at`), "fix issue 2\nfix issue 2 ("+ids[1][16:]+")\n检查备份")
	contains(t, u.run("sessions", "list").stdout, ids[0], ids[1])
	lacks(t, u.run("sessions", "list").stdout, ids[2])
	contains(t, u.run("sessions", "list", "--source", "tool").stdout, "检查备份")
	contains(t, u.run("sessions", "show", ids[0][:21]).stdout, "in detail", "Ok.")
	contains(t, u.run("logs", "--session", ids[0]).stdout, "turn started", "in detail")
	contains(t, u.exits(1, "sessions", "show", "2").stderr, "several")

	u.run("sessions", "rename", ids[0], "Disk", "report")
	contains(t, u.exits(1, "sessions", "rename", ids[1], "Disk report").stderr, ids[0])
	contains(t, u.run("--resume", "disk report", "-z", "more").stderr, ids[0])
	contains(t, u.run("-c", "-z", "more").stderr, ids[0])

	u.run("sessions", "export", "all.jsonl", "--session-id", ids[0])
	var exported struct {
		Title    string
		Messages []struct{ Role, Content string }
	}
	if err := json.Unmarshal([]byte(u.read("all.jsonl")), &exported); err != nil || exported.Title != "Disk report" || len(exported.Messages) != 6 {
		t.Errorf("exported %+v: %v", exported, err)
	}

	contains(t, u.exits(1, "sessions", "delete", ids[0]).stderr, "--yes")
	u.run("sessions", "delete", ids[0], "--yes")
	u.sql(`UPDATE sessions SET started_at = 1, ended_at = nullif(source = 'tool', 0)`)
	contains(t, u.run("sessions", "prune", "--yes").stdout, "1 sessions")
	equal(t, u.sql(`SELECT DISTINCT session_id FROM messages UNION SELECT session_id FROM go_session_state`), ids[1])
	equal(t, u.sql(`SELECT count(*) FROM messages_fts WHERE messages_fts MATCH 'detail'`), "0")
	contains(t, strings.Join(strings.Fields(u.run("sessions", "stats").stdout), " "), "cli 1 2 0")
}

func TestManyProcessesShareANewHome(t *testing.T) {
	u := newUserOf(t, answerOK)
	var waits []func() result
	for range 12 {
		waits = append(waits, u.start(u.command("-z", "the same task")))
	}
	for _, wait := range waits {
		if got := wait(); got.code != 0 {
			t.Error(got.stderr)
		}
	}
	equal(t, u.sql(`SELECT count(DISTINCT title), sum(message_count), (SELECT count(*) FROM go_prompts) FROM sessions`), "12|24|1")
}

func TestADamagedDatabaseIsNamedAndLeftAlone(t *testing.T) {
	u := newUserOf(t, answerOK)
	path, junk := filepath.Join(u.home, "state.db"), strings.Repeat("not a database", 1000)
	u.write(path, junk)
	contains(t, u.exits(1, "-z", "hi").stderr, path, "damaged")
	equal(t, u.read(path), junk)
}

func TestFilesArePrivate(t *testing.T) {
	var u *user
	u = newUserOf(t, func(llmtest.Request) llmtest.Reply {
		checked := 0
		_ = filepath.Walk(u.home, func(path string, info os.FileInfo, err error) error {
			if checked++; err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			return nil
		})
		return say(strings.Repeat("x", checked))
	})
	contains(t, u.run("-z", "hi").stdout, "xxxxxxx")
}

func TestAnExportNeverReplacesTheAgentsOwnFiles(t *testing.T) {
	u := newUserOf(t, answerOK)
	u.run("-z", "keep me")
	_ = os.Symlink(u.home, u.path("link"))
	for _, name := range []string{"../.hermes/state.db", "link/state.db", "link/state.db-wal", "link/config.yaml", "link/.env", "link/SOUL.md"} {
		contains(t, u.exits(1, "sessions", "export", name).stderr, "own data")
	}
	u.run("sessions", "export", "link/all.jsonl")
	contains(t, u.read("link/all.jsonl"), "keep me")
}
