package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/store/outbox"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/toolset/sendtool"
)

const (
	sendTimeout   = time.Minute
	uploadTimeout = 10 * time.Minute
	longestRetry  = time.Minute
	// stale is when a letter that keeps failing stops holding up those behind it.
	stale = 24 * time.Hour
)

// persist calls send until it works or is refused, ctx ends, or it has failed so many times for another
// reason than a rate limit.
func persist(ctx context.Context, tries int, send func() error) error {
	for backoff := time.Second / 4; ; {
		err := send()
		limit, limited := errors.AsType[platform.RateLimit](err)
		if !limited {
			tries, backoff = tries-1, min(2*backoff, longestRetry)
			limit.Wait = backoff
		}
		if _, refused := errors.AsType[platform.Refusal](err); err == nil || refused || tries == 0 || !platform.Pause(ctx, max(limit.Wait, 50*time.Millisecond)) {
			return err
		}
	}
}

// courier sends letters through one adapter.
type courier struct {
	adapter  platform.Adapter
	outbox   *outbox.Outbox
	replyAll bool
	tries    int
}

// deliver sends what is left of a letter, and records each piece before it sends the next.
func (c courier) deliver(ctx context.Context, letter *outbox.Letter) error {
	to := platform.Target{Chat: letter.Chat, Thread: letter.Thread}
	try := func(limit time.Duration, send func(context.Context) error) error {
		return persist(ctx, c.tries, func() error {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			return send(ctx)
		})
	}
	if letter.File.Name != "" {
		if err := try(uploadTimeout, func(ctx context.Context) error { return c.adapter.SendFile(ctx, to, platform.File(letter.File)) }); err != nil {
			return err
		}
	}
	pieces := c.adapter.Format(letter.Text)
	for i := letter.Sent; i < len(pieces) && letter.Text != ""; i++ {
		message := platform.Outgoing{Piece: pieces[i], Key: fmt.Sprintf("%x-%x-%x", letter.Time.UnixMilli(), letter.ID, i)}
		if i == 0 || c.replyAll {
			message.ReplyTo = letter.ReplyTo
		}
		err := try(sendTimeout, func(ctx context.Context) (err error) {
			if i == 0 && letter.Replaces != "" {
				err = c.adapter.Edit(ctx, to, letter.Replaces, message)
				if _, refused := errors.AsType[platform.Refusal](err); !refused { // as it is if somebody deleted the draft
					return err
				}
			}
			_, err = c.adapter.Send(ctx, to, message)
			return err
		})
		if err == nil && i < len(pieces)-1 {
			err = c.outbox.Progress(letter.ID, i+1)
		}
		if err != nil {
			return err
		}
	}
	return c.outbox.Done(letter.ID)
}

// dispatch gives each chat that has letters a goroutine, so that a chat's letters keep their order and hold up no other's.
func (t *tenant) dispatch() {
	chats, err := t.outbox.Due()
	if t.note("reading the outbox", err) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, chat := range chats {
		_, atWork := t.couriers[chat]
		if l := t.links[chat.Platform]; l == nil || l.refusal != nil {
			continue
		}
		if t.couriers[chat] = true; atWork {
			continue
		}
		t.senders.Go(func() {
			for more := true; more; {
				t.mu.Lock()
				t.couriers[chat] = false // until another letter comes
				t.mu.Unlock()
				more = false
				t.contain(func() { more = t.sendNext(chat) })
				t.mu.Lock()
				if more = (more || t.couriers[chat]) && t.life.Err() == nil; !more {
					delete(t.couriers, chat)
				}
				t.mu.Unlock()
			}
		})
	}
}

// sendNext reports whether there may be more to send.
func (t *tenant) sendNext(chat outbox.Address) bool {
	l := t.link(chat.Platform)
	letter, err := t.outbox.Next(chat)
	if t.note("reading the outbox", err) || letter == nil || l == nil {
		return false
	}
	cfg := t.config()
	settings, _ := cfg.Platforms.Chat(chat.Platform)
	err = courier{l.adapter, t.outbox, settings.ReplyToMode == "all", 8}.deliver(t.life, letter)
	_, refused := errors.AsType[platform.Refusal](err)
	switch {
	case err == nil:
		l.count(&l.sent)
		return true
	case t.life.Err() != nil:
		return false
	case !refused && time.Since(letter.Time) < stale:
		t.log.Warn("a message could not be sent yet", "to", letter.Address, "error", err)
		return platform.Pause(t.life, tick)
	}
	t.log.Error("a message cannot be sent; its text stays in the table go_outbox", "to", letter.Address, "id", letter.ID, "error", err)
	if t.note("writing to the database", t.outbox.Fail(letter.ID, t.describe(err))) {
		return false
	}
	if name := letter.File.Name; name != "" {
		t.post(&outbox.Letter{Address: letter.Address, Text: "⚠ " + quote.Literal(cfg.Say("%s was not sent: %v", "未能发送 %s：%v", name, t.describe(err)))})
	}
	return true
}

func (t *tenant) post(letters ...*outbox.Letter) {
	t.note("writing to the outbox", t.outbox.Post(letters...))
	t.dispatch()
}

// letter is an answer to a message.
func (t *tenant) letter(e envelope, text string) *outbox.Letter {
	letter := &outbox.Letter{Address: e.address(), Text: text}
	if settings, _ := t.config().Platforms.Chat(e.Platform); settings.ReplyToMode != "off" {
		letter.ReplyTo = e.ID
	}
	return letter
}

func (t *tenant) tell(e envelope, text string) { t.post(t.letter(e, text)) }

func (t *tenant) alert(text string) {
	for _, to := range t.alertChats() {
		t.post(&outbox.Letter{Address: to, Text: text})
	}
}

func (t *tenant) directory() sendtool.Directory {
	return sendtool.Directory{Config: t.config(), Inbox: t.inbox}
}

// adminChats returns those of the directory that can be reached now.
func (t *tenant) adminChats() (homes, direct []outbox.Address) {
	homes, direct, err := t.directory().Admins()
	t.note("finding the admins", err)
	unreachable := func(to outbox.Address) bool { return t.link(to.Platform) == nil }
	return slices.DeleteFunc(homes, unreachable), slices.DeleteFunc(direct, unreachable)
}
