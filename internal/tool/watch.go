package tool

import (
	"bytes"
	"io"

	"hermes/internal/guard/secret"
	"hermes/internal/turn"
)

const (
	// maxWatched is how much of one call's output a watcher is shown as it comes.
	maxWatched = 4 << 20
	// maxShownFile is the largest file whose change is shown whole.
	maxShownFile = 512 << 10
)

// Changer is a result that can tell a watcher how it changed files.
type Changer interface{ Changes() []turn.FileChange }

func (g *Gate) changes(p *passage) (shown []turn.FileChange) {
	changer, ok := p.value.(Changer)
	if !ok || !p.env.Watched || p.err != nil {
		return nil
	}
	for _, change := range changer.Changes() {
		if max(len(change.Before), len(change.After)) <= maxShownFile {
			shown = append(shown, turn.FileChange{Path: change.Path, Before: g.Masker.Mask(change.Before), After: g.Masker.Mask(change.After)})
		}
	}
	return shown
}

// Watch returns a writer that shows a running call's output to the caller, line by line, after clean
// has made plain text of it. It is for a call that has more than Read effects, and only until that returns.
func (e *Env) Watch(clean func(string) string) io.Writer {
	if !e.Watched {
		return io.Discard
	}
	return &watcher{env: e, call: *e.running, clean: clean, stream: e.gate.Masker.Stream(), room: maxWatched}
}

type watcher struct {
	env    *Env
	call   turn.ToolEvent
	clean  func(string) string
	stream *secret.Stream
	line   []byte
	room   int
}

func (w *watcher) Write(data []byte) (int, error) {
	if w.room -= len(data); w.room < 0 {
		return len(data), nil
	}
	// Whole lines, since an escape sequence in the middle of a secret would hide it from the mask.
	w.line = append(w.line, data...)
	if end := bytes.LastIndexAny(data, "\r\n"); end >= 0 {
		end += len(w.line) - len(data)
		text := w.stream.Write(w.clean(string(bytes.TrimSuffix(w.line[:end], []byte("\r")))) + "\n")
		if w.line = append(w.line[:0], w.line[end+1:]...); text != "" {
			w.env.emit(turn.Event{Kind: turn.EventToolOutput, Tool: &w.call, Text: text})
		}
	}
	return len(data), nil
}

// Progress tells every surface how a long call is getting on. It is for the same calls as Watch, one line at a time.
func (e *Env) Progress(line string) {
	e.emit(turn.Event{Kind: turn.EventToolOutput, Tool: e.running, Text: line + "\n"})
}
