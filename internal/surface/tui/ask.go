package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hermes/internal/text/printable"
	"hermes/internal/turn"
)

// A question takes no answer until the keyboard has been still for a while, and for longer if it came
// in the middle of typing. So neither a key that was on its way nor the rest of a word answers it.
const (
	stillness       = 400 * time.Millisecond
	typingStillness = 1200 * time.Millisecond
)

// prompt is a question that a turn waits on.
type prompt struct {
	approval *turn.Approval
	question string
	options  []option
	secret   bool

	deadline time.Time
	answers  chan answer

	armed    time.Time // from when it takes keys
	selected int
	scroll   int
	typed    []rune // an answer in the user's own words, or the password
	expired  bool
}

type option struct {
	key, label string
	answer
}

type answer struct {
	decision turn.Decision
	text     string
}

// asker puts a turn's questions on the screen. It runs on the turn's goroutine.
type asker struct {
	m    *model
	user string
}

func (a asker) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	got, err := a.ask(ctx, &prompt{approval: &request})
	return turn.Answer{Decision: got.decision, By: a.user}, err
}

func (a asker) Clarify(ctx context.Context, question string, choices []string) (string, error) {
	p := &prompt{question: question}
	for i, choice := range choices {
		p.options = append(p.options, option{strconv.Itoa(i + 1), choice, answer{text: choice}})
	}
	got, err := a.ask(ctx, p)
	return got.text, err
}

func (a asker) Password(ctx context.Context, question string) (string, error) {
	got, err := a.ask(ctx, &prompt{question: question, secret: true})
	return got.text, err
}

func (a asker) ask(ctx context.Context, p *prompt) (answer, error) {
	p.answers = make(chan answer, 1)
	p.deadline, _ = ctx.Deadline()
	a.m.inbox.post(update(func() { a.m.pose(p) }))
	select {
	case got := <-p.answers:
		return got, nil
	case <-ctx.Done():
		timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
		a.m.inbox.post(update(func() { a.m.withdraw(p, timedOut) }))
		return answer{}, ctx.Err()
	}
}

func (m *model) pose(p *prompt) {
	if request := p.approval; request != nil {
		p.options = []option{{"o", m.say("Allow once"), answer{decision: turn.Once}}}
		session := m.say("Allow its kind for this session")
		if request.Exact {
			session = m.say("Allow this very one for this session")
		}
		if !request.OnceOnly {
			p.options = append(p.options, option{"s", session, answer{decision: turn.ForSession}},
				option{"a", m.say("Always allow this very one on this host"), answer{decision: turn.Always}})
		}
		p.options = append(p.options, option{"d", m.say("Deny"), answer{}})
		p.selected = len(p.options) - 1
	}
	m.prompts, m.picker, m.expanded = append(m.prompts, p), nil, false
	m.arm(p)
	m.measure()
}

// rearm starts the wait for a still keyboard anew, when the prompt in front has just come into view.
func (m *model) rearm() {
	if len(m.prompts) > 0 {
		m.arm(m.prompts[0])
	}
}

func (m *model) arm(p *prompt) {
	if p.armed = m.now().Add(stillness); m.now().Sub(m.lastKey) < typingStillness && m.editor.Value() != "" {
		p.armed = m.now().Add(typingStillness)
	}
}

// withdraw takes a prompt away. One for a password that ran out stays until Enter, or the rest
// of the password would be typed into a message.
func (m *model) withdraw(p *prompt, timedOut bool) {
	clear(p.typed)
	if p.typed, p.expired = nil, timedOut && p.secret; p.expired {
		return
	}
	m.prompts = slices.DeleteFunc(m.prompts, func(other *prompt) bool { return other == p })
	m.rearm()
}

func (m *model) answer(p *prompt, with answer) {
	p.answers <- with
	m.withdraw(p, false)
	for _, k := range m.cards {
		k.started = m.now() // the wait was not the call's
	}
}

// pressPrompt takes a key while a prompt is up. Text that is no answer goes on into the draft.
func (m *model) pressPrompt(p *prompt, key tea.KeyPressMsg) {
	name := key.String()
	chosen := slices.IndexFunc(p.options, func(o option) bool { return strings.EqualFold(o.key, key.Text) })
	if !p.secret && (m.now().Before(p.armed) || p.approval != nil && key.Text != "" && chosen < 0) {
		if key.Text != "" || name == "backspace" {
			m.editor.press(key)
		}
		m.arm(p)
		return
	}
	switch {
	case name == "esc":
		m.answer(p, answer{})
	case name == "enter" && (p.options == nil || len(p.typed) > 0 && string(p.typed) != p.options[p.selected].key):
		m.answer(p, answer{text: string(p.typed)})
	case name == "enter":
		m.answer(p, p.options[p.selected].answer)
	case name == "up" || name == "shift+tab":
		p.selected = max(p.selected-1, 0)
	case name == "down" || name == "tab":
		p.selected = max(min(p.selected+1, len(p.options)-1), 0)
	case name == "pgup":
		p.scroll -= 3
	case name == "pgdown":
		p.scroll += 3
	case chosen >= 0 && p.approval != nil:
		m.answer(p, p.options[chosen].answer)
	default:
		p.typed = edit(p.typed, key)
	}
	// A number picks a choice, but may also begin an answer such as "2 GB", so Enter decides.
	if i := slices.IndexFunc(p.options, func(o option) bool { return o.key == string(p.typed) }); i >= 0 {
		p.selected = i
	}
}

// edit applies a key to a line that has no cursor.
func edit(line []rune, key tea.KeyPressMsg) []rune {
	switch key.String() {
	case "backspace", "ctrl+h":
		return line[:max(len(line)-1, 0)]
	case "ctrl+u", "ctrl+w":
		return line[:0]
	}
	return append(line, []rune(key.Text)...)
}

// drawPrompt returns at most height rows, and the column of the cursor on the last but one, or -1.
func (m *model) drawPrompt(p *prompt, width, height int) (rows []row, cursor int) {
	colour, title, keys, room := accent, m.say("Question"), m.say("↑↓ choose, or type an answer · enter sends · esc skips"), width-2
	body := wrap(row{{normal, p.question}}, room)
	var left row
	if !p.deadline.IsZero() && !p.expired {
		left = row{{muted, m.say("%s left", max(p.deadline.Sub(m.now()), 0).Round(time.Second))}}
	}
	armed := p.secret || !m.now().Before(p.armed)
	var foot []row
	switch request := p.approval; {
	case request != nil:
		colour, title, keys = caution, m.say("Approval needed"), m.say("press a key, or ↑↓ and enter")
		place := row{{muted, m.say("on") + " "}, {bold, printable.Visible(request.Host)}}
		if request.Dir != "" {
			place = append(place, span{muted, " " + m.say("in") + " "}, span{normal, printable.Visible(request.Dir)})
		}
		body = slices.Concat(wrap(place, room), wrap(row{{caution, request.Reason}}, room), []row{nil}, indent(chop(row{{bold | literal, printable.Visible(request.Action)}}, room-2), 2))
	case p.expired:
		title, keys = m.say("Password"), m.say("Too late: nothing was sent. Press enter.")
	case p.secret:
		title, keys = m.say("Password"), m.say("It goes to sudo alone · enter sends · esc skips")
	case p.options == nil:
		keys = m.say("enter sends · esc skips")
	}
	for i, o := range p.options {
		mark, key, label := spaces(2), span{bold | colour, o.key + "  "}, span{normal, o.label}
		if !armed {
			key.style, label.style = muted, muted
		} else if i == p.selected && (len(p.typed) == 0 || string(p.typed) == o.key) {
			mark, label.style = span{bold | colour, "❯ "}, bold
		}
		lines := wrap(row{label}, room-5)
		foot = append(foot, hang(hang(lines[:min(len(lines), 3)], key, spaces(3)), mark, spaces(2))...)
	}
	if cursor = -1; p.approval == nil {
		text := oneLine(string(tail(p.typed, width)))
		if p.secret {
			text = ""
		} else if n := len(p.typed); n > 0 && p.typed[n-1] == ' ' {
			text += " "
		}
		for columns(text) > max(room-3, 0) {
			text = string([]rune(text)[1:])
		}
		foot, cursor = append(foot, row{{muted, "› "}, {normal, text}}), 4+columns(text)
	}
	if !armed {
		keys = m.say("Waiting for the keyboard to be still…")
	}
	if fits := max(height-len(foot)-3, 2); len(body) > fits {
		fits--
		p.scroll = max(min(p.scroll, len(body)-fits), 0)
		where := fmt.Sprintf("%d-%d / %d", p.scroll+1, p.scroll+fits, len(body))
		body = append(body[p.scroll:p.scroll+fits], row{{bold | bad, m.say("Lines %s: pgdn shows more", where)}})
	}
	rows = slices.Concat([]row{spread(row{{bold | colour, title}}, left, min(room, 76))}, body, []row{nil}, foot, []row{{{muted, keys}}})
	bar := span{colour, "┃ "}
	return hang(rows, bar, bar), cursor
}
