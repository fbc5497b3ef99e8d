package profile

import (
	"errors"
	"fmt"

	"hermes/internal/config"
	"hermes/internal/store/memory"
	"hermes/internal/store/session"
	"hermes/internal/store/skills"
	"hermes/internal/tool"
	"hermes/internal/toolset/searchtool"
	"hermes/internal/toolset/skilltool"
	"hermes/internal/turn"
)

func (p *Profile) memory() memory.Store {
	return memory.Store{Home: p.Config.Home, Settings: p.Config.Memory}
}

// notes returns what a new session's prompt holds of earlier ones.
func (p *Profile) notes(caller turn.Caller, os string, tools tool.Set, notice func(string)) []string {
	var index string
	if tools.Has(skilltool.View) {
		library := skills.NewLibrary(p.Config)
		usable, broken := library.For(skills.Audience{Surface: caller.Surface, OS: os, Has: tools.Has})
		if index = library.Index(usable); len(broken) > 0 {
			notice(fmt.Sprintf("the skill %s is left out, of %d that `hermes skills audit` reports: %v", broken[0].Name, len(broken), broken[0].Broken))
		}
	}
	return []string{index, p.memory().Prompt(caller, notice)}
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
