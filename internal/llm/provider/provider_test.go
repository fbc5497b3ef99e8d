package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/llm"
)

type model = config.Model

const relay = "https://relay.example/v1"

// setUp returns a config with two named providers. variables are NAME=value, separated by spaces.
func setUp(m model, variables string) *config.Config {
	cfg := &config.Config{Settings: config.Defaults(), Dotenv: config.Env{}}
	cfg.Model = m
	cfg.CustomProviders = []config.CustomProvider{{Name: "My Box", BaseURL: "http://box/v1", KeyEnv: "BOX_KEY", Model: "boxed", ExtraBody: json.RawMessage(`{"a":1}`)}}
	cfg.Providers = map[string]config.CustomProvider{
		"lab":      {BaseURL: "https://lab.example", APIKey: "lab", APIMode: "anthropic_messages", Proxy: "socks5://p:1"},
		"deepseek": {RequestTimeout: 7, StaleTimeout: 2},
	}
	for _, pair := range strings.Fields(variables) {
		name, value, _ := strings.Cut(pair, "=")
		cfg.Dotenv[name] = value
	}
	return cfg
}

func resolve(t *testing.T, cfg *config.Config, choice Choice) llm.Endpoint {
	t.Helper()
	e, err := Resolve(cfg, choice)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func describe(e llm.Endpoint) string {
	return fmt.Sprintf("%s %s %s %s key=%s", e.Provider, e.Model, e.BaseURL, e.Mode, e.Key)
}

func TestResolve(t *testing.T) {
	const keys = "OPENROUTER_API_KEY=or OPENAI_API_KEY=oa ANTHROPIC_API_KEY=an BOX_KEY=box KIMI_API_KEY=sk-kimi-1 GEMINI_API_KEY=g MINIMAX_API_KEY=mm "
	for _, c := range []struct {
		model           model
		choice          Choice
		variables, want string
	}{
		{want: "openrouter m https://openrouter.ai/api/v1 chat_completions key=or"},
		{model: model{Provider: " OpenAI "}, want: "openai-api m https://api.openai.com/v1 codex_responses key=oa"},
		{model: model{Provider: "minimax"}, want: "minimax m https://api.minimax.io/anthropic anthropic_messages key=mm"},
		{model: model{Provider: "kimi"}, want: "kimi-coding m https://api.kimi.com/coding/v1 chat_completions key=sk-kimi-1"},
		{model: model{Provider: "gemini", BaseURL: "https://generativelanguage.googleapis.com/v1beta"}, want: "gemini m https://generativelanguage.googleapis.com/v1beta/openai chat_completions key=g"},
		{model: model{Provider: "anthropic", BaseURL: relay}, want: "anthropic m " + relay + " anthropic_messages key=an"},
		{model: model{Provider: "custom:my box"}, want: "custom:my-box m http://box/v1 chat_completions key=box"},
		{model: model{Provider: "custom", BaseURL: "http://box/v1/"}, want: "custom:my-box m http://box/v1 chat_completions key=box"},
		{model: model{BaseURL: relay, APIKey: "own", APIMode: "codex_responses"}, want: "custom m " + relay + " codex_responses key=own"},
		{model: model{Provider: "custom", BaseURL: relay}, want: "custom m " + relay + " chat_completions key=oa"},
		// No key strays to a server that it was not set for.
		{model: model{BaseURL: relay + "/chat/completions"}, want: "custom m " + relay + " chat_completions key="},
		{model: model{BaseURL: "https://openrouter.ai.example/api/v1"}, want: "custom m https://openrouter.ai.example/api/v1 chat_completions key="},
		{model: model{BaseURL: "http://openrouter.ai/api/v1"}, want: "custom m http://openrouter.ai/api/v1 chat_completions key="},
		{model: model{BaseURL: relay}, variables: "OPENAI_BASE_URL=" + relay, want: "openai-api m " + relay + " chat_completions key=oa"},
		{model: model{BaseURL: relay, APIKey: "own"}, choice: Choice{"anthropic", "c"}, want: "anthropic c https://api.anthropic.com anthropic_messages key=an"},
		{model: model{BaseURL: relay, APIKey: "own"}, choice: Choice{Provider: "custom"}, want: "custom m " + relay + " chat_completions key=own"},
		{model: model{Provider: "lab", APIKey: "own"}, choice: Choice{Provider: "my-box"}, want: "custom:my-box boxed http://box/v1 chat_completions key=box"},
	} {
		c.model.Default = "m"
		if got := describe(resolve(t, setUp(c.model, keys+c.variables), c.choice)); got != c.want {
			t.Errorf("%+v %+v:\n got %s\nwant %s", c.model, c.choice, got, c.want)
		}
	}
}

func TestErrorsSayWhatToType(t *testing.T) {
	for _, c := range []struct {
		model           model
		variables, want string
		notConfigured   bool
	}{
		{model{}, "GITHUB_TOKEN=x HF_TOKEN=x", "hermes config set model.base_url", true},
		{model{}, "DEEPSEEK_API_KEY=x", "hermes config set model.default", true},
		{model{Default: "m", Provider: "anthropic"}, "OPENAI_API_KEY=x", "hermes config set ANTHROPIC_API_KEY", true},
		{model{Default: "m", Provider: "custom"}, "", "hermes config set model.base_url", true},
		{model{Default: "m", Provider: "my-box"}, "", "hermes config set BOX_KEY", true},
		{model{Default: "m", APIKey: "whose"}, "OPENROUTER_API_KEY=x", "hermes config set model.provider", true},
		{model{Default: "m", BaseURL: relay, APIKey: "${RELAY_KEY}"}, "", "hermes config set RELAY_KEY", true},
		{model{Default: "m", Provider: "anthropic", BaseURL: "https://openrouter.ai/api/v1"}, "ANTHROPIC_API_KEY=x", "unset model.base_url", false},
		{model{Default: "m", Provider: "lab", BaseURL: relay}, "", "unset model.base_url", false},
		{model{Provider: "nous"}, "", "not supported", false},
		{model{Provider: "bedrock"}, "", "not supported", false},
		{model{Provider: "opnrouter"}, "", "openrouter", false},
		{model{Default: "m", BaseURL: "localhost:8080"}, "", "http://127.0.0.1:8080/v1", false},
		{model{Default: "m", BaseURL: relay, APIMode: "bedrock_converse"}, "", "not supported", false},
		{model{Default: "m", BaseURL: relay}, "HERMES_API_TIMEOUT=soon", "HERMES_API_TIMEOUT", false},
		{model{Default: "m", BaseURL: relay}, "HTTPS_PROXY=ftp://p", "HTTPS_PROXY", false},
	} {
		_, err := Resolve(setUp(c.model, c.variables), Choice{})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNotConfigured) != c.notConfigured {
			t.Errorf("%+v: got %v, want %q", c.model, err, c.want)
		}
	}
}

func TestEveryBuiltinResolvesWithItsKey(t *testing.T) {
	for _, b := range builtins() {
		cfg := setUp(model{Default: "m", Provider: b.id}, strings.Fields(b.keys)[0]+"=k AZURE_FOUNDRY_BASE_URL="+relay)
		if e := resolve(t, cfg, Choice{}); e.Provider != b.id || e.Key != "k" {
			t.Errorf("%s: got %s", b.id, describe(e))
		}
	}
}

func TestProxyComesFromTheProfile(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://process:1")
	for _, c := range []struct{ baseURL, setting, variables, want string }{
		{relay, "", "HTTP_PROXY=p:1", "<nil>"},
		{relay, "", "https_proxy=p:1 ALL_PROXY=q:1", "http://p:1"},
		{relay, "", "all_proxy=socks5://p:1", "socks5://p:1"},
		{relay, "", "HTTPS_PROXY=p:1 no_proxy=a,.example", "<nil>"},
		{relay, "direct", "HTTPS_PROXY=p:1", "<nil>"},
		{"http://127.0.0.1:1/v1", "", "ALL_PROXY=p:1", "<nil>"},
		{"http://127.0.0.1:1/v1", "own:1", "NO_PROXY=*", "http://own:1"},
		{"https://lab.example", "", "", "socks5://p:1"},
	} {
		e := resolve(t, setUp(model{Default: "m", BaseURL: c.baseURL, Proxy: c.setting}, c.variables), Choice{})
		if got := fmt.Sprint(e.Proxy); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTimeouts(t *testing.T) {
	for _, c := range []struct{ baseURL, variables, want string }{
		{relay, "", "{30m0s 10m0s 2m0s 3m0s}"},
		{"http://192.168.1.5:8080/v1", "", "{30m0s 0s 0s 0s}"},
		{"http://localhost/v1", "HERMES_API_TIMEOUT=9 HERMES_STREAM_READ_TIMEOUT=1.5 HERMES_STREAM_STALE_TIMEOUT=3", "{9s 3s 1.5s 3s}"},
		{"https://api.deepseek.com/v1", "DEEPSEEK_API_KEY=k HERMES_API_TIMEOUT=9", "{7s 2s 2m0s 2s}"},
	} {
		if got := fmt.Sprint(resolve(t, setUp(model{Default: "m", BaseURL: c.baseURL}, c.variables), Choice{}).Timeouts); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestResolveSide(t *testing.T) {
	cfg := setUp(model{Default: "m", Provider: "my-box", MaxTokens: 5}, "BOX_KEY=box OPENAI_API_KEY=oa")
	cfg.Agent.ReasoningEffort = "High"
	main := resolve(t, cfg, Choice{})
	if main.Effort != "high" || main.MaxTokens != 5 {
		t.Errorf("main: %+v", main)
	}
	for _, c := range []struct {
		side config.SideModel
		want string
	}{
		{config.SideModel{Provider: "auto", Model: "s"}, `custom:my-box s http://box/v1 chat_completions key=box {"a":1,"b":2}`},
		{config.SideModel{APIKey: "own"}, `custom:my-box m http://box/v1 chat_completions key=own {"a":1,"b":2}`},
		{config.SideModel{Provider: "lab", Model: "s"}, `custom:lab s https://lab.example anthropic_messages key=lab {"b":2}`},
		{config.SideModel{Provider: "lab", BaseURL: relay}, "custom m " + relay + ` chat_completions key= {"b":2}`},
	} {
		c.side.Timeout, c.side.ExtraBody = 30, json.RawMessage(`{"b":2}`)
		e, err := ResolveSide(cfg, main, c.side)
		if got := describe(e) + " " + string(e.ExtraBody); err != nil || got != c.want || e.Timeouts.Request != 30*time.Second || e.Effort != "" {
			t.Errorf("got %s, %v\nwant %s", got, err, c.want)
		}
	}
}
