package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func homeWith(t testing.TB, file, dotenv string) Home {
	dir := t.TempDir()
	home := Home{Root: dir, Dir: dir, Profile: DefaultProfile}
	write(t, home.ConfigPath(), file)
	write(t, home.DotenvPath(), dotenv)
	return home
}

func TestFindHome(t *testing.T) {
	user := t.TempDir()
	root := filepath.Join(user, ".hermes")
	a, b := root+"/profiles/a", root+"/profiles/b"
	write(t, a+"/SOUL.md", "")
	write(t, b+"/SOUL.md", "")
	write(t, root+"/active_profile", "\ufeffA\r\n")
	for _, test := range []struct {
		variable, flag string
		want           Home
	}{
		{"", "", Home{root, a, "a"}},
		{root, "", Home{root, root, "default"}},
		{"~/.hermes/profiles/b/", "", Home{root, b, "b"}},
		{a, "B", Home{root, b, "b"}},
		{a, "default", Home{root, root, "default"}},
		{root + "/other", "", Home{root, root + "/other", unnamedProfile}},
		{user + "/data", "", Home{user + "/data", user + "/data", "default"}},
	} {
		if got, err := FindHome(Env{"HOME": user, "HERMES_HOME": test.variable}, test.flag); got != test.want || err != nil {
			t.Errorf("HERMES_HOME=%s -p %s: got %v, %v", test.variable, test.flag, got, err)
		}
	}
	for _, flag := range []string{"missing", "..", "a/../b", "-a"} {
		if _, err := FindHome(Env{"HOME": user}, flag); err == nil {
			t.Errorf("-p %s was accepted", flag)
		}
	}
	if _, err := FindHome(nil, ""); err == nil {
		t.Error("found a home without HOME")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "model:\n  default: 模型\nagent:\n  max_turns: 40\n  reasoning_effort: none\n  disabled_toolsets: [web, file]\n"
	want := Defaults()
	want.Model.Default = "模型"
	want.Agent = Agent{MaxTurns: 40, APIMaxRetries: 3, RestartDrainTimeout: 60, ReasoningEffort: "none", DisabledToolsets: []string{"web", "file"}}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":       clean,
		"bom":         "\ufeff" + clean,
		"utf-16":      must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"crlf":        replace("\n", "\r\n"),
		"false":       replace("none", "false"),
		"enum case":   replace("none", "' None '"),
		"key case":    replace("agent", "Agent", "max_turns", "Max-Turns"),
		"quoted":      replace("40", `"40"`),
		"commas":      replace("[web, file]", "web , file,"),
		"string":      replace("model:\n  default:", "model:"),
		"model.model": replace("default", "model"),
		"variable":    replace("40", "${TURNS}"),
		"empty":       "---\n" + clean + "terminal:\nlogging: {}\ntoolsets: ~\nclarify: ''\n---\n",
		"anchors":     "base: &b {max_turns: 40, reasoning_effort: high}\n" + replace("max_turns: 40", "<<: *b"),
	} {
		c, err := Load(homeWith(t, text, "TURNS=40"), nil)
		if err != nil || !reflect.DeepEqual(c.Settings, want) {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func TestValues(t *testing.T) {
	for _, test := range []struct{ file, dotenv, key, want string }{
		{"", "", "terminal.timeout", "9"},
		{"", "TERMINAL_TIMEOUT=7", "terminal.timeout", "7"},
		{"terminal: {timeout: 2m}", "TERMINAL_TIMEOUT=7", "terminal.timeout", "120"},
		{"terminal: {docker_network: true}\ncontainer: {network: none}", "", "terminal.docker_network", "off"},
		{"terminal: {container_memory: 5120}\ncontainer: {memory: 1.5 GiB}", "", "terminal.container_memory", "1536"},
		{"terminal: {backend: local}", "TERMINAL_ENV=docker", "terminal.backend", "local"},
		{"", `TERMINAL_ENV_PASSTHROUGH=["A","B"]`, "terminal.env_passthrough", "[A, B]"},
		{"terminal: {cwd: .}\ntools: {terminal: {cwd: /srv}}", "", "terminal.cwd", "/srv"},
		{"model: ''", "HERMES_INFERENCE_MODEL=m", "model.default", "m"},
		{"model: 1.10", "", "model.default", "1.10"},
		{"HERMES_MAX_ITERATIONS: 5", "", "agent.max_turns", "5"},
		{"model: ${A}-$A-${NONE}", "A=x", "model.default", "x-$A-${NONE}"},
		{"providers: {Lab: {api: 'http://h', transport: Anthropic-Messages}}", "", "providers.Lab.api_mode", "anthropic_messages"},
		{"providers: {a: {extra_body: {t: {on: no, n: 12345678901234567890, s: '1'}}}}", "", "providers.a.extra_body.t", `{"n":12345678901234567890,"on":false,"s":"1"}`},
		{"timezone: america/new_york", "", "timezone", "America/New_York"},
		{"platform_toolsets: {cli: []}", "", "platform_toolsets.cli", "[]"},
		{"display: {skin: dark}", "", "display.skin", "dark"},
		{"", "A=pa$SW0rd", "A", "pa$SW0rd"},
		{"", "export A = \"pa$SW\\\"\" # c # d\nexport B", "A", `pa$SW"`},
		{"", "A=a#b # c # d", "A", "a#b"},
		{"", "A='one\nB=two'\n", "A", "one\nB=two"},
		{"", "B=1\nA=${B}${TERMINAL_TIMEOUT}${C:-z}${C}", "A", "19z"},
		{"model: {api_key: abc}", "", "model.api_key", hidden},
		{"model: {proxy: 'http://u:p/w@h:1'}", "", "model.proxy", "http://u:" + hidden + "@h:1"},
	} {
		c, err := Load(homeWith(t, test.file, test.dotenv), Env{"TERMINAL_TIMEOUT": "9"})
		if err != nil {
			t.Errorf("%+v: %v", test, err)
		} else if got, err := c.Get(test.key); err != nil || got[0].Value != test.want {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, test := range []struct{ file, dotenv, want string }{
		{"terminal:\n  backed: ssh", "", "config.yaml:2: terminal.backed is not a setting; did you mean terminal.backend?"},
		{"\ntermnal:\n  backend: ssh", "", ":2: termnal is not a setting; did you mean terminal?"},
		{"terminal:\nbackend: ssh", "", "did you mean terminal.backend?"},
		{"terminal: {backend:ssh}", "", "did you mean terminal.backend?"},
		{"terminal.backend: ssh", "", "is read as one name"},
		{"terminal: docker", "", "terminal must be a section"},
		{"tools: {file: {allowed_path: [/a]}}", "", "did you mean tools.file.allowed_paths?"},
		{"platform_toolsets: {cil: []}", "", "did you mean platform_toolsets.cli?"},
		{"tools: {browser: {allowed_paths: [/a]}}", "", "tools.browser.allowed_paths protects nothing"},
		{"tools: {file: {read_only_paths: [/a]}}", "", "tools.file.read_only_paths protects nothing"},
		{"tools: {file: {allowed_paths: [~]}}", "", "tools.file.allowed_paths names no path"},
		{"tools:\n  file: {allowed_paths: [/a, /]}", "", ":2: tools.file.allowed_paths holds the Hermes home"},
		{"agent: {workdir: /}", "", "agent.workdir holds the Hermes home"},
		{"terminal: {allowed_paths: [/a]}", "", "did you mean tools.terminal.allowed_paths?"},
		{"terminal: {sandbox: strict}", "", "must be one of off, workspace"},
		{"terminal: {backend: kubernetes}\ncontainer: {network: none}", "", ":2: terminal.docker_network protects nothing"},
		{"terminal: {backend: kubernetes, kubernetes_scope: task}", "", "name a ReadWriteMany claim"},
		{"terminal: {hosts: {db1: {ssh_host: a}}}", "", "terminal.hosts.db1 needs a backend"},
		{"terminal: {hosts: {db1: {backend: ssh, ssh_hots: a}}}", "", "did you mean terminal.hosts.db1.ssh_host?"},
		{"terminal: {backend: ssh}", "", "ssh_host must name"},
		{"terminal: {cwd: /a}\ntools: {terminal: {cwd: /b}}", "", "disagrees with terminal.cwd on line 1"},
		{"terminal: {backend: modal}", "\nTERMINAL_MODAL_MODE=managed", ".env:2 (TERMINAL_MODAL_MODE): terminal.modal_mode is managed"},
		{"agent: {max_turns: 0}", "", "must be at least 1"},
		{"agent: {max_turns: SECRET}", "", "must be a whole number"},
		{"logging: {level: SECRET}", "", "must be one of DEBUG, INFO"},
		{"timezone: SECRET", "", "must be an IANA zone"},
		{"agent: {}\nagent: {}", "", ":2: agent is also on line 1"},
		{"model:\n  api_key: *SECRET", "", ":2: not valid YAML"},
		{"model:\n  api_key: \"SECRET\na: 1\n", "", ":2: not valid YAML"},
		{"model:\n\tdefault: m", "", "not tabs"},
		{"model:\n  default:\u00a0m\n  provider: p", "", "no-break space"},
		{"a: &a [*a]", "", "config.yaml:1"},
		{"a: 1\n---\nterminal: {backend: ssh}", "", "second YAML document"},
		{"a: 1\nb: \xe9", "", ":2: this is not UTF-8"},
		{"", "A=1\nKEY SECRET", ".env:2: expected NAME=value"},
		{"", "KEY=\"SECRET\nB=\"x\"", ".env:1: the quotes of KEY"},
	} {
		_, err := Load(homeWith(t, test.file, test.dotenv), nil)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestDanglingLinkIsNotAnEmptyFile(t *testing.T) {
	home := Home{Dir: t.TempDir()}
	if err := os.Symlink("gone", home.ConfigPath()); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(home, nil); err == nil {
		t.Error("loaded the defaults")
	}
}

func TestEveryListedKeyLoads(t *testing.T) {
	for _, section := range otherKeys() {
		for key := range strings.FieldsSeq(section.keys) {
			text := key + ": null"
			for _, parent := range slices.Backward(strings.FieldsFunc(section.pattern, func(r rune) bool { return r == '.' })) {
				text = "'" + parent + "': {" + text + "}"
			}
			if strings.Contains(text, "custom_providers") {
				continue // a list
			}
			if _, faults, err := interpret(Home{}, nil, textFile{text: text}, textFile{}); err != nil || len(faults) > 0 {
				t.Errorf("%s: %v %v", text, faults, err)
			}
		}
	}
}

func TestSecretsAndChildEnv(t *testing.T) {
	c := must(Load(homeWith(t, `
model: {provider: custom, api_key: "${RELAY}", proxy: "http://someuser:proxy%40pass@h:1"}
custom_providers: [{name: a, key_env: ODD}]
terminal: {ssh_key: /home/u/.ssh/id, env_passthrough: [GITHUB_TOKEN, REGION, RELAY, ODD, ALIAS, OPENAI_API_KEY, SLACK_BOT_TOKEN, UNSET]}
mcp_servers: {a: {args: [--token, mcp-argument, not-a-secret], headers: {Authorization: Bearer mcp-header}}}
platforms: {telegram: {token: yaml-bot-token}}
`, `RELAY=relay-value
ALIAS=relay-value
GITHUB_TOKEN=github-value
OPENAI_API_KEY=openai-value
SLACK_BOT_TOKEN=slack-one,slack-two
REGION=north-west
TERMINAL_SSH_HOST=db.example.com
TERMINAL_SSH_KEY=~/.ssh/id_ed25519
MODAL_TOKEN_ID=only-an-id
SHORT_KEY=short`), Env{
		"PWD": "/somewhere", "SSH_AUTH_SOCK": "/tmp/agent.1", "GIT_AUTHOR_NAME": "Some Body", "HERMES_HOME": "/elsewhere",
		"PGPASSWORD": "pg-password", "AWS_SECRET_ACCESS_KEY": "/aws+secret", "ODD": "odd-value", "TOKENIZERS_PARALLELISM": "false",
	}))
	want := strings.Split("/aws+secret|Bearer mcp-header|github-value|mcp-argument|mcp-header|odd-value|openai-value|pg-password|"+
		"proxy%40pass|proxy@pass|relay-value|slack-one|slack-one,slack-two|slack-two|yaml-bot-token", "|")
	if got := slices.Sorted(slices.Values(c.Secrets())); !slices.Equal(got, want) {
		t.Errorf("secrets: %q", got)
	}
	want = []string{
		"GITHUB_TOKEN=github-value", "GIT_AUTHOR_NAME=Some Body", "HERMES_HOME=" + c.Home.Dir, "PWD=/somewhere",
		"REGION=north-west", "SSH_AUTH_SOCK=/tmp/agent.1", "TOKENIZERS_PARALLELISM=false",
	}
	if got := c.ChildEnv(); !slices.Equal(got, want) {
		t.Errorf("environment: %q", got)
	}
}
