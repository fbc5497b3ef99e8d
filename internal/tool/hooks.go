package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"hermes/internal/text/plainjson"
	"hermes/internal/tool/hook"
)

// HookCall describes a call of this caller's to a hook or a plugin.
func (e *Env) HookCall(name string, arguments json.RawMessage) hook.ToolCall {
	if !json.Valid(arguments) {
		arguments = json.RawMessage("{}")
	}
	call := hook.ToolCall{Session: hook.In(e.Session, e.Caller), ToolName: name, Args: arguments, Host: e.Shell.Host().Name()}
	call.Cwd = e.Shell.Dir()
	return call
}

func (p *passage) hookCall() hook.ToolCall {
	call := p.env.HookCall(p.Call.Name, json.RawMessage(p.Call.Arguments))
	call.ToolCallID = p.Call.ID
	return call
}

// consult puts a call to the hooks, which may refuse it, or add effects that a person must approve.
func (g *Gate) consult(ctx context.Context, p *passage) (flags []Effect, refusal error) {
	if !g.Hooks.Wants(hook.PreToolCall) {
		return nil, nil
	}
	for _, answer := range g.Hooks.Fire(ctx, hook.PreToolCall, p.hookCall(), p.env.Notice) {
		why := fmt.Sprintf("%.2000s", cmp.Or(answer.Message, "it gave no reason"))
		switch answer.Action {
		case "block":
			return nil, fmt.Errorf("refused by %s: %s", answer.By, why)
		case "approve":
			flags = append(flags, Effect{Kind: Flagged, Target: p.Call.Name + " " + p.Call.Arguments, Reason: answer.By + " asks: " + why})
		}
	}
	return flags, nil
}

// review shows the hooks the result of a call that ran, which plugins may rewrite.
func (g *Gate) review(ctx context.Context, p *passage) {
	if g.Hooks == nil || !p.ran {
		return
	}
	if p.Call.Name == "terminal" && g.Hooks.Wants(hook.TransformTerminalOutput) {
		g.rewriteOutput(ctx, p)
	}
	if !g.Hooks.Wants(hook.PostToolCall) && !g.Hooks.Wants(hook.TransformToolResult) {
		return
	}
	call := p.hookCall()
	after := hook.ToolResult{ToolCall: call, Arguments: call.Args, Result: p.Result, Status: "ok", DurationMS: p.took.Milliseconds()}
	if p.Failure != "" {
		after.Status = "error"
	}
	g.Hooks.Tell(ctx, hook.PostToolCall, after)
	if text, changed := g.Hooks.Transform(context.WithoutCancel(ctx), hook.TransformToolResult, after, p.env.Notice); changed {
		p.Result = bound(text, g.MaxResultBytes)
	}
}

func (g *Gate) rewriteOutput(ctx context.Context, p *passage) {
	var fields map[string]json.RawMessage
	before := hook.TerminalOutput{Session: p.hookCall().Session}
	if json.Unmarshal([]byte(p.Result), &fields) != nil || json.Unmarshal(fields["output"], &before.Output) != nil {
		return
	}
	_ = json.Unmarshal(fields["exit_code"], &before.ExitCode) // one that still runs has none
	before.Command, before.ReturnCode = p.Summary, before.ExitCode
	if text, changed := g.Hooks.Transform(context.WithoutCancel(ctx), hook.TransformTerminalOutput, before, p.env.Notice); changed {
		fields["output"] = plainjson.Encode(text)
		p.Result = bound(string(plainjson.Encode(fields)), g.MaxResultBytes)
	}
}
