// Package turn holds the words that every layer shares: who is calling, what was said,
// what happened, and how to ask the caller something.
package turn

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// Speaker says who a message is from. The values are those of the messages.role column.
type Speaker string

const (
	User      Speaker = "user"
	Assistant Speaker = "assistant"
	Tool      Speaker = "tool"
)

// Message is one entry of a transcript. It belongs to no provider: each wire renders it anew.
type Message struct {
	ID     int64 // its place in the store; 0 until it is there
	From   Speaker
	Text   string
	Images []Image
	Time   time.Time

	// Aside marks a user message within a turn, which starts none: steering, or a word from the runtime.
	Aside bool

	// Set on assistant messages.
	Calls     []ToolCall
	Reasoning Reasoning
	Finish    Finish
	Context   int    // the tokens of the request and this reply, as the provider counted them; 0 when unknown
	Model     string // the model that wrote it; empty when unknown

	// Set on tool messages.
	CallID   string
	ToolName string
}

// Image is a picture in a message. URL is a data: URL or an address the provider can fetch.
type Image struct {
	URL string
}

// ImageOf makes one of a file's bytes, if they are in a format that every vendor takes.
func ImageOf(data []byte) (_ Image, isImage bool) {
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return Image{}, false
	}
	return Image{URL: "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(data)}, true
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID        string
	Name      string
	Arguments string          // as the model wrote them, so not always valid JSON
	Extra     json.RawMessage // the provider's extra_content, such as Gemini's signature
}

// Reasoning is what a model thought before it spoke. Details and Items may be signed,
// so they go back unchanged, and only to the model that made them.
type Reasoning struct {
	Text    string
	Echo    bool            // Text came as reasoning_content, which its sender expects back
	Details json.RawMessage // array of Anthropic thinking blocks or OpenRouter reasoning_details
	Items   json.RawMessage // array of OpenAI Responses reasoning items
}

// Finish says why a model stopped, in the words of chat completions.
type Finish string

const (
	FinishStop        Finish = "stop"
	FinishToolCalls   Finish = "tool_calls"
	FinishLength      Finish = "length"
	FinishFiltered    Finish = "content_filter"
	FinishInterrupted Finish = "interrupted" // the caller stopped it in mid-reply
)

// ToolSpec is a tool as a model sees it.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Usage counts tokens. Input leaves out cached tokens; Output includes Reasoning.
type Usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
	// Cost is in US dollars, and leaves out calls whose price is unknown.
	Cost float64 `json:"cost_usd,omitempty"`
}

// Tokens is all that went in and came out.
func (u Usage) Tokens() int { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.Input += other.Input
	u.Output += other.Output
	u.CacheRead += other.CacheRead
	u.CacheWrite += other.CacheWrite
	u.Reasoning += other.Reasoning
	u.Cost += other.Cost
}
