package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// forbidden says why one package, named from internal/, may not import another; or "" if it may.
func forbidden(from, to string) string {
	rows := []string{"atomicfile", "text", "config", "turn", "guard", "host", "store", "llm", "tool", "agent", "toolset", "profile", "job", "ops", "surface"}
	fromParts, toParts := strings.Split(from, "/"), strings.Split(to, "/")
	fromRow, toRow := slices.Index(rows, fromParts[0]), slices.Index(rows, toParts[0])
	siblings := fromRow == toRow && len(fromParts) > 1 && len(toParts) > 1 && fromParts[1] != toParts[1]
	switch {
	case strings.HasSuffix(from, "test"):
		return ""
	case strings.HasSuffix(to, "test"):
		return "test helpers stay out of the binary"
	case fromRow < 0 || toRow < 0:
		return "each package needs a row in the layout"
	case toRow > fromRow:
		return "lower rows reach upward only through data"
	case siblings && fromParts[0] == "surface" && fromParts[1] != "cli":
		return "only surface/cli knows the other surfaces"
	case isAdapter(from) && isAdapter(to):
		return "chat adapters do not import each other"
	case siblings && fromParts[0] == "toolset":
		return "a toolset reaches another only through the gate"
	}
	return ""
}

func isAdapter(name string) bool {
	rest, inGateway := strings.CutPrefix(name, "surface/gateway/")
	return inGateway && !strings.HasPrefix(rest, "platform")
}

// forbiddenStandard is forbidden for the standard library.
func forbiddenStandard(from, to string) string {
	row, _, _ := strings.Cut(from, "/")
	switch {
	case row == "toolset" && to == "os/exec":
		return "tools start processes only through a host"
	case row == "guard" && slices.Contains([]string{"os", "os/exec", "net/http"}, to):
		return "guards are pure decisions"
	}
	return ""
}

func TestImportsFollowTheLayers(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from := filepath.ToSlash(filepath.Dir(path))
		for _, spec := range file.Imports {
			to, _ := strconv.Unquote(spec.Path.Value)
			reason := forbiddenStandard(from, to)
			if ours, ok := strings.CutPrefix(to, "hermes/internal/"); ok {
				reason = forbidden(from, ours)
				checked++
			}
			if reason != "" {
				t.Errorf("%s imports %s, but %s", path, to, reason)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestTheRulesCatchViolations(t *testing.T) {
	for _, pair := range [][2]string{
		{"store/session", "agent"}, {"surface/api", "surface/tui"}, {"toolset/a", "toolset/b"}, {"agent", "llm/llmtest"}, {"stray", "turn"},
		{"surface/gateway/slack", "surface/gateway/discord"},
	} {
		if forbidden(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
