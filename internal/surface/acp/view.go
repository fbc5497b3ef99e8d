package acp

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/turn"
)

// An update replaces a call's whole content, so live output is sent as a bounded tail, and not too often.
const (
	maxShown = 16 << 10
	redraw   = 100 * time.Millisecond
)

// view turns one prompt's events into updates, and puts its questions to the editor.
type view struct {
	*session
	usage turn.Usage

	mu       sync.Mutex
	cards    []*card // the calls that have not ended, oldest first
	spoke    bool    // the editor is in the middle of a message
	streamed bool    // some of the reply under way was shown
}

// card is a tool call in the editor. It has an id of its own, since models repeat theirs.
type card struct {
	id     sdk.ToolCallId
	callID string
	output string
	due    *time.Timer // set while output waits to be sent
}

func (s *session) newView() *view { return &view{session: s} }

func (v *view) show(event turn.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch event.Kind {
	case turn.EventStart:
		v.streamed = false
	case turn.EventText:
		v.streamed = true
		v.say(event.Text)
	case turn.EventReasoning:
		if event.Text != "" {
			v.send(sdk.UpdateAgentThoughtText(event.Text))
		}
	case turn.EventRetry: // the protocol cannot take text back
		if v.streamed {
			event.Text += "; the reply starts again"
		}
		v.streamed = false
		fallthrough
	case turn.EventNotice:
		v.paragraph(literal("Hermes: "+event.Text) + "\n")
	case turn.EventToolStart:
		v.spoke, v.streamed = false, false
		v.start(event.Tool)
	case turn.EventToolOutput:
		v.output(event.Tool, event.Text)
	case turn.EventToolEnd:
		v.complete(event.Tool)
	case turn.EventEnd:
		if event.Usage != nil {
			v.usage.Add(*event.Usage)
		} else if event.Text != "" { // a command's reply, which is not Markdown
			event.Text = literal(event.Text)
		}
		if !v.streamed && event.Text != "" {
			v.paragraph(event.Text)
		}
	}
}

func (v *view) say(text string) {
	if text != "" {
		v.spoke = true
		v.send(sdk.UpdateAgentMessageText(text))
	}
}

func (v *view) paragraph(text string) {
	if v.spoke {
		text = "\n\n" + text
	}
	v.say(text)
}

func (v *view) start(call *turn.ToolEvent) {
	c := &card{id: sdk.ToolCallId(rand.Text()), callID: call.CallID}
	v.cards = append(v.cards, c)
	title := call.Name
	if summary := strings.Join(strings.Fields(fmt.Sprintf("%.200s", call.Summary)), " "); summary != "" {
		title += ": " + summary
	}
	if call.Host != "" {
		title = "[" + call.Host + "] " + title
	}
	v.send(sdk.StartToolCall(c.id, title, sdk.WithStartKind(kindOf(call.Name)), sdk.WithStartStatus(sdk.ToolCallStatusInProgress)))
}

func kindOf(tool string) sdk.ToolKind {
	switch tool {
	case "read_file", "skill_view":
		return sdk.ToolKindRead
	case "write_file", "patch":
		return sdk.ToolKindEdit
	case "search_files", "session_search", "web_search":
		return sdk.ToolKindSearch
	case "terminal", "process", "execute_code":
		return sdk.ToolKindExecute
	case "web_extract":
		return sdk.ToolKindFetch
	case "todo":
		return sdk.ToolKindThink
	}
	return sdk.ToolKindOther
}

func (v *view) find(call *turn.ToolEvent) int {
	return slices.IndexFunc(v.cards, func(c *card) bool { return c.callID == call.CallID })
}

func (v *view) output(call *turn.ToolEvent, text string) {
	i := v.find(call)
	if i < 0 {
		return
	}
	c := v.cards[i]
	if c.output += text; len(c.output) > 2*maxShown {
		c.output = tail(c.output)
	}
	if c.due == nil {
		c.due = time.AfterFunc(redraw, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			if c.due = nil; slices.Contains(v.cards, c) {
				v.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateContent([]sdk.ToolCallContent{block(tail(c.output))})))
			}
		})
	}
}

func (v *view) complete(call *turn.ToolEvent) {
	i := v.find(call)
	if i < 0 {
		return
	}
	id := v.cards[i].id
	v.cards = slices.Delete(v.cards, i, i+1)
	result, status := readResult(call.Result), sdk.ToolCallStatusCompleted
	content, locations := []sdk.ToolCallContent{}, []sdk.ToolCallLocation{}
	for _, change := range call.Changes {
		diff := sdk.ToolDiffContent(change.Path, change.After, change.Before)
		if change.Before == "" {
			diff = sdk.ToolDiffContent(change.Path, change.After)
		}
		if content = append(content, diff); call.Host == "" && !v.profile.Remote() { // an editor opens these
			locations = append(locations, sdk.ToolCallLocation{Path: change.Path})
		}
	}
	if text := result.text(call.Result); len(content) == 0 && text != "" {
		content = append(content, block(tail(text)))
	}
	if call.Failure != "" {
		status, content = sdk.ToolCallStatusFailed, append(content, block(tail(call.Failure)))
	}
	v.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content), sdk.WithUpdateLocations(locations)))
	if call.Name == "todo" && call.Failure == "" {
		v.send(result.plan())
	}
}

// finish leaves no call spinning in the editor.
func (v *view) finish() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, c := range v.cards {
		v.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateStatus(sdk.ToolCallStatusFailed)))
	}
	v.cards = nil
}

func tail(text string) string {
	if len(text) <= maxShown {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-maxShown:], "")
}

func block(text string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(literal(text))) }

// literal keeps text from being read as Markdown, in which it could load a picture or hide a part of itself.
func literal(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}
