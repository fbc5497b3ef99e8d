// Package profile opens one profile and wires its parts. A Profile is a value: it owns its
// settings, secrets, store, host and tools, and shares none of them with another.
package profile

import (
	"errors"
	"log/slog"
	"slices"
	"sync"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
	"hermes/internal/store/logs"
	"hermes/internal/tool"
	"hermes/internal/tool/hook"
)

// Profile is an open profile, ready to hold conversations.
type Profile struct {
	Config *config.Config
	*Stores
	Log   *slog.Logger
	Hooks *hook.Set
	// Plugins returns those that are switched on. Its first call starts Python, if there are any.
	Plugins func() []hook.Loaded

	live      *Live // nil unless a daemon serves it
	overrides Overrides
	model     *route.Chain
	agent     *agent.Agent
	backends  map[string]backend
	servers   map[string]mcpServer
	plugins   plugins
	tools     []tool.Tool // but for the plugins'
	closers   []func() error
	// A chat holds life. A reloaded profile holds the database of the one before, and its hosts if they are the same.
	life, database, hosts *lease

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
	p, err := open(cfg, overrides, nil)
	if err == nil {
		go tool.Set(p.tools).Specs() // a tenth of a short run, which another core can do meanwhile
	}
	return p, err
}

func open(cfg *config.Config, overrides Overrides, previous *Profile) (_ *Profile, err error) {
	p := &Profile{Config: cfg, overrides: overrides, mainModels: map[modelChoice]*route.Chain{}}
	p.life = &lease{free: p.free}
	if previous == nil {
		if p.Stores, err = OpenStores(cfg.Home, cfg.Audit); err != nil {
			return nil, err
		}
		p.database = &lease{free: p.Stores.Close}
	} else {
		if p.Stores, err = storesOn(previous.DB, cfg.Audit); err != nil {
			return nil, err
		}
		p.database = previous.database.hold()
	}
	masker := secret.New(cfg.Secrets())
	log, logFiles := logs.Open(cfg.Home, cfg.Logging, masker.Mask)
	p.Log, p.closers = log, append(p.closers, logFiles.Close, p.database.release)
	if previous == nil {
		stores, stop := p.Stores, p.indexMeanwhile()
		p.database.free = func() error { stop(); return stores.Close() }
	}
	p.agent = &agent.Agent{
		Sessions:        p.Sessions,
		Log:             log,
		Location:        cfg.Location(),
		Compression:     cfg.Compression,
		Notes:           p.notes,
		Soul:            p.soul,
		MaxContextChars: cfg.ContextFileMaxChars,
	}
	if cfg.Security.RedactSecrets { // the logs are masked even so
		p.agent.Masker = masker
	}
	p.openServers(previous)
	p.openHooks(previous)
	p.tools = append(p.allTools(), p.serverTools()...)
	if err = p.openBackends(previous); err == nil && !overrides.NoModel {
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

// Mask hides the profile's secrets in text, as they are hidden from the model.
func (p *Profile) Mask(text string) string { return p.agent.Masker.Mask(text) }

// Contain turns a panic of step into an error, so that it harms no other work of the process.
func (p *Profile) Contain(step func() error) error { return p.agent.Contain(step) }

// Note logs the failure of something that nobody waits for.
func (p *Profile) Note(what string, err error) {
	if err != nil {
		p.Log.Warn(what+" failed", "error", err)
	}
}

// Close releases all that the profile holds, as soon as its chats are closed too.
func (p *Profile) Close() error { return p.life.release() }

func (p *Profile) free() (err error) {
	for _, release := range slices.Backward(p.closers) {
		err = errors.Join(err, release())
	}
	return err
}
