package codetool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"hermes/internal/turn"
)

type slowPerson struct{ turn.Asker }

func (slowPerson) Approve(context.Context, turn.Approval) (turn.Answer, error) {
	time.Sleep(time.Hour)
	return turn.Answer{}, nil
}

func TestWaitingForApprovalStopsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		p := &pausing{slowPerson{}, time.NewTimer(time.Minute), began.Add(time.Minute)}
		for range 2 {
			time.Sleep(time.Second)
			_, _ = p.Approve(t.Context(), turn.Approval{})
		}
		if took := (<-p.timer.C).Sub(began); took != 2*time.Hour+time.Minute {
			t.Errorf("the time ran out after %v", took)
		}
	})
}
