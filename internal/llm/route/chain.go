package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

// How long what failed is passed over, unless its server says.
const (
	modelRest = 2 * time.Minute
	keyRest   = time.Hour
	quotaRest = 24 * time.Hour
)

// Chain is a model with its keys, and the models to fall back on. It is safe for concurrent use.
type Chain struct {
	models [][]*member // for each model, one member a key
	now    func() time.Time

	mu sync.Mutex
}

// member is one model with one key.
type member struct {
	*Router
	model      int // its place in the chain
	restsUntil time.Time
	uses       int
}

// NewChain returns a chain over endpoints, the first of which is the primary.
func NewChain(endpoints []llm.Endpoint, retries int, books Books) *Chain {
	c := &Chain{now: time.Now}
	for model, endpoint := range endpoints {
		var members []*member
		for _, key := range append([]llm.Key{{Value: endpoint.Key, Name: endpoint.KeyName}}, endpoint.Spares...) {
			endpoint.Key, endpoint.KeyName = key.Value, key.Name
			router := New(endpoint, retries, books.Record)
			router.books = books
			members = append(members, &member{Router: router, model: model})
		}
		c.models = append(c.models, members)
	}
	return c
}

// Close closes the idle connections.
func (c *Chain) Close() {
	for _, m := range slices.Concat(c.models...) {
		m.Close()
	}
}

// Primary is the endpoint that is tried first whenever it is not resting.
func (c *Chain) Primary() llm.Endpoint { return c.models[0][0].endpoint }

// Endpoint is where the next call will go.
func (c *Chain) Endpoint() llm.Endpoint { return c.order()[0].endpoint }

// ContextWindow is the window of the model that the next call will go to.
func (c *Chain) ContextWindow(ctx context.Context, promptTokens int) int {
	return c.order()[0].ContextWindow(ctx, promptTokens)
}

// order lists the members as a call should try them. Those that rest come last: trying one early
// is better than failing untried.
func (c *Chain) order() (ready []*member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var resting []*member
	for _, members := range c.models {
		members = slices.Clone(members)
		switch members[0].endpoint.KeyStrategy {
		case "round_robin", "least_used":
			slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(a.uses, b.uses) })
		case "random":
			rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		}
		for _, m := range members {
			if c.now().Before(m.restsUntil) {
				resting = append(resting, m)
			} else {
				ready = append(ready, m)
			}
		}
	}
	return append(ready, resting...)
}

// Complete is Router.Complete on the first member that answers. Each attempt renders the request
// anew, so a turn can change its model between any two calls.
func (c *Chain) Complete(ctx context.Context, call Call) (llm.Reply, error) {
	var spent turn.Usage
	var failures []error
	for queue := c.order(); ; {
		m := queue[0]
		if failures == nil {
			c.announce(call, m)
		}
		c.mu.Lock()
		m.uses++
		c.mu.Unlock()
		call.hasSpareKey = len(queue) > 1 && m.sameModel(queue[1])
		reply, err := m.Complete(ctx, call)
		spent.Add(reply.Usage)
		reply.Usage = spent
		failure, _ := errors.AsType[*llm.Error](err)
		if err == nil {
			c.rest(m, 0)
		}
		if failure == nil || slices.Contains([]llm.Class{llm.Overflow, llm.Withheld, llm.TooLarge}, failure.Class) {
			return reply, err
		}
		failures = append(failures, err)
		if queue = c.after(failure, queue); len(queue) == 0 {
			return reply, errors.Join(failures...)
		}
		change := "switching to " + queue[0].endpoint.String()
		if m.sameModel(queue[0]) {
			change = "switching to " + queue[0].endpoint.KeyName
		}
		if failure.RetryAfter > maxWait {
			change = fmt.Sprintf("it resets at %s; %s", c.now().Add(failure.RetryAfter).Format("2006-01-02 15:04 MST"), change)
		}
		call.emit(turn.EventRetry, string(failure.Class))
		call.emit(turn.EventNotice, failure.Summary()+"; "+change)
		// Some servers drop what does not fit, and say nothing.
		next := queue[0]
		if window := next.knownWindow(); window > 0 && call.Tokens > window && !m.sameModel(next) {
			words := fmt.Sprintf("the request has about %d tokens, and the window %d", call.Tokens, window)
			return reply, &llm.Error{Class: llm.Overflow, Endpoint: next.endpoint.String(), Words: words}
		}
	}
}

// after rests what has failed at the head of queue, and returns what is still worth trying.
func (c *Chain) after(failure *llm.Error, queue []*member) []*member {
	failed, rest := queue[0], modelRest
	switch failure.Class {
	case llm.Auth, llm.Quota, llm.Rate: // the fault of this key alone
		if pooled := len(failed.endpoint.Spares) > 0; pooled && failure.Class == llm.Quota {
			rest = quotaRest
		} else if pooled {
			rest = keyRest
		}
		c.rest(failed, cmp.Or(failure.RetryAfter, rest))
		return queue[1:]
	case llm.BadHistory, llm.BadParameter, llm.BadRequest: // of this request alone
		rest = 0
	}
	return slices.DeleteFunc(queue, func(m *member) bool {
		if failed.sameModel(m) && rest > 0 {
			c.rest(m, max(failure.RetryAfter, rest))
		}
		return failed.sameModel(m)
	})
}

func (c *Chain) rest(m *member, length time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m.restsUntil = c.now().Add(length)
}

func (m *member) sameModel(other *member) bool { return m.model == other.model }

// announce tells of a change of model that no failure in this call explains.
func (c *Chain) announce(call Call, next *member) {
	last := c.Primary().Model
	for _, message := range slices.Backward(call.Messages) {
		if message.Model != "" {
			last = message.Model
			break
		}
	}
	isFallback := func(members []*member) bool { return members[0].endpoint.Model == last }
	switch {
	case last == next.endpoint.Model:
	case next.model > 0:
		call.emit(turn.EventNotice, fmt.Sprintf("%s failed a short while ago, so %s answers for now", c.Primary().Model, next.endpoint))
	case slices.ContainsFunc(c.models[1:], isFallback):
		call.emit(turn.EventNotice, "trying "+next.endpoint.String()+" again")
	}
}
