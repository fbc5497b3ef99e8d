package risk

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func place() Place {
	return Place{Dir: "/home/op/work", Home: "/home/op", Own: []string{"/home/op/.hermes"}}
}

func judge(text string) Verdict { return new(Policy).Command(text, place()) }

type labelled struct {
	text  string
	level Level
}

// corpus reads the labelled commands. They are only ever text for the analyser.
func corpus(t testing.TB) (all []labelled) {
	for level, name := range []string{Safe: "safe", Ask: "ask", Hardline: "hardline"} {
		files, _ := filepath.Glob("testdata/" + name + "*.txt")
		for _, file := range files {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for line := range strings.Lines(string(data)) {
				if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
					all = append(all, labelled{strings.ReplaceAll(line, "⏎", "\n"), Level(level)})
				}
			}
		}
	}
	if len(all) < 500 {
		t.Fatalf("the corpus has only %d commands", len(all))
	}
	return all
}

func TestCorpus(t *testing.T) {
	for _, c := range corpus(t) {
		if got := judge(c.text); got.Level() != c.level {
			t.Errorf("%q: want level %d, got %v", c.text, c.level, got)
		}
	}
}
