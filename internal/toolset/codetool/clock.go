package codetool

import (
	"context"
	"time"

	"hermes/internal/turn"
)

// pausing is an Asker that stops a script's clock while a person decides.
type pausing struct {
	turn.Asker
	timer    *time.Timer
	deadline time.Time
}

func (p *pausing) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	if left := time.Until(p.deadline); p.timer.Stop() {
		defer func() {
			p.deadline = time.Now().Add(left)
			p.timer.Reset(left)
		}()
	}
	return p.Asker.Approve(ctx, request)
}
