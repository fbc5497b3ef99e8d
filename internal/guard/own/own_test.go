package own

import "testing"

func TestForbids(t *testing.T) {
	main := Files{Root: "/h/.hermes", Dir: "/h/.hermes", Elsewhere: []string{"/vault/env"}}
	dba := Files{Root: "/h/.hermes", Dir: "/h/.hermes/profiles/dba"}
	for _, c := range []struct {
		file            string
		forMain, forDBA bool
	}{
		{"/h/.hermes/.env", true, true},
		{"/h/.hermes/.ENV.bak", true, true},
		{"/h/.hermes/state.db-wal", true, true},
		{"/h/.hermes/kanban/boards/a/kanban.db", true, true},
		{"/h/.hermes/mcp-tokens/a.json", true, true},
		{"/h/.hermes/SOUL.md", false, true},
		{"/h/.hermes/workspace/app.db", false, true},
		{"/h/.hermes/profiles/dba/SOUL.md", true, false},
		{"/h/.hermes/profiles/dba/auth.json", true, true},
		{"/h/.hermes/profiles/dba2/SOUL.md", true, true},
		{"/h/.hermes/profiles", false, false},
		{"/h/.hermes", false, false},
		{"/h/.hermes-notes/.env", false, false},
		{"/vault/env", true, false},
	} {
		if got := main.Forbids(c.file) != ""; got != c.forMain {
			t.Errorf("default, %s: forbidden is %v", c.file, got)
		}
		if got := dba.Forbids(c.file) != ""; got != c.forDBA {
			t.Errorf("dba, %s: forbidden is %v", c.file, got)
		}
	}
}
