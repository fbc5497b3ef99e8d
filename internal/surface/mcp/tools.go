package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/session"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/turn"
)

const (
	maxItems = 1000
	maxWait  = 5 * time.Minute
	pollGap  = 200 * time.Millisecond
)

func bounded(limit, usual int) int { return min(cmp.Or(max(limit, 0), usual), maxItems) }

type conversation struct {
	Key       string    `json:"session_key"`
	Session   string    `json:"session_id"`
	Platform  string    `json:"platform"`
	Chat      string    `json:"chat_id"`
	Thread    string    `json:"thread_id,omitempty"`
	Type      string    `json:"chat_type"`
	Name      string    `json:"display_name"`
	Target    string    `json:"target"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

func describe(c inbox.Chat) conversation {
	kind := "group"
	if c.Partner != "" {
		kind = "dm"
	}
	return conversation{c.Key, c.Session, c.Platform, c.Chat, c.Thread, kind, c.Name, c.String(), c.Active}
}

type listArgs struct {
	Platform string `json:"platform,omitempty"`
	Limit    int    `json:"limit,omitempty" jsonschema:"50 unless given"`
	Search   string `json:"search,omitempty" jsonschema:"part of a name or a key"`
}

func (b *Bridge) conversations(_ context.Context, args listArgs) (any, error) {
	chats, err := b.Inbox.Conversations()
	found := []conversation{}
	for _, chat := range chats {
		if len(found) < bounded(args.Limit, 50) && strings.EqualFold(cmp.Or(args.Platform, chat.Platform), chat.Platform) &&
			strings.Contains(strings.ToLower(chat.Name+"\n"+chat.Key), strings.ToLower(args.Search)) {
			found = append(found, describe(chat))
		}
	}
	return struct {
		Count         int            `json:"count"`
		Conversations []conversation `json:"conversations"`
	}{len(found), found}, err
}

type keyArgs struct {
	Key string `json:"session_key"`
}

func (b *Bridge) chat(key string) (inbox.Chat, error) {
	chat, err := b.Inbox.Chat(key)
	if err == nil && chat.Key == "" {
		err = fmt.Errorf("there is no conversation %q; conversations_list gives the keys", key)
	}
	return chat, err
}

func (b *Bridge) conversation(_ context.Context, args keyArgs) (any, error) {
	chat, err := b.chat(args.Key)
	return describe(chat), err
}

type message struct {
	ID      string       `json:"id"`
	Role    turn.Speaker `json:"role"`
	Content string       `json:"content"`
	Time    time.Time    `json:"timestamp"`
}

// spoken returns what people and the agent said in a chat's session, without tool calls and results.
func (b *Bridge) spoken(key string) ([]turn.Message, error) {
	chat, err := b.chat(key)
	if err != nil {
		return nil, err
	}
	messages, err := b.Sessions.Transcript(chat.Session)
	return slices.DeleteFunc(messages, func(m turn.Message) bool { return m.From == turn.Tool || m.Text == "" && m.Images == nil }), err
}

type readArgs struct {
	keyArgs
	Limit int `json:"limit,omitempty" jsonschema:"50 unless given"`
}

func (b *Bridge) messages(_ context.Context, args readArgs) (any, error) {
	all, err := b.spoken(args.Key)
	last := []message{}
	for _, m := range all[max(0, len(all)-bounded(args.Limit, 50)):] {
		last = append(last, message{strconv.FormatInt(m.ID, 10), m.From, m.Text, m.Time})
	}
	return struct {
		keyArgs
		Count    int       `json:"count"`
		Total    int       `json:"total_in_session"`
		Messages []message `json:"messages"`
	}{args.keyArgs, len(last), len(all), last}, err
}

type attachmentArgs struct {
	keyArgs
	Message string `json:"message_id"`
}

type attachment struct {
	Type string `json:"type"`
	URL  string `json:"url,omitempty"`
	Path string `json:"path,omitempty"`
}

func (b *Bridge) attachments(_ context.Context, args attachmentArgs) (any, error) {
	all, err := b.spoken(args.Key)
	i := slices.IndexFunc(all, func(m turn.Message) bool { return strconv.FormatInt(m.ID, 10) == args.Message })
	if i < 0 {
		return nil, cmp.Or(err, fmt.Errorf("that conversation has no message %q; messages_read gives the ids", args.Message))
	}
	found := []attachment{}
	for _, image := range all[i].Images {
		found = append(found, attachment{Type: "image", URL: image.URL})
	}
	if all[i].From == turn.Assistant { // anyone can type a MEDIA: line
		for _, path := range sendtool.Parse(all[i].Text).Paths {
			found = append(found, attachment{Type: "media", Path: path})
		}
	}
	return struct {
		Count       int          `json:"count"`
		Attachments []attachment `json:"attachments"`
	}{len(found), found}, nil
}

type event struct {
	Cursor int64  `json:"cursor"`
	Type   string `json:"type"`
	keyArgs
	Message string       `json:"message_id"`
	Role    turn.Speaker `json:"role"`
	Content string       `json:"content"`
	Time    time.Time    `json:"timestamp"`
}

type cursorArgs struct {
	After int64  `json:"after_cursor,omitempty"`
	Key   string `json:"session_key,omitempty"`
}

// events uses message ids as cursors, so that one outlasts this process.
func (b *Bridge) events(args cursorArgs, limit int) ([]event, error) {
	said, err := b.Inbox.SaidAfter(cmp.Or(args.After, b.start), args.Key, limit)
	events := []event{}
	for _, s := range said {
		_, found, err := b.Sessions.Around(session.Scope{}, s.Session, s.Message, 0)
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			events = append(events, event{m.ID, "message", keyArgs{s.Key}, strconv.FormatInt(m.ID, 10), m.From, m.Text, m.Time})
		}
	}
	return events, err
}

type pollArgs struct {
	cursorArgs
	Limit int `json:"limit,omitempty" jsonschema:"20 unless given"`
}

func (b *Bridge) poll(_ context.Context, args pollArgs) (any, error) {
	events, err := b.events(args.cursorArgs, bounded(args.Limit, 20))
	next := cmp.Or(args.After, b.start)
	if len(events) > 0 {
		next = events[len(events)-1].Cursor
	}
	return struct {
		Events []event `json:"events"`
		Next   int64   `json:"next_cursor"`
	}{events, next}, err
}

type waitArgs struct {
	cursorArgs
	Timeout int `json:"timeout_ms,omitempty" jsonschema:"30000 unless given, and at most 300000"`
}

func (b *Bridge) wait(ctx context.Context, args waitArgs) (any, error) {
	type answer struct {
		Event  *event `json:"event"`
		Reason string `json:"reason,omitempty"`
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(cmp.Or(args.Timeout, 30_000), int(maxWait.Milliseconds())))*time.Millisecond)
	defer cancel()
	for tick := time.Tick(pollGap); ; {
		if events, err := b.events(args.cursorArgs, 1); err != nil {
			return nil, err
		} else if len(events) > 0 {
			return answer{Event: &events[0]}, nil
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return answer{Reason: "timeout"}, nil
		}
	}
}

type sendArgs struct {
	Target  string `json:"target"`
	Message string `json:"message"`
}

// send takes no MEDIA: lines: the client's model must not be able to post this machine's files.
func (b *Bridge) send(ctx context.Context, args sendArgs) (any, error) {
	to, err := b.Resolve(args.Target)
	if strings.TrimSpace(args.Message) == "" {
		err = errors.Join(err, errors.New("the message is empty"))
	}
	if err = errors.Join(err, sendtool.Message{Text: args.Message}.Check()); err != nil {
		return nil, err
	}
	return struct {
		Success bool   `json:"success"`
		Target  string `json:"target"`
	}{true, to.String()}, b.Send(ctx, &outbox.Letter{Address: to, Text: b.Masker.Mask(args.Message)})
}

type channelArgs struct {
	Platform string `json:"platform,omitempty"`
}

func (b *Bridge) channels(_ context.Context, args channelArgs) (any, error) {
	entries, err := b.List()
	entries = slices.DeleteFunc(append([]sendtool.Entry{}, entries...), func(entry sendtool.Entry) bool {
		return args.Platform != "" && !strings.HasPrefix(entry.Target, strings.ToLower(args.Platform)+":")
	})
	return struct {
		Count    int              `json:"count"`
		Channels []sendtool.Entry `json:"channels"`
	}{len(entries), entries}, err
}
