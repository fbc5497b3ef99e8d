package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hermes/internal/store/session"
)

const (
	listRows       = 8
	pickedSessions = 1000
)

// choice is a line of a picker or of the completion menu.
type choice struct{ label, detail, value string }

// picker is a list that typing narrows.
type picker struct {
	title, keys, empty string
	choices            []choice
	loading            bool
	choose, preview    func(value string)

	query    []rune
	selected int
}

func (p *picker) matches() (found []choice) {
	words := strings.Fields(strings.ToLower(string(p.query)))
	for _, c := range p.choices {
		text := strings.ToLower(c.label + " " + c.detail + " " + c.value)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			found = append(found, c)
		}
	}
	return found
}

func (m *model) pressPicker(key tea.KeyPressMsg) {
	p := m.picker
	found := p.matches()
	switch name := key.String(); {
	case name == "esc":
		m.picker = nil
	case name == "enter" && len(found) > 0:
		m.picker = nil
		p.choose(found[p.selected].value)
	case name == "tab" && len(found) > 0 && p.preview != nil:
		p.preview(found[p.selected].value)
	default:
		if !move(&p.selected, len(found), name) {
			p.query, p.selected = edit(p.query, key), 0
		}
	}
}

// move reports whether the key is one that moves through a list.
func move(selected *int, count int, key string) bool {
	by := map[string]int{"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1, "ctrl+r": 1, "pgup": -listRows, "pgdown": listRows}[key]
	*selected = max(min(*selected+by, count-1), 0)
	return by != 0
}

func (m *model) drawPicker(width, height int) (rows []row, cursor int) {
	p := m.picker
	found, search := p.matches(), row{{bold | accent, p.title}, {muted, " › "}, {normal, string(p.query)}}
	var count row
	if len(found) > 0 {
		count = row{{muted, fmt.Sprintf("%d/%d", p.selected+1, len(found))}}
	}
	list := drawList(found, p.selected, width-2, min(listRows, height-2))
	switch {
	case p.loading:
		list = []row{{{muted, m.say("Loading…")}}}
	case len(p.choices) == 0 && p.empty != "":
		list = wrap(row{{muted, p.empty}}, width-2)
	case len(found) == 0:
		list = []row{{{muted, m.say("Nothing matches.")}}}
	}
	keys := row{{muted, cmp.Or(p.keys, m.say("type to search · enter picks · esc closes"))}}
	bar := span{accent, "┃ "}
	return hang(slices.Concat([]row{spread(search, count, min(width-2, 76))}, list, []row{keys}), bar, bar), 2 + search.width()
}

func drawList(choices []choice, selected, width, height int) (rows []row) {
	height = max(height, 1)
	first := max(min(selected-height/2, len(choices)-height), 0)
	shown := choices[first:min(first+height, len(choices))]
	labels, details := 0, 0
	for _, c := range shown {
		labels, details = max(labels, columns(oneLine(c.label))), max(details, columns(oneLine(c.detail)))
	}
	labels = min(labels, max(width/2, width-4-details))
	for i, c := range shown {
		mark, label, detail := spaces(2), span{normal, oneLine(c.label)}, span{muted, "  " + oneLine(c.detail)}
		if first+i == selected {
			mark, label.style, detail.style = span{bold | accent, "❯ "}, bold|accent, normal
		}
		rows = append(rows, slices.Concat(row{mark}, row{label}.fill(labels, normal), row{detail}).clip(width))
	}
	return rows
}

// pick opens a picker at once, and fills it when its choices have come.
func (m *model) pick(p *picker, load func(context.Context, Seat) ([]choice, error)) {
	m.picker, p.loading = p, true
	m.background(func(ctx context.Context, seat Seat) update {
		choices, err := load(ctx, seat)
		return func() {
			if p.choices, p.loading = choices, false; err != nil && m.picker == p {
				m.picker = nil
				m.report(err)
			}
		}
	})
}

// running returns what runs a command on the picked value.
func (m *model) running(command string) func(string) {
	return func(value string) { m.submit(command + " " + value) }
}

func (m *model) pickSession() {
	words, now := m.words, m.now()
	p := &picker{title: m.say("Sessions"), empty: m.say("No sessions yet."), choose: m.running("/resume")}
	m.pick(p, func(_ context.Context, seat Seat) (choices []choice, _ error) {
		sessions, err := seat.Profile.Sessions.List(session.Scope{}, "", pickedSessions)
		for _, s := range sessions {
			choices = append(choices, choice{cmp.Or(s.Title, s.ID), words.about(s, now) + " · " + s.Source, s.ID})
		}
		return choices, err
	})
}

func (w words) about(s session.Summary, now time.Time) string {
	when := s.LastActive.Format(time.DateOnly)
	switch age := now.Sub(s.LastActive); {
	case age < time.Minute:
		when = w.say("just now")
	case age < time.Hour:
		when = w.say("%dm ago", age/time.Minute)
	case age < 24*time.Hour:
		when = w.say("%dh ago", age/time.Hour)
	case age < 30*24*time.Hour:
		when = w.say("%dd ago", age/(24*time.Hour))
	}
	return when + " · " + w.say("%d messages", s.Messages)
}

func (m *model) pickModel() {
	inUse := m.say("in use")
	m.pick(&picker{title: m.say("Models"), choose: m.running("/model")}, func(ctx context.Context, seat Seat) (choices []choice, _ error) {
		for _, option := range seat.Chat.Models(ctx) {
			if option.Current {
				option.About = inUse + " · " + option.About
			}
			choices = append(choices, choice{option.Name, option.About, option.Name})
		}
		return choices, nil
	})
}

func (m *model) pickCheckpoint() {
	p := &picker{
		title: m.say("Checkpoints"), empty: m.say("There are no checkpoints here yet."), choose: m.running("/rollback"), preview: m.running("/rollback diff"),
		keys: m.say("enter restores it and undoes the last turn · tab shows the diff · esc closes"),
	}
	if !m.seat.Profile.Config.Checkpoints.Enabled {
		p.empty = m.say("Checkpoints are off: start with --checkpoints, or set checkpoints.enabled.")
	}
	m.pick(p, func(ctx context.Context, seat Seat) (choices []choice, _ error) {
		checkpoints, err := seat.Chat.Checkpoints(ctx)
		for i, checkpoint := range checkpoints {
			choices = append(choices, choice{checkpoint.Reason, checkpoint.When, strconv.Itoa(i + 1)})
		}
		return choices, err
	})
}
