package dashboard

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"hermes/internal/turn"
)

// question is a request to whoever has the room open. The entry's text is its prompt.
type question struct {
	approval *turn.Approval // nil for the model's own question
	choices  []string
	secret   bool
	deadline time.Time

	answered chan<- string // nil once it is closed
	answer   string        // blank if none came, and for a secret
}

func decisions() map[string]turn.Decision {
	return map[string]turn.Decision{"deny": turn.Deny, "once": turn.Once, "session": turn.ForSession, "always": turn.Always}
}

// asker implements turn.Asker and turn.PasswordAsker.
type asker struct {
	*room
	user string
}

func (a asker) ask(ctx context.Context, text string, q question) (string, error) {
	answered := make(chan string, 1)
	q.answered = answered
	q.deadline, _ = ctx.Deadline()
	var id string
	a.change(func() { id = a.add(entry{kind: asked, text: text, question: q}) })
	select {
	case answer := <-answered:
		return answer, nil
	case <-ctx.Done():
		a.change(func() {
			if e := a.byID(id); e != nil {
				e.question.answered, e.question.answer = nil, ""
			}
		})
		return "", ctx.Err()
	}
}

func (a asker) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	answer, err := a.ask(ctx, request.Reason, question{approval: &request})
	return turn.Answer{Decision: decisions()[answer], By: a.user + "@" + surface}, err
}

func (a asker) Clarify(ctx context.Context, text string, choices []string) (string, error) {
	return a.ask(ctx, text, question{choices: choices})
}

func (a asker) Password(ctx context.Context, prompt string) (string, error) {
	return a.ask(ctx, prompt, question{secret: true})
}

func (v *visit) answer() (_ outcome, err error) {
	r, err := v.room()
	if err != nil {
		return outcome{}, err
	}
	answer := cmp.Or(v.field("choice"), v.field("answer"))
	decision, isDecision := decisions()[answer]
	r.change(func() {
		switch e := r.byID(v.field("entry")); {
		case e == nil || e.question.answered == nil:
			err = errors.New(v.say("That has been answered, or has expired.", "该请求已被处理或已过期。"))
		case strings.TrimSpace(answer) == "" || e.question.approval != nil && (!isDecision || e.question.approval.OnceOnly && decision > turn.Once):
			err = errors.New(v.say("Give an answer first.", "请先给出答复。"))
		default:
			e.question.answered <- answer
			if e.question.answered = nil; !e.question.secret {
				e.question.answer = v.mask(answer)
			}
		}
	})
	return outcome{}, err
}
