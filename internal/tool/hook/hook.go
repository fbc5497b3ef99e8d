// Package hook tells the user's own programs of what the agent does: shell hooks, Python plugins, and
// the gateway's handler.py files. They run as this process's user, whichever host the tools use.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
)

// Set is one profile's hooks. A nil Set has none.
type Set struct {
	shell    []Shell
	python   *Python
	handlers func() []Handler
	masker   *secret.Masker
	log      *slog.Logger
}

// New reads no file and starts nothing. Shell hooks will start in dir.
func New(cfg *config.Config, dir string, python *Python, log *slog.Logger) *Set {
	return &Set{
		shell: Shells(cfg, dir), python: python, masker: secret.New(cfg.Secrets()), log: log,
		handlers: sync.OnceValue(func() []Handler {
			return slices.DeleteFunc(Handlers(cfg.Home), func(h Handler) bool {
				if h.Broken != nil {
					log.Warn("a hook is left out", "error", h.Broken)
				}
				return h.Broken != nil
			})
		}),
	}
}

// Answer is what one hook said.
type Answer struct {
	By      string `json:"-"`
	Action  string `json:"action"`
	Message string `json:"message"`
	Context string `json:"context"`
	Text    string `json:"text"` // also a plugin's answer that is only a string
}

// readAnswer takes both spellings of a decision.
func readAnswer(by string, data []byte) (Answer, error) {
	var said struct {
		Answer
		Decision, Reason string
	}
	err := json.Unmarshal(data, &said.Text)
	if err != nil {
		err = json.Unmarshal(data, &said)
	}
	said.By, said.Message = by, cmp.Or(said.Message, said.Reason)
	if said.Action = strings.ToLower(said.Action); strings.EqualFold(said.Decision, "block") {
		said.Action = "block"
	}
	return said.Answer, err
}

// Wants reports whether anything listens to an event, which is worth asking if its payload is costly.
func (s *Set) Wants(event string) bool {
	return s != nil && (s.python.hears(event) || slices.ContainsFunc(s.shell, func(h Shell) bool { return h.Event == event }))
}

// Fire runs an event's hooks in turn, plugins first, with secrets masked both ways. One that fails
// stops nothing: it is logged, and told to notice unless that is nil.
func (s *Set) Fire(ctx context.Context, event string, payload any, notice func(string)) (answers []Answer) {
	if !s.Wants(event) {
		return nil
	}
	data, failures := s.encode(payload)
	if failures == nil && s.python.hears(event) {
		answers, failures = s.python.fire(ctx, event, data)
	}
	for _, h := range s.shell {
		if h.Event == event && ctx.Err() == nil {
			answer, err := h.fire(ctx, data)
			answers, failures = append(answers, answer), errors.Join(failures, err)
		}
	}
	s.report(ctx, event, failures, notice)
	for i := range answers {
		a := &answers[i]
		a.By, a.Message, a.Context, a.Text = s.masker.Mask(a.By), s.masker.Mask(a.Message), s.masker.Mask(a.Context), s.masker.Mask(a.Text)
	}
	return answers
}

// Tell is Fire for what has happened, even if ctx has ended.
func (s *Set) Tell(ctx context.Context, event string, payload any) {
	if s.Wants(event) {
		s.Fire(context.WithoutCancel(ctx), event, payload, nil)
	}
}

// Transform returns the first text that a plugin puts in place of the payload's.
func (s *Set) Transform(ctx context.Context, event string, payload any, notice func(string)) (text string, changed bool) {
	for _, answer := range s.Fire(ctx, event, payload, notice) {
		if answer.Text != "" {
			return answer.Text, true
		}
	}
	return "", false
}

// Observe tells the handler.py files of one of the gateway's events.
func (s *Set) Observe(ctx context.Context, event string, payload Gateway) {
	for _, handler := range s.handlers() {
		if handler.hears(event) {
			data, err := s.encode(payload)
			if err == nil {
				_, err = s.python.ask(ctx, request{Kind: "observe", Name: event, Dir: handler.Dir, Payload: data}, hookTimeout, nil)
			}
			if err != nil {
				s.report(ctx, event, fmt.Errorf("the hook %s: %w", handler.Name, err), nil)
			}
		}
	}
}

// Unmet tells of the hooks and plugins that were asked for and will not run.
func (s *Set) Unmet() (problems []string) {
	for _, h := range s.shell {
		if err := h.Check(); err != nil {
			problems = append(problems, fmt.Sprintf("%s does not run: %v", h, err))
		}
	}
	for _, plugin := range s.python.Loaded() {
		if plugin.Error != "" {
			problems = append(problems, s.masker.Mask(fmt.Sprintf("the plugin %s does not run: %s", plugin.Name, plugin.Error)))
		}
	}
	return problems
}

func (s *Set) encode(payload any) (json.RawMessage, error) {
	data, err := json.Marshal(payload)
	return json.RawMessage(s.masker.MaskJSON(string(data))), err
}

func (s *Set) report(ctx context.Context, event string, failure error, notice func(string)) {
	if failure == nil || errors.Is(failure, ctx.Err()) {
		return
	}
	s.log.Warn("a hook failed", "event", event, "error", failure)
	if notice != nil {
		notice(s.masker.Mask("passed over a hook that failed: " + failure.Error()))
	}
}
