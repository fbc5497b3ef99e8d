package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
)

func read(path string) string { return string(must(os.ReadFile(path))) }

func TestEditsKeepTheRest(t *testing.T) {
	const unset = "(unset)"
	for _, test := range []struct{ before, key, value, after string }{
		{"", "agent.max_turns", "5", "agent:\n  max_turns: 5\n"},
		{"# mine", "model", "off", "# mine\nmodel:\n  default: \"off\"\n"},
		{"# a\nagent:\n    # b\n    max_turns: 1   # c\n\n# d\nx: 1\n", "agent.max_turns", "5", "# a\nagent:\n    # b\n    max_turns: 5   # c\n\n# d\nx: 1\n"},
		{"agent:\r\n    max_turns: 1\r\n\r\n# d\r\nx: 1\r\n", "agent.disabled_toolsets", "a, b", "agent:\r\n    max_turns: 1\r\n    disabled_toolsets: [a, b]\r\n\r\n# d\r\nx: 1\r\n"},
		{"Agent: # c\nx: 1\n", "agent.max_turns", "5", "Agent: # c\n  max_turns: 5\nx: 1\n"},
		{"agent: {max_turns: 1} # c\n", "agent.api_max_retries", "5", "agent: {max_turns: 1, api_max_retries: 5} # c\n"},
		{"providers: {} # c\n", "providers.a.url", "http://h", "providers: # c\n  a:\n    base_url: http://h\n"},
		{"model: ${M} # c\n", "model.provider", "zai", "model:\n  default: ${M} # c\n  provider: zai\n"},
		{"model: a\n", "model.default", "b", "model: b\n"},
		{"tools: {terminal: {cwd: /a}}\n", "terminal.cwd", "/b", "tools: {terminal: {cwd: /b}}\n"},
		{"toolsets:\n- a\n# why\n- b\nx: 1\n", "toolsets", "c", "toolsets: [c]\n# why\nx: 1\n"},
		{"custom_providers:\n- name: a\n\n  model: m\n", "custom_providers.0.name", "b", "custom_providers:\n- name: b\n\n  model: m\n"},
		{"custom_providers:\n- name: a\nx: 1\n", "custom_providers.1.name", "b", "custom_providers:\n- name: a\n- name: b\nx: 1\n"},
		{"b: &b {max_turns: 1}\nagent: *b\n", "agent.max_turns", "2", "b: &b {max_turns: 1}\nagent:\n  <<: *b\n  max_turns: 2\n"},
		{"agent:\n  system_prompt: |\n    a\n    # b\n", "agent.max_turns", "2", "agent:\n  system_prompt: |\n    a\n    # b\n  max_turns: 2\n"},
		{"agent:\n  max_turns: x\ntimezone: x\n", "agent.max_turns", "2", "agent:\n  max_turns: 2\ntimezone: x\n"},
		{"# a\nagent:\n  max_turns: 1\n\nx: 1\n", "agent.max_turns", unset, "# a\n\nx: 1\n"},
		{"terminal:\n  backed: ssh\n  cwd: /a\n", "terminal.backed", unset, "terminal:\n  cwd: /a\n"},
		{"terminal.backend: ssh\n", "terminal.backend", unset, ""},
		{"container: {backend: docker}\nterminal: {backend: docker, cwd: /a}\n", "terminal.backend", unset, "terminal: {cwd: /a}\n"},
		{"toolsets: [a, b]\n", "toolsets.0", unset, "toolsets: [b]\n"},
		{"custom_providers:\n  - name: a\n    model: m\n", "custom_providers.0.name", unset, "custom_providers:\n  - model: m\n"},
	} {
		home := homeWith(t, test.before, "M=expanded")
		var err error
		if test.value == unset {
			_, err = Unset(home, nil, test.key)
		} else {
			_, err = Set(home, nil, test.key, test.value)
		}
		if got := read(home.ConfigPath()); err != nil || got != test.after {
			t.Errorf("%q\ngot %q, %v", test, got, err)
		}
	}
}

func TestRefusedEditsWriteNothing(t *testing.T) {
	const before = "display:\n  skin: a\nagent:\n  max_turns: x\n"
	for _, test := range [][3]string{
		{"agent.max_turns", "y", "whole number"},
		{"model.defualt", "m", "did you mean model.default?"},
		{"modle.api_key", "SECRET", "did you mean model.api_key?"},
		{"api_key", "SECRET", "did you mean model.api_key?"},
		{"terminal.backend", "mainframe", "must be one of"},
		{"TERMINAL_ENV", "mainframe", "must be one of"},
		{"display", "x", "is a section"},
		{"providers", "{a: {api_key: SECRET, api_mode: x}}", "must be one of"},
	} {
		home := homeWith(t, before, "")
		_, err := Set(home, nil, test[0], test[1])
		if err == nil || !strings.Contains(err.Error(), test[2]) || strings.Contains(err.Error(), "SECRET") || read(home.ConfigPath())+read(home.DotenvPath()) != before {
			t.Errorf("%q: %v", test, err)
		}
	}
}

func TestSecretsGoToDotenv(t *testing.T) {
	home := homeWith(t, "custom_providers:\n- name: a\n- name: b\n", "# mine\nexport A_TOKEN=old # c\n")
	must(Set(home, nil, "a_token", "new"))
	must(Set(home, nil, "custom_providers.0.api_key", "SECRET-a"))
	must(Set(home, nil, "custom_providers.1.api_key", "SECRET-b"))
	must(Unset(home, nil, "custom_providers.0"))
	must(Set(home, nil, "custom_providers.1", "{name: c, api_key: SECRET-c, proxy: 'http://u:SECRET@h'}"))
	providers := must(Load(home, nil)).CustomProviders
	if providers[0].APIKey != "SECRET-b" || providers[1].APIKey != "SECRET-c" || providers[1].Proxy != "http://u:SECRET@h" {
		t.Errorf("providers: %+v", providers)
	}
	if file, dotenv := read(home.ConfigPath()), read(home.DotenvPath()); strings.Contains(file, "SECRET") ||
		strings.Contains(dotenv, "SECRET-a") || !strings.HasPrefix(dotenv, "# mine\nexport A_TOKEN=new # c\n") {
		t.Errorf("files:\n%s\n%s", file, dotenv)
	}
}

func TestAnyValueComesBack(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		value := strings.TrimSpace(rapid.StringOf(rapid.RuneFrom([]rune("a1 \n\t\r#$'\"\\:-[],&*!|>%@`=~.密“\u2028"))).Draw(t, "value"))
		e := editor{file: textFile{text: "model:\n  default: x # c\n  provider: p\n"}, dotenv: textFile{text: "A= # c\nB=b"}}
		e.dotenv = must(setVariable(e.dotenv, "A", value))
		if err := e.set(split("model.default"), value); err != nil {
			t.Fatal(err)
		}
		c, faults, err := interpret(Home{}, nil, e.file, e.dotenv)
		if err != nil || len(faults) > 0 || c.Model.Default != value || c.Var("A") != value || c.Var("B") != "b" || c.Model.Provider != "p" {
			t.Fatalf("%+v: %v %v", e, faults, err)
		}
	})
}

func TestWritersTogetherKeepLinkAndMode(t *testing.T) {
	home, kept := Home{Dir: t.TempDir()}, filepath.Join(t.TempDir(), "hermes.yaml")
	write(t, kept, "")
	if os.Chmod(kept, 0o664) != nil || os.Symlink(kept, home.ConfigPath()) != nil {
		t.Fatal("cannot set up the link")
	}
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() { must(Set(home, nil, fmt.Sprintf("providers.p%d.api_key", i), "key")) })
	}
	writers.Wait()
	if c := must(Load(home, nil)); len(c.Providers) != 10 || len(c.Dotenv) != 10 {
		t.Errorf("lost a write: %v %v", c.Providers, c.Dotenv)
	}
	if must(os.Readlink(home.ConfigPath())) != kept || must(os.Stat(kept)).Mode() != 0o664 || must(os.Stat(home.DotenvPath())).Mode() != 0o600 {
		t.Error("a link or a mode changed")
	}
}
