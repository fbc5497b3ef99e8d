// Package profile opens one profile and wires its parts. A Profile is a value: it owns its
// settings, secrets, store, host and tools, and shares none of them with another.
package profile

import (
	"errors"
	"slices"
	"sync"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
	"hermes/internal/store/logs"
	"hermes/internal/tool"
)

// Profile is an open profile, ready to hold conversations.
type Profile struct {
	Config *config.Config
	*Stores

	overrides Overrides
	model     *route.Chain
	agent     *agent.Agent
	backends  map[string]backend
	tools     []tool.Tool
	closers   []func() error

	modelsMu     sync.Mutex
	mainModels   map[modelChoice]*route.Chain
	modelNotices []string
}

// Overrides are the settings that one run takes from its flags.
type Overrides struct {
	Model    provider.Choice
	MaxTurns int
	Dir      string // where the program was started, which a container may mount
	NoModel  bool   // for trying the tools alone: no turn can run, and what needs approval is refused
}

// Open wires a profile. It starts no process and makes no connection.
func Open(cfg *config.Config, overrides Overrides) (*Profile, error) {
	stores, err := OpenStores(cfg.Home, cfg.Audit)
	if err != nil {
		return nil, err
	}
	sessions, masker := stores.Sessions, secret.New(cfg.Secrets())
	log, logFiles := logs.Open(cfg.Home, cfg.Logging, masker.Mask)
	p := &Profile{Config: cfg, Stores: stores, overrides: overrides, mainModels: map[modelChoice]*route.Chain{}}
	p.closers = append(p.closers, logFiles.Close, stores.Close)
	p.agent = &agent.Agent{
		Sessions:        sessions,
		Log:             log,
		Location:        cfg.Location(),
		MaxTurns:        cfg.Agent.MaxTurns,
		Compression:     cfg.Compression,
		Notes:           p.notes,
		Soul:            p.soul,
		MaxContextChars: cfg.ContextFileMaxChars,
	}
	if overrides.MaxTurns > 0 {
		p.agent.MaxTurns = overrides.MaxTurns
	}
	if cfg.Security.RedactSecrets { // the logs are masked even so
		p.agent.Masker = masker
	}
	p.tools = p.allTools()
	go tool.Set(p.tools).Specs() // a tenth of a short run, which another core can do meanwhile
	if err = p.openBackends(overrides.Dir); err == nil && !overrides.NoModel {
		err = p.openModels()
	}
	if err == nil {
		p.agent.Gate, err = p.gate()
	}
	if err != nil {
		return nil, errors.Join(masker.Error(err), p.Close())
	}
	return p, nil
}

// Close releases all that the profile holds. Close its conversations first.
func (p *Profile) Close() (err error) {
	for _, release := range slices.Backward(p.closers) {
		err = errors.Join(err, release())
	}
	return err
}
