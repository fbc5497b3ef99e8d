package provider

import (
	"maps"
	"slices"
	"strings"

	"hermes/internal/config"
)

// Offer is a provider that setup can propose.
type Offer struct {
	Name    string
	KeyVar  string // the variable that holds its key, or is to
	URLVar  string
	BaseURL string // blank if the user must give one
	Known   bool   // it is built in
	Ready   bool   // its key is set
	Keyless bool
}

// Offers lists the built-in providers, and each pair of variables X_API_KEY and X_BASE_URL that is
// set. Those that are ready come first.
func Offers(cfg *config.Config) []Offer {
	var ready, others []Offer
	var taken []string
	for _, b := range builtins() {
		s := fromBuiltin(cfg, b)
		offer := Offer{Name: b.id, KeyVar: strings.Fields(b.keys)[0], URLVar: b.urlVar, BaseURL: s.address(cfg), Known: true, Keyless: b.keyless}
		if key, name := s.key(cfg); key != "" {
			if offer.Ready = true; cfg.Var(name) != "" {
				offer.KeyVar = name
			}
		}
		if taken = append(taken, b.urlVar); offer.Ready && !b.manual {
			ready = append(ready, offer)
		} else {
			others = append(others, offer)
		}
	}
	variables := maps.Clone(cfg.Dotenv)
	maps.Copy(variables, cfg.Inherited)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if prefix, isURL := strings.CutSuffix(name, "_BASE_URL"); isURL && !slices.Contains(taken, name) && cfg.Var(name) != "" && cfg.Var(prefix+"_API_KEY") != "" {
			ready = append(ready, Offer{Name: strings.ToLower(prefix), KeyVar: prefix + "_API_KEY", BaseURL: cfg.Var(name), Ready: true})
		}
	}
	return append(ready, others...)
}

// Canonical returns a provider's name as its key pool has it, or says that there is no such provider.
func Canonical(cfg *config.Config, name string) (string, error) {
	if name = normal(name); name == "custom" {
		return name, nil
	}
	s, err := byName(cfg, name)
	return s.Name, err
}
