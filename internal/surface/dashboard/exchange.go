package dashboard

import (
	"slices"
	"time"

	"hermes/internal/profile"
	"hermes/internal/turn"
)

// exchange turns the events of one Send into entries.
type exchange struct {
	*room
	chat    *profile.Chat
	profile *profile.Profile
	// pieces are the entries that the model's current attempt has written.
	pieces  []string
	retries bool // it takes a turn out of the store, and puts another in its place
}

func (x *exchange) show(event turn.Event) {
	status := x.chat.Status()
	x.change(func() {
		x.status = status
		switch event.Kind {
		case turn.EventStart:
			x.pieces = nil
		case turn.EventText:
			x.write(reply, event.Text)
		case turn.EventReasoning:
			x.write(thought, event.Text)
		case turn.EventRetry:
			for _, id := range x.pieces {
				if e := x.byID(id); e != nil {
					e.text = ""
				}
			}
			x.pieces = nil
			fallthrough
		case turn.EventNotice:
			x.add(entry{kind: notice, text: event.Text})
		case turn.EventToolStart:
			x.pieces = nil
			x.add(entry{kind: toolCall, card: card{callID: event.Tool.CallID, name: event.Tool.Name, host: event.Tool.Host, summary: event.Tool.Summary, running: true}})
		case turn.EventToolOutput, turn.EventToolEnd:
			x.progress(event)
		case turn.EventEnd:
			x.end(event)
		}
	})
}

func (x *exchange) write(kind entryKind, text string) {
	var current *entry
	if len(x.pieces) > 0 {
		current = x.byID(x.pieces[len(x.pieces)-1])
	}
	if current != nil && current.kind == kind {
		current.text += text
	} else if text != "" {
		x.pieces = append(x.pieces, x.add(entry{kind: kind, text: text}))
	}
}

func (x *exchange) progress(event turn.Event) {
	switch e := x.find(func(e *entry) bool { return e.card.running && e.card.callID == event.Tool.CallID }); {
	case e == nil:
	case event.Kind == turn.EventToolOutput:
		e.card.output = tail(e.card.output + event.Text)
	default:
		e.card.failure, e.card.diff, e.card.took = event.Tool.Failure, diffOf(event.Tool.Changes...), time.Duration(event.Tool.Millis)*time.Millisecond
		e.card.settle(event.Tool.Result, x.profile.Mask)
	}
}

func (x *exchange) end(event turn.Event) {
	isTurn := event.Usage != nil
	if isTurn {
		for running := func(e *entry) bool { return e.card.running }; x.find(running) != nil; {
			x.find(running).card.running = false
		}
		streamed := slices.ContainsFunc(x.pieces, func(id string) bool { e := x.byID(id); return e != nil && e.kind == reply })
		if !streamed && event.Text != "" {
			x.add(entry{kind: reply, text: event.Text})
		}
	}
	// A command may have led to another session, or taken messages out of this one.
	moved := event.Session != x.session
	x.session = event.Session
	last, err := x.profile.Sessions.Last(x.session)
	if moved || x.retries || last < x.last {
		x.retries = false
		err = x.reread(x.profile.Sessions, x.profile.Mask)
	} else if isTurn {
		x.last = last
	}
	x.profile.Note("reading the session for the dashboard", err)
	if x.pieces = nil; !isTurn && event.Text != "" {
		x.add(entry{kind: printout, text: event.Text})
	}
	if event.Error != "" {
		x.add(entry{kind: failure, text: event.Error})
	}
}
