package sendtool

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hermes/internal/store/outbox"
	"hermes/internal/tool"
)

// The limits on what one message carries.
const (
	MaxFileBytes = 50 << 20
	maxFiles     = 10
)

// A tag takes the rest of its line if it starts it, so that a path may have spaces.
var mediaTag = sync.OnceValue(func() *regexp.Regexp {
	const quoted, start = "\"[^\"\n]+\"|'[^'\n]+'|`[^`\n]+`", `(?:[/~]|\./|[A-Za-z]:[\\/])`
	return regexp.MustCompile(`^\s*MEDIA: ?(` + quoted + `|\S.*?)\s*$|\bMEDIA: ?(` + quoted + `|` + start + `[^\s,;)，。]*[^\s.,;)，。])`)
})

// Message is Markdown, and the files that its MEDIA: tags named.
type Message struct {
	Text                string
	Paths               []string
	AsDocument, AsVoice bool
}

// Parse takes the tags out of text. Those in code are quoted text, and stay.
func Parse(text string) (m Message) {
	if !strings.Contains(text, "MEDIA:") {
		return Message{Text: text}
	}
	var kept strings.Builder
	fenced := false
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~") {
			fenced = !fenced
		}
		from, ticks, counted := 0, 0, 0
		for _, at := range mediaTag().FindAllStringSubmatchIndex(line, -1) {
			if ticks, counted = ticks+strings.Count(line[counted:at[0]], "`"), at[1]; fenced || ticks%2 == 1 {
				continue
			}
			if name := strings.Trim(line[max(at[2], at[4]):max(at[3], at[5])], "\"'`"); len(m.Paths) <= maxFiles && !slices.Contains(m.Paths, name) {
				m.Paths = append(m.Paths, name)
			}
			kept.WriteString(line[from:at[0]])
			from = at[1]
		}
		kept.WriteString(line[from:])
	}
	const asDocument, asVoice = "[[as_document]]", "[[audio_as_voice]]"
	m.Text, m.AsDocument, m.AsVoice = kept.String(), strings.Contains(text, asDocument), strings.Contains(text, asVoice)
	m.Text = strings.TrimSpace(strings.NewReplacer(asDocument, "", asVoice, "").Replace(m.Text))
	return m
}

// Check refuses a message with too many files.
func (m Message) Check() error {
	if len(m.Paths) > maxFiles {
		return fmt.Errorf("a message takes at most %d files; pack them into an archive", maxFiles)
	}
	return nil
}

// File makes an upload of what was read from one of m's paths.
func (m Message) File(name string, data []byte) outbox.File {
	return outbox.File{Name: path.Base(strings.ReplaceAll(name, `\`, "/")), Data: data, AsDocument: m.AsDocument, AsVoice: m.AsVoice}
}

func read(ctx context.Context, env *tool.Env, effect tool.Effect) ([]byte, error) {
	data, err := env.ReadFile(ctx, effect, MaxFileBytes)
	if err == nil && len(data) == 0 {
		err = errors.New("the file is empty")
	}
	return data, err
}

// Attacher returns a tool of the program's own, which reads the file called name into data. As it
// passes the gate, a reply can carry no file that the model could not have read.
func Attacher(name string, data *[]byte) tool.Tool {
	return tool.New("", "attach_file", "", func(ctx context.Context, env *tool.Env, _ struct{}) (tool.Call, error) {
		effect, err := env.Locate(ctx, name)
		return tool.Call{Summary: name, Effects: []tool.Effect{effect}, Run: func(ctx context.Context) (_ any, err error) {
			*data, err = read(ctx, env, effect)
			return struct{}{}, err
		}}, err
	})
}
