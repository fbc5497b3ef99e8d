package tool

import (
	"context"
	"fmt"
	"time"

	"hermes/internal/guard/risk"
	"hermes/internal/turn"
)

const approvalTimeout = time.Minute

// admit returns nil if the call may run.
func (g *Gate) admit(ctx context.Context, env *Env, p *passage) error {
	for _, effect := range p.prepared.Effects {
		if effect.Kind != Execute {
			continue
		}
		verdict := risk.Command(effect.Target)
		switch {
		case verdict.Level() == risk.Safe:
			continue
		case verdict.Level() == risk.Hardline:
			return fmt.Errorf("refused, and no approval can allow it: %s", verdict[0].Reason)
		case env.Asker == nil:
			return fmt.Errorf("refused: this needs approval (%s) and nobody can be asked", verdict[0].Reason)
		}
		ctx, cancel := context.WithTimeout(ctx, approvalTimeout)
		decision, err := env.Asker.Approve(ctx, turn.Approval{Action: effect.Target, Host: env.Shell.Host().Name(), Reason: verdict[0].Reason, OnceOnly: true})
		cancel()
		if err != nil || decision == turn.Deny {
			return fmt.Errorf("not approved: %s", verdict[0].Reason)
		}
	}
	return nil
}
