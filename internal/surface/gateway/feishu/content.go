package feishu

import (
	"cmp"
	"encoding/json"
	"html"
	"maps"
	"net/url"
	"slices"
	"strings"

	"hermes/internal/guard/quote"
	"hermes/internal/surface/gateway/platform"
)

// node is a message's content, or one part of a rich text.
type node struct {
	Tag, Text, Title, Href, Language, Name string

	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	Emoji    string `json:"emoji_type"`
	ImageKey string `json:"image_key"`
	FileKey  string `json:"file_key"`
	FileName string `json:"file_name"`

	Content  [][]node
	Elements [][]node // of a card, as Feishu simplifies it
	Body     struct {
		Elements []struct{ Content string } // of a card, as it was sent
	}
}

// reader turns one message's content into text and attachments.
type reader struct {
	message     string
	mentions    map[string]string // what stands for each placeholder, such as @_user_1
	attachments []platform.Attachment
}

func (r *reader) read(kind, content string) string {
	var n node
	_ = json.Unmarshal([]byte(content), &n) // what is not understood is named below
	text := strings.TrimSpace(r.names(r.text(kind, n)))
	if text == "" && len(r.attachments) == 0 && kind != "text" && kind != "post" {
		return "[" + strings.TrimSpace(kind+" "+n.Name) + "]"
	}
	return text
}

// names fills in the placeholders, the longest first, since @_user_1 starts @_user_10.
func (r *reader) names(text string) string {
	pairs := []string{"@_all", "@all"}
	for _, key := range slices.SortedFunc(maps.Keys(r.mentions), func(a, b string) int { return len(b) - len(a) }) {
		if r.mentions[key] == "" {
			pairs = append(pairs, key+" ", "")
		}
		pairs = append(pairs, key, r.mentions[key])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (r *reader) text(kind string, n node) string {
	switch kind {
	case "post", "interactive":
		lines := []string{n.Title}
		for _, paragraph := range append(n.Content, n.Elements...) {
			var line strings.Builder
			for _, part := range paragraph {
				line.WriteString(r.text(part.Tag, part))
			}
			lines = append(lines, line.String())
		}
		for _, element := range n.Body.Elements {
			lines = append(lines, html.UnescapeString(element.Content))
		}
		return strings.Join(lines, "\n")
	case "a":
		if n.Href != n.Text {
			return n.Text + " (" + n.Href + ")"
		}
	case "at":
		if _, listed := r.mentions[n.UserID]; listed {
			return n.UserID
		}
		return "@" + n.UserName
	case "code_block":
		return quote.Block(strings.ToLower(n.Language), strings.TrimSuffix(n.Text, "\n"))
	case "emotion":
		return "[" + n.Emoji + "]"
	case "image", "img":
		r.attach("image", n.ImageKey, "image.jpg")
	case "file", "media":
		r.attach("file", n.FileKey, cmp.Or(n.FileName, "video.mp4"))
	case "audio":
		r.attach("file", n.FileKey, "voice.ogg")
	}
	return n.Text
}

func (r *reader) attach(kind, key, name string) {
	r.attachments = append(r.attachments, platform.Attachment{Ref: url.PathEscape(r.message) + "/resources/" + url.PathEscape(key) + "?type=" + kind, Name: name})
}
