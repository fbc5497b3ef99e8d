// Package agent is the loop: ask the model, run the tools that it calls, and commit each step.
package agent

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermes/internal/agent/compress"
	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

//go:embed wrapup.md
var wrapUp string

const maxOverflows = 4

// ErrUnfinished marks a turn that has a reply, but stopped short of the end of its task.
var ErrUnfinished = errors.New("the task is not finished")

// loop runs until the model answers without calling a tool, and returns that answer.
// A call is committed before it runs and its result after, so a kill loses nothing.
func (r *run) loop(ctx context.Context) (string, error) {
	for round := range r.MaxTurns {
		message, err := r.complete(ctx, false)
		if err != nil {
			return "", err
		}
		if len(message.Calls) == 0 {
			return message.Text, cutShort(message.Finish)
		}
		if err := r.runCalls(ctx, message.Calls); err != nil {
			return "", err
		}
		r.tellStep(round+1, message.Calls)
		if explanation := r.progress.stuck; explanation != "" {
			err := r.commit(turn.Message{From: turn.Assistant, Text: explanation, Finish: turn.FinishStop})
			return explanation, errors.Join(err, ErrUnfinished)
		}
		if err := r.hear(ctx); err != nil {
			return "", err
		}
	}
	if err := r.commit(turn.Message{From: turn.User, Text: strings.TrimSpace(wrapUp), Aside: true}); err != nil {
		return "", err
	}
	message, err := r.complete(ctx, true)
	return message.Text, errors.Join(err, fmt.Errorf("%w: it reached agent.max_turns (%d model calls)", ErrUnfinished, r.MaxTurns))
}

// complete asks the model for its next message and commits it.
func (r *run) complete(ctx context.Context, noCalls bool) (turn.Message, error) {
	reply, err := r.ask(ctx, noCalls)
	message := reply.Message
	if err != nil {
		// Keep what the caller already read of a reply that they stopped.
		message = turn.Message{From: turn.Assistant, Text: message.Text, Finish: turn.FinishInterrupted}
		if ctx.Err() == nil {
			return turn.Message{}, err
		}
	}
	if strings.TrimSpace(message.Text) == "" && len(message.Calls) == 0 {
		return turn.Message{}, err
	}
	message.Text = r.rewritten(ctx, message.Text)
	// The calls run as the model wrote them; only the record is masked.
	return message, errors.Join(err, r.commit(maskMessage(r.Masker, message)))
}

func (r *run) commit(message turn.Message, with ...func(*statedb.Tx)) error {
	message.Time = time.Now()
	if err := r.Sessions.Append(r.ID, &message, with...); err != nil {
		return err
	}
	r.remember(message)
	return nil
}

// ask sends the transcript, compressed as far as the model's window needs.
func (r *run) ask(ctx context.Context, noCalls bool) (reply llm.Reply, err error) {
	r.fit(ctx)
	for attempt := 1; ; attempt++ {
		call := route.Call{
			Request: llm.Request{System: r.system, Messages: r.shown, Tools: r.specs, NoCalls: noCalls},
			Session: r.ID,
			Emit:    r.streamed(),
		}
		if r.Compression.Enabled {
			call.Tokens, _ = r.size()
		}
		reply, err = r.Model.Complete(ctx, call)
		r.usage.Add(reply.Usage)
		if !compress.Overflowed(err) || !r.Compression.Enabled || attempt == maxOverflows {
			return reply, err
		}
		if failure := r.refit(ctx); failure != nil {
			return reply, fmt.Errorf("%w\nIt could not be compressed, and nothing was dropped: %w", err, failure)
		}
	}
}

func cutShort(finish turn.Finish) error {
	switch finish {
	case turn.FinishLength:
		return fmt.Errorf("%w: the reply was cut off at the model's output limit (model.max_tokens)", ErrUnfinished)
	case turn.FinishFiltered:
		return fmt.Errorf("%w: the provider's content filter stopped the reply", ErrUnfinished)
	}
	return nil
}
