package profile

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/store/pause"
	"hermes/internal/tool"
	"hermes/internal/tool/hook"
	"hermes/internal/toolset/delegatetool"
)

//go:embed subagent.md
var subAgentBrief string

// parent is the turn that a context belongs to.
type parent struct {
	chat  *Chat
	input agent.Input
}

type parentKey struct{}

// subAgent implements delegatetool.Run. The child has its parent's caller, place and account, so the same
// role, limits and budgets; and no tool that its parent lacks.
func (p *Profile) subAgent(ctx context.Context, env *tool.Env, child delegatetool.Child) (summary string, err error) {
	from, inTurn := ctx.Value(parentKey{}).(parent)
	if !inTurn {
		return "", errors.New("only a turn can start a sub-agent")
	}
	settings, opening := p.Config.Delegation, from.chat.opening
	opening.parent, opening.Session = env.Session, env.Session+"_"+strings.ToLower(rand.Text()[:6])
	opening.Task = opening.Session
	opening.Source, opening.Skills, opening.Extra, opening.OneShot, opening.Yolo = "tool", nil, nil, true, env.Yolo
	opening.Only, opening.MaxTurns = append(slices.Clip(opening.Only), env.Tools().Names()), child.MaxTurns
	opening.Without = append(slices.Clip(opening.Without), "clarify", "memory", "messaging", "code_execution", "cronjob", "kanban")
	if opening.depth++; child.Role != "orchestrator" || opening.depth >= settings.MaxSpawnDepth {
		opening.Without = append(opening.Without, "delegation")
	} else if len(child.Toolsets) > 0 {
		child.Toolsets = append(slices.Clip(child.Toolsets), "delegation")
	}
	if len(child.Toolsets) > 0 {
		opening.Only = append(opening.Only, child.Toolsets)
	}
	if opening.Model = settings.OtherModel; opening.Model == (config.OtherModel{}) {
		opening.chain = from.chat.current().Current().Model
	}
	if p.live != nil {
		opening.Dir = p.overrides.Dir
	}

	ctx, unguard := pause.Guard(ctx, p.Config.Home)
	defer unguard()
	if limit := settings.ChildTimeout.Duration(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it ran over delegation.child_timeout_seconds (%s)", limit))
		defer cancel()
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	about, began := hook.Subagent{Session: hook.In(env.Session, env.Caller), Parent: env.Session, Child: opening.Session, ChildRole: cmp.Or(child.Role, "leaf"), Goal: child.Goal}, time.Now()
	p.Hooks.Tell(ctx, hook.SubagentStart, about)
	err = p.Contain(func() error {
		chat, _, err := p.Chat(ctx, opening)
		if err != nil {
			return err
		}
		defer func() { p.Note("closing a sub-agent", chat.Close("subagent_complete")) }()
		outcome, err := chat.ask(ctx, agent.Input{
			Caller: env.Caller, Origin: env.Origin, Asker: child.Asker,
			// In the message, so that the system prompt stays one that the provider has cached.
			Attached: strings.TrimSpace(child.Goal+"\n\n"+child.Context) + "\n\n[" + strings.TrimSpace(subAgentBrief) + " Its shell is in " + env.Shell.Dir() + "]",
			Admitted: func() error {
				if from.input.Admitted == nil {
					return pause.Check(p.Config.Home)
				}
				return cmp.Or(pause.Check(p.Config.Home), from.input.Admitted())
			},
		}, child.Emit)
		summary = outcome.Reply
		return err
	})
	about.Summary, about.Status, about.DurationMS = summary, "completed", time.Since(began).Milliseconds()
	if ctx.Err() != nil {
		about.Status = "interrupted"
	} else if err != nil {
		about.Status = "failed"
	}
	p.Hooks.Tell(ctx, hook.SubagentStop, about)
	return summary, err
}
