package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	slackapi "github.com/slack-go/slack"

	"hermes/internal/surface/gateway/platform"
)

const (
	// lookupTimeout bounds what is asked about one message. A late acknowledgement only has it sent again.
	lookupTimeout = 10 * time.Second
	// slashTimeout is shorter, as a slash command fails in its sender's sight after three seconds.
	slashTimeout = 1500 * time.Millisecond
	// slashPrefix starts the id of a slash command, which is no message in Slack.
	slashPrefix = "slash:"
)

// event is the part of a message or app_mention event that matters.
type event struct {
	Type       string `json:"type"`
	Subtype    string `json:"subtype"`
	Channel    string `json:"channel"`
	User       string `json:"user"`
	Bot        string `json:"bot_id"`
	Text       string `json:"text"`
	TS         string `json:"ts"`
	Thread     string `json:"thread_ts"`
	ParentUser string `json:"parent_user_id"`
	Files      []file `json:"files"`
	Edited     *struct{}
}

type file struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// handle acknowledges an envelope once what it holds is stored. Its error ends the connection.
func (c *connection) handle(ctx context.Context, e envelope) error {
	var err error
	switch e.Type {
	case "events_api":
		err = c.event(ctx, e)
	case "slash_commands":
		err = c.slash(ctx, e)
	case "interactive":
		return c.click(ctx, e)
	}
	if err != nil {
		return err
	}
	return c.acknowledge(e)
}

// decode reports a payload that cannot be read, as having it sent again would not help.
func (c *connection) decode(e envelope, payload any) bool {
	err := json.Unmarshal(e.Payload, payload)
	if err != nil {
		c.sink.Trouble(fmt.Errorf("skipped an envelope of type %s: %w", e.Type, err))
	}
	return err == nil
}

// placeOf reports a workspace that has no working token. Its messages are left for catching up.
func (c *connection) placeOf(ctx context.Context, team, channel string) (place, bool) {
	w, err := c.workspaceOf(ctx, team)
	if err != nil {
		c.sink.Trouble(err)
		return place{}, false
	}
	c.places.Set(channel, place{w, channel})
	return place{w, channel}, true
}

func (c *connection) event(ctx context.Context, e envelope) error {
	var payload struct {
		Team           string `json:"team_id"`
		Event          event  `json:"event"`
		Authorizations []struct {
			Team string `json:"team_id"`
		} `json:"authorizations"`
	}
	if !c.decode(e, &payload) || payload.Event.Type != "message" && payload.Event.Type != "app_mention" {
		return nil
	}
	if len(payload.Authorizations) > 0 { // in a shared channel, the other is the sender's
		payload.Team = cmp.Or(payload.Authorizations[0].Team, payload.Team)
	}
	at, ok := c.placeOf(ctx, payload.Team, payload.Event.Channel)
	if !ok || payload.Event.Edited != nil { // an edit raises app_mention again
		return nil
	}
	return c.receiveLive(ctx, at, payload.Event)
}

// isSaid tells what somebody else said from the bot's own messages, edits, joins and the like.
func (e event) isSaid(bot *slackapi.AuthTestResponse) bool {
	return slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, e.Subtype) &&
		e.User != bot.UserID && (e.Bot == "" || e.Bot != bot.BotID) && e.User+e.Bot != ""
}

// message reads an event. A thread that is new to the bot comes with its first message quoted.
func (a *adapter) message(ctx context.Context, at place, e event, knownThreads []string) platform.Message {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	bot := at.bot.Load()
	userName := func(id string) string { return cmp.Or(a.userName(ctx, at, id), id) }
	m := a.blankMessage(ctx, at, e.TS)
	m.From = platform.Sender{ID: cmp.Or(e.User, e.Bot), Bot: e.Bot != ""}
	if e.User != "" {
		m.From.Name = a.userName(ctx, at, e.User)
	}
	m.Text, m.Addressed = readable(e.Text, bot.UserID, userName)
	command, isCommand := a.command(m.Text, "!", "/")
	if isCommand {
		m.Text = command
	}
	switch {
	case e.Thread != "" && e.Thread != e.TS:
		m.At.Thread = e.Thread
		m.Addressed = m.Addressed || isCommand || e.ParentUser == bot.UserID && !a.settings.ThreadRequireMention
		if (m.Addressed || m.ChatType == platform.Direct) && !slices.Contains(knownThreads, e.Thread) {
			root, _, _, _ := at.api.GetConversationRepliesContext(ctx, &slackapi.GetConversationRepliesParameters{ChannelID: at.channel, Timestamp: e.Thread, Limit: 1})
			if len(root) > 0 {
				m.Quoted, _ = readable(root[0].Text, bot.UserID, userName)
			}
		}
	case a.settings.ReplyInThread && m.ChatType != platform.Direct && !isCommand:
		m.At.Thread, m.OpensThread = e.TS, true
	}
	for _, f := range e.Files {
		m.Attachments = append(m.Attachments, platform.Attachment{Ref: bot.TeamID + "/" + f.ID, Name: cmp.Or(f.Name, f.ID), Size: f.Size})
	}
	return m
}

func (a *adapter) blankMessage(ctx context.Context, at place, id string) platform.Message {
	m := platform.Message{ID: id, At: platform.Target{Chat: at.channel}, ChatType: platform.Direct}
	if !strings.HasPrefix(at.channel, "D") {
		m.ChatType = platform.Group
		m.ChatName = a.chatNames.Get(at.channel, func() (string, error) {
			channel, err := at.api.GetConversationInfoContext(ctx, &slackapi.GetConversationInfoInput{ChannelID: at.channel})
			if err != nil {
				return "", a.explain(err)
			}
			return channel.Name, nil
		})
	}
	return m
}

func (a *adapter) userName(ctx context.Context, at place, id string) string {
	return a.userNames.Get(id, func() (string, error) {
		user, err := at.api.GetUserInfoContext(ctx, id)
		if err != nil {
			return "", a.explain(err)
		}
		return cmp.Or(user.Profile.DisplayName, user.RealName, user.Name), nil
	})
}

// command spells text as "/name args" if it is one of the marks followed by a command's name.
func (a *adapter) command(text string, marks ...string) (string, bool) {
	word := text
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		word = text[:end]
	}
	for _, command := range a.commands {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.EqualFold(word, mark+command.Name) }) {
			return "/" + command.Name + text[len(word):], true
		}
	}
	return text, false
}

// slash takes /NAME for a command. Any other, such as /hermes, carries a command or a question.
func (c *connection) slash(ctx context.Context, e envelope) error {
	var given slackapi.SlashCommand
	if !c.decode(e, &given) {
		return nil
	}
	at, ok := c.placeOf(ctx, given.TeamID, given.ChannelID)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, slashTimeout)
	defer cancel()
	m := c.blankMessage(ctx, at, slashPrefix+cmp.Or(given.TriggerID, e.ID))
	m.From, m.Addressed = platform.Sender{ID: given.UserID, Name: cmp.Or(c.userName(ctx, at, given.UserID), given.UserName)}, true
	text, _ := readable(given.Text, at.bot.Load().UserID, func(id string) string { return id })
	if m.Text, ok = c.command(strings.TrimSpace(given.Command+" "+text), "/"); !ok {
		m.Text, _ = c.command(cmp.Or(text, "/help"), "", "!")
	}
	return c.sink.Receive(m)
}

func (c *connection) click(ctx context.Context, e envelope) error {
	var press struct {
		Channel struct{ ID string }
		User    struct{ ID, Name string }
		Message struct {
			TS     string `json:"ts"`
			Thread string `json:"thread_ts"`
		}
		Actions []struct{ Value string }
	}
	if !c.decode(e, &press) || len(press.Actions) == 0 {
		return c.acknowledge(e)
	}
	target := platform.Target{Chat: press.Channel.ID}
	if press.Message.Thread != press.Message.TS {
		target.Thread = press.Message.Thread
	}
	name, _ := c.userNames.Known(press.User.ID)
	toast := c.sink.Click(platform.Click{At: target, From: platform.Sender{ID: press.User.ID, Name: cmp.Or(name, press.User.Name)}, Data: press.Actions[0].Value})
	if err := c.acknowledge(e); err != nil || toast == "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if at, err := c.locate(ctx, target.Chat); err == nil { // the click counts, whether or not this shows
		_, _ = at.api.PostEphemeralContext(ctx, at.channel, press.User.ID, slackapi.MsgOptionText(escape(toast), false), slackapi.MsgOptionTS(target.Thread))
	}
	return nil
}
