package gateway

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

//go:embed instructions.md
var instructions string

const (
	// A message that has seen so many crashes runs apart from the others that have, so that only
	// the one to blame reaches maxTries.
	suspectTries = 2
	maxTries     = 6
	// suspectLead is how long a suspect runs alone.
	suspectLead = 30 * time.Second
)

// exchange is a batch of messages on its way to an answer.
type exchange struct {
	*tenant
	link     *link
	queue    *queue
	batch    []item
	envelope // the last of the batch

	cfg     *config.Config
	caller  turn.Caller
	chat    *profile.Chat
	notices []string
	stuck   bool // the end could not be stored
}

// run reports whether the batch has been dealt with.
func (x *exchange) run() bool {
	first, d := x.batch[0], x.door(x.Platform)
	role, admitted := d.admit(x.From, x.At.Chat, x.ChatType)
	x.cfg, x.caller = d.Config, turn.Caller{ID: x.From.ID, Surface: x.Platform, Role: role}
	p := x.live.Profile()
	command, args := findCommand(p, x.Text)
	x.note("closing the old settings", p.Close())
	switch {
	case !admitted: // since the message was stored
		return x.reply("")
	case x.yields():
		return true
	case first.Tries >= maxTries:
		x.log.Error("gave up on a message that the gateway never outlived", "key", x.Key, "tries", first.Tries)
		return x.reply(x.cfg.Say("⚠ I gave up on this message: the gateway went down %d times while working on it.", "⚠ 已放弃这条消息：处理它时网关已中断 %d 次。", first.Tries))
	case first.Begun:
		command = profile.Command{}
	case command.Name != "" && first.Tries > 0:
		return x.reply(x.cfg.Say("⚠ The gateway went down during /%s, which is not run again. Check, and send it again if need be.",
			"⚠ 执行 /%s 时网关中断，不会自动重试。请检查后按需重新发送。", command.Name))
	case command.Name != "" && !d.allowsCommand(command.Name, role, x.inGroup()):
		return x.reply(x.onlyAdmins(command.Name))
	}

	ctx, cancel := context.WithCancelCause(x.turns)
	defer cancel(nil)
	x.mu.Lock()
	x.queue.running = &running{caller: x.caller, last: x.last(), started: time.Now(), cancel: cancel}
	slots := x.slots
	x.mu.Unlock()
	if slots != nil && !command.Anytime {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return x.cutOff(ctx)
		}
	}
	if first.Tries >= suspectTries {
		defer x.daemon.runAlone(ctx)()
	}
	if x.cannotSave(x.envelope, "writing to the database", x.inbox.Try(first.ID)) {
		return false
	}
	if command.Name != "" {
		x.observe("command:"+command.Name, hook.Gateway{Command: command.Name, Args: &args})
	}
	if reply, ours := x.runCommand(command.Name); ours {
		return x.reply(reply)
	}
	return x.converse(ctx, command)
}

// runAlone waits until no other suspect has just begun, and keeps them waiting for a while.
func (d *Daemon) runAlone(ctx context.Context) (done func()) {
	select {
	case d.suspects <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	lead := time.AfterFunc(suspectLead, func() { <-d.suspects })
	return func() {
		if lead.Stop() {
			<-d.suspects
		}
	}
}

func (x *exchange) last() int64 { return x.batch[len(x.batch)-1].ID }

func (x *exchange) converse(ctx context.Context, command profile.Command) bool {
	input := x.input(x.cfg, x.caller, x.batch)
	view := x.newView(ctx, command.Name == "")
	defer view.close()
	leave, err := x.join(ctx, input, command.Name == "" && !input.Resume && !input.Pursue)
	if err != nil && ctx.Err() != nil {
		return x.cutOff(ctx)
	} else if err != nil {
		x.note("opening a conversation", err)
		return x.reply("⚠ " + quote.Literal(x.mask(err.Error())))
	}
	defer leave()
	x.mu.Lock()
	x.queue.running.chat = x.chat
	x.mu.Unlock()
	if !input.Resume && !input.Pursue && !command.Anytime {
		x.deposit(&input)
		x.recallReports(&input)
	}
	if x.turns.Err() != nil {
		return false
	}
	input.Observe = x.observe
	// Its error is in its last event.
	_ = x.chat.Send(ctx, input, func(event turn.Event) {
		switch event.Kind {
		case turn.EventNotice:
			x.notices = append(x.notices, event.Text)
		case turn.EventEnd:
			if command.Name == "help" {
				event.Text += "\n" + x.help()
			}
			if command.Name == "new" && event.Error == "" {
				defer x.observeReset()
			}
			x.stuck = !x.conclude(ctx, input, event, view.settle())
		default:
			view.show(event)
		}
	})
	return !x.stuck
}

// input is what the agent gets of a batch.
func (t *tenant) input(cfg *config.Config, caller turn.Caller, batch []item) agent.Input {
	first, last := batch[0], batch[len(batch)-1]
	e := last.envelope
	var texts, attached []string
	for _, i := range batch {
		if i.envelope.Text != "" {
			texts = append(texts, i.envelope.Text)
		}
		if i.envelope.Quoted != "" {
			attached = append(attached, fmt.Sprintf("[In reply to %.2000q]", i.envelope.Quoted))
		}
	}
	if e.Shared {
		attached = append(attached, fmt.Sprintf("[Sent by %.60q, id %s]", e.From.Name, e.From.ID))
	}
	settings, _ := cfg.Platforms.Chat(e.Platform)
	return agent.Input{
		Caller: caller, Origin: turn.Origin{Chat: e.At.Chat, Thread: e.At.Thread, Group: e.inGroup(), Roles: e.From.Roles},
		Text: strings.Join(texts, "\n\n"), Attached: strings.Join(attached, "\n"), Resume: first.Begun, Pursue: first.envelope.Pursue,
		Instructions: strings.TrimSpace(fmt.Sprintf(instructions, e.Platform) + cmp.Or(settings.ChannelPrompts[e.At.Thread], settings.ChannelPrompts[e.At.Chat])),
		Asker:        &asker{tenant: t, origin: &e, role: caller.Role},
		Stored:       func(tx *statedb.Tx) { inbox.Begin(tx, first.Queue, first.ID, last.ID) },
		Admitted: func() error {
			if role, admitted := t.door(e.Platform).admit(e.From, e.At.Chat, e.ChatType); !admitted || role < caller.Role {
				return errors.New("not run: the sender's rights were taken away in the middle of this turn")
			}
			return nil
		},
	}
}

// cutOff deals with a turn that was cancelled.
func (x *exchange) cutOff(ctx context.Context) bool {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errStopping): // it goes on at the next start
		return false
	case errors.Is(cause, errInterrupted): // what is not in the transcript yet joins the next turn
		return x.commit(x.envelope, func(tx *statedb.Tx) { inbox.Finish(tx, x.batch[0].Queue, 0) })
	}
	if x.chat != nil {
		x.note("pausing a goal", x.chat.HaltGoal("paused by /stop"))
	}
	return x.finish("", nil)
}

// reply ends the exchange with a word of the gateway's own, or with none.
func (x *exchange) reply(text string) bool {
	if text == "" {
		return x.finish("", nil)
	}
	return x.finish("", []*outbox.Letter{x.letter(x.envelope, text)})
}

// finish takes the batch out of the inbox and puts its answer in the outbox, in one commit.
func (x *exchange) finish(session string, letters []*outbox.Letter) bool {
	queue, last := x.batch[0].Queue, x.last()
	if x.batch[0].Begun { // older rows may be waiting still
		last = 0
	}
	defer x.dispatch()
	defer x.wake(x.Key)
	step := x.nextStep()
	return x.commit(x.envelope, func(tx *statedb.Tx) {
		inbox.Finish(tx, queue, last)
		outbox.Add(tx, letters...)
		if session != "" && queue == x.Key {
			inbox.Move(tx, x.Key, session, time.Now())
		}
		step(tx)
	})
}
