package profile

import (
	"context"
	"errors"
	"sync"

	"hermes/internal/agent"
	"hermes/internal/turn"
)

// Chat is a surface's seat at a profile: the conversation that it is in, and what slash commands
// have set. Send may be called while a turn runs, which is how /stop, /queue and /steer get in.
type Chat struct {
	profile *Profile
	opening Opening
	preload []string // the skills that the next turn starts with; for whoever has the conversation

	mu           sync.Mutex
	conversation *agent.Conversation
	yolo         bool
	stop         context.CancelFunc // set while a turn or a command has the conversation
	queue        []agent.Input
}

// Chat opens a conversation. Its notices tell of toolset names and paths that mean nothing.
func (p *Profile) Chat(ctx context.Context, opening Opening) (*Chat, []string, error) {
	conversation, notices, err := p.converse(ctx, opening)
	if err != nil {
		return nil, nil, p.agent.Masker.Error(err)
	}
	return &Chat{profile: p, opening: opening, preload: opening.Skills, conversation: conversation, yolo: opening.Yolo}, notices, nil
}

// Session is the id of the current conversation.
func (c *Chat) Session() string { return c.current().ID }

func (c *Chat) current() *agent.Conversation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conversation
}

// Close ends the conversation for a reason, such as "cli_close".
func (c *Chat) Close(reason string) error { return c.current().Close(reason) }

// Send runs a slash command or a turn, and then the turns that were queued meanwhile.
// While another Send is at work, a plain message joins its queue.
func (c *Chat) Send(ctx context.Context, input agent.Input, emit turn.Emit) error {
	r := &request{Chat: c, input: input, emit: emit}
	command, err := r.parse()
	if err != nil {
		return r.answer("", err)
	}
	if command != nil && command.anytime {
		if err := r.execute(ctx, command); err != nil || r.then == nil {
			return err
		}
		command, input = nil, *r.then
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	if !c.claim(stop, input, command == nil) {
		if command != nil {
			return r.answer("", errors.New("a turn is running: wait for it, or /stop it first"))
		}
		return r.answer("Queued for after this turn.", nil)
	}
	next := &input
	if command != nil {
		err, next = r.execute(working, command), r.then
	}
	for next = c.next(next); next != nil; next = c.next(nil) {
		err = errors.Join(err, c.take(ctx, *next, emit))
	}
	return err
}

// take runs one turn, which /stop can end without harm to a message that comes after it.
func (c *Chat) take(ctx context.Context, input agent.Input, emit turn.Emit) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c.mu.Lock()
	c.stop, input.Yolo = stop, c.yolo
	c.mu.Unlock()
	if err := c.attachSkills(ctx, &input, emit, c.preload...); err != nil {
		return (&request{Chat: c, emit: emit}).answer("", err)
	}
	c.preload = nil
	return c.current().Run(ctx, input, emit)
}

// claim takes the conversation, or else queues input if it may wait.
func (c *Chat) claim(stop context.CancelFunc, input agent.Input, mayWait bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop == nil {
		c.stop = stop
		return true
	}
	if mayWait {
		c.queue = append(c.queue, input)
	}
	return false
}

// next returns first, or else what waits for a turn. With nothing left, it gives the conversation up.
func (c *Chat) next(first *agent.Input) *agent.Input {
	if first != nil {
		return first
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.conversation.Unheard(), c.queue...)
	if len(c.queue) == 0 {
		c.stop = nil
		return nil
	}
	first, c.queue = &c.queue[0], c.queue[1:]
	return first
}

// switchTo leaves the conversation for another, or for a new one if id is blank.
func (r *request) switchTo(ctx context.Context, id, reason string) error {
	opening := r.opening
	opening.Session = id
	conversation, _, err := r.profile.converse(ctx, opening) // its notices were shown at the start
	if err != nil {
		return err
	}
	r.mu.Lock()
	old := r.conversation
	r.conversation, r.yolo, r.preload = conversation, opening.Yolo, opening.Skills
	r.mu.Unlock()
	return old.Close(reason)
}
