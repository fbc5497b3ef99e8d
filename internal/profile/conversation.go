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
	"hermes/internal/host/local"
	"hermes/internal/store/session"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// Opening says which conversation a surface wants.
type Opening struct {
	Session  string   // the id to resume; blank starts a new session
	Surface  string   // picks the entry of platform_toolsets
	Source   string   // stored with a new session; blank means Surface
	Dir      string   // the surface's own directory, which a relative terminal.cwd starts from
	Toolsets []string // replaces the configured toolsets, unless nil
	Skills   []string // loaded with the first message
	Job      string   // the job that the session is a run of, for budgets
	NoRules  bool
	OneShot  bool // the process ends with the turn, so nothing runs after the reply
	Yolo     bool
}

func (p *Profile) newSessionID() string { return session.NewID(time.Now().In(p.agent.Location)) }

func (p *Profile) converse(ctx context.Context, opening Opening) (conversation *agent.Conversation, notices []string, err error) {
	tools, notices, err := p.selectTools(opening)
	if err != nil {
		return nil, nil, err
	}
	id := cmp.Or(opening.Session, p.newSessionID())
	place, err := p.Place(ctx, opening.Dir)
	if err != nil {
		return nil, nil, err
	}
	var reviewEvery int
	if !opening.OneShot && !opening.NoRules {
		reviewEvery = p.Config.Memory.NudgeInterval
	}
	conversation = &agent.Conversation{
		Job:         opening.Job,
		ReviewEvery: reviewEvery,
		Agent:       p.agent, Model: p.model, ID: id, Source: cmp.Or(opening.Source, opening.Surface), Tools: tools,
		Place: place.forAgent(), HostNames: p.Config.Terminal.HostNames(),
		OpenHost: func(ctx context.Context, name string) (agent.Place, error) {
			place, err := p.backends[name].place(ctx, p.Config, opening.Dir)
			return place.forAgent(), err
		},
		ShellEnv: []string{"HERMES_SESSION_ID=" + id}, NoRules: opening.NoRules, Checkpoints: p.checkpoints(place),
	}
	var restored []string
	if opening.Session != "" {
		if restored, err = p.restore(conversation); err != nil {
			return nil, nil, errors.Join(err, place.Close())
		}
	}
	p.modelsMu.Lock()
	defer p.modelsMu.Unlock()
	return conversation, slices.Concat(notices, place.Notices, restored, p.modelNotices), nil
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
	selection := tool.Selection{Enabled: p.Config.Toolsets, Disabled: p.Config.Agent.DisabledToolsets, Custom: p.Config.CustomToolsets}
	if names, listed := p.Config.PlatformToolsets[opening.Surface]; listed {
		selection.Enabled = names
	}
	if opening.Toolsets != nil {
		selection.Enabled = opening.Toolsets
	}
	tools, unmatched, err := tool.Select(p.tools, selection)
	for _, name := range unmatched {
		problem := fmt.Errorf("there is no toolset %q; the toolsets are %s", name, strings.Join(tool.Set(p.tools).Toolsets(), ", "))
		if opening.Toolsets != nil {
			return nil, nil, problem
		}
		notices = append(notices, problem.Error())
	}
	return tools, notices, err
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
