// Package provider turns a profile's settings into the endpoint to call.
// It never chooses a model, and gives a key only to the server that it was set for.
package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/llm"
)

// ErrNotConfigured means that a model, an address or a key has yet to be set.
var ErrNotConfigured = errors.New("no model is set up")

const howToSetUp = `Run "hermes setup", which asks what it needs.

Or, to use a provider (openrouter, anthropic, openai-api, gemini, deepseek, ...):

  hermes config set model.provider openrouter
  hermes config set OPENROUTER_API_KEY YOUR_KEY
  hermes config set model.default MODEL_NAME

To use a local server or a relay:

  hermes config set model.base_url http://127.0.0.1:8080/v1
  hermes config set model.default MODEL_NAME`

// Choice overrides the configured provider and model. What is blank is as configured.
type Choice struct {
	Provider, Model string
}

// source is all that the settings say about one provider.
type source struct {
	config.CustomProvider
	builtin builtin
	keyName string // what to set to give it a key
	ownKey  bool   // the key was given for this use, so the provider's pool is not drawn on
}

// Resolve returns the main model's endpoint.
func Resolve(cfg *config.Config, choice Choice) (llm.Endpoint, error) {
	settings := cfg.Model
	model := cmp.Or(settings.Default, cfg.Var("HERMES_INFERENCE_MODEL"))
	s, err := find(cfg, settings.Provider, settings.BaseURL)
	if name := normal(choice.Provider); name != "" && name != "auto" {
		chosen, chosenErr := find(cfg, name, "")
		if isCustom(name) && settings.BaseURL != "" && (err != nil || s.builtin.id == "" && s.Name == "custom") {
			chosen, chosenErr = find(cfg, name, settings.BaseURL)
		} else if err != nil || chosen.Name != s.Name {
			// The model section describes another server, so its address and key do not apply.
			settings, model = config.Model{}, cmp.Or(chosen.Model, model)
		} else {
			chosen = s
		}
		s, err = chosen, chosenErr
	}
	if err != nil {
		return llm.Endpoint{}, err
	}
	if settings.APIKey != "" {
		if normal(cmp.Or(choice.Provider, settings.Provider, "auto")) == "auto" && settings.BaseURL == "" {
			return llm.Endpoint{}, fmt.Errorf("%w: model.api_key does not say whose key it is. Run:\n\n  hermes config set model.provider NAME", ErrNotConfigured)
		}
		s.APIKey, s.keyName, s.ownKey = settings.APIKey, "model.api_key", s.builtin.id != "" && settings.BaseURL != ""
	} else if s.Name == "custom" && s.APIKey == "" && s.KeyEnv == "" && normal(settings.Provider) == "custom" && cfg.Var("OPENAI_API_KEY") != "" {
		s.APIKey, s.keyName = cfg.Var("OPENAI_API_KEY"), "OPENAI_API_KEY" // the documented key of this provider
	}
	s.Model = cmp.Or(choice.Model, model, s.Model)
	s.APIMode, s.Proxy = cmp.Or(settings.APIMode, s.APIMode), cmp.Or(settings.Proxy, s.Proxy)
	endpoint, err := s.endpoint(cfg, "model.default")
	if err != nil {
		return llm.Endpoint{}, err
	}
	endpoint.MaxTokens = cfg.Model.MaxTokens
	if settings.ContextLength > 0 && cmp.Or(choice.Model, model) == model {
		endpoint.ContextLength = settings.ContextLength
	}
	endpoint.Effort, err = Effort(cfg.Agent.ReasoningEffort)
	return endpoint, err
}

// ResolveSide returns a side task's endpoint. What side leaves blank is main's,
// but main's key stays with main's server, and its reasoning effort with the main loop.
func ResolveSide(cfg *config.Config, main llm.Endpoint, side config.SideModel) (llm.Endpoint, error) {
	endpoint := main
	name := normal(side.Provider)
	elsewhere := name != "" && name != "auto" && name != "main" && name != main.Provider
	if side.BaseURL != "" {
		name, elsewhere = "auto", trimURL(side.BaseURL) != main.BaseURL
	} else if s, err := find(cfg, name, ""); elsewhere && err == nil {
		elsewhere = s.Name != main.Provider // under an alias
	}
	if elsewhere {
		s, err := find(cfg, name, side.BaseURL)
		if err != nil {
			return llm.Endpoint{}, fmt.Errorf("auxiliary model: %w", err)
		}
		s.Model, s.APIKey, s.ownKey = cmp.Or(side.Model, s.Model, main.Model), cmp.Or(side.APIKey, s.APIKey), side.APIKey != ""
		if s.keyName == "model.api_key" {
			s.keyName = "auxiliary.TASK.api_key"
		}
		if endpoint, err = s.endpoint(cfg, "auxiliary.TASK.model"); err != nil {
			return llm.Endpoint{}, fmt.Errorf("auxiliary model: %w", err)
		}
	} else if side.APIKey != "" {
		endpoint.Key, endpoint.KeyName, endpoint.Spares = strings.TrimSpace(side.APIKey), "auxiliary.TASK.api_key", nil
		if err := checkKey(endpoint.Key, endpoint.KeyName); err != nil {
			return llm.Endpoint{}, err
		}
	}
	endpoint.Model, endpoint.Effort = cmp.Or(strings.TrimSpace(side.Model), endpoint.Model), ""
	endpoint.Echo = echo(endpoint.Model)
	if !elsewhere && endpoint.Model != main.Model {
		served, _ := find(cfg, main.Provider, main.BaseURL) // as it was found for main
		describeModel(cfg, &endpoint, served.CustomProvider)
	}
	endpoint.ContextLength = cmp.Or(side.ContextLength, endpoint.ContextLength)
	if side.Timeout > 0 {
		endpoint.Timeouts = llm.Timeouts{Request: side.Timeout.Duration(), Read: endpoint.Timeouts.Read, Stale: endpoint.Timeouts.Stale}
	}
	var err error
	endpoint.ExtraBody, err = mergeBodies(endpoint.ExtraBody, side.ExtraBody)
	return endpoint, err
}

// find returns the provider called name. baseURL, if set, is where it is served.
func find(cfg *config.Config, name, baseURL string) (source, error) {
	name, baseURL = normal(name), trimURL(baseURL)
	if name == "" || name == "auto" || isCustom(name) {
		switch entry, named := findEntry(cfg, func(e config.CustomProvider) bool { return normal(e.Name) == name }); {
		case baseURL != "":
			s := byAddress(cfg, baseURL)
			if named && s.Name == "custom" && (entry.BaseURL == "" || sameOrigin(entry.BaseURL, baseURL)) {
				s.CustomProvider = entry
				s.Name, s.BaseURL = "custom", baseURL
			}
			return s, nil
		case named && entry.BaseURL != "":
			return fromEntry(entry), nil
		case isCustom(name):
			return source{}, fmt.Errorf("%w: provider %s needs an address. Run:\n\n  hermes config set model.base_url http://127.0.0.1:8080/v1", ErrNotConfigured, name)
		}
		return byKey(cfg)
	}
	s, err := byName(cfg, name)
	if err != nil || baseURL == "" {
		return s, err
	}
	// A base_url left over from an earlier provider must not receive this one's key.
	if owner := byAddress(cfg, baseURL); !sameOrigin(baseURL, s.address(cfg)) && (s.builtin.id == "" || sameOrigin(baseURL, owner.builtin.baseURL) && !related(owner.builtin.id, s.builtin.id)) {
		return source{}, fmt.Errorf("model.base_url (%s) is not the address of provider %s, whose key it would receive. Run `hermes config unset model.base_url`, or change model.provider",
			llm.Endpoint{BaseURL: baseURL}.PublicURL(), name)
	}
	s.BaseURL = baseURL
	return s, nil
}

// related reports whether two providers are one vendor's regions or plans.
func related(a, b string) bool {
	vendor := func(id string) string { first, _, _ := strings.Cut(id, "-"); return first }
	return vendor(a) == vendor(b)
}

// CheckName fails for a provider that is neither built in nor in the settings.
func CheckName(cfg *config.Config, name string) (err error) {
	if name = normal(name); name != "" && name != "auto" && !isCustom(name) {
		_, err = byName(cfg, name)
	}
	return err
}

func byName(cfg *config.Config, name string) (source, error) {
	short, onlyCustom := strings.CutPrefix(name, "custom:")
	b, known := findBuiltin(name)
	listed := slices.ContainsFunc(cfg.CustomProviders, func(e config.CustomProvider) bool { return normal(e.Name) == short })
	if known && !listed {
		return fromBuiltin(cfg, b), nil
	}
	if entry, ok := findEntry(cfg, func(e config.CustomProvider) bool { return normal(e.Name) == short }); ok && (entry.BaseURL != "" || unsupported(name) == "") {
		return fromEntry(entry), nil
	}
	if need := unsupported(name); need != "" {
		return source{}, fmt.Errorf("provider %s is not supported: it needs %s. Choose one that takes a key with `hermes config set model.provider NAME`, or put a relay in front and set model.base_url", name, need)
	}
	var names []string
	for _, entry := range entries(cfg) {
		names = append(names, "custom:"+normal(entry.Name))
	}
	if onlyCustom {
		return source{}, fmt.Errorf("config.yaml has no entry %q under custom_providers or providers (it has: %s)", short, cmp.Or(strings.Join(names, ", "), "none"))
	}
	for _, b := range builtins() {
		names = append(names, b.id)
	}
	return source{}, fmt.Errorf("unknown provider %q; choose one of: custom, %s", name, strings.Join(names, ", "))
}

// byAddress returns the provider at baseURL, so that a key set for that server is found and no other.
func byAddress(cfg *config.Config, baseURL string) source {
	if entry, ok := findEntry(cfg, func(e config.CustomProvider) bool { return trimURL(e.BaseURL) == baseURL }); ok {
		if b, known := findBuiltin(normal(entry.Name)); known && cfg.Providers[entry.Name].BaseURL != "" {
			return fromBuiltin(cfg, b)
		}
		return fromEntry(entry)
	}
	found := source{CustomProvider: config.CustomProvider{Name: "custom"}, keyName: "model.api_key"}
	for _, b := range builtins() {
		s := fromBuiltin(cfg, b)
		if address := s.address(cfg); address == baseURL || found.builtin.id == "" && sameOrigin(address, baseURL) {
			found = s
		}
	}
	found.BaseURL = baseURL
	return found
}

func byKey(cfg *config.Config) (source, error) {
	for _, b := range builtins() {
		s := fromBuiltin(cfg, b)
		if key, _ := s.key(cfg); key != "" && !b.manual {
			return s, nil
		}
	}
	return source{}, fmt.Errorf("%w. %s", ErrNotConfigured, howToSetUp)
}

func fromBuiltin(cfg *config.Config, b builtin) source {
	s := source{builtin: b}
	for _, name := range slices.Sorted(maps.Keys(cfg.Providers)) {
		if id := normal(name); id == b.id || slices.Contains(strings.Fields(b.aliases), id) {
			s.CustomProvider, s.keyName = cfg.Providers[name], "providers."+name+".api_key"
		}
	}
	s.Name = b.id
	return s
}

func fromEntry(entry config.CustomProvider) source {
	s := source{CustomProvider: entry, keyName: "model.api_key"}
	s.Name = "custom:" + normal(entry.Name)
	return s
}

// entries lists the user's providers; those from the map go by their keys.
func entries(cfg *config.Config) []config.CustomProvider {
	all := slices.Clone(cfg.CustomProviders)
	for _, name := range slices.Sorted(maps.Keys(cfg.Providers)) {
		entry := cfg.Providers[name]
		label := entry.Name
		entry.Name = name
		all = append(all, entry)
		if label != "" && normal(label) != normal(name) {
			entry.Name = label
			all = append(all, entry)
		}
	}
	return all
}

func findEntry(cfg *config.Config, match func(config.CustomProvider) bool) (config.CustomProvider, bool) {
	for _, entry := range entries(cfg) {
		if entry.Name != "" && match(entry) {
			return entry, true
		}
	}
	return config.CustomProvider{}, false
}

func normal(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(name), "-"))
}

func mergeBodies(bodies ...json.RawMessage) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	for _, body := range bodies {
		if !llm.Present(body) {
			continue
		}
		if err := json.Unmarshal(body, &members); err != nil {
			return nil, errors.New("extra_body must be a map of request fields, such as {think: false}")
		}
	}
	if members == nil {
		return nil, nil
	}
	return json.Marshal(members)
}
