package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// patience is how long a client may leave our bytes unread.
const patience = time.Minute

// wire writes one response: a JSON document, or events. It ignores the errors of writing, since
// net/http then cancels the request.
type wire struct {
	http.ResponseWriter
	status  int // 0 until the headers are written
	pending bool
}

func (w *wire) start(status int, contentType string) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(patience))
	if w.status == 0 {
		w.Header().Set("Content-Type", contentType)
		w.status = status
		w.WriteHeader(status)
	}
}

func (w *wire) json(status int, value any) {
	w.start(status, "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

func (w *wire) fail(f *failure) {
	if f.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(f.retryAfter.Seconds())))
	} else { // the official clients would send it again, and the turn's tools would run twice
		w.Header().Set("X-Should-Retry", "false")
	}
	w.json(f.Status, failureBody{f})
}

// event writes value as an event, which may have no name.
func (w *wire) event(name string, value any) {
	if name != "" {
		name = "event: " + name + "\n"
	}
	data, _ := json.Marshal(value) // our own types
	w.stream("%sdata: %s\n\n", name, data)
}

func (w *wire) stream(format string, args ...any) {
	if w.status == 0 {
		w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	}
	w.start(http.StatusOK, "text/event-stream")
	w.pending = true
	_, _ = fmt.Fprintf(w, format, args...)
}

func (w *wire) flush() {
	if w.pending {
		w.pending = false
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}
