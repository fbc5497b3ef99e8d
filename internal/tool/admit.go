package tool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/guard/secret"
	"hermes/internal/store/audit"
)

// Approver decides on the effects of a call, asking the caller if it must.
type Approver interface {
	Decide(ctx context.Context, env *Env, effects []Effect) Ruling
	// Guards reports whether reading the file at path would need approval.
	Guards(env *Env, path string) bool
}

// Ruling is a decision on a call, as the audit records it.
type Ruling struct {
	Verdict audit.Verdict
	Rule    string
	By      string // who or what approved or denied
	Refusal error  // what to tell the model; nil if the call may run
}

// ErrUnanswered marks a refusal for want of an answer in time. The caller has left, so it ends the turn.
var ErrUnanswered = errors.New("the request for approval expired")

// Blocked is the error of a call that met a limit while it was being prepared.
type Blocked struct{ Rule, Reason string }

func (b Blocked) Error() string { return b.Reason }

func blocked(rule string, refusal error) Ruling {
	return Ruling{Verdict: audit.Blocked, Rule: rule, Refusal: refusal}
}

// admit applies the limits that hold for everyone, then the hooks, and then the approver.
func (g *Gate) admit(ctx context.Context, p *passage) Ruling {
	effects := p.prepared.Effects
	for _, effect := range effects {
		if !effect.OnFile() {
			continue
		}
		if why := g.Own().Forbids(effect.Target); why != "" {
			return blocked("own-files", fmt.Errorf("refused: file tools never open %s, because %s", effect.Target, why))
		}
	}
	writes := slices.ContainsFunc(effects, func(e Effect) bool {
		return e.Kind == Write || e.Kind == Execute || e.Kind == Script || e.Kind == External
	})
	if writes && strings.Contains(p.Call.Arguments, secret.Placeholder) {
		return blocked("masked-text", errors.New("refused: the call holds the placeholder of a hidden secret, which would be "+
			"written in place of the real value; change only the lines around it, or have a command copy the value without showing it"))
	}
	flags, refusal := g.consult(ctx, p)
	if refusal != nil {
		return blocked("hook", refusal)
	}
	return g.Approver.Decide(ctx, p.env, append(flags, effects...))
}
