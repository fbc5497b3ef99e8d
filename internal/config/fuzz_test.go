package config

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// asRead reports whether readText could have returned text.
func asRead(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(text, "\x00\r\ufeff")
}

func FuzzAnEditChangesOneSetting(f *testing.F) {
	for _, seed := range []string{"", "agent:\n  max_turns: 3 # few\n", "agent: {workdir: /a}\nmodel: m\n", "a: &x {b: 1}\nagent:\n  <<: *x\n", "---\nagent:\n  workdir: |\n    /a\n...\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !asRead(text) {
			return
		}
		file := textFile{path: "config.yaml", text: text}
		before, faults, err := interpret(Home{}, nil, file, textFile{})
		doc, unopened := openDocument(file)
		if err != nil || len(faults) > 0 || unopened != nil {
			return
		}
		if file, err = doc.set(split("agent.api_max_retries"), &yaml.Node{Kind: yaml.ScalarNode, Value: "77"}); err != nil {
			return // it may refuse what is too tangled
		}
		after, _, err := interpret(Home{}, nil, file, textFile{})
		if before.Agent.APIMaxRetries = 77; err != nil || !reflect.DeepEqual(before.Settings, after.Settings) {
			t.Fatalf("%q became %q: %v", text, file.text, err)
		}
	})
}

func FuzzAVariableReadsAsItWasSet(f *testing.F) {
	f.Add("export A=1 # one\nB='two\nlines'\nKEY=old", `it's "$x" \n #`)
	f.Fuzz(func(t *testing.T, text, value string) {
		old, err := scanDotenv(textFile{text: text})
		if err != nil || !asRead(text+" "+value) || strings.Contains(text+value, "${") {
			return
		}
		file, err := setVariable(textFile{text: text}, "KEY", value)
		if err != nil {
			return
		}
		now, err := scanDotenv(file)
		want := dotenvValues(old, nil)
		if want["KEY"] = value; err != nil || !reflect.DeepEqual(dotenvValues(now, nil), want) {
			t.Fatalf("%q with %q became %q: %v", text, value, file.text, err)
		}
	})
}
