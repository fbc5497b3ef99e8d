package feishutest

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"hermes/internal/surface/gateway/platform/markup"
	"hermes/internal/surface/gateway/platform/platformtest"
)

// component is a part of a card.
type component struct {
	Tag, Content      string
	Text              struct{ Content string }
	Columns, Elements []component
	Behaviors         []struct{ Value json.RawMessage }
}

var (
	mention   = regexp.MustCompile(`(?i)<at\s`)
	tableRule = regexp.MustCompile(`(?m)^\| *:?-+:? *\|`)
)

// fill sets a message's content from a call, or returns why Feishu would not.
func (s *Server) fill(c *call, m *message) object {
	var content struct {
		Text     string
		ImageKey string `json:"image_key"`
		FileKey  string `json:"file_key"`
		Schema   string
		Body     component
	}
	if json.Unmarshal([]byte(c.body.Content), &content) != nil {
		return failure(230001, "content is not a string in json format")
	}
	if c.size > 150<<10 || m.kind == "interactive" && c.size > 30<<10 {
		return failure(230025, "The length of the message content reaches its limit")
	}
	next := message{shown: platformtest.Shown{Text: content.Text, Edits: m.shown.Edits}}
	switch m.kind {
	case "text":
	case "interactive":
		if problem := next.layOut(content.Body.Elements); problem != "" || content.Schema != "2.0" || s.noCards {
			return failure(230099, "Failed to create card content, ext="+problem)
		}
	default:
		f := s.files[cmp.Or(content.ImageKey, content.FileKey)]
		if f.kind != m.kind {
			return failure(230055, "The type of file upload does not match the type of message being sent")
		}
		next.shown.FileName, next.shown.FileData = f.name, f.data
	}
	if strings.TrimSpace(next.shown.Text+next.shown.FileName) == "" {
		return failure(230001, "invalid message content")
	}
	if wait := s.Wait(m.chat); wait > 0 {
		c.header.Set("X-Ogw-Ratelimit-Reset", strconv.Itoa(wait))
		return failure(99991400, "request trigger frequency limit")
	}
	if mention.MatchString(c.body.Content) {
		s.seen.Notices++
	}
	next.shown.Text = strings.NewReplacer("\u200b", "", "\u00a0", " ").Replace(next.shown.Text)
	m.content, m.shown, m.buttons = c.body.Content, next.shown, next.buttons
	return nil
}

func (m *message) layOut(components []component) (problem string) {
	for _, c := range components {
		switch c.Tag {
		case "markdown":
			if len(tableRule.FindAllString(c.Content, -1)) > 4 {
				return "ErrCode: 11310; ErrMsg: card table number over limit"
			}
			for _, piece := range (markup.Dialect{Limit: 1 << 20, Measure: markup.Bytes}).Format(c.Content) {
				m.shown.Text += piece.Plain
			}
		case "div":
			m.shown.Text += c.Text.Content
		case "button":
			if len(c.Behaviors) == 0 || len([]rune(c.Text.Content)) > 100 {
				return "invalid button"
			}
			m.buttons, m.shown.Buttons = append(m.buttons, c), append(m.shown.Buttons, c.Text.Content)
		case "column_set", "column":
			problem = cmp.Or(problem, m.layOut(append(c.Columns, c.Elements...)))
		default:
			return "ErrCode: 200861; ErrMsg: unsupported tag " + c.Tag
		}
	}
	return problem
}
