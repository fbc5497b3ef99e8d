package tui

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

// twice is how soon a second Ctrl-C must follow the first to quit.
const twice = 2 * time.Second

func (m *model) press(key tea.KeyPressMsg) {
	name, chord := key.String(), m.chord
	m.hint, m.chord, m.lastKey = "", name == "ctrl+x", m.now()
	if name != "ctrl+c" {
		m.interrupted = time.Time{}
	}
	switch {
	case name == "ctrl+c":
		m.interrupt()
	case name == "ctrl+z":
		m.do(tea.Suspend)
	case name == "ctrl+l":
		m.redraw(true)
	case len(m.prompts) > 0:
		m.pressPrompt(m.prompts[0], key)
	case m.picker != nil:
		m.pressPicker(key)
	case m.pressMenu(name), m.pressView(name):
	case name == "ctrl+g", name == "ctrl+e" && chord:
		m.openEditor()
	default:
		m.pressEditor(key)
	}
}

// pressView reports whether the key was one that changes what is shown.
func (m *model) pressView(name string) bool {
	page := max(m.height-8, 1)
	switch {
	case name == "ctrl+o", name == "esc" && m.expanded:
		m.expanded, m.scrolled = !m.expanded, false
	case name == "ctrl+r":
		m.searchHistory()
	case name == "ctrl+s":
		m.pickSession()
	case !m.fullScreen():
		return false
	case name == "f2":
		m.sidebar = !m.sidebar
	case name == "pgup":
		m.scroll(-page)
	case name == "pgdown":
		m.scroll(page)
	case name == "up" && m.expanded, name == "shift+up":
		m.scroll(-1)
	case name == "down" && m.expanded, name == "shift+down":
		m.scroll(1)
	case name == "home" && m.editor.Value() == "":
		m.scrolled, m.top.item, m.top.line = true, 0, 0
	case name == "end" && m.scrolled:
		m.scrolled = false
	default:
		return false
	}
	return true
}

func (m *model) pressEditor(key tea.KeyPressMsg) {
	e := &m.editor
	switch name := key.String(); {
	case name == "enter" && strings.HasSuffix(e.beforeCursor(), `\`):
		e.press(tea.KeyPressMsg{Code: tea.KeyBackspace})
		e.insert("\n")
	case name == "enter":
		m.enter()
	case name == "esc":
		m.stop()
	case name == "ctrl+d" && e.Value() == "":
		m.leave()
	case name == "backspace" && e.Value() == "" && len(m.Images) > 0:
		m.Images = m.Images[:len(m.Images)-1]
	case (name == "up" || name == "ctrl+p") && (e.onFirstRow() || m.history.showing(e.text())):
		m.browse(1)
	case (name == "down" || name == "ctrl+n") && (e.onLastRow() || m.history.showing(e.text())):
		m.browse(-1)
	default:
		e.press(key)
		m.complete()
	}
}

func (m *model) browse(by int) {
	if text, moved := m.history.step(by, m.editor.text()); moved {
		m.editor.set(text)
	}
}

func (m *model) searchHistory() {
	var choices []choice
	seen := map[string]bool{}
	for _, text := range slices.Backward(m.history.all()) {
		if !seen[text] {
			seen[text], choices = true, append(choices, choice{label: text, value: text})
		}
	}
	m.picker = &picker{title: m.say("History"), choices: choices, choose: m.editor.set}
}

func (m *model) enter() {
	line := strings.TrimSpace(m.editor.text())
	if line == "" || !m.fits(len(line)) {
		return
	}
	m.editor.set("")
	m.menu, m.expanded = menu{}, false
	if err := m.history.add(line, m.now()); err != nil {
		m.seat.Profile.Log.Warn("saving the input history failed", "error", err)
	}
	m.run(line)
}

func (m *model) paste(text string) {
	m.lastKey = m.now()
	switch {
	case !m.fits(len(text)):
	case len(m.prompts) > 0 && m.prompts[0].approval == nil:
		m.prompts[0].typed = append(m.prompts[0].typed, []rune(strings.TrimRight(text, "\r\n"))...)
	case m.picker != nil:
		m.picker.query, m.picker.selected = append(m.picker.query, []rune(oneLine(text))...), 0
	default:
		m.editor.insert(text)
		m.menu = menu{}
	}
}

// interrupt is Ctrl-C: it stops or closes what is in front, and twice in a row it quits.
func (m *model) interrupt() {
	switch {
	case m.now().Sub(m.interrupted) < twice:
		m.leave()
		return
	case m.picker != nil || m.expanded:
		m.picker, m.expanded = nil, false
		return
	case len(m.sends) > 0:
		m.stop()
	case len(m.prompts) > 0:
		m.withdraw(m.prompts[0], false)
	case m.editor.Value() != "":
		m.history.remember(m.editor.text())
		m.editor.set("")
		m.menu = menu{}
	}
	m.interrupted, m.hint = m.now(), m.say("ctrl+c again quits")
	pressed := m.interrupted
	m.do(tea.Tick(twice, func(time.Time) tea.Msg {
		return update(func() {
			if m.interrupted.Equal(pressed) {
				m.hint = ""
			}
		})
	}))
}

func (m *model) point(msg tea.MouseMsg) {
	_, clicked := msg.(tea.MouseClickMsg)
	switch at := msg.Mouse(); {
	case at.Button == tea.MouseWheelUp:
		m.scroll(-3)
	case at.Button == tea.MouseWheelDown:
		m.scroll(3)
	case clicked && at.Button == tea.MouseLeft && at.X < m.sidebarWidth() && at.Y >= sidebarHeader:
		if i := (at.Y - sidebarHeader) / sidebarRows; i < len(m.sessions) && m.sessions[i].ID != m.status.Session {
			m.submit("/resume " + m.sessions[i].ID)
		}
	}
}
