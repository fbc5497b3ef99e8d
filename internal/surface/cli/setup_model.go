package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/llm"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
	"hermes/internal/profile"
)

const (
	listTimeout = 10 * time.Second
	testTimeout = 2 * time.Minute // a local server may have to load the model

	keepProvider = "keep"
	ownServer    = "custom"
)

func (s *setup) modelFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&s.provider, "provider", "", "a built-in provider, or x for exported X_API_KEY and X_BASE_URL")
	flags.StringVar(&s.baseURL, "base-url", "", "the `address` of a local server or a relay")
	flags.StringVar(&s.keyEnv, "key-env", "", "take the key from this `variable`")
	flags.BoolVar(&s.keyFromStdin, "api-key-stdin", false, "take the key from standard input")
	flags.StringVarP(&s.model, "model", "m", "", "the model's name")
	flags.BoolVar(&s.noTest, "no-test", false, "save it without the test call")
}

// server is a provider as the user has described it.
type server struct {
	entry config.OtherModel // as a fallback or a side model names it
	edits []config.Edit     // what that needs elsewhere in the files
}

// chooseModel sets the main model, and goes round again while its test fails.
func (s *setup) chooseModel(ctx context.Context) error {
	for {
		at, err := s.chooseServer(ctx)
		if err != nil {
			return err
		}
		edits := at.edits
		if at.entry != (config.OtherModel{}) { // what was said of the old server must not go to the new one
			edits = append(edits, config.Edit{Key: "model.provider", Value: at.entry.Provider}, config.Edit{Key: "model.base_url", Value: at.entry.BaseURL},
				config.Edit{Key: "model.api_key", Value: at.entry.APIKey}, config.Edit{Key: "model.api_mode"})
		}
		name, err := s.chooseName(ctx, edits, config.OtherModel{})
		if err != nil {
			return err
		}
		if current, err := config.Load(s.home, s.env); err != nil || current.Model.Default != name {
			edits = append(edits, config.Edit{Key: "model.context_length"})
		}
		edits = append(edits, config.Edit{Key: "model.default", Value: name})
		if err = s.test(ctx, edits); err != nil && s.interactive {
			fmt.Fprintln(s.stderr, plain(err.Error()))
			again, err := s.askYes(ctx, "Choose again? No saves it as it is", true)
			if s.provider, s.baseURL, s.keyEnv, s.model = "", "", "", ""; err != nil {
				return err
			} else if again {
				continue
			}
		} else if err != nil {
			return fmt.Errorf("%w\nNothing was saved; --no-test saves it even so", err)
		}
		return s.save("the model "+name, edits)
	}
}

func (s *setup) save(what string, edits []config.Edit) error {
	err := config.Apply(s.home, s.env, edits...)
	if err == nil {
		fmt.Fprintf(s.stdout, "Saved %s in %s.\n", plain(what), s.home.Dir)
	}
	return err
}

// chooseServer returns a zero entry for the server that is set up already.
func (s *setup) chooseServer(ctx context.Context) (at server, err error) {
	cfg, err := config.Load(s.home, s.env)
	if err != nil {
		return at, fmt.Errorf("%w\nMend that first, with `hermes config edit`", err)
	}
	offers, name := provider.Offers(cfg), strings.ToLower(s.provider)
	current, unset := provider.Choose(cfg, provider.Choice{})
	switch {
	case name != "":
	case s.baseURL != "":
		name = ownServer
	case !s.interactive && (unset == nil || cfg.Model.BaseURL != "" || cfg.Model.Provider != "auto") && s.keyEnv == "" && !s.keyFromStdin:
		name = keepProvider
	case !s.interactive:
		return at, usageErrorf("there is no terminal to ask on: give --provider or --base-url, and --model")
	default:
		if name, err = s.choose(ctx, "Which provider?", providerOptions(offers, current, unset == nil), true); err != nil {
			return at, err
		}
	}
	if name == keepProvider {
		return at, nil
	}
	offer := provider.Offer{Name: ownServer, Keyless: true}
	i := slices.IndexFunc(offers, func(o provider.Offer) bool { return o.Name == name })
	if i < 0 && name != ownServer {
		if name, err = provider.Canonical(cfg, name); err != nil {
			return at, err
		} else if i = slices.IndexFunc(offers, func(o provider.Offer) bool { return o.Name == name }); i < 0 {
			return server{entry: config.OtherModel{Provider: name}}, nil // an entry of the user's own
		}
	}
	if i >= 0 {
		offer = offers[i]
	}
	return s.describeServer(ctx, cfg, offer)
}

func providerOptions(offers []provider.Offer, current llm.Endpoint, hasCurrent bool) (options []option) {
	if hasCurrent {
		options = append(options, option{keepProvider, current.Provider + " at " + current.PublicURL()})
	}
	ready := 0
	for _, offer := range offers {
		note := llm.Endpoint{BaseURL: offer.BaseURL}.PublicURL()
		if offer.Ready {
			note = "with your " + offer.KeyVar + ", at " + note
			ready++
		}
		options = append(options, option{offer.Name, note})
	}
	return slices.Insert(options, min(ready+4, maxChoices-1), option{ownServer, "a local server (Ollama, llama.cpp, vLLM) or a relay"})
}

func (s *setup) describeServer(ctx context.Context, cfg *config.Config, offer provider.Offer) (at server, err error) {
	address := cmp.Or(s.baseURL, offer.BaseURL)
	if address == "" && s.interactive {
		if address, err = s.askLine(ctx, "Its address", map[string]string{ownServer: "http://127.0.0.1:11434/v1"}[offer.Name]); err != nil {
			return at, err
		}
	}
	if address == "" {
		return at, usageErrorf("%s needs --base-url", offer.Name)
	}
	key, err := s.askKey(ctx, cfg, offer)
	switch {
	case err != nil:
		return at, err
	case offer.Name == ownServer:
		at.entry = config.OtherModel{BaseURL: address, APIKey: key}
		return at, nil
	case !offer.Known:
		at.entry.Provider = "custom:" + offer.Name
		at.edits = []config.Edit{{Key: "providers." + offer.Name + ".base_url", Value: address}, {Key: "providers." + offer.Name + ".key_env", Value: offer.KeyVar}}
	default:
		// An exported address is saved too, or a service would send its key to the vendor's own.
		if at.entry.Provider = offer.Name; address != offer.BaseURL || cfg.Var(offer.URLVar) != "" {
			at.edits = []config.Edit{{Key: offer.URLVar, Value: address}}
		}
	}
	if key != "" {
		at.edits = append(at.edits, config.Edit{Key: offer.KeyVar, Value: key})
	}
	return at, nil
}

func (s *setup) askKey(ctx context.Context, cfg *config.Config, offer provider.Offer) (key string, err error) {
	switch {
	case s.keyFromStdin:
		return s.readValue("the key")
	case s.keyEnv != "" && cfg.Var(s.keyEnv) == "":
		return "", usageErrorf("the variable %s is not set", s.keyEnv)
	case s.keyEnv != "":
		return cfg.Var(s.keyEnv), nil
	case s.interactive && offer.Ready && cfg.Dotenv[offer.KeyVar] != "":
		key, err = s.askSecret(ctx, offer.KeyVar+", or Enter to keep it")
	case s.interactive && offer.Keyless:
		key, err = s.askSecret(ctx, "its key, or Enter for none")
	case s.interactive && !offer.Ready:
		key, err = s.askSecret(ctx, offer.KeyVar)
	}
	if key = cmp.Or(key, cfg.Var(offer.KeyVar)); err == nil && key == "" && !offer.Keyless && !offer.Ready {
		err = usageErrorf("%s needs a key: export %s, or give --api-key-stdin", offer.Name, offer.KeyVar)
	}
	return key, err
}

// chooseName picks from the catalogue of a server: the main one after edits, or else other.
func (s *setup) chooseName(ctx context.Context, edits []config.Edit, other config.OtherModel) (string, error) {
	if s.model != "" {
		return s.model, nil
	}
	cfg, err := config.Preview(s.home, s.env, edits...)
	if err != nil {
		return "", err
	}
	other.Model = "unnamed"
	endpoint, err := provider.Resolve(cfg, provider.Choice{Model: other.Model})
	if err == nil && other != (config.OtherModel{Model: other.Model}) {
		endpoint, err = provider.ResolveOther(cfg, endpoint, other)
	}
	if err != nil {
		return "", err
	}
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	router := route.New(endpoint, 0, nil)
	defer router.Close()
	listings, err := router.Models(listing)
	var options []option
	for _, l := range listings {
		o := option{value: l.ID}
		if l.Price != nil {
			o.note = fmt.Sprintf("$%.3g in, $%.3g out, a million tokens", l.Price.Input, l.Price.Output)
		}
		if l.Is(cfg.Model.Default) {
			options = slices.Insert(options, 0, option{l.ID, "the current one"})
		} else {
			options = append(options, o)
		}
	}
	switch {
	case !s.interactive && len(options) == 1:
		return options[0].value, nil
	case !s.interactive:
		return "", usageErrorf("give --model; the server lists %d", len(options))
	case len(options) > 0:
		return s.choose(ctx, "Which model?", options, true)
	case err != nil:
		fmt.Fprintln(s.stderr, "It did not list its models:", clip(maskerOf(cfg).Mask(err.Error()), 300))
	}
	name, err := s.askLine(ctx, "The model's name", "")
	if err == nil && name == "" {
		err = errCancelled
	}
	return name, err
}

// test makes one small call to the main model as edits would leave it, and to no fallback.
func (s *setup) test(ctx context.Context, edits []config.Edit) error {
	cfg, err := config.Preview(s.home, s.env, edits...)
	if err != nil || s.noTest {
		return err
	}
	cfg.FallbackProviders, cfg.FallbackModel, cfg.Agent.APIMaxRetries = nil, config.OtherModel{}, 0
	p, err := profile.Open(cfg, profile.Overrides{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	fmt.Fprint(s.stderr, "Trying ", plain(cfg.Model.Default), "... ")
	started := time.Now()
	if err = p.TryModel(ctx, localCaller()); err == nil {
		fmt.Fprintf(s.stderr, "it answers, in %.1f s.\n", time.Since(started).Seconds())
	} else {
		fmt.Fprintln(s.stderr, "that failed.")
	}
	return errors.Join(err, p.Close())
}
