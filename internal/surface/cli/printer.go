package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"hermes/internal/turn"
)

const progressWidth = 200

// printer renders events: the reply alone on stdout and progress on stderr, or all as JSON lines.
type printer struct {
	stdout, stderr   io.Writer
	quiet, jsonLines bool

	aside strings.Builder // what the model has said since its last tool call
	err   error           // the first failure to write the reply
}

func (p *printer) print(event turn.Event) {
	if p.jsonLines {
		p.err = cmp.Or(p.err, json.NewEncoder(p.stdout).Encode(event))
		return
	}
	switch event.Kind {
	case turn.EventText:
		p.aside.WriteString(event.Text)
	case turn.EventRetry:
		p.aside.Reset()
		p.progress("retrying: " + event.Text)
	case turn.EventToolStart:
		p.progress(p.aside.String())
		p.aside.Reset()
		name := event.Tool.Name
		if event.Tool.Host != "" {
			name += " [" + event.Tool.Host + "]"
		}
		p.progress("> " + name + " " + event.Tool.Summary)
	case turn.EventToolOutput:
		p.progress("  " + event.Text)
	case turn.EventToolEnd:
		if event.Tool.Failure != "" {
			p.progress("! " + event.Tool.Name + " failed: " + event.Tool.Failure)
		}
	case turn.EventNotice:
		p.notice(event.Text)
	case turn.EventEnd:
		p.aside.Reset()
		if event.Text != "" {
			_, err := fmt.Fprintln(p.stdout, strings.Trim(plain(event.Text), "\n"))
			p.err = cmp.Or(p.err, err)
		}
		fmt.Fprintln(p.stderr, "session_id:", plain(event.Session))
	}
}

func (p *printer) progress(text string) {
	if text = clip(text, progressWidth); text != "" && !p.quiet {
		if _, err := fmt.Fprintln(p.stderr, text); errors.Is(err, syscall.EPIPE) {
			p.err = cmp.Or(p.err, err)
		}
	}
}

func (p *printer) notice(text string) { fmt.Fprintln(p.stderr, "note:", plain(text)) }
