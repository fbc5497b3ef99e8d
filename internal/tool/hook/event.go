package hook

import (
	"encoding/json"

	"hermes/internal/turn"
)

// The events of shell hooks and plugins. Only plugins get the three that transform.
const (
	PreToolCall             = "pre_tool_call"
	PostToolCall            = "post_tool_call"
	PreLLMCall              = "pre_llm_call"
	PostLLMCall             = "post_llm_call"
	OnSessionStart          = "on_session_start"
	OnSessionEnd            = "on_session_end"
	OnSessionFinalize       = "on_session_finalize"
	OnSessionReset          = "on_session_reset"
	SubagentStart           = "subagent_start"
	SubagentStop            = "subagent_stop"
	PreGatewayDispatch      = "pre_gateway_dispatch"
	PreApprovalRequest      = "pre_approval_request"
	PostApprovalResponse    = "post_approval_response"
	TransformToolResult     = "transform_tool_result"
	TransformTerminalOutput = "transform_terminal_output"
	TransformLLMOutput      = "transform_llm_output"
)

// Session is in every payload that belongs to one.
type Session struct {
	SessionID string `json:"session_id"`
	TaskID    string `json:"task_id"`
	Platform  string `json:"platform"`
	SenderID  string `json:"sender_id"`
	Role      string `json:"sender_role"`
	Model     string `json:"model,omitempty"`
	Cwd       string `json:"cwd,omitempty"`
	Reason    string `json:"reason,omitempty"`
}

// In describes a caller's session.
func In(session string, caller turn.Caller) Session {
	return Session{SessionID: session, TaskID: session, Platform: caller.Surface, SenderID: caller.ID, Role: caller.Role.String()}
}

// ToolCall is the payload before a call.
type ToolCall struct {
	Session
	ToolName   string          `json:"tool_name"`
	Args       json.RawMessage `json:"args"`
	ToolCallID string          `json:"tool_call_id"`
	Host       string          `json:"host"`
}

// ToolResult is the payload after one.
type ToolResult struct {
	ToolCall
	Arguments  json.RawMessage `json:"arguments"` // Args, as transform_tool_result names it
	Result     string          `json:"result"`
	Status     string          `json:"status"`
	DurationMS int64           `json:"duration_ms"`
}

// TerminalOutput is the payload of TransformTerminalOutput.
type TerminalOutput struct {
	Session
	Command    string `json:"command"`
	Output     string `json:"output"`
	ExitCode   int    `json:"exit_code"`
	ReturnCode int    `json:"returncode"`
}

// Turn is the payload before and after a turn's model calls.
type Turn struct {
	Session
	UserMessage string    `json:"user_message"`
	Response    *string   `json:"assistant_response,omitempty"`
	History     []Message `json:"conversation_history"`
	IsFirstTurn bool      `json:"is_first_turn"`
}

// Message is one of a conversation, in the shape of chat completions.
type Message struct {
	Role       turn.Speaker `json:"role"`
	Content    string       `json:"content"`
	ToolCalls  []call       `json:"tool_calls,omitempty"`
	ToolCallID string       `json:"tool_call_id,omitempty"`
}

type call struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// History converts a transcript.
func History(messages []turn.Message) []Message {
	history := make([]Message, len(messages))
	for i, m := range messages {
		history[i] = Message{Role: m.From, Content: m.Text, ToolCallID: m.CallID}
		for _, c := range m.Calls {
			history[i].ToolCalls = append(history[i].ToolCalls, call{c.ID, "function", function{c.Name, c.Arguments}})
		}
	}
	return history
}

// TurnEnd is the payload of OnSessionEnd.
type TurnEnd struct {
	Session
	Completed   bool `json:"completed"`
	Interrupted bool `json:"interrupted"`
}

// Reply is the payload of TransformLLMOutput.
type Reply struct {
	Session
	Text string `json:"response_text"`
}

// Subagent is the payload at the start and the end of one.
type Subagent struct {
	Session
	Parent     string `json:"parent_session_id"`
	Child      string `json:"child_session_id"`
	ChildRole  string `json:"child_role"`
	Goal       string `json:"child_goal"`
	Summary    string `json:"child_summary"`
	Status     string `json:"child_status"`
	DurationMS int64  `json:"duration_ms"`
}

// Approval is the payload around a question to a person.
type Approval struct {
	Session
	Command     string   `json:"command"`
	Description string   `json:"description"`
	PatternKey  string   `json:"pattern_key"`
	PatternKeys []string `json:"pattern_keys"`
	SessionKey  string   `json:"session_key"`
	Surface     string   `json:"surface"`
	Choice      string   `json:"choice,omitempty"`
}

// Arrival is the payload of PreGatewayDispatch.
type Arrival struct {
	Event Inbound `json:"event"`
}

// Inbound is a chat message from anybody.
type Inbound struct {
	Text      string `json:"text"`
	MessageID string `json:"message_id"`
	Source    Source `json:"source"`
}

// Source is where an Inbound comes from.
type Source struct {
	Platform string `json:"platform"`
	ChatID   string `json:"chat_id"`
	ChatName string `json:"chat_name"`
	ChatType string `json:"chat_type"`
	ThreadID string `json:"thread_id"`
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
}

// Gateway is the context of a handler.py.
type Gateway struct {
	Platforms  []string `json:"platforms,omitzero"`
	Platform   string   `json:"platform,omitempty"`
	UserID     string   `json:"user_id,omitempty"`
	SessionID  string   `json:"session_id,omitempty"`
	SessionKey string   `json:"session_key,omitempty"`
	Message    string   `json:"message,omitempty"`
	Response   *string  `json:"response,omitempty"`
	Iteration  int      `json:"iteration,omitempty"`
	ToolNames  []string `json:"tool_names,omitempty"`
	Command    string   `json:"command,omitempty"`
	Args       *string  `json:"args,omitempty"`
}
