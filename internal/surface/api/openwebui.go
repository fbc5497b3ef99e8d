package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"hermes/internal/turn"
)

const (
	keyHolder  = "key"
	chatHeader = "X-OpenWebUI-Chat-Id"
	taskHeader = "X-OpenWebUI-Task"
)

// callerOf returns the user that Open WebUI forwards, or else the key's holder. The token's
// signature is not checked: whoever has the key is an admin already, so a name can only lower that.
func callerOf(header http.Header) (turn.Caller, error) {
	user := struct{ Sub, Email, Name, Role string }{
		header.Get("X-OpenWebUI-User-Id"), header.Get("X-OpenWebUI-User-Email"), header.Get("X-OpenWebUI-User-Name"), header.Get("X-OpenWebUI-User-Role"),
	}
	forwarded := false
	for name := range header {
		forwarded = forwarded || strings.HasPrefix(name, "X-Openwebui-User-")
	}
	if !forwarded {
		return turn.Caller{ID: keyHolder, Surface: surface, Role: turn.Admin}, nil
	}
	if parts := strings.Split(header.Get("X-OpenWebUI-User-Jwt"), "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(claims, &user) // one that cannot be read names nobody
	}
	id := cmp.Or(user.Sub, user.Email)
	if !isName(id) {
		return turn.Caller{}, invalid("the X-OpenWebUI-User headers name no user: send X-OpenWebUI-User-Id, without spaces")
	}
	caller := turn.Caller{ID: "openwebui:" + id, Surface: surface}
	if user.Role == "admin" {
		caller.Role = turn.Admin
	}
	return caller, nil
}

// isName reports whether text is safe as an id in a log, a header and a variable.
func isName(text string) bool {
	return text != "" && len(text) <= 256 && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// isChore recognises what Open WebUI asks for by itself: a title, tags, follow-ups, search terms and the like.
// A question about a document starts with "### Task:" too, but quotes no chat.
func isChore(header http.Header, c *call) bool {
	if header.Get(taskHeader) != "" {
		return true
	}
	text := c.message.Text
	quotesChat := strings.Contains(text, "<chat_history>") && strings.Contains(text, "</chat_history>")
	return !c.stream && len(c.history) == 0 && (quotesChat && (c.caller.ID != keyHolder || strings.HasPrefix(text, "### Task:")) ||
		strings.HasPrefix(text, "Your task is to reflect the speaker's likely facial expression"))
}
