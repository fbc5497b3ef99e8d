package discord

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"hermes/internal/surface/gateway/platform"
)

// dispatch fails only if the event is to come again.
func (c *connection) dispatch(ctx context.Context, event frame) error {
	if err := c.catchUpDirect(ctx); err != nil { // what a failure left over
		return err
	}
	switch event.Name {
	case "READY":
		return decode(ctx, c.sink, event, c.ready)
	case "RESUMED":
		c.sink.Contact()
	case "GUILD_CREATE":
		return decode(ctx, c.sink, event, c.joined)
	case "CHANNEL_CREATE", "CHANNEL_UPDATE", "CHANNEL_DELETE", "THREAD_CREATE", "THREAD_UPDATE", "THREAD_DELETE":
		return decode(ctx, c.sink, event, func(_ context.Context, changed channel) error {
			delete(c.session.channels, changed.ID)
			return nil
		})
	case "MESSAGE_CREATE":
		return decode(ctx, c.sink, event, c.receive)
	case "INTERACTION_CREATE":
		return decode(ctx, c.sink, event, c.interact)
	}
	return nil
}

func decode[T any](ctx context.Context, sink platform.Sink, event frame, handle func(context.Context, T) error) error {
	var value T
	if err := json.Unmarshal(event.Data, &value); err != nil {
		sink.Trouble(fmt.Errorf("cannot read Discord's %s: %w", event.Name, err))
		return nil
	}
	return handle(ctx, value)
}

type readyEvent struct {
	Session     string `json:"session_id"`
	URL         string `json:"resume_gateway_url"`
	User        user   `json:"user"`
	Application struct {
		ID string `json:"id"`
	} `json:"application"`
}

func (c *connection) ready(ctx context.Context, ready readyEvent) error {
	c.session = session{id: ready.Session, url: ready.URL, me: ready.User.ID, roles: map[string]string{}, channels: map[string]channel{}}
	c.session.handled, c.session.unread = 1, strings.Fields(c.bookmark(directChats)) // this event is the first, and never comes again
	if err := c.markFirstStart(); err != nil {
		return err
	}
	c.sink.Contact()
	if err := c.catchUpDirect(ctx); err != nil {
		return err
	}
	if err := c.publishCommands(ctx, ready.Application.ID); err != nil && ctx.Err() == nil {
		c.sink.Trouble(fmt.Errorf("the slash commands are not set: %w", err))
	}
	return nil
}

func (c *connection) joined(ctx context.Context, g guild) error {
	for _, role := range g.Roles {
		if role.Tags.Bot == c.session.me {
			c.session.roles[g.ID] = role.ID
		}
	}
	for _, ch := range slices.Concat(g.Channels, g.Threads) {
		if !ch.isForum() && number(ch.LastMessage) > c.readUpTo(g, ch) {
			if err := c.catchUp(ctx, g, ch); err != nil {
				return err
			}
		}
	}
	return nil
}

// publishCommands does so only after a change, because Discord limits how many may be made a day.
func (c *connection) publishCommands(ctx context.Context, application string) error {
	const slash, text = 1, 3
	var list []command
	valid := regexp.MustCompile(`^[a-z0-9_-]{1,32}$`)
	for _, offered := range c.commands {
		if valid.MatchString(offered.Name) && len(list) < 100 {
			help := fmt.Sprintf("%.100s", cmp.Or(offered.Help, offered.Name))
			list = append(list, command{slash, offered.Name, help, []command{{Type: text, Name: "args", Description: "Arguments"}}})
		}
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, list)))
	if list == nil || c.bookmark("commands") == digest {
		return nil
	}
	if err := c.call(ctx, http.MethodPut, route("applications", application, "commands"), list, nil); err != nil {
		return err
	}
	return c.setBookmark("commands", digest)
}

func (c *connection) remember(ch channel) {
	if len(c.session.channels) >= 2000 {
		clear(c.session.channels)
	}
	c.session.channels[ch.ID] = ch
}

func (c *connection) channelOf(ctx context.Context, m message) (channel, error) {
	ch, known := c.session.channels[m.Channel]
	switch {
	case m.Guild == "":
		ch = channel{ID: m.Channel, Type: directChannel}
	case !known:
		if err := c.get(ctx, route("channels", m.Channel), &ch); err != nil {
			return ch, err
		}
		c.remember(ch)
	}
	return ch, nil
}

// envelope is a message without its content.
func envelope(id string, ch channel, author user, m member) platform.Message {
	out := platform.Message{
		ID: id, At: platform.Target{Chat: ch.ID}, ChatType: platform.Group, ChatName: ch.Name,
		From: platform.Sender{ID: author.ID, Name: cmp.Or(m.Nick, author.GlobalName, author.Username), Bot: author.Bot, Roles: m.Roles},
	}
	if ch.isThread() {
		out.At = platform.Target{Chat: ch.Parent, Thread: ch.ID}
	} else if ch.Type == directChannel {
		out.ChatType = platform.Direct
	}
	return out
}

func (c *connection) receive(ctx context.Context, m message) error {
	if m.Author.ID == c.session.me || m.Type != plainMessage && m.Type != replyMessage {
		return nil
	}
	ch, err := c.channelOf(ctx, m)
	if isRefusal(err) { // deleted or hidden since
		return nil
	} else if err != nil {
		return err
	}
	if err := c.noteDirectChat(ch); err != nil {
		return err
	}
	if out := c.convert(m, ch); out.Addressed || out.Text+out.Quoted != "" || out.Attachments != nil {
		if err := c.sink.Receive(out); err != nil {
			return err
		}
	}
	return c.markRead(ch, m.ID)
}

func (c *connection) convert(m message, ch channel) platform.Message {
	out := envelope(m.ID, ch, m.Author, m.Member)
	// Discord offers the bot's role under the same name as the bot, and people pick either.
	me, role := c.session.me, cmp.Or(c.session.roles[m.Guild], "none")
	out.Addressed = slices.Contains(m.Roles, role) || slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == me })
	out.Text = m.Content
	for _, mention := range []string{"<@" + me + ">", "<@!" + me + ">", "<@&" + role + ">"} {
		out.Text = strings.ReplaceAll(strings.ReplaceAll(out.Text, " "+mention, ""), mention, "")
	}
	out.Text = strings.TrimSpace(out.Text)
	if to := m.RepliesTo; to != nil {
		out.Quoted, out.Addressed = to.Content, out.Addressed || to.Author.ID == me
	}
	for _, forward := range m.Forwards {
		out.Quoted = forward.Message.Content
	}
	for _, file := range m.Attachments {
		out.Attachments = append(out.Attachments, platform.Attachment{Ref: ch.ID + " " + m.ID + " " + file.ID, Name: file.Name, Size: file.Size})
	}
	inline := slices.Concat(c.settings.NoThreadChannels, c.settings.FreeResponseChannels)
	if out.Addressed && c.settings.AutoThread && (ch.Type == textChannel || ch.Type == announcementChannel) && !slices.Contains(inline, ch.ID) && !slices.Contains(inline, "*") {
		out.At.Thread, out.OpensThread = m.ID, true
	}
	return out
}

// interact answers in a note that only the person sees. Discord wants one within three seconds.
func (c *connection) interact(ctx context.Context, in interaction) error {
	out := envelope(in.ID, in.Channel, cmp.Or(in.Member.User, in.User), in.Member)
	var note string
	switch in.Type {
	case buttonInteraction:
		note = c.sink.Click(platform.Click{At: out.At, From: out.From, Data: in.Data.Button})
	case commandInteraction:
		out.Text, out.Addressed = "/"+in.Data.Name, true
		for _, option := range in.Data.Options {
			out.Text += fmt.Sprint(" ", option.Value)
		}
		if err := c.noteDirectChat(in.Channel); err != nil {
			return err
		}
		if err := c.sink.Receive(out); err != nil {
			return err
		}
		note = out.Text
	default:
		return nil
	}
	const withMessage, silently, private = 4, 6, 1 << 6
	response := struct {
		Type int     `json:"type"`
		Data posting `json:"data,omitzero"`
	}{Type: silently}
	if note != "" {
		response.Type, response.Data = withMessage, posting{Content: fmt.Sprintf("%.500s", note), Flags: private}
		response.Data.Mentions.Parse = []string{}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// A late answer is refused, and the interaction has had its effect all the same.
	_ = c.call(ctx, http.MethodPost, route("interactions", in.ID, in.Token, "callback"), response, nil)
	return nil
}
