package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/agent/prompt"
	"hermes/internal/config"
	"hermes/internal/host/local"
	"hermes/internal/llm/route"
	"hermes/internal/store/session"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// Opening says which conversation a surface wants.
type Opening struct {
	Session  string   // the id to resume or to start with; blank makes one up
	Surface  string   // picks the entry of platform_toolsets
	Source   string   // stored with a new session; blank means Surface
	Dir      string   // the surface's own directory, which a relative terminal.cwd starts from
	Toolsets []string // replaces the configured toolsets, unless nil
	Skills   []string // loaded with the first message
	Job      string   // the job that the session is a run of, for budgets
	NoRules  bool
	Shared   bool // several people talk in it
	OneShot  bool // the process ends with the turn, so nothing runs after the reply
	Yolo     bool
	InDir    bool // the shell starts in Dir, whatever terminal.cwd says, if the host and its limits allow
	// Stepwise says that the surface itself sends the Pursue that follows a turn while there is a goal.
	Stepwise bool

	// For a job or a sub-agent. Its tools are Extra, and those of the above that each of Only names and Without does not.
	Only     [][]string
	Without  []string
	Extra    []tool.Tool
	Workdir  string // where an admin's shell starts, in place of terminal.cwd
	Task     string // names work that may get a sandbox of its own
	Model    config.OtherModel
	MaxTurns int
	chain    *route.Chain // a sub-agent's is its parent's, unless Model names another
	parent   string
	depth    int
}

// NewSessionID returns an id for a session that starts now.
func (p *Profile) NewSessionID() string { return session.NewID(time.Now().In(p.agent.Location)) }

func (p *Profile) converse(ctx context.Context, opening Opening) (*agent.Conversation, []string, error) {
	setup, notices, err := p.setup(ctx, opening)
	if err != nil {
		return nil, nil, err
	}
	return &agent.Conversation{
		Setup: setup, ID: cmp.Or(opening.Session, p.NewSessionID()), Source: cmp.Or(opening.Source, opening.Surface),
		Job: opening.Job, NoRules: opening.NoRules, Shared: opening.Shared, Parent: opening.parent,
	}, notices, nil
}

func (p *Profile) setup(ctx context.Context, opening Opening) (setup agent.Setup, notices []string, err error) {
	tools, notices, err := p.selectTools(opening)
	if err != nil {
		return setup, nil, err
	}
	model, err := p.otherModel(opening.Model)
	if err != nil {
		return setup, nil, err
	}
	place, err := p.placeFor(ctx, opening)
	if err != nil {
		return setup, nil, err
	}
	if opening.InDir {
		place = p.enter(ctx, place, opening.Dir)
	}
	setup = agent.Setup{
		Agent: p.agent, Model: cmp.Or(opening.chain, model), Tools: slices.Concat(tools, opening.Extra), MemberTools: append(p.narrow(tools, p.Config.Team.MemberToolsets), opening.Extra...),
		Cache: p.documentCache, MaxTurns: cmp.Or(opening.MaxTurns, p.overrides.MaxTurns, p.Config.Agent.MaxTurns),
		Start: place.forAgent(), HostNames: p.Config.Terminal.HostNames(), Checkpoints: p.checkpoints(place),
		OpenWorkspace: func(ctx context.Context, member turn.Caller) (agent.Place, error) {
			return p.workspace(ctx, member, opening.Dir)
		},
		OpenHost: func(ctx context.Context, name string) (agent.Place, error) {
			place, err := p.backends[name].place(ctx, p.Config, opening.Dir)
			return place.forAgent(), err
		},
	}
	if p.describes() {
		setup.Describe = p.Look
	}
	if !opening.OneShot && !opening.NoRules {
		setup.ReviewEvery = p.Config.Memory.NudgeInterval
	}
	var restored []string
	if opening.Session != "" && opening.Model == (config.OtherModel{}) && opening.chain == nil {
		if restored, err = p.restore(&setup, opening.Session); err != nil {
			return setup, nil, errors.Join(err, place.Close())
		}
	}
	p.modelsMu.Lock()
	defer p.modelsMu.Unlock()
	return setup, slices.Concat(notices, place.Notices, restored, p.modelNotices, p.Hooks.Unmet()), nil
}

// Prefix returns what the first request of a new session would start with.
func (p *Profile) Prefix(ctx context.Context, opening Opening, caller turn.Caller, emit turn.Emit) (system string, tools []turn.ToolSpec, err error) {
	conversation, _, err := p.converse(ctx, opening)
	if err != nil {
		return "", nil, err
	}
	system, tools, err = conversation.Prefix(ctx, caller, emit)
	return system, tools, errors.Join(err, conversation.Close(""), p.Sessions.Delete(conversation.ID))
}

func (p *Profile) selectTools(opening Opening) (tools tool.Set, notices []string, err error) {
	selection := tool.Selection{Enabled: p.Config.Toolsets, Disabled: p.disabledToolsets(), Custom: p.Config.CustomToolsets}
	selection.AddServers = opening.Toolsets == nil || slices.Contains(opening.Toolsets, "all")
	if names, listed := p.Config.PlatformToolsets[opening.Surface]; listed {
		selection.Enabled = names
	}
	if opening.Toolsets != nil {
		selection.Enabled = opening.Toolsets
	}
	tools, unmatched, err := tool.Select(p.everyTool(), selection)
	for _, name := range unmatched {
		problem := fmt.Errorf("there is no toolset %q; the toolsets are %s", name, strings.Join(p.everyTool().Toolsets(), ", "))
		if opening.Toolsets != nil {
			return nil, nil, problem
		}
		notices = append(notices, problem.Error())
	}
	for _, names := range opening.Only {
		tools = p.narrow(tools, names)
	}
	return slices.DeleteFunc(tools, func(t tool.Tool) bool { return slices.Contains(opening.Without, t.Toolset) }), notices, err
}

func (p *Profile) narrow(tools tool.Set, names []string) tool.Set {
	kept, _, _ := tool.Select(tools, tool.Selection{Enabled: names, Custom: p.Config.CustomToolsets}) // only Disabled can fail
	return kept
}

// soul reads SOUL.md, which is in the home whichever host the tools use.
func (p *Profile) soul(notice func(string)) string {
	files, err := local.New(nil).Files(context.Background())
	if err != nil {
		notice(err.Error())
		return ""
	}
	return prompt.Reader{FS: files, MaxChars: p.Config.ContextFileMaxChars, Notice: notice}.Text(p.Config.Home.Path("SOUL.md"))
}
