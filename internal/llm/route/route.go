// Package route is the one path that every model call takes: it retries, adapts to what a
// server refuses, and meters.
package route

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"hermes/internal/llm"
	"hermes/internal/llm/anthropic"
	"hermes/internal/llm/openai"
	"hermes/internal/llm/responses"
	"hermes/internal/turn"
)

// maxWait is the longest Retry-After that is waited out; past it the caller is told at once.
const maxWait = time.Minute

// Call is a request and whom it is for.
type Call struct {
	llm.Request
	Session string
	Task    string    // the side task; blank for the main loop
	Emit    turn.Emit // may be nil
	// Tokens is the request's size, from a caller that can shrink it for a fallback with less room.
	Tokens int
	// Whole forbids trying again without the pictures, which are what the request is about.
	Whole bool

	hasSpareKey bool
}

func (c Call) emit(kind turn.EventKind, text string) {
	if c.Emit != nil {
		c.Emit(turn.Event{Kind: kind, Text: text})
	}
}

// Router calls one endpoint. It is safe for concurrent use.
type Router struct {
	endpoint llm.Endpoint
	wire     llm.Wire
	client   *llm.Client
	retries  int
	meter    Meter
	books    Books
	wait     func(context.Context, time.Duration) error

	mu     sync.Mutex
	habits habits
	recent []conversation // least recently used first
	window window

	listingMu sync.Mutex
	listed    *llm.Listing
}

// New returns a Router that repeats a call up to retries times after a passing failure. meter may be nil.
func New(endpoint llm.Endpoint, retries int, meter Meter) *Router {
	var wire llm.Wire = openai.Wire{}
	switch endpoint.Mode {
	case llm.Messages:
		wire = anthropic.Wire{}
	case llm.Responses:
		wire = responses.Wire{}
	}
	return &Router{
		endpoint: endpoint, wire: wire, client: llm.NewClient(endpoint, wire),
		retries: retries, meter: meter, wait: sleep, habits: habits{echo: endpoint.Echo},
	}
}

// Endpoint returns the endpoint that calls go to.
func (r *Router) Endpoint() llm.Endpoint { return r.endpoint }

// Close closes the idle connections.
func (r *Router) Close() { r.client.Close() }

// Complete returns the next assistant message, which is never blank, and the usage of all attempts.
// If ctx ends, it returns ctx.Err() and the text so far. Failures of the endpoint are an *llm.Error.
func (r *Router) Complete(ctx context.Context, call Call) (llm.Reply, error) {
	var reply llm.Reply
	plan := r.recall(call)
	for retried := 0; ; {
		if err := r.admit(ctx, call); err != nil {
			return reply, err
		}
		body, err := plan.render(r.wire, r.endpoint, call.Request)
		if err != nil {
			return reply, err
		}
		draft := &llm.Draft{Emit: call.Emit, ThinksFirst: plan.thinksFirst}
		sendErr := r.client.Send(ctx, body.JSON, draft)
		meterErr := r.record(ctx, call, draft, len(body.JSON), sendErr == nil)
		reply.Usage.Add(draft.Usage)
		if sendErr != nil && ctx.Err() != nil {
			reply.Message = draft.Partial(r.endpoint.Model)
			if meterErr != nil {
				return reply, errors.Join(ctx.Err(), meterErr)
			}
			return reply, ctx.Err()
		}
		if meterErr != nil {
			return reply, meterErr
		}

		var failure *llm.Error
		if sendErr == nil {
			message := draft.Message(r.endpoint.Model, call.Messages)
			if failure = r.checkAnswer(&message, call.NoCalls); failure == nil {
				message.Context = draft.Usage.Tokens()
				reply.Message, plan.thinksFirst = message, draft.ThinksFirst
				r.remember(plan)
				r.checkWindow(ctx, call, draft.Server, len(body.JSON))
				return reply, nil
			}
		} else if !errors.As(sendErr, &failure) {
			return reply, sendErr
		}

		r.adoptWindow(failure.Window)
		if change := plan.adapt(failure, body.Optional, call); change != "" {
			call.emit(turn.EventRetry, failure.Summary()+"; trying again "+change)
			continue
		}
		if !failure.Class.Transient() || failure.RetryAfter > maxWait || retried >= r.retries ||
			failure.Class == llm.Rate && call.hasSpareKey && retried > 0 {
			return reply, failure
		}
		delay := backoff(failure, retried)
		retried++
		call.emit(turn.EventRetry, fmt.Sprintf("%s; retry %d of %d in %s", failure.Summary(), retried, r.retries, delay.Round(100*time.Millisecond)))
		if err := r.wait(ctx, delay); err != nil {
			reply.Message = new(llm.Draft).Partial(r.endpoint.Model)
			return reply, err
		}
	}
}

// checkAnswer drops calls that were forbidden, and fails a message that then says nothing.
func (r *Router) checkAnswer(m *turn.Message, noCalls bool) *llm.Error {
	if noCalls {
		if m.Calls = nil; m.Finish == turn.FinishToolCalls {
			m.Finish = turn.FinishStop
		}
	}
	if m.Text != "" || len(m.Calls) > 0 {
		return nil
	}
	e := &llm.Error{Class: llm.Withheld, Endpoint: r.endpoint.String()}
	switch m.Finish {
	case turn.FinishFiltered:
		e.Words, e.Remedy = "the provider's filter withheld the reply", "Reword the request, or choose another model with -m"
	case turn.FinishLength:
		e.Words = "the model ran out of tokens before it began to answer"
		e.Remedy = "Raise model.max_tokens or the server's context window, or lower agent.reasoning_effort"
	default:
		e.Class, e.Words, e.Remedy = llm.Empty, "the model returned nothing", "Ask again, or choose another model with -m"
	}
	return e
}

func backoff(failure *llm.Error, retried int) time.Duration {
	if failure.RetryAfter > 0 {
		return failure.RetryAfter
	}
	if failure.Class == llm.Empty {
		return 0 // the server is well, so waiting changes nothing
	}
	delay := 500 * time.Millisecond << min(retried, 5)
	if failure.Class == llm.Rate {
		delay *= 3
	}
	return delay - rand.N(delay/4)
}

func sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	return ctx.Err()
}
