package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/llm"
)

// endpoint checks s and fills in the rest. modelSetting is what to set if it names no model.
func (s source) endpoint(cfg *config.Config, modelSetting string) (llm.Endpoint, error) {
	e := llm.Endpoint{
		Provider: s.Name, Model: strings.TrimSpace(s.Model), BaseURL: s.address(cfg),
		Bearer: s.builtin.bearer, Echo: echo(s.Model), CAFile: cfg.Var("SSL_CERT_FILE"),
	}
	e.Key, e.KeyName = s.key(cfg)
	for _, key := range s.pool(cfg) {
		if key.Value != e.Key && !slices.ContainsFunc(e.Spares, func(spare llm.Key) bool { return spare.Value == key.Value }) {
			e.Spares = append(e.Spares, key)
		}
	}
	e.KeyStrategy = cfg.PoolStrategies[s.Name]
	var missing []string
	if e.BaseURL == "" && s.builtin.id == "" {
		return e, fmt.Errorf("%w: provider %s has no base_url. Add it with `hermes config edit`", ErrNotConfigured, s.Name)
	} else if e.BaseURL == "" {
		missing = append(missing, "model.base_url URL")
	}
	ownServer := s.builtin.id != "" && !s.builtin.keyless && (s.builtin.baseURL == "" || sameOrigin(e.BaseURL, s.builtin.baseURL))
	if e.Key == "" && (ownServer || s.KeyEnv != "") {
		missing = append(missing, e.KeyName+" YOUR_KEY")
	}
	if e.Model == "" {
		missing = append(missing, modelSetting+" MODEL_NAME")
	}
	if len(missing) > 0 {
		return e, fmt.Errorf("%w for provider %s. Run:\n\n  hermes config set %s", ErrNotConfigured, s.Name, strings.Join(missing, "\n  hermes config set "))
	}
	if err := checkKey(e.Key, e.KeyName); err != nil {
		return e, err
	}
	if err := unsetVariable(e.BaseURL, "base_url"); err != nil {
		return e, err
	}
	address, err := url.Parse(e.BaseURL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return e, fmt.Errorf("the base_url of provider %s is not an address like http://127.0.0.1:8080/v1 or https://example.com/v1", s.Name)
	}
	e.Bearer = e.Bearer || e.KeyName == "ANTHROPIC_TOKEN"
	switch {
	case address.Host == "generativelanguage.googleapis.com" && !strings.HasSuffix(address.Path, "/openai"):
		address.Path = "/v1beta/openai"
	case address.Host == "api.kimi.com" && address.Path == "/coding":
		address.Path += "/v1"
	}
	e.BaseURL = address.String()
	var modeErr, bodyErr, proxyErr, timeoutErr error
	e.Mode, modeErr = mode(cmp.Or(s.APIMode, string(s.builtin.mode)), address)
	var routing json.RawMessage
	if s.Name == "openrouter" && llm.Present(cfg.ProviderRouting) {
		routing = json.RawMessage(`{"provider":` + string(cfg.ProviderRouting) + `}`)
	}
	e.ExtraBody, bodyErr = mergeBodies(routing, s.ExtraBody)
	describeModel(cfg, &e, s.CustomProvider)
	e.Proxy, proxyErr = Proxy(cfg, s.Proxy, address)
	e.Timeouts, timeoutErr = timeouts(cfg, s.CustomProvider, address)
	return e, errors.Join(modeErr, bodyErr, proxyErr, timeoutErr)
}

func (s source) address(cfg *config.Config) string {
	standard := s.builtin.baseURL
	if s.builtin.id == "kimi-coding" {
		if key, _ := s.key(cfg); strings.HasPrefix(key, "sk-kimi-") {
			standard = kimiCodingURL
		}
	}
	return trimURL(cmp.Or(s.BaseURL, cfg.Var(s.builtin.urlVar), standard))
}

// key returns the key, and the name under which it is or should be set.
func (s source) key(cfg *config.Config) (key, name string) {
	if s.APIKey != "" {
		return strings.TrimSpace(s.APIKey), s.keyName
	}
	names := strings.Fields(cmp.Or(s.KeyEnv, s.builtin.keys))
	for _, name := range names {
		if key := strings.TrimSpace(cfg.Var(name)); key != "" {
			return key, name
		}
	}
	if pool := s.pool(cfg); len(pool) > 0 {
		return pool[0].Value, pool[0].Name
	}
	return "", append(names, s.keyName)[0]
}

func checkKey(key, name string) error {
	if strings.HasPrefix(key, "sk-ant-oat") {
		return fmt.Errorf("%s holds an OAuth token, which is not supported. Run `hermes config set ANTHROPIC_API_KEY YOUR_KEY`", name)
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("%s holds a character that no key has, perhaps from pasting. Run `hermes config set %s YOUR_KEY`", name, name)
	}
	return unsetVariable(key, name)
}

// unsetVariable catches a ${VAR} that loading left as it was.
func unsetVariable(value, setting string) error {
	_, rest, _ := strings.Cut(value, "${")
	if name, _, found := strings.Cut(rest, "}"); found {
		return fmt.Errorf("%w: %s uses ${%s}, which is not set. Run:\n\n  hermes config set %s VALUE", ErrNotConfigured, setting, name, name)
	}
	return nil
}

// trimURL also accepts the whole address of a route, as vendors' pages show it.
func trimURL(address string) string {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	return strings.TrimSuffix(address, "/chat/completions")
}

func sameOrigin(a, b string) bool {
	first, errA := url.Parse(strings.TrimSpace(a))
	second, errB := url.Parse(strings.TrimSpace(b))
	return errA == nil && errB == nil && first.Host != "" && first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}

func mode(setting string, address *url.URL) (llm.Mode, error) {
	switch strings.ReplaceAll(normal(setting), "-", "_") {
	case string(llm.Chat), "openai_chat":
		return llm.Chat, nil
	case string(llm.Messages):
		return llm.Messages, nil
	case string(llm.Responses), "responses":
		return llm.Responses, nil
	case "":
	default:
		return "", fmt.Errorf("api_mode %q is not supported; use %s, %s or %s", setting, llm.Chat, llm.Messages, llm.Responses)
	}
	switch {
	case address.Host == "api.anthropic.com", strings.HasSuffix(strings.TrimSuffix(address.Path, "/v1"), "/anthropic"):
		return llm.Messages, nil
	case address.Host == "api.openai.com", address.Host == "api.x.ai":
		return llm.Responses, nil
	}
	return llm.Chat, nil
}

// Effort checks a level of reasoning effort.
func Effort(setting string) (string, error) {
	level := normal(setting)
	if level == "false" || level == "off" {
		return "none", nil
	}
	if !slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, level) {
		return "", fmt.Errorf("%q is no reasoning effort; use none, minimal, low, medium, high, xhigh or max", setting)
	}
	return level, nil
}

// echo spares the models that are known to demand reasoning_content one refused request.
// Under any other name, route learns it from the refusal.
func echo(model string) llm.Echo {
	for _, family := range []string{"deepseek", "kimi", "mimo"} {
		if strings.HasPrefix(normal(model), family+"-") {
			return llm.EchoAlways
		}
	}
	return llm.EchoOwn
}
