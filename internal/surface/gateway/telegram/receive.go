package telegram

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"hermes/internal/surface/gateway/platform"
)

// handle fails only if a message could not be stored.
func (r *receiver) handle(ctx context.Context, u update) error {
	if click := u.Click; click != nil && click.Message != nil {
		toast := r.sink.Click(platform.Click{At: click.Message.target(), From: click.From.sender(), Data: click.Data})
		params := struct {
			ID   string `json:"callback_query_id"`
			Text string `json:"text,omitempty"`
		}{click.ID, fmt.Sprintf("%.200s", toast)}
		// Telegram refuses the answer to an old press, which has had its effect all the same.
		_ = r.callWith(ctx, r.client, 5*time.Second, "answerCallbackQuery", params, nil)
	}
	if m := cmp.Or(u.Message, u.ChannelPost); m != nil {
		if converted, ok := r.convert(m); ok {
			return r.sink.Receive(converted)
		}
	}
	return nil
}

func decimal(id int64) string { return strconv.FormatInt(id, 10) }

func (u user) sender() platform.Sender {
	return platform.Sender{ID: decimal(u.ID), Name: strings.TrimSpace(u.FirstName + " " + u.LastName), Bot: u.IsBot}
}

// sender does not trust From in a message sent as a chat: there it is one account that all such messages share.
func (m *message) sender() platform.Sender {
	if m.SenderChat == nil && m.From != nil {
		return m.From.sender()
	}
	as := cmp.Or(m.SenderChat, &m.Chat)
	return platform.Sender{ID: "chat:" + decimal(as.ID), Name: as.Title}
}

// target has no thread for a chain of replies, which outside topics also has a thread id.
func (m *message) target() platform.Target {
	to := platform.Target{Chat: decimal(m.Chat.ID)}
	if m.InTopic {
		to.Thread = decimal(m.ThreadID)
	}
	return to
}

func (r *receiver) convert(m *message) (_ platform.Message, ok bool) {
	out := platform.Message{
		ID: decimal(m.ID), At: m.target(), ChatType: platform.Group, ChatName: m.Chat.Title, From: m.sender(),
		Quoted: m.Quote.Text, Attachments: m.attachments(),
	}
	switch m.Chat.Type {
	case "private":
		out.ChatType = platform.Direct
	case "channel":
		out.ChatType = platform.Channel
	}
	out.Text, out.Addressed = r.read(m)
	// Every message in a topic replies to the topic's root, unless it replies to something else.
	if to := m.ReplyTo; to != nil && to.TopicCreated == nil && (!m.InTopic || to.ID != m.ThreadID) {
		out.Quoted = cmp.Or(out.Quoted, to.Text, to.Caption)
		out.Addressed = out.Addressed || to.From != nil && to.From.ID == r.me.ID
	}
	if name, addressee, args, isCommand := splitCommand(out.Text); isCommand {
		if addressee != "" && !strings.EqualFold(addressee, r.me.Username) {
			return out, false
		}
		for _, c := range r.commands {
			if menuName(c.Name) == name {
				name = c.Name
			}
		}
		out.Text, out.Addressed = "/"+name+args, true
	}
	if m.Location != nil {
		out.Text = fmt.Sprintf("Location: %v, %v", m.Location.Latitude, m.Location.Longitude)
	}
	out.Text = cmp.Or(out.Text, m.Sticker.Emoji)
	hasContent := cmp.Or(m.Text, m.Caption, out.Text) != "" || out.Attachments != nil
	return out, hasContent && out.From.ID != decimal(r.me.ID)
}

// read takes the bot's name out of the text, and spells out the addresses of links.
func (r *receiver) read(m *message) (text string, mentioned bool) {
	units, entities := utf16.Encode([]rune(m.Text)), m.Entities
	if m.Text == "" {
		units, entities = utf16.Encode([]rune(m.Caption)), m.CaptionEntities
	}
	part := func(from, to int) string { return string(utf16.Decode(units[from:to])) }
	var out strings.Builder
	done := 0
	for _, e := range entities {
		end := e.Offset + e.Length
		switch {
		case e.Offset < done || e.Length <= 0 || end > len(units):
		case e.Type == "mention" && strings.EqualFold(part(e.Offset, end), "@"+r.me.Username), e.Type == "text_mention" && e.User.ID == r.me.ID:
			out.WriteString(strings.TrimSuffix(part(done, e.Offset), " "))
			done, mentioned = end, true
		case e.Type == "text_link":
			out.WriteString(part(done, end) + " (" + e.URL + ")")
			done = end
		}
	}
	return strings.TrimSpace(out.String() + part(done, len(units))), mentioned
}

// splitCommand reads "/name@addressee args". A path is no command.
func splitCommand(text string) (name, addressee, args string, ok bool) {
	word, isCommand := strings.CutPrefix(text, "/")
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word, args = word[:end], word[end:]
	}
	name, addressee, _ = strings.Cut(word, "@")
	return name, addressee, args, isCommand && name != "" && !strings.ContainsAny(word, "/.")
}

func (m *message) attachments() (list []platform.Attachment) {
	add := func(f *file, name string) {
		if f != nil {
			list = append(list, platform.Attachment{Ref: f.ID, Name: cmp.Or(f.Name, name), Size: f.Size})
		}
	}
	if len(m.Photo) > 0 {
		add(&m.Photo[len(m.Photo)-1], "photo.jpg")
	}
	add(m.Document, "document")
	add(m.Voice, "voice.ogg")
	add(m.Audio, "audio.mp3")
	add(cmp.Or(m.Video, m.VideoNote), "video.mp4")
	return list
}
