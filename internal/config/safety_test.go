package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestGrantsComeBackWordForWord(t *testing.T) {
	grants := []string{"[local] rm -r ${HOME}/a, b # c", "[local] cat <<E\n  'x': \"y\"\nE"}
	for before, kept := range map[string][]string{
		"# mine\n":                       nil,
		"command_allowlist: [] # mine\n": nil,
		"command_allowlist: SQL DROP, disk copy # mine\n":                     {"SQL DROP", "disk copy"},
		"command_allowlist: [SQL DROP] # mine\n":                              {"SQL DROP"},
		"command_allowlist:\r\n  # mine\r\n  - SQL DROP\r\ntimezone: UTC\r\n": {"SQL DROP"},
	} {
		home, env := Home{Dir: t.TempDir()}, Env{"HOME": "/home/u"}
		if err := os.WriteFile(home.ConfigPath(), []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, grant := range grants {
			if err := AddGrant(home, env, grant); err != nil {
				t.Fatalf("%q: %v", before, err)
			}
		}
		after, _ := os.ReadFile(home.ConfigPath())
		c, err := Load(home, env)
		if err != nil || !slices.Equal(c.CommandAllowlist, append(kept, grants...)) || !strings.Contains(string(after), "# mine") {
			t.Errorf("%q became %q: %v", before, after, err)
		}
	}
}
