package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"hermes/internal/config"
	"hermes/internal/surface/cli"
)

const root = "../../"

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages() []string {
	docs, _ := filepath.Glob(root + "docs/*.md")
	readmes, _ := filepath.Glob(root + "*.md")
	return append(docs, readmes...)
}

// eachExample visits the code blocks of one language, and fails if there are few.
func eachExample(t *testing.T, language string, visit func(page, code string)) {
	found := 0
	for _, page := range pages() {
		for _, block := range regexp.MustCompile("(?ms)^( *)```"+language+"\n(.*?)^ *```").FindAllStringSubmatch(read(t, page), -1) {
			found++
			visit(filepath.Base(page), regexp.MustCompile("(?m)^"+block[1]).ReplaceAllString(block[2], ""))
		}
	}
	if found < 10 {
		t.Fatalf("found only %d examples", found)
	}
}

func TestTheReferencesAreCurrent(t *testing.T) {
	for path, want := range references() {
		if read(t, root+path) != want {
			t.Errorf("%s is out of date: run `make docs`", path)
		}
	}
}

func validate(t *testing.T, text string) error {
	schema, err := config.Schema().Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	data, _ := json.Marshal(value)
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestEveryExampleOfSettingsLoadsAndHasEffect(t *testing.T) {
	eachExample(t, "yaml", func(page, code string) {
		if strings.HasPrefix(code, "---") || strings.HasPrefix(code, "apiVersion:") || page == "slack.md" && strings.Contains(code, "oauth_config") { // a skill, or a manifest
			return
		}
		home := config.Home{Root: t.TempDir(), Profile: config.DefaultProfile}
		home.Dir = home.Root
		if err := os.WriteFile(home.ConfigPath(), []byte(code), 0o600); err != nil {
			t.Fatal(err)
		}
		report, err := config.Check(home, config.Env{"HOME": "/home/user"})
		notes := slices.DeleteFunc(report.Notes, func(f config.Finding) bool { return strings.Contains(f.Text, "variable that is not set") })
		if err != nil || len(report.Faults)+len(notes) > 0 {
			t.Errorf("%s: %v %v %v in:\n%s", page, err, report.Faults, notes, code)
		}
		if err := validate(t, code); err != nil {
			t.Errorf("%s: the schema refuses it: %.300v\n%s", page, err, code)
		}
	})
	for _, wrong := range []string{"terminal: {backend: shh}", "agent: {max_turns: 0}", "mcp_servers: {a: {enabled: perhaps}}", "terminal: [ssh]"} {
		if validate(t, wrong) == nil {
			t.Errorf("the schema takes %s", wrong)
		}
	}
}

func TestEveryExampleOfACommandParses(t *testing.T) {
	eachExample(t, "sh", func(page, code string) {
		script, err := syntax.NewParser().Parse(strings.NewReader(code), page)
		if err != nil {
			t.Error(err)
			return
		}
		syntax.Walk(script, func(node syntax.Node) bool {
			call, isCall := node.(*syntax.CallExpr)
			if !isCall || len(call.Args) == 0 || call.Args[0].Lit() != "hermes" {
				return true
			}
			var args []string
			for _, word := range call.Args[1:] {
				text, _ := expand.Literal(nil, word) // a substitution stands for a blank
				if !strings.HasPrefix(text, "[") && !strings.HasSuffix(text, "]") {
					args = append(args, text)
				}
			}
			if err := cli.Parse(args); err != nil {
				t.Errorf("%s: hermes %q: %v", page, args, err)
			}
			return true
		})
	})
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchors(read(t, target)), link[2]) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}

func anchors(page string) (list []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		list = append(list, strings.ReplaceAll(regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return list
}
