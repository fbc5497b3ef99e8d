package profile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"hermes/internal/llm"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
)

// catalogueWait is how long a picker waits for the server's list of models.
const catalogueWait = 2 * time.Second

// ModelOption is a model that a user can pick.
type ModelOption struct {
	Name    string // what /model takes
	About   string // where the name comes from
	Current bool
}

// Models lists the models that the chat can change to: the current one first, then the configured one,
// the aliases, the fallbacks, and what the server lists in time. It may be called while a turn runs.
func (c *Chat) Models(ctx context.Context) []ModelOption {
	c.mu.Lock()
	p := c.profile
	c.mu.Unlock()
	options := p.Models(ctx)
	current := c.current().Current().Model.Primary()
	prefs, _ := p.preferences(c.Session()) // without them, the endpoint gives a name
	chosen := prefs.Model.Model
	if prefs.Model.Provider != "" {
		chosen = prefs.Model.Provider + ":" + chosen
	}
	first := ModelOption{Name: cmp.Or(p.nameOf(current, chosen, p.Config.Model.Default), current.Model), About: "chosen for this session"}
	if i := slices.IndexFunc(options, func(o ModelOption) bool { return o.Name == first.Name }); i >= 0 {
		first = options[i]
		options = slices.Delete(options, i, i+1)
	}
	first.Current = true
	return append([]ModelOption{first}, options...)
}

// Models is Chat.Models outside any session, so none is current.
func (p *Profile) Models(ctx context.Context) (options []ModelOption) {
	cfg, main, seen := p.Config, p.model.Primary(), map[string]bool{"": true}
	add := func(name, about string) {
		if !seen[name] && !strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			seen[name], options = true, append(options, ModelOption{Name: name, About: about})
		}
	}
	add(p.nameOf(main, cfg.Model.Default), "default")
	for _, alias := range slices.Concat(slices.Sorted(maps.Keys(cfg.ModelAliases)), slices.Sorted(maps.Keys(cfg.Model.Aliases))) {
		if endpoint, err := provider.Choose(cfg, provider.Choice{Model: alias}); err == nil {
			add(alias, "alias of "+endpoint.Model)
		}
	}
	for _, fallback := range append(slices.Clip(cfg.FallbackProviders), cfg.FallbackModel) {
		if endpoint, err := provider.ResolveOther(cfg, p.mainServer(main), fallback); err == nil && fallback.Model != "" {
			add(p.nameOf(endpoint), "fallback")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, catalogueWait)
	defer cancel()
	router := route.New(main, 0, nil)
	defer router.Close()
	listings, _ := router.Models(ctx) // many servers have no catalogue
	slices.SortFunc(listings, func(a, b llm.Listing) int { return strings.Compare(a.ID, b.ID) })
	for _, listing := range listings {
		main.Model = listing.ID
		add(p.nameOf(main), "listed by "+main.Provider)
	}
	return options
}

// nameOf returns a name by which /model reaches an endpoint, or "" if it has none, as with a
// fallback at an address of its own. A bare name would go to the main server instead.
func (p *Profile) nameOf(endpoint llm.Endpoint, preferred ...string) string {
	for _, name := range append(preferred, endpoint.Model, endpoint.Provider+":"+endpoint.Model) {
		reached, err := provider.Choose(p.Config, provider.Parse(p.Config, name))
		if name != "" && err == nil && reached.Model == endpoint.Model && reached.BaseURL == endpoint.BaseURL {
			return name
		}
	}
	return ""
}
