// Package approval decides whether a risky call may run: by rule, by an earlier grant, by a
// model's advice or by asking a person.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"hermes/internal/guard/risk"
	"hermes/internal/guard/secret"
	"hermes/internal/store/audit"
	"hermes/internal/tool"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

// The values of approvals.mode, besides "manual".
const (
	modeSmart  = "smart"
	modeOff    = "off"
	modeAlways = "always" // manual, with nothing remembered
)

const hookRule = "hook"

// Approver is one profile's policy.
type Approver struct {
	Policy  *risk.Policy
	Mode    string
	Timeout func(turn.Caller) time.Duration
	Own     func() []string // the agent's own folders and files
	Masker  *secret.Masker
	Grants  Grants
	Hooks   *hook.Set
	Tirith  *Tirith // nil when it is off
	Adviser Adviser // nil unless the mode is smart
	// Waits, if set, hears of each request for as long as it waits for a person.
	Waits func(turn.Waiting) (over func())
}

// Grants is command_allowlist as it stands now, so that a grant removed from it is gone at once.
type Grants interface {
	List() ([]string, error)
	Add(entry string) error
}

// request is the part of a call that met rules.
type request struct {
	host, action, dir string
	isolated          bool
	flagged           bool // no model may approve it
	findings          risk.Verdict
}

// grant is the entry of command_allowlist for this very action on this host.
func (r request) grant() string { return "[" + r.host + "] " + r.action }

func (r request) join(part func(risk.Finding) string, separator string) string {
	var parts []string
	for _, finding := range r.findings {
		if text := part(finding); finding.Level == r.findings.Level() && !slices.Contains(parts, text) {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, separator)
}

func (r request) rules() string { return r.join(func(f risk.Finding) string { return f.Rule }, ",") }

func (r request) reasons() string {
	return r.join(func(f risk.Finding) string { return f.Reason }, "; ")
}

func (r request) has(rule string) bool {
	return slices.ContainsFunc(r.findings, func(f risk.Finding) bool { return f.Rule == rule })
}

func (r request) touchesAgent() bool {
	return slices.ContainsFunc(r.findings, func(f risk.Finding) bool { return strings.HasPrefix(f.Rule, "agent-") })
}

func (r request) approved(by string) tool.Ruling {
	return tool.Ruling{Verdict: audit.Approved, Rule: r.rules(), By: by}
}

func (r request) denied(by string, why error) tool.Ruling {
	return tool.Ruling{Verdict: audit.Denied, Rule: r.rules(), By: by,
		Refusal: fmt.Errorf("not run: %w. It needs approval because %s (rule %s)", why, r.reasons(), r.rules())}
}

// Decide implements tool.Approver.
func (a *Approver) Decide(ctx context.Context, env *tool.Env, effects []tool.Effect) tool.Ruling {
	admin := env.Caller.Role == turn.Admin
	unasked := a.neverAsks(env)
	r, err := a.examine(ctx, env, effects, !unasked)
	switch {
	case err != nil:
		return tool.Ruling{Verdict: audit.Invalid, Refusal: err}
	case r.findings.Level() == risk.Safe:
		return tool.Ruling{Verdict: audit.Allowed}
	case r.findings.Level() == risk.Hardline:
		return tool.Ruling{Verdict: audit.Blocked, Rule: r.rules(),
			Refusal: fmt.Errorf("refused by a hardline rule (%s), which no mode or approval lifts: %s", r.rules(), r.reasons())}
	case r.isolated:
		return r.approved("isolation")
	case unasked && env.Yolo:
		return r.approved("yolo")
	case unasked:
		return r.approved("approvals.mode")
	}
	remembers := admin && a.Mode != modeAlways && !r.has(tirithRule)
	if remembers {
		if by, err := a.granted(env, r); err != nil {
			return r.denied("", fmt.Errorf("command_allowlist cannot be read: %w", err))
		} else if by != "" {
			return r.approved(by)
		}
	}
	// A model that was talked into it must not be able to loosen its own limits.
	if admin && a.Adviser != nil && !r.touchesAgent() && !r.flagged {
		switch advice, err := a.advise(ctx, env, r); {
		case err != nil && ctx.Err() == nil:
			env.Notice("the model of smart approvals (auxiliary.approval) gave no advice: " + err.Error())
		case advice == adviceApprove:
			return r.approved(modeSmart)
		case advice == adviceDeny:
			return r.denied(modeSmart, errors.New("the model of smart approvals denied it; with approvals.mode: manual a person decides"))
		}
	}
	return a.ask(ctx, env, r, remembers)
}

func (a *Approver) neverAsks(env *tool.Env) bool {
	return env.Caller.Role == turn.Admin && (env.Yolo || a.Mode == modeOff)
}

// Guards implements tool.Approver.
func (a *Approver) Guards(env *tool.Env, file string) bool {
	facts, err := env.Shell.Host().Facts(context.Background()) // known since the search was judged
	return err != nil || !a.neverAsks(env) && !facts.Isolated && len(a.Policy.Read(file, risk.Place{Home: facts.Home, Windows: facts.Windows()})) > 0
}

func (a *Approver) examine(ctx context.Context, env *tool.Env, effects []tool.Effect, scan bool) (request, error) {
	r := request{host: env.Shell.Host().Name()}
	facts, err := env.Shell.Host().Facts(ctx)
	if err != nil {
		return r, err
	}
	r.isolated = facts.Isolated
	var actions []string
	for _, effect := range effects {
		at := risk.Place{Dir: effect.Dir, Home: facts.Home, Windows: facts.Windows(), Own: append(slices.Clip(a.Own()), path.Join(facts.Home, ".hermes"))}
		var verb string
		var found risk.Verdict
		switch effect.Kind {
		case tool.Execute:
			if r.dir = effect.Dir; effect.Input != nil {
				effect.Target, found = a.Policy.Input(effect.Input.Program, effect.Input.Earlier, effect.Target, at)
			} else {
				found = a.Policy.Command(effect.Target, at)
			}
			if scan && !r.isolated && a.Tirith != nil && found.Level() != risk.Hardline {
				found = append(found, a.Tirith.scan(ctx, env, effect.Target)...)
			}
		case tool.Script:
			r.dir, found = effect.Dir, risk.Verdict{{Level: risk.Ask, Rule: "script", Reason: "it is a program, and what a program does cannot be analysed"}}
		case tool.Flagged:
			r.isolated, found = false, risk.Verdict{{Level: risk.Ask, Rule: cmp.Or(effect.Rule, hookRule), Reason: effect.Reason}}
			if r.flagged = true; effect.Rule != "" {
				r.host = "local"
			}
		case tool.Read:
			verb, found = "read ", a.Policy.Read(effect.Target, at)
		case tool.Write:
			verb, found = "write ", a.Policy.Write(effect.Target, at)
		case tool.Delete:
			verb, found = "delete ", a.Policy.Delete(effect.Target, at)
		}
		if len(found) > 0 {
			actions, r.findings = append(actions, verb+strings.TrimSpace(effect.Target)), append(r.findings, found...)
		}
	}
	r.action = strings.Join(actions, "\n")
	return r, nil
}

// granted names what has already approved all of r, or returns "".
func (a *Approver) granted(env *tool.Env, r request) (by string, err error) {
	allowlist, err := a.Grants.List()
	if err != nil {
		return "", err
	}
	by = "command_allowlist"
	if slices.Contains(allowlist, r.grant()) {
		return by, nil
	}
	if env.Granted[r.exactGrant()] {
		return "session grant", nil
	}
	for _, finding := range r.findings {
		if env.Granted[sessionGrant(r.host, finding)] {
			by = "session grant"
		} else if !slices.ContainsFunc(finding.Categories, func(key string) bool { return slices.Contains(allowlist, key) }) {
			return "", nil
		}
	}
	return by, nil
}

func sessionGrant(host string, finding risk.Finding) string { return host + "\n" + finding.Rule }

// exactGrant covers this very action, in this directory, for a session.
func (r request) exactGrant() string { return r.grant() + "\x00" + r.dir }

// hasKind reports whether each rule that r met names one sort of action, such as services/kill.
// The others, such as inline-code or system-file, take in too much to be granted whole.
func (r request) hasKind() bool {
	return !slices.ContainsFunc(r.findings, func(f risk.Finding) bool {
		return !strings.Contains(f.Rule, "/") && f.Rule != "recursive-delete" && f.Rule != "bulk-delete"
	})
}

func (a *Approver) ask(ctx context.Context, env *tool.Env, r request, remembers bool) tool.Ruling {
	if env.Asker == nil {
		return r.denied("nobody", errors.New("nobody can be asked here; run it from a terminal, or see command_allowlist and approvals.mode"))
	}
	shown := a.Masker.Mask(r.action)
	remembers = remembers && shown == r.action // a secret must not be saved in config.yaml
	question := hook.Approval{
		Session: hook.In(env.Session, env.Caller), Command: shown, Description: r.reasons(),
		PatternKey: r.findings[0].Rule, PatternKeys: strings.Split(r.rules(), ","), SessionKey: env.Session, Surface: env.Caller.Surface,
	}
	a.Hooks.Tell(ctx, hook.PreApprovalRequest, question)
	waiting, cancel := context.WithTimeout(ctx, a.Timeout(env.Caller))
	defer cancel()
	if a.Waits != nil {
		defer a.Waits(turn.Waiting{Session: env.Session, User: env.Caller.ID, Surface: env.Caller.Surface, Host: r.host, Action: fmt.Sprintf("%.500s", shown), Since: time.Now()})()
	}
	answer, err := env.Asker.Approve(waiting, turn.Approval{Action: shown, Host: r.host, Dir: r.dir, Reason: a.Masker.Mask(r.reasons()), OnceOnly: !remembers, Exact: !r.hasKind()})
	if question.Choice = answer.Decision.String(); waiting.Err() != nil {
		question.Choice = "timeout"
	}
	defer a.Hooks.Tell(ctx, hook.PostApprovalResponse, question)
	switch {
	case ctx.Err() != nil:
		return r.denied("", errors.New("the turn was interrupted"))
	case waiting.Err() != nil:
		return r.denied("timeout", fmt.Errorf("%w after %s (approvals.timeout)", tool.ErrUnanswered, a.Timeout(env.Caller)))
	case err != nil:
		return r.denied(answer.By, err)
	case answer.Decision == turn.Deny:
		return r.denied(answer.By, errors.New("the user denied it"))
	case remembers && answer.Decision == turn.ForSession && !r.hasKind():
		env.Granted[r.exactGrant()] = true
	case remembers && answer.Decision == turn.ForSession:
		for _, finding := range r.findings {
			env.Granted[sessionGrant(r.host, finding)] = true
		}
	case remembers && answer.Decision == turn.Always:
		if err := a.Grants.Add(r.grant()); err != nil {
			env.Notice("allowed this once only, as command_allowlist could not be saved: " + err.Error())
		}
	}
	return r.approved(answer.By)
}
