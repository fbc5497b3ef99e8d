// Package profile opens one profile and wires its parts. A Profile is a value: it owns its
// settings, secrets, store, host and tools, and shares none of them with another.
package profile

import (
	"errors"
	"io"
	"slices"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/llm/provider"
	"hermes/internal/store/logs"
	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
	"hermes/internal/tool"
	"hermes/internal/toolset/clarifytool"
	"hermes/internal/toolset/filetool"
	"hermes/internal/toolset/shelltool"
	"hermes/internal/toolset/todotool"
)

// Profile is an open profile, ready to hold conversations.
type Profile struct {
	Config   *config.Config
	Sessions *session.Store

	agent   *agent.Agent
	host    host.Host
	tools   []tool.Tool
	closers []func() error
}

// Overrides are the settings that one run takes from its flags.
type Overrides struct {
	Model    provider.Choice
	MaxTurns int
}

// OpenSessions opens a profile's history alone, which needs no working config.
func OpenSessions(home config.Home) (*session.Store, io.Closer, error) {
	db, err := statedb.Open(home.Path("state.db"))
	if err != nil {
		return nil, nil, err
	}
	sessions, err := session.Open(db)
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return sessions, db, nil
}

// Open wires a profile. It starts no process and makes no connection.
func Open(cfg *config.Config, overrides Overrides) (*Profile, error) {
	endpoint, err := provider.Resolve(cfg, overrides.Model)
	if err != nil {
		return nil, err
	}
	sessions, db, err := OpenSessions(cfg.Home)
	if err != nil {
		return nil, err
	}
	log, logFiles := logs.Open(cfg.Home, cfg.Logging, func(text string) string { return text })
	p := &Profile{Config: cfg, Sessions: sessions, host: local.New(cfg.ChildEnv())}
	p.closers = append(p.closers, logFiles.Close, db.Close, p.host.Close)
	p.tools = slices.Concat(
		shelltool.Tools(cfg.Settings),
		filetool.Tools(cfg.Settings),
		[]tool.Tool{todotool.New(sessions), clarifytool.New(cfg.Clarify.Timeout.Duration())},
	)
	p.agent = &agent.Agent{
		Model: p.router(endpoint),
		// Room for the largest result that the tools' own limits allow, in Chinese and escaped.
		Gate:            &tool.Gate{Log: log, MaxResultBytes: 4 * max(cfg.FileReadMaxChars, cfg.ToolOutput.MaxBytes)},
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
	if side := cfg.Auxiliary.TitleGeneration; side.Model != "" {
		if p.agent.Titler, err = p.sideRouter(side); err != nil {
			return nil, errors.Join(err, p.Close())
		}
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
