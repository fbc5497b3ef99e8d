package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

// maxHookContext is how many characters one hook may add to a message.
const maxHookContext = 20_000

func (r *run) hookSession() hook.Session {
	session := hook.In(r.ID, r.input.Caller)
	session.Model, session.Cwd = r.Model.Endpoint().Model, r.env.Shell.Dir()
	return session
}

func (r *run) hookTurn() hook.Turn {
	return hook.Turn{Session: r.hookSession(), UserMessage: r.input.joined(""), History: hook.History(r.shown), IsFirstTurn: r.isFirst}
}

// recall returns what the hooks add to the caller's message. It is stored with that, so that later requests extend this one.
func (r *run) recall(ctx context.Context) string {
	if r.isFirst {
		r.Hooks.Tell(ctx, hook.OnSessionStart, r.hookSession())
		r.observe("session:start", hook.Gateway{})
	}
	r.observe("agent:start", hook.Gateway{Message: r.input.Text})
	if !r.Hooks.Wants(hook.PreLLMCall) {
		return ""
	}
	var added []string
	for _, answer := range r.Hooks.Fire(ctx, hook.PreLLMCall, r.hookTurn(), r.notice) {
		if text := strings.TrimSpace(cmp.Or(answer.Context, answer.Text)); text != "" {
			added = append(added, fmt.Sprintf("%.*s", maxHookContext, text))
		}
	}
	return strings.Join(added, "\n\n")
}

func (r *run) observe(event string, about hook.Gateway) {
	if about.SessionID = r.ID; r.input.Observe != nil {
		r.input.Observe(event, about)
	}
}

func (r *run) tellStep(round int, calls []turn.ToolCall) {
	step := hook.Gateway{Iteration: round}
	for _, call := range calls {
		step.ToolNames = append(step.ToolNames, call.Name)
	}
	r.observe("agent:step", step)
}

// tellEnd is for a turn that got as far as its tools.
func (r *run) tellEnd(ctx context.Context, reply string, completed, interrupted bool) {
	r.observe("agent:end", hook.Gateway{Message: r.input.Text, Response: &reply})
	if reply != "" && !interrupted && r.Hooks.Wants(hook.PostLLMCall) {
		ended := r.hookTurn()
		ended.Response = &reply
		r.Hooks.Tell(ctx, hook.PostLLMCall, ended)
	}
	if r.Hooks.Wants(hook.OnSessionEnd) {
		r.Hooks.Tell(ctx, hook.OnSessionEnd, hook.TurnEnd{Session: r.hookSession(), Completed: completed, Interrupted: interrupted})
	}
}

// streamed is where a model's pieces go. Text that a plugin may yet rewrite is not shown as it comes.
func (r *run) streamed() turn.Emit {
	if !r.Hooks.Wants(hook.TransformLLMOutput) {
		return r.emit
	}
	return func(event turn.Event) {
		if event.Kind != turn.EventText {
			r.emit(event)
		}
	}
}

// rewritten shows and returns a model's text as the plugins would have it.
func (r *run) rewritten(ctx context.Context, text string) string {
	if text == "" || !r.Hooks.Wants(hook.TransformLLMOutput) {
		return text
	}
	other, _ := r.Hooks.Transform(context.WithoutCancel(ctx), hook.TransformLLMOutput, hook.Reply{Session: r.hookSession(), Text: text}, r.notice)
	text = cmp.Or(other, text)
	r.emit(turn.Event{Kind: turn.EventText, Text: text})
	return text
}
