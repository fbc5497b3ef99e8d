package feishu

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/text/plainjson"
)

const (
	// lookupTimeout bounds what is asked about one message. A late answer only has it sent again.
	lookupTimeout = 10 * time.Second
	// clickTimeout is shorter, as a click fails in its sender's sight after three seconds.
	clickTimeout = 1500 * time.Millisecond
)

// receiver hands events to a sink, however they came.
type receiver struct {
	*adapter
	sink platform.Sink
	bot  string
}

type openID struct {
	ID string `json:"open_id"`
}

// event has the fields of im.message.receive_v1, and then those of card.action.trigger.
type event struct {
	Sender struct {
		ID   openID `json:"sender_id"`
		Type string `json:"sender_type"`
	}
	Message struct {
		ID       string `json:"message_id"`
		Root     string `json:"root_id"`
		Parent   string `json:"parent_id"`
		Thread   string `json:"thread_id"`
		Chat     string `json:"chat_id"`
		ChatType string `json:"chat_type"`
		Type     string `json:"message_type"`
		Content  string
		Mentions []struct {
			Key, Name string
			ID        openID
		}
	}

	Operator openID
	Action   struct{ Value buttonValue }
	Context  struct {
		Chat string `json:"open_chat_id"`
	}
}

// handle returns what to answer, or an error if the event must come again.
func (r *receiver) handle(ctx context.Context, payload []byte) (answer []byte, err error) {
	var envelope struct {
		Header struct {
			Type string `json:"event_type"`
		}
		Event event
	}
	unreadable := json.Unmarshal(payload, &envelope)
	switch e, kind := envelope.Event, envelope.Header.Type; {
	case kind != "im.message.receive_v1" && kind != "card.action.trigger":
	case unreadable != nil: // it would be no better the next time
		r.sink.Trouble(fmt.Errorf("skipped an event of type %s: %w", kind, unreadable))
	case kind == "card.action.trigger":
		ctx, cancel := context.WithTimeout(ctx, clickTimeout)
		defer cancel()
		at := platform.Target{Chat: e.Context.Chat, Thread: e.Action.Value.Thread}
		if toast := r.sink.Click(platform.Click{At: at, From: r.sender(ctx, e.Operator.ID), Data: e.Action.Value.Data}); toast != "" {
			return plainjson.Encode(map[string]map[string]string{"toast": {"type": "info", "content": toast}}), nil
		}
	case e.Sender.ID.ID != r.bot && e.Message.Type != "system":
		m := r.message(ctx, e)
		if ctx.Err() != nil { // it may lack what it replies to
			return nil, ctx.Err()
		}
		if err = r.sink.Receive(m); err != nil {
			r.sink.Trouble(err)
		}
	}
	return nil, err
}

func (r *receiver) sender(ctx context.Context, id string) platform.Sender {
	return platform.Sender{ID: id, Name: r.userNames.Get(id, func() (string, error) {
		var answer struct {
			Data struct{ User struct{ Name string } }
		}
		err := r.call(ctx, get("/open-apis/contact/v3/users/"+url.PathEscape(id)+"?user_id_type=open_id"), &answer)
		return answer.Data.User.Name, err
	})}
}

func (r *receiver) message(ctx context.Context, e event) platform.Message {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	in := e.Message
	m := platform.Message{ID: in.ID, At: platform.Target{Chat: in.Chat}, ChatType: platform.Direct}
	content := reader{message: in.ID, mentions: map[string]string{}}
	for _, mention := range in.Mentions {
		if content.mentions[mention.Key] = "@" + mention.Name; mention.ID.ID == r.bot {
			content.mentions[mention.Key], m.Addressed = "", true
		}
	}
	m.Text = content.read(in.Type, in.Content)
	m.Attachments = content.attachments
	if in.Thread != "" { // a reply needs a message's id, so a thread goes by its first
		m.At.Thread = cmp.Or(in.Root, in.ID)
	}
	if in.Parent != "" {
		r.quote(ctx, &m, in.Parent)
	}
	m.From = r.sender(ctx, e.Sender.ID.ID)
	m.From.Bot = e.Sender.Type != "user"
	if in.ChatType != "p2p" {
		m.ChatType = platform.Group
		m.ChatName = r.chatNames.Get(in.Chat, func() (string, error) {
			var answer struct{ Data struct{ Name string } }
			err := r.call(ctx, get("/open-apis/im/v1/chats/"+url.PathEscape(in.Chat)), &answer)
			return answer.Data.Name, err
		})
	}
	return m
}

// threadRoot is what is known of a thread's first message.
type threadRoot struct{ own, quoted bool }

// quote adds what m replies to, with its files: a file cannot mention the bot, but a reply to it can.
// In a thread every message replies to the first, which is quoted until the bot has been addressed.
func (r *receiver) quote(ctx context.Context, m *platform.Message, parent string) {
	fetch := func() (own bool, err error) {
		var answer struct {
			Data struct {
				Items []struct {
					Type     string `json:"msg_type"`
					Sender   struct{ ID string }
					Body     struct{ Content string }
					Mentions []struct{ Key, Name string }
				}
			}
		}
		err = r.call(ctx, get(messagePath(parent)+"?card_msg_content_type=user_card_content"), &answer)
		if err != nil || len(answer.Data.Items) == 0 {
			return false, err
		}
		item := answer.Data.Items[0]
		content := reader{message: parent, mentions: map[string]string{}}
		for _, mention := range item.Mentions {
			content.mentions[mention.Key] = "@" + mention.Name
		}
		m.Quoted = content.read(item.Type, item.Body.Content)
		m.Attachments = append(m.Attachments, content.attachments...)
		return item.Sender.ID == r.settings.AppID, nil
	}
	root, known := r.roots.Known(parent)
	if inThread := m.At.Thread != ""; !inThread || !known || m.Addressed && !root.quoted {
		var err error
		if root.own, err = fetch(); inThread && (err == nil || refused(err)) { // the message counts without its quote
			root.own = root.own && !r.settings.ThreadRequireMention
			r.roots.Set(parent, threadRoot{root.own, m.Addressed || root.own})
		}
	}
	m.Addressed = m.Addressed || root.own
}
