package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/llm"
)

// Parse reads the argument of /model: a model, an alias, PROVIDER:MODEL, custom:MODEL or custom:NAME:MODEL.
func Parse(cfg *config.Config, text string) Choice {
	other := splitName(cfg, text, ":")
	return Choice{Provider: other.Provider, Model: other.Model}
}

// Choose is Resolve for a model that may be named by an alias.
func Choose(cfg *config.Config, choice Choice) (llm.Endpoint, error) {
	name := strings.TrimSpace(cmp.Or(choice.Model, cfg.Model.Default))
	other, isAlias := lookUp(cfg.ModelAliases, name)
	if target, found := lookUp(cfg.Model.Aliases, name); found && !isAlias {
		other = splitName(cfg, target, "/")
	} else if !isAlias {
		other.Model = choice.Model
	}
	if other.BaseURL != "" || other.APIKey != "" || other.KeyEnv != "" {
		main, _ := Resolve(cfg, Choice{}) // an alias with its own address needs no main model
		return ResolveOther(cfg, main, other)
	}
	endpoint, err := Resolve(cfg, Choice{Provider: cmp.Or(choice.Provider, other.Provider), Model: other.Model})
	endpoint.ContextLength = cmp.Or(other.ContextLength, endpoint.ContextLength)
	return endpoint, err
}

func lookUp[V any](aliases map[string]V, name string) (value V, found bool) {
	for alias, value := range aliases {
		if strings.EqualFold(alias, name) {
			return value, true
		}
	}
	return value, false
}

// splitName takes a provider off the start of name. Models have slashes and colons in their own
// names, so only a provider that exists counts.
func splitName(cfg *config.Config, name, separator string) config.OtherModel {
	rest, custom := strings.CutPrefix(name, "custom:")
	prefix, model, found := strings.Cut(rest, separator)
	_, isBuiltin := findBuiltin(normal(prefix))
	_, isNamed := findEntry(cfg, func(e config.CustomProvider) bool { return normal(e.Name) == normal(prefix) })
	switch {
	case found && isNamed && custom:
		return config.OtherModel{Provider: "custom:" + prefix, Model: model}
	case custom:
		return config.OtherModel{Provider: "custom", Model: rest}
	case found && (isBuiltin || isNamed || prefix == "custom"):
		return config.OtherModel{Provider: prefix, Model: model}
	}
	return config.OtherModel{Model: name}
}

// ResolveOther returns the endpoint of a fallback or an alias. It gets main's key only at main's address.
func ResolveOther(cfg *config.Config, main llm.Endpoint, other config.OtherModel) (llm.Endpoint, error) {
	name := normal(other.Provider)
	atMain := slices.Contains([]string{"", "auto", "main", "custom", main.Provider}, name) && cmp.Or(trimURL(other.BaseURL), main.BaseURL) == main.BaseURL
	s, err := find(cfg, name, other.BaseURL)
	if atMain {
		s, err = find(cfg, main.Provider, main.BaseURL)
		s.APIKey, s.keyName, s.APIMode, s.ownKey = main.Key, main.KeyName, string(main.Mode), true
		s.Proxy = cmp.Or(cfg.Model.Proxy, s.Proxy)
	}
	if err != nil {
		return llm.Endpoint{}, err
	}
	hasKey := other.APIKey != "" || other.KeyEnv != ""
	if hasKey {
		s.APIKey, s.KeyEnv, s.keyName, s.ownKey = other.APIKey, other.KeyEnv, "its api_key", true
	}
	s.Model, s.APIMode = cmp.Or(other.Model, s.Model), cmp.Or(other.APIMode, s.APIMode)
	if s.Model == "" {
		return llm.Endpoint{}, fmt.Errorf("the entry for %s names no model", s.Name)
	}
	endpoint, err := s.endpoint(cfg, "")
	endpoint.ContextLength, endpoint.Effort = cmp.Or(other.ContextLength, endpoint.ContextLength), main.Effort
	if atMain && !hasKey {
		endpoint.Spares = main.Spares
	}
	return endpoint, err
}

// pool returns the keys in auth.json that were set for this provider at this address.
func (s source) pool(cfg *config.Config) (keys []llm.Key) {
	if s.ownKey {
		return nil
	}
	for _, key := range cfg.Pool(s.Name) {
		if s.Name == "custom" && key.BaseURL == "" && !sameOrigin(s.BaseURL, cfg.Model.BaseURL) {
			continue // every server without a name is "custom", but the key was set for the main one
		}
		if key.BaseURL == "" || sameOrigin(key.BaseURL, cmp.Or(s.BaseURL, cfg.Var(s.builtin.urlVar), s.builtin.baseURL)) {
			keys = append(keys, llm.Key{Value: key.Key, Name: "the key " + cmp.Or(key.Label, key.Source) + " in auth.json"})
		}
	}
	return keys
}

// describeModel fills in what the settings say of the endpoint's model.
func describeModel(cfg *config.Config, e *llm.Endpoint, served config.CustomProvider) {
	e.ContextLength = cmp.Or(served.Models[e.Model].ContextLength, served.ContextLength)
	e.Price = nil
	if price, found := lookUp(cfg.Pricing, e.Model); found {
		e.Price = &price
	}
	e.CacheTTL = ""
	if strings.Contains(strings.ToLower(e.Model), "claude") && (e.Mode == llm.Messages || e.Provider == "openrouter") && cfg.PromptCaching.CacheTTL != "off" {
		e.CacheTTL = cfg.PromptCaching.CacheTTL
	}
}
