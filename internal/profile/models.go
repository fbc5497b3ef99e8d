package profile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"hermes/internal/config"
	"hermes/internal/llm"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
	"hermes/internal/store/usage"
)

// modelChoice is what a run or a session has chosen instead of the config.
type modelChoice struct {
	provider.Choice
	Effort string
	other  config.OtherModel
	task   string
}

func (p *Profile) openModels() (err error) {
	if p.model, err = p.mainModel(modelChoice{}); err != nil {
		return err
	}
	if side := p.Config.Auxiliary.TitleGeneration; side.Model != "" {
		if p.agent.Titler, err = p.sideModel(side); err != nil {
			return err
		}
	}
	if side := p.Config.Auxiliary.Compression; side.Named() {
		p.agent.Summariser, err = p.sideModel(side)
	}
	return err
}

// mainModel returns the chain for a session's choice. Sessions that choose alike share one, and so
// its connections and what it knows of resting keys.
func (p *Profile) mainModel(choice modelChoice) (*route.Chain, error) {
	choice.Choice = cmp.Or(choice.Choice, p.overrides.Model)
	p.modelsMu.Lock()
	defer p.modelsMu.Unlock()
	if chain := p.mainModels[choice]; chain != nil {
		return chain, nil
	}
	endpoint, err := provider.Choose(p.Config, choice.Choice)
	if err != nil {
		return nil, err
	}
	endpoint.Effort = cmp.Or(choice.Effort, endpoint.Effort)
	fallbacks := p.Config.FallbackProviders
	if legacy := p.Config.FallbackModel; legacy != (config.OtherModel{}) {
		fallbacks = append(slices.Clip(fallbacks), legacy)
	}
	p.mainModels[choice] = p.chain(endpoint, p.mainServer(endpoint), fallbacks)
	return p.mainModels[choice], nil
}

// otherModel returns the chain for a job's or a sub-agent's own model, or the main one for none.
func (p *Profile) otherModel(other config.OtherModel) (*route.Chain, error) {
	switch other {
	case config.OtherModel{}:
		return p.model, nil
	case config.OtherModel{Provider: other.Provider, Model: other.Model}:
		return p.mainModel(modelChoice{Choice: provider.Choice{Provider: other.Provider, Model: other.Model}})
	}
	p.modelsMu.Lock()
	defer p.modelsMu.Unlock()
	choice, main := modelChoice{other: other}, p.mainServer(p.model.Primary())
	if p.mainModels[choice] == nil {
		other.Model = cmp.Or(other.Model, main.Model)
		endpoint, err := provider.ResolveOther(p.Config, main, other)
		if err != nil {
			return nil, err
		}
		p.mainModels[choice] = p.chain(endpoint, main, p.Config.FallbackProviders)
	}
	return p.mainModels[choice], nil
}

// lateModel opens a side task's model when that is first needed.
func (p *Profile) lateModel(task string) (_ *route.Chain, err error) {
	p.modelsMu.Lock()
	defer p.modelsMu.Unlock()
	choice := modelChoice{task: task}
	if p.model == nil {
		return nil, provider.ErrNotConfigured
	} else if p.mainModels[choice] == nil {
		p.mainModels[choice], err = p.sideModel(p.Config.Auxiliary.For(task))
	}
	return p.mainModels[choice], err
}

func (p *Profile) sideModel(side config.SideModel) (*route.Chain, error) {
	endpoint, err := provider.ResolveSide(p.Config, p.mainServer(p.model.Primary()), side)
	if err != nil {
		return nil, err
	}
	return p.chain(endpoint, endpoint, side.FallbackChain), nil
}

// mainServer returns the endpoint that entries with no address of their own were written for.
// A flag or /model may have chosen another server, which must not get their keys.
func (p *Profile) mainServer(chosen llm.Endpoint) llm.Endpoint {
	configured, err := provider.Choose(p.Config, provider.Choice{})
	if section := p.Config.Model; err != nil && (section.BaseURL != "" || cmp.Or(section.Provider, "auto") != "auto") {
		// It names a server, but lacks a model or even a key.
		if configured, err = provider.Resolve(p.Config, provider.Choice{Model: chosen.Model}); err != nil {
			return llm.Endpoint{Provider: section.Provider, BaseURL: section.BaseURL, Model: chosen.Model}
		}
	}
	if err != nil || configured.BaseURL == chosen.BaseURL {
		return chosen
	}
	configured.Effort = chosen.Effort
	return configured
}

// chain returns the metered path to an endpoint; fallbacks with no address are at base. One that is
// set up wrongly must not stop a primary that works, so it is left out, with a notice.
func (p *Profile) chain(primary, base llm.Endpoint, fallbacks []config.OtherModel) *route.Chain {
	endpoints := []llm.Endpoint{primary}
	for _, fallback := range fallbacks {
		endpoint, err := provider.ResolveOther(p.Config, base, fallback)
		if err == nil && (endpoint.String() != primary.String() || endpoint.Key != primary.Key) {
			endpoints = append(endpoints, endpoint)
		} else if notice := fmt.Sprintf("the fallback %s is left out: %v", fallback.Model, p.agent.Masker.Error(err)); err != nil && !slices.Contains(p.modelNotices, notice) {
			p.modelNotices = append(p.modelNotices, notice)
		}
	}
	chain := route.NewChain(endpoints, p.Config.Agent.APIMaxRetries, route.Books{
		Admit: func(account usage.Account, model string, priced func() bool) error {
			return p.Usage.Admit(p.Config.Budgets, account, model, priced, time.Now().In(p.Config.Location()))
		},
		Record: func(call usage.Call) error {
			p.Usage.Record(call)
			return nil
		},
		Recall: p.Usage.Recall, Keep: p.Usage.Keep,
	})
	p.closers = append(p.closers, func() error {
		chain.Close()
		return nil
	})
	return chain
}
