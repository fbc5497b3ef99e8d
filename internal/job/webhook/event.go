package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/store/webhooks"
	"hermes/internal/text/plainjson"
)

// How many characters a template takes from the body for one placeholder.
const (
	rawChars    = 4000
	objectChars = 2000
	stringChars = 16_000
)

// event is a request's body, whose shape is up to its sender.
type event struct {
	kind string
	raw  []byte // JSON
	body any
}

// parse reads JSON, a form, or GitHub's form with the JSON in its field "payload".
func parse(header http.Header, data []byte) (e event, _ error) {
	e.raw = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !json.Valid(e.raw) {
		form, err := url.ParseQuery(string(data))
		if err != nil || !strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "application/x-www-form-urlencoded") ||
			!bytes.Contains(data, []byte("=")) || bytes.HasPrefix(e.raw, []byte("{")) {
			return e, errors.New("the body is neither JSON nor a form")
		}
		if e.raw = []byte(form.Get("payload")); !json.Valid(e.raw) {
			fields := map[string]string{}
			for name := range form {
				fields[name] = form.Get(name)
			}
			e.raw = plainjson.Encode(fields)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(e.raw))
	decoder.UseNumber() // keeps every digit of an id
	if err := decoder.Decode(&e.body); err != nil {
		return e, err
	}
	named, _ := e.at("event_type").(string)
	typed, _ := e.at("type").(string)
	e.kind = quote.OneLine(cmp.Or(header.Get("X-GitHub-Event"), header.Get("X-GitLab-Event"), named, typed, "unknown"), 100)
	return e, nil
}

// missing is what a path that leads nowhere gives, as nil is JSON's null.
type missing struct{}

func (e event) at(path string) any {
	value := e.body
	for part := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		if field, found := object[part]; found {
			value = field
		} else if i, err := strconv.Atoi(part); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		} else {
			return missing{}
		}
	}
	return value
}

// fill replaces each {a.b.c}, in one pass, so that a value is never taken for a template.
func (e event) fill(template string, wrap func(string) string) string {
	return regexp.MustCompile(`\{[\w.-]+\}`).ReplaceAllStringFunc(template, func(placeholder string) string {
		switch placeholder {
		case "{__raw__}":
			var compact bytes.Buffer
			_ = json.Compact(&compact, e.raw) // it has been parsed
			return wrap(cut(compact.String(), rawChars))
		case "{event_type}":
			return wrap(e.kind)
		}
		switch value := e.at(strings.Trim(placeholder, "{}")).(type) {
		case missing:
			return placeholder
		case string:
			return wrap(cut(value, stringChars))
		default:
			return wrap(cut(string(plainjson.Encode(value)), objectChars))
		}
	})
}

// render makes a route's prompt or message, and its target.
func (e event) render(route webhooks.Route) (string, config.WebhookTarget) {
	target := route.DeliverExtra
	for _, field := range []*config.Scalar{&target.Chat, &target.Thread, &target.Repo, &target.Number} {
		*field = config.Scalar(e.fill(string(*field), func(value string) string { return cut(value, 200) }))
	}
	wrap := untrusted
	if route.DeliverOnly {
		wrap = quote.Literal
	}
	return e.fill(cmp.Or(route.Prompt, "The event {event_type} came to the route "+route.Name+":\n\n{__raw__}"), wrap), target
}

// untrusted marks a value for the model, unless it is a number or a short name, which a template may build a command or an address from.
func untrusted(value string) string {
	if len(value) <= 40 && strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789._/-") == "" {
		return value
	}
	tag := "untrusted"
	for strings.Contains(strings.ToLower(value), tag+">") { // so that the value cannot end its own mark
		tag += "-data"
	}
	return "<" + tag + ">" + value + "</" + tag + ">"
}

func cut(text string, chars int) string {
	if short := fmt.Sprintf("%.*s", chars, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
