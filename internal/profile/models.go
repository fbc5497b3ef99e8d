package profile

import (
	"hermes/internal/config"
	"hermes/internal/llm"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
)

func (p *Profile) openModels(choice provider.Choice) error {
	endpoint, err := provider.Resolve(p.Config, choice)
	if err != nil {
		return err
	}
	p.model = p.router(endpoint)
	if side := p.Config.Auxiliary.TitleGeneration; side.Model != "" {
		if p.agent.Titler, err = p.sideRouter(side); err != nil {
			return err
		}
	}
	if side := p.Config.Auxiliary.Compression; side.Model != "" || side.BaseURL != "" {
		p.agent.Summariser, err = p.sideRouter(side)
	}
	return err
}

// router returns the metered path to an endpoint.
func (p *Profile) router(endpoint llm.Endpoint) *route.Router {
	router := route.New(endpoint, p.Config.Agent.APIMaxRetries, func(call route.Metered) error {
		p.Sessions.AddUsage(call.Session, call.Usage)
		return nil
	})
	p.closers = append(p.closers, func() error {
		router.Close()
		return nil
	})
	return router
}

func (p *Profile) sideRouter(side config.SideModel) (*route.Router, error) {
	endpoint, err := provider.ResolveSide(p.Config, p.model.Endpoint(), side)
	if err != nil {
		return nil, err
	}
	return p.router(endpoint), nil
}
