package turn

// EventKind names a step of a turn. A turn is one EventStart, any number of the others,
// and one EventEnd.
type EventKind string

const (
	EventStart      EventKind = "turn_start"  // Session
	EventText       EventKind = "text"        // Text: the next piece of the reply
	EventReasoning  EventKind = "reasoning"   // Text: the next piece of the model's thinking
	EventRetry      EventKind = "retry"       // Text: why; the pieces of the failed attempt are void
	EventToolStart  EventKind = "tool_start"  // Tool
	EventToolOutput EventKind = "tool_output" // Tool, and Text: its next lines of progress, or of output in a watched turn
	EventToolEnd    EventKind = "tool_end"    // Tool, with its outcome
	EventNotice     EventKind = "notice"      // Text: something the runtime itself tells the caller
	EventEnd        EventKind = "turn_end"    // Session, Text (the reply), Usage, and Error if it failed
)

// Event is what a surface renders. Its JSON form is the output of --json.
type Event struct {
	Kind    EventKind  `json:"type"`
	Session string     `json:"session_id,omitempty"`
	Text    string     `json:"text,omitempty"`
	Tool    *ToolEvent `json:"tool,omitempty"`
	Usage   *Usage     `json:"usage,omitempty"`
	Error   string     `json:"error,omitempty"`
}

// ToolEvent describes one tool call, before or after it ran.
type ToolEvent struct {
	CallID  string `json:"call_id"`
	Name    string `json:"name"`
	Host    string `json:"host,omitempty"` // set when it is not the usual one
	Summary string `json:"summary,omitempty"`
	Result  string `json:"result,omitempty"`
	Failure string `json:"failure,omitempty"` // why it failed or was refused
	Millis  int64  `json:"ms,omitempty"`
	// Changes are set after a call of a watched turn.
	Changes []FileChange `json:"-"`

	Arguments string `json:"-"` // as the model wrote them, so they may hold a secret
}

// FileChange is a file's content before and after a call. Before is empty for a new file.
type FileChange struct{ Path, Before, After string }

// Emit receives a turn's events, one at a time and in order.
type Emit func(Event)
