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
	live    *Live // nil unless the chat follows reloads
	opening Opening
	preload []string // the skills that the next turn starts with; for whoever has the conversation

	goalMu sync.Mutex

	mu           sync.Mutex
	profile      *Profile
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
	p.life.hold()
	c := &Chat{live: p.live, profile: p, opening: opening, preload: opening.Skills, conversation: conversation, yolo: opening.Yolo}
	conversation.Follow = c.follow
	return c, notices, nil
}

// Session is the id of the current conversation.
func (c *Chat) Session() string { return c.current().ID }

func (c *Chat) current() *agent.Conversation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conversation
}

// Close ends the conversation for a reason, such as "cli_close". With none, its session stays open.
func (c *Chat) Close(reason string) error {
	return errors.Join(c.current().Close(reason), c.profile.Close())
}

func (c *Chat) park() {
	c.profile.life.hold()
	defer c.profile.Close()
	c.profile.Note("closing a conversation", c.Close(""))
}

func (c *Chat) hasProcesses() bool {
	return len(c.current().Running(func(turn.Caller) bool { return true })) > 0
}

// newest returns the profile as its files have it now. The caller closes it.
func (c *Chat) newest() *Profile {
	if c.live != nil {
		return c.live.Profile()
	}
	c.profile.life.hold()
	return c.profile
}

// follow moves the chat to a profile that was reloaded. It is for whoever has the conversation.
func (c *Chat) follow(ctx context.Context) error {
	p := c.newest()
	defer p.Close()
	return c.moveTo(ctx, p)
}

func (c *Chat) moveTo(ctx context.Context, p *Profile) error {
	if p == c.profile {
		return nil
	}
	opening := c.opening
	opening.Session, opening.Dir = c.Session(), p.overrides.Dir
	setup, _, err := p.setup(ctx, opening)
	if err != nil {
		return err
	}
	p.Note("ending the processes of the old settings", c.current().Become(setup, p.hosts == c.profile.hosts))
	p.life.hold()
	c.mu.Lock()
	old := c.profile
	c.profile = p
	c.mu.Unlock()
	p.Note("closing the old settings", old.Close())
	return nil
}

// Send runs a slash command or a turn, and then the turns that were queued meanwhile.
// While another Send is at work, a plain message joins its queue.
func (c *Chat) Send(ctx context.Context, input agent.Input, emit turn.Emit) error {
	r := &request{Chat: c, profile: c.newest(), input: input, emit: emit}
	defer r.profile.Close()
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
		if err = c.ready(working, input); err != nil {
			err, next = r.answer("", err), nil
		} else {
			err, next = r.execute(working, command), r.then
		}
	}
	var onward *agent.Input // the step toward a goal, which comes after all that people have sent
	for next = c.next(next, nil); next != nil; next = c.next(nil, onward) {
		failure := r.take(ctx, *next)
		if onward, err = nil, errors.Join(err, failure); !c.opening.Stepwise && (failure == nil || errors.Is(failure, agent.ErrUnfinished)) && c.Pursues(next.Caller) {
			onward = pursuit(*next)
		}
	}
	return err
}

// take runs one turn, which /stop can end without harm to a message that comes after it.
func (r *request) take(ctx context.Context, input agent.Input) (err error) {
	c := r.Chat
	if c.live != nil {
		defer c.live.count()(&err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c.mu.Lock()
	c.stop, input.Yolo = stop, c.yolo
	c.mu.Unlock()
	if err = c.ready(ctx, input); err == nil {
		err = c.attachSkills(ctx, &input, r.emit, c.preload...)
	}
	if err != nil {
		if input.Pursue && ctx.Err() == nil { // or it would be tried again for ever
			err = errors.Join(err, c.HaltGoal("paused: its turn could not start"))
		}
		return r.answer("", err)
	}
	if c.preload = nil; input.Pursue {
		return r.pursue(ctx, input)
	}
	return r.run(ctx, input, r.emit)
}

func (c *Chat) run(ctx context.Context, input agent.Input, emit turn.Emit) error {
	if c.opening.Surface == "cli" && c.speaks(c.profile) {
		emit = c.aloud(ctx, c.profile, input.Caller, emit)
	}
	return c.current().Run(context.WithValue(ctx, parentKey{}, parent{c, input}), input, emit)
}

func (c *Chat) ready(ctx context.Context, input agent.Input) error {
	c.current().Instructions = input.Instructions
	return c.follow(ctx)
}

// Steer hands input to the running turn, and reports whether there is one. What that turn does not
// read gets a turn of its own, in the same Send.
func (c *Chat) Steer(input agent.Input) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil {
		c.conversation.Steer(input)
	}
	return c.stop != nil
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

// next returns first, or else what waits for a turn, or else last. With nothing left, it gives the conversation up.
func (c *Chat) next(first, last *agent.Input) *agent.Input {
	if first != nil {
		return first
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.conversation.Unheard(), c.queue...)
	if len(c.queue) == 0 {
		if last == nil {
			c.stop = nil
		}
		return last
	}
	first, c.queue = &c.queue[0], c.queue[1:]
	return first
}

// switchTo leaves the conversation for another, or for a new one if id is blank.
func (r *request) switchTo(ctx context.Context, id, reason string) error {
	opening := r.opening
	if opening.Session = id; r.live != nil {
		opening.Dir = r.Chat.profile.overrides.Dir
	}
	conversation, _, err := r.Chat.profile.converse(ctx, opening) // its notices were shown at the start
	if err != nil {
		return err
	}
	conversation.Follow = r.follow
	r.mu.Lock()
	old := r.conversation
	r.conversation, r.yolo, r.preload = conversation, opening.Yolo, opening.Skills
	r.mu.Unlock()
	return old.Close(reason)
}
