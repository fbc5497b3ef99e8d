package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/config"
)

const callTimeout = 5 * time.Minute

// Python runs a profile's plugins and handlers in one child, which starts when it is first needed, and
// again if it has died.
type Python struct {
	// Loaded returns what each plugin that is switched on has registered.
	Loaded func() []Loaded

	launch
	refused []Loaded
	log     atomic.Pointer[slog.Logger]

	mu     sync.Mutex
	child  *child
	closed bool
}

// launch is all that a child is made from.
type launch struct {
	program, dir string
	env          []string
	setup        setup
}

type setup struct {
	Profile string   `json:"profile"`
	Events  []string `json:"events"`
	Plugins []source `json:"plugins"`
}

type source struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
}

// Loaded is what a plugin offers, or why it offers nothing.
type Loaded struct {
	Name     string    `json:"name"`
	Error    string    `json:"error"`
	Hooks    []string  `json:"hooks"`
	Tools    []Tool    `json:"tools"`
	Commands []Command `json:"commands"`
	Unmet    []string  `json:"unmet"` // what it asked for that has no effect here
}

// Tool is one that a plugin has registered.
type Tool struct {
	Name        string          `json:"name"`
	Toolset     string          `json:"toolset"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Command is a plugin's slash command.
type Command struct {
	Name string `json:"name"`
	Args string `json:"args"`
	Help string `json:"help"`
}

// Dispatch runs a tool for a plugin, and returns its result.
type Dispatch func(name string, arguments json.RawMessage) string

// NewPython reads the manifests of the plugins that are switched on. Its child will start in dir.
func NewPython(cfg *config.Config, dir string, log *slog.Logger) *Python {
	p := &Python{}
	p.log.Store(log)
	p.setup = setup{Profile: cfg.Home.Profile, Events: append(config.HookEvents(), TransformToolResult, TransformTerminalOutput, TransformLLMOutput)}
	var plugins []Plugin
	if len(cfg.Plugins.Enabled) > 0 {
		plugins = Plugins(cfg.Home)
	}
	var variables []string
	for _, name := range cfg.Plugins.Enabled {
		if !slices.Contains(cfg.Plugins.Disabled, name) && !slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Is(name) }) {
			p.refused = append(p.refused, Loaded{Name: name, Error: "plugins.enabled names it, but it is not in " + cfg.Home.Path("plugins")})
		}
	}
	for _, plugin := range slices.DeleteFunc(plugins, func(p Plugin) bool { return !p.On(cfg.Plugins) }) {
		problem := plugin.Broken
		for _, name := range plugin.Variables() {
			if _, err := cfg.Passable(name); err != nil && problem == nil {
				problem = fmt.Errorf("it needs %s, but %w", name, err)
			}
		}
		if problem != nil {
			p.refused = append(p.refused, Loaded{Name: plugin.Name, Error: problem.Error()})
			continue
		}
		variables = append(variables, plugin.Variables()...)
		p.setup.Plugins = append(p.setup.Plugins, source{plugin.Name, plugin.Dir})
	}
	p.program, p.dir, p.env = interpreter(cfg), dir, environment(cfg, variables...).Pairs()
	p.Loaded = sync.OnceValue(p.load)
	return p
}

// interpreter prefers the Python Hermes's own, which has the packages that its plugins import.
func interpreter(cfg *config.Config) string {
	if cfg.Plugins.Python != "" {
		return config.ExpandHome(cfg.Inherited, cfg.Plugins.Python)
	}
	theirs := filepath.Join(cfg.Home.Root, "hermes-agent", "venv", "bin", "python")
	if _, err := os.Stat(theirs); err == nil {
		return theirs
	}
	return "python3"
}

// StandsFor reports whether p can serve in place of other, which a reload has made. If so, it takes other's log.
func (p *Python) StandsFor(other *Python) bool {
	same := fmt.Sprint(p.launch, p.refused) == fmt.Sprint(other.launch, other.refused)
	if same {
		p.log.Store(other.log.Load())
	}
	return same
}

func (p *Python) load() []Loaded {
	if len(p.setup.Plugins) == 0 {
		return p.refused
	}
	c, err := p.running()
	if err == nil {
		return slices.Concat(c.loaded, p.refused)
	}
	failed := slices.Clone(p.refused)
	for _, plugin := range p.setup.Plugins {
		failed = append(failed, Loaded{Name: plugin.Name, Error: err.Error()})
	}
	return failed
}

func (p *Python) running() (_ *child, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the profile is closed")
	}
	if p.child == nil || p.child.life.Err() != nil {
		p.child, err = start(p.launch, func(line string) { p.log.Load().Info("PLUGIN", "logger", "plugins", "said", line) })
	}
	return p.child, err
}

func (p *Python) hears(event string) bool {
	return slices.ContainsFunc(p.Loaded(), func(l Loaded) bool { return slices.Contains(l.Hooks, event) })
}

func (p *Python) ask(ctx context.Context, r request, limit time.Duration, dispatch Dispatch) (json.RawMessage, error) {
	c, err := p.running()
	if err != nil {
		return nil, err
	}
	return c.ask(ctx, r, limit, dispatch)
}

func (p *Python) fire(ctx context.Context, event string, payload json.RawMessage) (answers []Answer, failures error) {
	var results []struct {
		Plugin, Error string
		Value         json.RawMessage
	}
	data, err := p.ask(ctx, request{Kind: "hook", Name: event, Payload: payload}, hookTimeout, nil)
	if err = cmp.Or(err, json.Unmarshal(data, &results)); err != nil {
		return nil, fmt.Errorf("the plugins' %s hooks: %w", event, err)
	}
	for _, result := range results {
		by := "the plugin " + result.Plugin
		if result.Error != "" {
			failures = errors.Join(failures, fmt.Errorf("%s, at %s: %s", by, event, result.Error))
		} else if answer, err := readAnswer(by, result.Value); err == nil { // an observer may return anything
			answers = append(answers, answer)
		}
	}
	return answers, failures
}

// CallTool runs a plugin's tool.
func (p *Python) CallTool(ctx context.Context, call ToolCall, dispatch Dispatch) (string, error) {
	return p.call(ctx, "tool", call.ToolName, call, dispatch)
}

// RunCommand runs a plugin's slash command.
func (p *Python) RunCommand(ctx context.Context, name, args string, dispatch Dispatch) (string, error) {
	return p.call(ctx, "command", name, args, dispatch)
}

func (p *Python) call(ctx context.Context, kind, name string, payload any, dispatch Dispatch) (text string, _ error) {
	data, err := json.Marshal(payload)
	if err == nil {
		data, err = p.ask(ctx, request{Kind: kind, Name: name, Payload: data}, callTimeout, dispatch)
	}
	if err == nil {
		err = json.Unmarshal(data, &text)
	}
	return text, err
}

// Close ends the child.
func (p *Python) Close() error {
	p.mu.Lock()
	c := p.child
	p.closed = true
	p.mu.Unlock()
	if c != nil {
		c.stop()
	}
	return nil
}

// Describe says in a few lines what the plugin does here, and what it cannot.
func (l Loaded) Describe() (lines []string) {
	add := func(label string, items []string) {
		if len(items) > 0 {
			lines = append(lines, label+": "+strings.Join(slices.Compact(slices.Clone(items)), ", "))
		}
	}
	var tools, commands []string
	for _, t := range l.Tools {
		tools = append(tools, t.Name+" ("+t.Toolset+")")
	}
	for _, c := range l.Commands {
		commands = append(commands, "/"+c.Name)
	}
	add("tools", tools)
	add("commands", commands)
	add("hooks", l.Hooks)
	add("no effect here", l.Unmet)
	if l.Error != "" {
		add("does not run", []string{l.Error})
	}
	return lines
}
