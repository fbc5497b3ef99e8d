package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermes/internal/surface/gateway/platform"
)

// Discord replays nothing to a new session, so what was missed is read from each channel's history.
const (
	maxBacklog     = 24 * time.Hour
	maxDirectChats = 100
	page           = 100

	// Bookmarks. The others are named after channels.
	firstStart  = "since"
	directChats = "dms" // a bot cannot list them
)

func (c *connection) bookmark(name string) string { return c.sink.Bookmark(c.session.me + "/" + name) }

func (c *connection) setBookmark(name, value string) error {
	return c.sink.SetBookmark(c.session.me+"/"+name, value)
}

func (c *connection) markFirstStart() error {
	if c.bookmark(firstStart) != "" {
		return nil
	}
	return c.setBookmark(firstStart, strconv.FormatInt(idAt(time.Now()), 10))
}

func (c *connection) markRead(ch channel, id string) error {
	if number(id) <= number(c.bookmark(ch.ID)) {
		return nil
	}
	return c.setBookmark(ch.ID, id)
}

// noteDirectChat keeps the list in order of last use.
func (c *connection) noteDirectChat(ch channel) error {
	if ch.Type != directChannel {
		return nil
	}
	ids := strings.Fields(c.bookmark(directChats))
	if slices.Index(ids, ch.ID) == 0 {
		return nil
	}
	ids = slices.Insert(slices.DeleteFunc(ids, func(id string) bool { return id == ch.ID }), 0, ch.ID)
	return c.setBookmark(directChats, strings.Join(ids[:min(len(ids), maxDirectChats)], " "))
}

func (c *connection) readUpTo(g guild, ch channel) int64 {
	read := cmp.Or(c.bookmark(ch.ID), c.bookmark(firstStart))
	return max(number(read), idAt(g.JoinedAt), idAt(time.Now().Add(-maxBacklog)))
}

func (c *connection) catchUpDirect(ctx context.Context) error {
	for ; len(c.session.unread) > 0; c.session.unread = c.session.unread[1:] {
		if err := c.catchUp(ctx, guild{}, channel{ID: c.session.unread[0], Type: directChannel}); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) catchUp(ctx context.Context, g guild, ch channel) error {
	c.remember(ch)
	members := map[string]member{}
	for after := c.readUpTo(g, ch); ; {
		var missed []message
		switch err := c.get(ctx, fmt.Sprintf("%s?after=%d&limit=%d", route("channels", ch.ID, "messages"), after, page), &missed); {
		case isRefusal(err): // a server lists the channels that the bot may not read, too
			return nil
		case err != nil:
			return err
		}
		slices.SortFunc(missed, func(a, b message) int { return cmp.Compare(number(a.ID), number(b.ID)) })
		for _, m := range missed {
			// History leaves out the server, and the author's roles there.
			var known bool
			if m.Member, known = members[m.Author.ID]; !known && g.ID != "" && len(c.settings.AllowedRoles) > 0 {
				if err := c.get(ctx, route("guilds", g.ID, "members", m.Author.ID), &m.Member); err != nil && !isRefusal(err) {
					return err
				}
				members[m.Author.ID] = m.Member
			}
			m.Guild, after = g.ID, number(m.ID)
			if err := c.receive(ctx, m); err != nil {
				return err
			}
		}
		if len(missed) < page {
			return c.markRead(ch, strconv.FormatInt(after, 10))
		}
	}
}

// get waits out rate limits, since a new connection would only meet them again.
func (c *connection) get(ctx context.Context, path string, result any) error {
	for {
		err := c.call(ctx, http.MethodGet, path, nil, result)
		if limit, limited := errors.AsType[platform.RateLimit](err); !limited || !platform.Pause(ctx, limit.Wait) {
			return err
		}
	}
}
