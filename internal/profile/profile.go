// Package profile opens one profile and wires its parts. A Profile is a value: it owns its
// settings, secrets, store, host and tools, and shares none of them with another.
package profile

import (
	"errors"
	"slices"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/llm/provider"
	"hermes/internal/store/logs"
	"hermes/internal/tool"
	"hermes/internal/toolset/clarifytool"
	"hermes/internal/toolset/filetool"
	"hermes/internal/toolset/shelltool"
	"hermes/internal/toolset/todotool"
)

// Profile is an open profile, ready to hold conversations.
type Profile struct {
	Config *config.Config
	*Stores

	agent   *agent.Agent
	host    host.Host
	tools   []tool.Tool
	closers []func() error
}

// Overrides are the settings that one run takes from its flags.
type Overrides struct {
	Model    provider.Choice
	MaxTurns int
	NoModel  bool // for trying the tools alone: no turn can run, and what needs approval is refused
}

// Open wires a profile. It starts no process and makes no connection.
func Open(cfg *config.Config, overrides Overrides) (*Profile, error) {
	stores, err := OpenStores(cfg.Home, cfg.Audit)
	if err != nil {
		return nil, err
	}
	sessions, masker := stores.Sessions, secret.New(cfg.Secrets())
	log, logFiles := logs.Open(cfg.Home, cfg.Logging, masker.Mask)
	p := &Profile{Config: cfg, Stores: stores, host: local.New(cfg.ChildEnv())}
	p.closers = append(p.closers, logFiles.Close, stores.Close, p.host.Close)
	p.tools = slices.Concat(
		shelltool.Tools(cfg.Settings),
		filetool.Tools(cfg.Settings),
		[]tool.Tool{todotool.New(sessions), clarifytool.New(cfg.Clarify.Timeout.Duration())},
	)
	p.agent = &agent.Agent{
		Sessions:        sessions,
		Log:             log,
		Location:        cfg.Location(),
		MaxTurns:        cfg.Agent.MaxTurns,
		Soul:            p.soul,
		MaxContextChars: cfg.ContextFileMaxChars,
	}
	if overrides.MaxTurns > 0 {
		p.agent.MaxTurns = overrides.MaxTurns
	}
	if cfg.Security.RedactSecrets { // the logs are masked even so
		p.agent.Masker = masker
	}
	if !overrides.NoModel {
		err = p.openModels(overrides.Model)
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
