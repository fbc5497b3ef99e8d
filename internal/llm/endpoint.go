package llm

import (
	"encoding/json"
	"net/url"
	"time"

	"hermes/internal/config"
)

// Mode names a wire. The values are those of the api_mode setting.
type Mode string

const (
	Chat      Mode = "chat_completions"
	Messages  Mode = "anthropic_messages"
	Responses Mode = "codex_responses"
)

// Endpoint is one model at one address, with all that is needed to call it.
type Endpoint struct {
	Provider string
	Model    string
	BaseURL  string
	Mode     Mode // blank means Chat

	Key         string
	KeyName     string // the variable or setting that holds Key, for remedies
	Spares      []Key  // the other keys of its pool
	KeyStrategy string
	Bearer      bool // on the Messages wire, Key goes in Authorization

	ContextLength int           // the window in tokens, if the user gave it
	Price         *config.Price // nil unless the user gave one
	CacheTTL      string        // blank unless requests are to be marked for Claude's cache
	MaxTokens     int
	Effort        string          // blank leaves it to the model
	Echo          Echo            // how the server treats reasoning_content in the history
	ExtraBody     json.RawMessage // its members replace the request's own

	Proxy    *url.URL // nil connects directly
	CAFile   string   // replaces the system's roots
	Timeouts Timeouts
}

// Key is a credential, and its name for people.
type Key struct{ Value, Name string }

// Echo says which assistant messages carry reasoning_content.
type Echo int

const (
	EchoOwn    Echo = iota // those in which this model sent it
	EchoAlways             // every one, whoever wrote it
	EchoNever
)

// Timeouts bound one attempt. Zero means no limit.
type Timeouts struct {
	Request    time.Duration // the whole attempt
	FirstToken time.Duration // until the first piece of the reply
	Read       time.Duration // after that, between bytes of any kind
	Stale      time.Duration // after that, between pieces of the reply
}

// String names the endpoint without anything secret.
func (e Endpoint) String() string {
	return e.Model + " at " + e.PublicURL()
}

// PublicURL is BaseURL less its password and query, either of which may be a credential.
func (e Endpoint) PublicURL() string {
	address, err := url.Parse(e.BaseURL)
	if err != nil {
		return e.Provider
	}
	address.User, address.RawQuery = nil, ""
	return address.String()
}
