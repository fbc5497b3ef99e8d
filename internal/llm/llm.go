// Package llm is what the model wires share: a request, a reply and an endpoint.
package llm

import "hermes/internal/turn"

// Request asks for the next assistant message. Messages may be any stored transcript:
// a wire sends a valid request whatever it holds.
type Request struct {
	System   string
	Messages []turn.Message
	Tools    []turn.ToolSpec
	// NoCalls forbids tool calls but still sends Tools, so that the cached prefix holds.
	NoCalls bool
}

// Reply is one complete answer.
type Reply struct {
	Message turn.Message
	Usage   turn.Usage
}
