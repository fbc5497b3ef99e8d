package api

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"hermes/internal/turn"
)

// call is a request for a reply, from either of the two APIs.
type call struct {
	caller turn.Caller
	owner  string // the caller in this role: what one role made, the other cannot reach

	instructions string
	history      []turn.Message // as the client has it
	message      turn.Message
	verdict      verdict // what the message says, if it answers a request for approval
	stream       bool

	// The ways to name a session, other than by its history.
	session, previous, conversation string
	chat                            string // narrows the histories that may match

	keep         bool   // the reply can be fetched and built on
	repeat, body string // digests of the Idempotency-Key and, with one, of the request
}

// entry is a chat message, or an item of a response's input.
type entry struct {
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Content content `json:"content"`
}

type part struct {
	Type    string   `json:"type"`
	Text    string   `json:"text"`
	Refusal string   `json:"refusal"`
	Image   imageURL `json:"image_url"`
}

// content is a string or a list of parts.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// imageURL is a string, or an object that holds one.
type imageURL struct{ URL string }

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.URL)
	}
	return json.Unmarshal(data, (*struct{ URL string })(u))
}

func (c content) read() (texts []string, images []turn.Image, _ error) {
	for _, p := range c {
		switch url := p.Image.URL; p.Type {
		case "text", "input_text", "output_text", "refusal":
			if text := p.Text + p.Refusal; strings.TrimSpace(text) != "" {
				texts = append(texts, text)
			}
		case "image_url", "input_image":
			if !strings.HasPrefix(url, "data:image/") && !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") {
				return nil, nil, refusal(http.StatusBadRequest, "invalid_image_url", "an image_url must start with data:image/, https:// or http://")
			}
			images = append(images, turn.Image{URL: url})
		default:
			return nil, nil, refusal(http.StatusBadRequest, "unsupported_content_type", "a part of type %.50q cannot be read: send text and images", p.Type)
		}
	}
	return texts, images, nil
}

// newCall reads what the two APIs have in common. What one speaker says in a row is one message.
func newCall(r *request, body []byte, entries []entry, stream bool) (*call, error) {
	c := &call{
		caller: r.caller, owner: ownerOf(r.caller), stream: stream,
		session: r.Header.Get(sessionHeader), chat: r.Header.Get(chatHeader),
	}
	if c.session != "" && !isName(c.session) {
		return nil, invalid("%s takes up to 256 ASCII characters, without spaces", sessionHeader)
	}
	if key := r.Header.Get("Idempotency-Key"); key != "" {
		c.repeat, c.body = digest("repeat", c.owner, key), digest(r.URL.Path, c.session, string(body))
	}
	var instructions []string
	var said [][]string // for each message
	for _, e := range entries {
		if e.Role == "tool" || e.Role == "function" || e.Type != "" && e.Type != "message" {
			continue // tools run here, and the session has their calls
		}
		texts, images, err := e.Content.read()
		if err != nil {
			return nil, err
		}
		switch from := turn.Speaker(e.Role); from {
		case "system", "developer":
			instructions = append(instructions, texts...)
		case turn.User, turn.Assistant:
			if len(c.history) == 0 || c.history[len(c.history)-1].From != from {
				c.history, said = append(c.history, turn.Message{From: from}), append(said, nil)
			}
			last := len(said) - 1
			said[last], c.history[last].Images = append(said[last], texts...), append(c.history[last].Images, images...)
		default:
			return nil, invalid("%.50q is not a role: use system, developer, user or assistant", e.Role)
		}
	}
	for i, texts := range said {
		c.history[i].Text = strings.Join(texts, "\n\n")
	}
	last := len(c.history) - 1
	if last < 0 || c.history[last].From != turn.User || isBlank(c.history[last]) {
		return nil, invalid("the last message must be the user's, with text or an image")
	}
	c.history, c.message, c.instructions = c.history[:last], c.history[last], strings.Join(instructions, "\n\n")
	c.verdict = readVerdict(c.message.Text)
	return c, nil
}

func isBlank(m turn.Message) bool { return m.Text == "" && len(m.Images) == 0 }

func ownerOf(caller turn.Caller) string {
	if caller.Role == turn.Admin {
		return "admin " + caller.ID
	}
	return "member " + caller.ID
}

func digest(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// mark identifies a history of this caller's. Clients trim replies and join their parts in many ways, so spacing there does not count.
func (c *call) mark(history []turn.Message) string {
	parts := []string{"history", c.owner, c.chat}
	for _, m := range history {
		text := strings.TrimSpace(m.Text)
		if m.From == turn.Assistant {
			text = strings.Join(strings.Fields(text), "")
		}
		parts = append(parts, string(m.From), text)
		for _, image := range m.Images {
			parts = append(parts, "image", image.URL)
		}
	}
	return digest(parts...)
}

// conversationMark identifies the conversation that the caller named.
func (c *call) conversationMark() string { return digest("conversation", c.owner, c.conversation) }
