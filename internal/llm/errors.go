package llm

import (
	"fmt"
	"strings"
	"time"
)

// Class is the kind of a failure, which decides what is done about it.
type Class string

const (
	Auth         Class = "key refused"
	Forbidden    Class = "access forbidden"
	Quota        Class = "out of quota"
	Rate         Class = "rate limited"
	Overload     Class = "server failed or overloaded"
	Overflow     Class = "context window exceeded"
	BadParameter Class = "parameter refused"
	BadHistory   Class = "history refused"
	BadRequest   Class = "request refused"
	NotFound     Class = "not found"
	Network      Class = "connection failed"
	Unreachable  Class = "cannot be reached" // for a reason that waiting does not cure
	Timeout      Class = "timed out"
	Stalled      Class = "went silent"
	BadReply     Class = "broken reply"
	Empty        Class = "empty reply"
	Withheld     Class = "no answer" // filtered, or out of tokens before the answer began
	TooLarge     Class = "reply too large"
)

// Transient reports whether the same request may succeed later.
func (c Class) Transient() bool {
	switch c {
	case Rate, Overload, Network, Stalled, BadReply, Empty:
		return true
	}
	return false
}

// Error is a failed model call.
type Error struct {
	Class      Class
	Endpoint   string // the model and its address
	Status     int    // the HTTP status, or the one that an error in the stream stands for
	Words      string // what the server or the network said, on one line
	Param      string // the request field that the server blamed
	Remedy     string
	RetryAfter time.Duration // how long the server asked us to wait
	Window     int           // the context window in tokens, if an overflow named it
	Cause      error
}

// Summary is the error without its remedy.
func (e *Error) Summary() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s", e.Endpoint, e.Class)
	if e.Status != 0 {
		fmt.Fprintf(&text, " (HTTP %d)", e.Status)
	}
	if e.Words != "" {
		text.WriteString(": " + e.Words)
	}
	return text.String()
}

func (e *Error) Error() string {
	if e.Remedy == "" {
		return e.Summary()
	}
	return strings.TrimSuffix(e.Summary(), ".") + ". " + e.Remedy
}

func (e *Error) Unwrap() error { return e.Cause }

// Says reports whether the server's words hold any of the lower-case phrases.
func (e *Error) Says(phrases ...string) bool {
	return containsAny(strings.ToLower(e.Words), phrases...)
}

// Blames reports whether the server named a request field, or one inside it.
func (e *Error) Blames(field string) bool {
	inName := func(r rune) bool {
		return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	}
	for word := range strings.FieldsFuncSeq(e.Param+" "+e.Words, func(r rune) bool { return !inName(r) }) {
		if word == field {
			return true
		}
	}
	return false
}

func containsAny(text string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
