package advisory

import (
	"strings"
	"testing"
)

func TestPackagesOfCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @scope/server@1.2.3 /srv":            "npm @scope/server 1.2.3",
		"/usr/bin/npx --registry r server@latest":    "npm server",
		"npx --package=real@^2 other":                "npm real",
		"pnpm dlx server@0.1.0-rc.1":                 "npm server 0.1.0-rc.1",
		"uvx --python 3.12 mcp-server-git==2025.1.2": "PyPI mcp-server-git 2025.1.2",
		"uv tool run --from tool[cli]@1.0 other":     "PyPI tool 1.0",
		"pipx run tool>=2":                           "PyPI tool",
		"npx ./server.js":                            "",
		"npx github:owner/repo":                      "",
		"uvx --from git+https://example.com/r x":     "",
		"uv run server.py":                           "",
		"npx":                                        "",
	} {
		words := strings.Fields(line)
		p, _ := packageOf(words[0], words[1:])
		if got := strings.TrimSpace(p.Ecosystem + " " + p.String()); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
