package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"hermes/internal/surface/gateway/platform"
)

// Slack gives up on an event after some five minutes, so each connection starts by reading what
// its chats' histories hold past their bookmarks.
const (
	maxAge          = 24 * time.Hour // an order older than this is not carried out unasked
	maxPages        = 5
	pageSize        = 200
	followedThreads = 10 // in each chat
	threadLife      = 7 * 24 * time.Hour
	retryPause      = 30 * time.Second
)

// backlog is how far catching up has come.
type backlog struct {
	floor     string // the first start, or maxAge ago
	unlisted  []*workspace
	waiting   []place
	done      map[string]bool
	notBefore time.Time
}

// bookmark is the newest message stored from a chat, and the threads in which the bot was last addressed.
type bookmark struct {
	ts      string
	threads []string
}

// stamp spells a time as Slack does. Such stamps sort as text.
func stamp(t time.Time) string { return fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000) }

func (c *connection) bookmark(channel string) bookmark {
	ts, threads, _ := strings.Cut(c.sink.Bookmark("read:"+channel), " ")
	return bookmark{ts, strings.Fields(threads)}
}

func (c *connection) openBacklog() error {
	since := c.sink.Bookmark("since")
	if since == "" {
		since = stamp(time.Now())
		if err := c.sink.SetBookmark("since", since); err != nil {
			return err
		}
	}
	c.backlog = backlog{floor: max(since, stamp(time.Now().Add(-maxAge))), unlisted: slices.Clone(c.workspaces), done: map[string]bool{}}
	return nil
}

// receive stores a message. The bookmark passes it only if nothing earlier is missing.
func (c *connection) receive(ctx context.Context, at place, e event, inOrder bool) error {
	if !e.isSaid(at.bot.Load()) {
		return nil
	}
	mark := c.bookmark(at.channel)
	m := c.message(ctx, at, e, mark.threads)
	if err := ctx.Err(); err != nil { // it may lack its quote
		return err
	}
	if err := c.sink.Receive(m); err != nil {
		return err
	}
	if inOrder {
		mark.ts = max(mark.ts, e.TS)
	}
	if thread := m.At.Thread; thread != "" && (m.Addressed || m.ChatType == platform.Direct || slices.Contains(mark.threads, thread)) {
		mark.threads = append(slices.DeleteFunc(mark.threads, func(other string) bool { return other == thread }), thread)
	}
	return c.sink.SetBookmark("read:"+at.channel, mark.ts+" "+strings.Join(mark.threads[max(0, len(mark.threads)-followedThreads):], " "))
}

// receiveLive lets what a chat missed go first, if Slack will tell it now.
func (c *connection) receiveLive(ctx context.Context, at place, e event) error {
	b := &c.backlog
	if !b.done[at.channel] && e.isSaid(at.bot.Load()) && !time.Now().Before(b.notBefore) {
		c.settle(c.catchUp(ctx, at))
	}
	return c.receive(ctx, at, e, b.done[at.channel])
}

// catchUpNext does one step, so that live messages are not kept waiting.
func (c *connection) catchUpNext(ctx context.Context) (pause time.Duration, more bool) {
	switch b := &c.backlog; {
	case time.Now().Before(b.notBefore):
	case len(b.waiting) > 0:
		at := b.waiting[0]
		if b.waiting = b.waiting[1:]; !b.done[at.channel] && !c.settle(c.catchUp(ctx, at)) {
			b.waiting = append(b.waiting, at)
		}
	case len(b.unlisted) > 0:
		w := b.unlisted[0]
		if b.unlisted = b.unlisted[1:]; w.bot.Load() != nil && !c.settle(c.list(ctx, w)) {
			b.unlisted = append(b.unlisted, w)
		}
	default:
		return 0, false
	}
	return time.Until(c.backlog.notBefore), true
}

// settle reports how a step went, and whether it is over.
func (c *connection) settle(err error) (over bool) {
	if limit, ok := errors.AsType[platform.RateLimit](err); ok {
		c.backlog.notBefore = time.Now().Add(limit.Wait)
		return false
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		c.sink.Trouble(fmt.Errorf("catch up on missed messages: %w", err))
	}
	if over = err == nil || refused(err); !over {
		c.backlog.notBefore = time.Now().Add(retryPause)
	}
	return over
}

// pages calls read with each cursor in turn.
func (c *connection) pages(ctx context.Context, read func(ctx context.Context, cursor string) (next string, err error)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cursor := ""
	for range maxPages {
		if cursor, err = read(ctx, cursor); err != nil || cursor == "" {
			return c.explain(err)
		}
	}
	c.sink.Trouble(fmt.Errorf("catch up on missed messages: left out all but %d of one list", maxPages*pageSize))
	return nil
}

// list asks for each kind of chat by itself, as each needs a scope of its own.
func (c *connection) list(ctx context.Context, w *workspace) (refusal error) {
	for _, kind := range []string{"im", "mpim", "private_channel", "public_channel"} {
		err := c.pages(ctx, func(ctx context.Context, cursor string) (string, error) {
			channels, next, err := w.api.GetConversationsForUserContext(ctx, &slackapi.GetConversationsForUserParameters{
				Types: []string{kind}, ExcludeArchived: true, Limit: pageSize, Cursor: cursor,
			})
			for _, channel := range channels {
				c.backlog.waiting = append(c.backlog.waiting, place{w, channel.ID})
			}
			return next, err
		})
		if err != nil && !refused(err) {
			return err
		}
		refusal = cmp.Or(refusal, err)
	}
	return refusal
}

// catchUp stores what a chat missed, oldest first.
func (c *connection) catchUp(ctx context.Context, at place) error {
	missed, err := c.missed(ctx, at)
	if err != nil {
		c.backlog.done[at.channel] = refused(err)
		return err
	}
	c.places.Set(at.channel, at)
	slices.SortFunc(missed, func(a, b slackapi.Message) int { return strings.Compare(a.Timestamp, b.Timestamp) })
	for _, m := range missed {
		e := event{Subtype: m.SubType, User: m.User, Bot: m.BotID, Text: m.Text, TS: m.Timestamp, Thread: m.ThreadTimestamp, ParentUser: m.ParentUserId}
		for _, f := range m.Files {
			e.Files = append(e.Files, file{f.ID, f.Name, int64(f.Size)})
		}
		if err := c.receive(ctx, at, e, true); err != nil {
			return err
		}
	}
	c.backlog.done[at.channel] = true
	return nil
}

func (c *connection) missed(ctx context.Context, at place) (missed []slackapi.Message, err error) {
	mark := c.bookmark(at.channel)
	oldest := max(mark.ts, c.backlog.floor)
	threads := slices.DeleteFunc(mark.threads, func(thread string) bool { return thread < stamp(time.Now().Add(-threadLife)) })
	err = c.pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		page, err := at.api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{
			ChannelID: at.channel, Oldest: oldest, Limit: pageSize, Cursor: cursor,
		})
		if err != nil {
			return "", err
		}
		missed = append(missed, page.Messages...)
		return page.ResponseMetaData.NextCursor, nil
	})
	if err != nil {
		return nil, err
	}
	for _, m := range missed {
		if m.ReplyCount > 0 && len(threads) < 2*followedThreads {
			threads = append(threads, m.Timestamp)
		}
	}
	for _, thread := range threads {
		err := c.pages(ctx, func(ctx context.Context, cursor string) (string, error) {
			replies, _, next, err := at.api.GetConversationRepliesContext(ctx, &slackapi.GetConversationRepliesParameters{
				ChannelID: at.channel, Timestamp: thread, Oldest: oldest, Limit: pageSize, Cursor: cursor,
			})
			missed = append(missed, slices.DeleteFunc(replies, func(m slackapi.Message) bool { return m.Timestamp == thread })...)
			return next, err
		})
		if err != nil && !refused(err) { // a thread may have been deleted
			return nil, err
		}
	}
	return missed, nil
}
