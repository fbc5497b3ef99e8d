// Package searchtool lets the model search and read back past conversations.
package searchtool

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"hermes/internal/store/session"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

//go:embed session_search.md
var description string

const (
	maxHits, maxWindow = 50, 20
	pageChars          = 12_000 // of the message that was asked for
	nearbyChars        = 300    // of those around it
	hitWindow          = 2
)

// History is what the tool may read.
type History struct {
	Sessions *session.Store
	// Shared lets members read everyone's sessions.
	Shared bool
	// Other lends use another profile's sessions. It is nil except in the default profile.
	Other func(profile string, use func(*session.Store) error) error
}

type args struct {
	Query   string `json:"query,omitempty"`
	Limit   int    `json:"limit,omitempty"`
	Roles   string `json:"role_filter,omitempty" jsonschema:"of user,assistant,tool"`
	Sort    string `json:"sort,omitempty" jsonschema:"newest or oldest"`
	Session string `json:"session_id,omitempty"`
	Message int64  `json:"around_message_id,omitempty" jsonschema:"read this message in full"`
	Offset  int    `json:"offset,omitempty"`
	Window  int    `json:"window,omitempty"`
	Profile string `json:"profile,omitempty"`
}

type message struct {
	ID      int64        `json:"id"`
	Role    turn.Speaker `json:"role"`
	Content string       `json:"content"`
}

type hit struct {
	session.Hit
	Messages []message `json:"messages"`
}

// New returns the session_search tool.
func New(history History) tool.Tool {
	return tool.New("session_search", "session_search", description, func(_ context.Context, env *tool.Env, args args) (tool.Call, error) {
		admin := env.Caller.Role == turn.Admin
		if args.Profile != "" && (!admin || history.Other == nil) {
			return tool.Call{}, tool.Blocked{Rule: "other-profile", Reason: "only an admin of the default profile may name a profile"}
		}
		if min(args.Limit, args.Offset, args.Window) < 0 || args.Sort != "" && args.Sort != "newest" && args.Sort != "oldest" {
			return tool.Call{}, errors.New("limit, offset and window cannot be negative, and sort is newest or oldest")
		}
		r := reader{args: args, current: env.Session,
			scope: session.Scope{Limited: !admin && !history.Shared, Source: env.Caller.Surface, UserID: env.Caller.ID}}
		return tool.Call{Summary: strings.TrimSpace(args.Profile + " " + cmp.Or(args.Query, args.Session)), Run: func(ctx context.Context) (result any, err error) {
			if args.Profile == "" {
				return r.read(ctx, history.Sessions)
			}
			err = history.Other(args.Profile, func(sessions *session.Store) (err error) {
				result, err = r.read(ctx, sessions)
				return err
			})
			return result, err
		}}, nil
	})
}

type reader struct {
	args
	scope   session.Scope
	current string
}

func (r reader) read(ctx context.Context, sessions *session.Store) (any, error) {
	switch {
	case r.Message != 0 || r.Session != "" && r.Query == "":
		id, messages, err := sessions.Around(r.scope, r.Session, r.Message, min(cmp.Or(r.Window, 5), maxWindow))
		return struct {
			Session  string    `json:"session_id"`
			Messages []message `json:"messages"`
		}{id, excerpts(messages, r.Message, r.Offset, pageChars)}, err
	case strings.TrimSpace(r.Query) == "":
		recent, err := sessions.List(r.scope, "", min(cmp.Or(r.Limit, 10), maxHits))
		return struct {
			Sessions []session.Summary `json:"sessions"`
		}{append([]session.Summary{}, recent...)}, err
	}
	var from []turn.Speaker
	for _, role := range strings.FieldsFunc(cmp.Or(r.Roles, "user,assistant"), func(r rune) bool { return r == ',' || r == ' ' }) {
		from = append(from, turn.Speaker(role))
	}
	hits, err := r.search(ctx, sessions, from)
	if err == nil && len(hits) == 0 && r.Roles == "" {
		hits, err = r.search(ctx, sessions, []turn.Speaker{turn.Tool})
	}
	return struct {
		Results []hit `json:"results"`
	}{hits}, err
}

// search returns one hit a session, except in this one and in one that was named. In this one it
// passes over what the model can still see.
func (r reader) search(ctx context.Context, sessions *session.Store, from []turn.Speaker) ([]hit, error) {
	view, err := sessions.View(r.current)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	search := session.Search{Scope: r.scope, Query: r.Query, Session: r.Session, From: from, Oldest: r.Sort == "oldest"}
	found, err := sessions.Search(ctx, search, min(cmp.Or(r.Limit, 3), maxHits), func(h session.Hit) bool {
		if h.Session == r.current {
			return view.Hides(turn.Message{ID: h.Message, From: h.From}) || h.From == turn.Tool && h.Message <= view.Made
		}
		first := !seen[h.Session]
		seen[h.Session] = true
		return first || r.Session != ""
	})
	hits := []hit{}
	for _, h := range found {
		_, messages, err := sessions.Around(r.scope, "", h.Message, min(cmp.Or(r.Window, hitWindow), maxWindow))
		if err != nil {
			return nil, err
		}
		hits = append(hits, hit{h, excerpts(messages, h.Message, 0, 3*nearbyChars)})
	}
	return hits, err
}

// excerpts gives up to length characters of the message anchor from offset on, and a few of the others.
func excerpts(messages []turn.Message, anchor int64, offset, length int) []message {
	out := []message{}
	for _, m := range messages {
		text, start, end := []rune(session.Readable(m)), 0, nearbyChars
		if m.ID == anchor {
			start, end = offset, offset+length
		}
		content := strings.TrimSpace(string(text[min(start, len(text)):min(end, len(text))]))
		if end < len(text) && m.ID == anchor {
			content += fmt.Sprintf("… [%d characters in all; go on with around_message_id %d and offset %d]", len(text), m.ID, end)
		} else if end < len(text) {
			content += "…"
		}
		out = append(out, message{m.ID, m.From, content})
	}
	return out
}
