package route

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"hermes/internal/turn"
)

// window is what is known of the endpoint's context window.
type window struct {
	tokens        int
	asked, warned bool
}

// Window returns the context window in tokens, once an overflow or the server has named it; until then 0.
func (r *Router) Window() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.window.tokens
}

func (r *Router) adoptWindow(tokens int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tokens > 0 {
		r.window.tokens = tokens
	}
}

// checkWindow warns once when a conversation nears the window that Ollama serves.
// Ollama reports no overflow: it drops the start of the prompt.
func (r *Router) checkWindow(ctx context.Context, call Call, server string, requestBytes int) {
	if server != "fp_ollama" || call.Emit == nil {
		return
	}
	if r.first(&r.window.asked) {
		r.adoptWindow(r.ollamaWindow(ctx))
	}
	tokens := r.Window()
	ignored := strings.Contains(string(r.endpoint.ExtraBody), `"num_ctx"`)
	if tokens > 0 && (ignored || requestBytes/bytesPerToken > tokens*3/4) && r.first(&r.window.warned) {
		call.emit(turn.EventNotice, fmt.Sprintf("Ollama serves %s with a window of %d tokens and silently drops what does not fit. "+
			"It ignores num_ctx on this route: to raise the window, start it with OLLAMA_CONTEXT_LENGTH=32768.", r.endpoint.Model, tokens))
	}
}

// first sets flag, and reports whether it was clear.
func (r *Router) first(flag *bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	was := *flag
	*flag = true
	return !was
}

// ollamaWindow asks how the model was loaded. It returns 0 where a relay hides that.
func (r *Router) ollamaWindow(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var loaded struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	body, err := r.client.Get(ctx, "/api/ps")
	if err != nil || json.Unmarshal(body, &loaded) != nil {
		return 0
	}
	for _, model := range loaded.Models {
		if model.Name == r.endpoint.Model || model.Name == r.endpoint.Model+":latest" {
			return model.Window
		}
	}
	return 0
}

const (
	assumedWindow = 128_000
	smallPrompt   = 4000 // tokens; no window is worth asking about for less
	bytesPerToken = 4
)

// ContextWindow returns the model's window in tokens, for a caller with a prompt of about
// promptTokens: the least of what the config and the server have said, or else a usual size.
func (r *Router) ContextWindow(ctx context.Context, promptTokens int) int {
	tokens := r.knownWindow()
	if tokens == 0 && promptTokens >= smallPrompt {
		tokens = r.listing(ctx).Window
	}
	return cmp.Or(tokens, assumedWindow)
}

// knownWindow is the window as far as it is known without asking, or 0.
func (r *Router) knownWindow() int {
	configured, learnt := r.endpoint.ContextLength, r.Window()
	return cmp.Or(min(configured, learnt), configured, learnt)
}
