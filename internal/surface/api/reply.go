package api

import (
	"cmp"
	"net/http"
	"strings"

	"hermes/internal/turn"
)

// reply is what a call got, in the terms of neither API. It is stored as JSON.
type reply struct {
	ID, Model, Session string
	Created            int64
	Instructions       string     `json:",omitempty"`
	Previous           string     `json:",omitempty"`
	Items              []item     `json:",omitempty"`
	Usage              turn.Usage `json:",omitzero"`
	Notices            []string   `json:",omitempty"`
	Unfinished         bool       `json:",omitempty"`
	Failure            *failure   `json:",omitempty"`

	// Where it left the session: at which step, and with which message.
	Step    int
	Through int64
	Request string `json:",omitempty"` // a digest, for an Idempotency-Key
}

// item is a message, a call or its result.
type item struct {
	Kind, Text   string
	CallID, Name string `json:",omitempty"`
}

const (
	messageItem = "message"
	callItem    = "function_call"
	resultItem  = "function_call_output"
)

func (r *reply) text() string {
	var text strings.Builder
	for _, item := range r.Items {
		if item.Kind == messageItem {
			text.WriteString(item.Text)
		}
	}
	return text.String()
}

// extras is what a reply has beyond OpenAI's format.
type extras struct {
	Session string   `json:"session_id,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

func (r *reply) extras() extras { return extras{r.Session, r.Notices} }

// dialect writes a reply for one of the APIs: whole, or as a stream.
type dialect interface {
	whole(*reply) any
	begin(*reply)
	// An item is opened, a message is then written in pieces, and the item is closed.
	open(r *reply, index int)
	write(r *reply, index int, text string)
	close(r *reply, index int)
	progress(*reply, turn.Event)
	end(*reply)
}

// writer makes a reply of a turn's events, and streams it if it should.
type writer struct {
	*reply
	wire      *wire
	dialect   dialect
	streaming bool

	draft    strings.Builder // of the last item, while that is an open message
	spoke    bool            // an earlier message was sent
	ranTools bool
	tookTurn bool // as opposed to a command
}

// streamed calls use if this is a stream. Its headers wait for the first use, so that an early failure gets its status.
func (w *writer) streamed(use func(dialect)) {
	if !w.streaming {
		return
	}
	if w.wire.status == 0 {
		w.nameSession()
		w.dialect.begin(w.reply)
	}
	use(w.dialect)
}

func (w *writer) nameSession() {
	if w.Session != "" {
		w.wire.Header().Set(sessionHeader, w.Session)
	}
}

func (w *writer) say(text string) {
	if text == "" {
		return
	}
	if w.draft.Len() == 0 {
		w.Items = append(w.Items, item{Kind: messageItem})
		w.streamed(func(d dialect) { d.open(w.reply, len(w.Items)-1) })
		if w.spoke {
			text = "\n\n" + text
		}
	}
	w.draft.WriteString(text)
	w.streamed(func(d dialect) { d.write(w.reply, len(w.Items)-1, text) })
}

// endMessage closes the open message. One that is not final is left out, unless it has been sent.
func (w *writer) endMessage(final bool) {
	switch last := len(w.Items) - 1; {
	case w.draft.Len() == 0:
	case final || w.streaming:
		w.Items[last].Text, w.spoke = w.draft.String(), true
		w.streamed(func(d dialect) { d.close(w.reply, last) })
	default:
		w.Items = w.Items[:last]
	}
	w.draft.Reset()
}

func (w *writer) add(whole item) {
	if whole.Kind == messageItem {
		w.spoke = false // it has its spacing
		w.say(whole.Text)
		w.endMessage(true)
		return
	}
	w.endMessage(false)
	w.Items = append(w.Items, whole)
	w.streamed(func(d dialect) {
		d.open(w.reply, len(w.Items)-1)
		d.close(w.reply, len(w.Items)-1)
	})
}

func (w *writer) hear(event turn.Event, maskArguments func(string) string) {
	switch tool := event.Tool; event.Kind {
	case turn.EventText:
		w.say(event.Text)
	case turn.EventRetry:
		if w.draft.Len() > 0 {
			w.say("\n\n[Disregard the reply above: it broke off (" + event.Text + ").]")
		}
		w.endMessage(false)
	case turn.EventToolStart:
		w.ranTools = true
		w.add(item{Kind: callItem, CallID: tool.CallID, Name: tool.Name, Text: cmp.Or(maskArguments(tool.Arguments), "{}")})
		w.streamed(func(d dialect) { d.progress(w.reply, event) })
	case turn.EventToolEnd:
		w.add(item{Kind: resultItem, CallID: tool.CallID, Text: tool.Result})
		w.streamed(func(d dialect) { d.progress(w.reply, event) })
	case turn.EventNotice:
		w.Notices = append(w.Notices, event.Text)
	case turn.EventEnd:
		if w.Session = event.Session; event.Usage != nil {
			w.Usage.Add(*event.Usage)
			w.tookTurn = true
		}
		// What streams may differ from the finished message, and a command's reply does not stream at all.
		if !w.streaming || strings.TrimSpace(w.draft.String()) == "" {
			w.endMessage(false)
			w.say(event.Text)
		}
		w.endMessage(true)
	}
}

func (w *writer) keepAlive() {
	w.streamed(func(dialect) { w.wire.stream(": keep-alive\n\n") })
}

// send ends the response.
func (w *writer) send() {
	w.nameSession()
	switch {
	case w.Failure != nil && w.wire.status == 0:
		w.wire.fail(w.Failure)
	case w.streaming:
		w.streamed(func(d dialect) { d.end(w.reply) })
	default:
		w.wire.json(http.StatusOK, w.dialect.whole(w.reply))
	}
}

// replay sends an earlier reply again.
func (w *writer) replay(earlier *reply) {
	items := earlier.Items
	w.reply, earlier.Items = earlier, nil
	if earlier.Failure == nil {
		for _, item := range items {
			w.add(item)
		}
	}
	w.send()
}
