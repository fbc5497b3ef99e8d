package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const maxWords = 600 // characters of a server's message that an error quotes

// ServerError is an error body or error event, as a Decoder hands it up to be classed.
type ServerError []byte

func (s ServerError) Error() string { return string(s) }

// Present reports whether a JSON member holds something.
func Present(member json.RawMessage) bool {
	switch string(member) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// complaint is the union of the vendors' error shapes.
type complaint struct {
	Error    json.RawMessage `json:"error"`
	Detail   json.RawMessage `json:"detail"`
	Message  string          `json:"message"`
	Type     string          `json:"type"`
	Code     json.RawMessage `json:"code"` // a number or a name
	Param    string          `json:"param"`
	Window   int             `json:"n_ctx"`
	ResetsIn float64         `json:"resets_in_seconds"`
	Metadata struct {
		Raw string `json:"raw"` // OpenRouter quotes its own provider here
	} `json:"metadata"`
}

// readComplaint takes what it can from body: members of an unexpected type stay blank.
func readComplaint(body []byte) complaint {
	var list []json.RawMessage // Gemini wraps its error in an array
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var c complaint
	_ = json.Unmarshal(body, &c)
	for _, inner := range []json.RawMessage{c.Error, c.Detail} {
		if Present(inner) && json.Unmarshal(inner, &c) != nil && c.Message == "" {
			_ = json.Unmarshal(inner, &c.Message)
		}
	}
	if c.Message == "" {
		c.Message = string(body)
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
			c.Message = regexp.MustCompile(`(?is)<(style|script).*?</(style|script)>|<[^>]*>`).ReplaceAllString(c.Message, " ")
		}
	}
	return c
}

// status is the HTTP status that an error inside a 200 reply stands for.
func (c complaint) status() int {
	code := strings.Trim(string(c.Code), `"`)
	if status, err := strconv.Atoi(code); err == nil && status >= 400 && status < 600 {
		return status
	}
	switch kind := c.Type + " " + code; {
	case containsAny(kind, "authentication", "invalid_api_key"):
		return http.StatusUnauthorized
	case containsAny(kind, "billing", "insufficient_quota"):
		return http.StatusPaymentRequired
	case containsAny(kind, "permission"):
		return http.StatusForbidden
	case containsAny(kind, "not_found"):
		return http.StatusNotFound
	case containsAny(kind, "rate_limit"):
		return http.StatusTooManyRequests
	case containsAny(kind, "invalid", "context", "too_large", "content_filter"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// classify turns a server's refusal into an Error.
func classify(endpoint Endpoint, status int, header http.Header, body []byte) *Error {
	c := readComplaint(body)
	if status == http.StatusOK {
		status = c.status()
	}
	e := &Error{Endpoint: endpoint.String(), Status: status, Param: c.Param, Words: quote(endpoint, c.Message+" "+c.Metadata.Raw)}
	if strings.Contains(c.Param, " ") { // MiMo explains itself here
		e.Words, e.Param = quote(endpoint, c.Message+": "+c.Param), ""
	}
	said := strings.ToLower(strings.Join([]string{e.Words, c.Type, string(c.Code), c.Param}, " "))
	e.Class = classOf(status, said)
	switch e.Class {
	case Overflow:
		e.Window = cmp.Or(c.Window, namedWindow(said))
	case Rate, Overload, Quota:
		e.RetryAfter = retryAfter(header, c)
	}
	e.Remedy = remedy(endpoint, e)
	return e
}

func classOf(status int, said string) Class {
	switch {
	case status == http.StatusUnauthorized,
		status < 404 && containsAny(said, "invalid api key", "invalid_api_key", "api key not valid", "incorrect api key", "a valid api key"):
		return Auth
	case status == http.StatusPaymentRequired,
		status < 500 && containsAny(said, "insufficient_quota", "credit balance", "insufficient balance", "insufficient credits", "余额不足"):
		return Quota
	case status == http.StatusTooManyRequests:
		return Rate
	case status == http.StatusRequestEntityTooLarge,
		containsAny(said, "context length", "context_length", "context window", "context size", "context limit", "exceed_context", "n_ctx",
			"prompt is too long", "input is too long", "maximum prompt length", "maximum number of tokens", "model token limit", "range of input length"):
		return Overflow
	case status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return Forbidden
	case containsAny(said, "image input", "support image", "multimodal", "roles must alternate"): // these come under any status
		return BadHistory
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return NotFound
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return Overload
	case containsAny(said, "messages.", "messages[", "input[", "tool_call", "tool call", "tool_use", "tool_result", "tool output", "function call",
		"signature", "reasoning_content", "invalid_encrypted", "could not be verified", "role", "image", "surrogate"):
		return BadHistory
	case containsAny(said, "unsupported", "not support", "unknown", "unrecognized", "unexpected", "not permitted", "not allowed", "extra_forbidden",
		"parameter", "argument", "invalid value", "invalid_value", "must be", "should be", "max_tokens"):
		return BadParameter
	}
	return BadRequest
}

func namedWindow(said string) int {
	match := regexp.MustCompile(`(?:n_ctx\W+|(?:context|prompt) (?:length|window|size) (?:is |of )?(?:only )?\(?|tokens > |` +
		`tokens allowed \(|token limit: |context limit: \d+ \+ \d+ > |should be \[1, )(\d[\d,]{2,})`).FindStringSubmatch(said)
	if match == nil {
		return 0
	}
	window, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
	return window
}

func retryAfter(header http.Header, c complaint) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return wait
	}
	if wait, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil {
		return wait
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, time.Until(at))
	}
	if millis, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && millis > 1e12 {
		return max(0, time.Until(time.UnixMilli(millis)))
	}
	if match := regexp.MustCompile(`(?:again|retry) in ((?:[\d.]+(?:ms|[hms]))+)\b`).FindStringSubmatch(c.Message); match != nil {
		wait, _ := time.ParseDuration(match[1])
		return wait
	}
	return time.Duration(c.ResetsIn * float64(time.Second))
}

func remedy(endpoint Endpoint, e *Error) string {
	if e.RetryAfter >= time.Second {
		return fmt.Sprintf("It accepts requests again in %s, at %s; until then, choose another model with -m or --provider",
			e.RetryAfter.Round(time.Second), time.Now().Add(e.RetryAfter).Format("2006-01-02 15:04 MST"))
	}
	switch e.Class {
	case Auth:
		set := "hermes config set " + cmp.Or(endpoint.KeyName, "model.api_key") + " KEY"
		if endpoint.Key == "" {
			return "No key is set for this endpoint: " + set
		}
		return "Replace the key: " + set
	case Forbidden:
		return "A firewall, a proxy, a regional block or the account's permissions can each cause this"
	case Quota:
		return "Add credit to the account, or choose another provider with --provider"
	case Rate, Overload:
		return "Try again later, or choose another model with -m"
	case Overflow:
		return "Start a new session, or use a model or server with a larger context window"
	case BadParameter:
		return "Check model.max_tokens, model.api_mode, agent.reasoning_effort and extra_body, and that the model can call tools"
	case BadHistory:
		return "The session is intact: resume it with another model (-m), or start a new one"
	case NotFound:
		return "Check the model's name, the base_url (most end in /v1) and api_mode"
	}
	return ""
}

// quote makes a stranger's text fit for one line of a terminal or log.
func quote(endpoint Endpoint, text string) string {
	if len(endpoint.Key) >= 8 { // a shorter one is a placeholder, and may be a common word
		text = strings.ReplaceAll(text, endpoint.Key, "[key]")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxWords {
		return string(line[:maxWords]) + "…"
	}
	return string(line)
}
