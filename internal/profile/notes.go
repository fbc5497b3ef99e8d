package profile

import (
	"errors"

	"hermes/internal/config"
	"hermes/internal/store/memory"
	"hermes/internal/store/session"
	"hermes/internal/tool"
	"hermes/internal/toolset/searchtool"
	"hermes/internal/turn"
)

func (p *Profile) memory() memory.Store {
	return memory.Store{Home: p.Config.Home, Settings: p.Config.Memory}
}

// notes returns what a new session's prompt holds of earlier ones.
func (p *Profile) notes(caller turn.Caller, _ tool.Set, notice func(string)) []string {
	return []string{p.memory().Prompt(caller, notice)}
}

func (p *Profile) history() searchtool.History {
	history := searchtool.History{Sessions: p.Sessions, Shared: p.Config.Team.History == "shared"}
	if p.Config.Home.Profile != config.DefaultProfile {
		return history
	}
	history.Other = func(name string, use func(*session.Store) error) error {
		home, err := config.FindHome(p.Config.Inherited, name)
		if err != nil {
			return err
		}
		stores, err := OpenStores(home, config.Audit{})
		if err != nil {
			return err
		}
		return errors.Join(use(stores.Sessions), stores.Close())
	}
	return history
}
