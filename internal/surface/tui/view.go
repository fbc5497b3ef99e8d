package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const (
	roomForSidebar  = 80 // columns
	sidebarSessions = 50
	sidebarHeader   = 3
	sidebarRows     = 2 // for each session
)

func (m *model) View() tea.View {
	if m.gone {
		return tea.View{AltScreen: m.FullScreen}
	}
	side := m.sidebarWidth()
	c := m.canvas(m.width - side)
	below, cursor := m.controls(c.width)
	var lines []string
	if room := max(m.height-len(below)-2, 0); m.fullScreen() {
		lines = m.window(c, m.live(), room)
		lines = append(lines, make([]string, room-len(lines))...)
	} else {
		for _, it := range m.live() {
			lines = append(lines, it.lines(c)...)
		}
		lines = tail(lines, room-2) // what is printed needs some room above
	}
	if cursor != nil {
		cursor.X, cursor.Y = cursor.X+side, cursor.Y+len(lines)
	}
	if lines = append(lines, below...); side > 0 {
		for i, r := range m.drawSidebar(side, len(lines)) {
			lines[i] = m.theme.paint(r) + lines[i]
		}
	}
	lines = append(lines, m.theme.paint(m.rule(m.width-1)), m.theme.paint(m.statusBar(m.width-1)))
	if over := len(lines) - m.height; over > 0 && cursor != nil {
		cursor.Y = max(cursor.Y-over, 0)
	}
	lines = tail(lines, m.height)
	m.viewHeight = len(lines)
	view := tea.View{Content: strings.Join(lines, "\n"), Cursor: cursor, AltScreen: m.fullScreen()}
	if view.AltScreen {
		view.MouseMode = tea.MouseModeCellMotion
	}
	return view
}

// controls returns what is under the transcript: a prompt, a picker, or the editor with what goes round it.
func (m *model) controls(width int) (lines []string, cursor *tea.Cursor) {
	rows := []row{nil}
	paint := func() []string {
		for i := range rows {
			rows[i] = rows[i].clip(width)
		}
		return m.theme.paintAll(rows)
	}
	switch {
	case len(m.prompts) > 0:
		box, x := m.drawPrompt(m.prompts[0], width, m.height-5)
		if rows = append(rows, box...); x >= 0 {
			cursor = tea.NewCursor(x, len(rows)-2)
		}
		return paint(), cursor
	case m.picker != nil:
		box, x := m.drawPicker(width, m.height-5)
		rows = append(rows, box...)
		return paint(), tea.NewCursor(min(x, width), 1)
	}
	rows = append(rows, m.progress()...)
	lines = paint()
	draft, cursor := m.editor.lines(width-2, max(m.height/3, 1))
	cursor.X, cursor.Y = cursor.X+2, cursor.Y+len(lines)
	if m.editor.Value() == "" {
		draft[0] = m.theme.paint(row{{muted, m.placeholder()}}.clip(width - 2))
	}
	for i, line := range draft {
		mark := spaces(2)
		if i == 0 {
			mark = span{bold | accent, "❯ "}
		}
		lines = append(lines, m.theme.paint(row{mark})+line)
	}
	if m.menu.open() {
		lines = append(lines, m.theme.paintAll(indent(drawList(m.menu.choices, m.menu.selected, width-2, min(listRows, m.height/3)), 2))...)
	}
	return lines, cursor
}

// progress tells of the running turn, and of what waits to go with a later one.
func (m *model) progress() (rows []row) {
	if took := m.now().Sub(m.since); len(m.sends) > 0 && (m.open > 0 || took > tickInterval) {
		doing := m.say("Working")
		if m.thinking.Len() > 0 {
			doing = m.say("Thinking")
		}
		rows = append(rows, row{{accent, m.spinner() + " " + doing + "… "}, {muted, took.Truncate(time.Second).String() + " · " + m.say("esc stops")}})
		for _, msg := range tail(slices.Concat(m.waiting, m.held), 3) {
			label := m.say("next")
			if msg.mode == "steer" {
				label = m.say("steering")
			}
			rows = append(rows, row{{muted, "  ↳ " + label + ": "}, {normal, oneLine(msg.text)}})
		}
		rows = append(rows, nil)
	}
	if len(m.Images) > 0 {
		rows = append(rows, row{{literal, "  " + m.say("[pictures: %d]", len(m.Images))}, {muted, " " + m.say("backspace removes one")}})
	}
	return rows
}

func (m *model) placeholder() string {
	switch {
	case m.open == 0:
		return m.say("Ask anything · / for commands · @ for files")
	case m.busy == "queue":
		return m.say("Type to queue a message")
	case m.busy == "steer":
		return m.say("Type to steer this turn")
	}
	return m.say("Type to interrupt, or /queue or /steer")
}

// rule is the line over the status bar, which carries a hint. Inline, nothing as wide as the screen is
// above the cursor at rest, so a terminal that rewraps its lines leaves no scraps of ours.
func (m *model) rule(width int) row {
	hint := span{caution, m.hint}
	switch {
	case m.hint != "":
	case m.expanded:
		hint = span{accent, m.say("in full · ↑↓ pgup pgdn scroll · ctrl+o closes")}
	case m.scrolled && m.fullScreen():
		hint = span{accent, m.say("end returns to the latest")}
	default:
		return row{{muted, strings.Repeat("─", max(width, 0))}}
	}
	return row{{muted, strings.Repeat("─", max(width-columns(hint.text)-4, 0)) + " "}, hint, {muted, " ──"}}.clip(width)
}

// statusBar gives up the folder first, then the model's name. The host and the warning always stay.
func (m *model) statusBar(width int) row {
	s, dot := m.status, span{muted, " · "}
	var left, right row
	if s.Yolo || m.yoloTurn && len(m.sends) > 0 {
		left = row{{bold | onAlarm, " ⚠ YOLO "}, spaces(1)}
	}
	where := caution
	if s.Host == "local" {
		where = good
	}
	left = slices.Concat(left, row{{accent, s.Profile}}.clip(width/5), row{dot, {bold | where, "@" + s.Host}})
	percent, level := 100*m.meter.Used/max(m.meter.Window, 1), normal
	if percent >= 85 {
		level = bad
	} else if percent >= 60 {
		level = caution
	}
	if filled := min((percent+10)/20, 5); width >= 70 {
		right = row{{level, strings.Repeat("▰", filled)}, {muted, strings.Repeat("▱", 5-filled) + " "}}
	}
	right = append(right, span{level, fmt.Sprint(percent, "%")}, dot, span{normal, m.cost()})
	if left.width()+right.width() >= width {
		return left.clip(width)
	}
	model := row{dot, {normal, s.Model}}
	dir := m.meter.Dir
	if rest, inHome := strings.CutPrefix(dir+"/", m.Env["HOME"]+"/"); inHome && s.Host == "local" && m.Env["HOME"] != "" {
		dir = strings.TrimSuffix("~/"+rest, "/")
	}
	if dir != "" && left.width()+model.width()+right.width()+columns(dir)+3 <= width {
		left = append(left, span{muted, " " + dir})
	}
	return spread(append(left, model...), right, width)
}

// cost gives tokens where no price is known, and never a sum that passes for the whole.
func (m *model) cost() string {
	spent := m.meter.Spent
	text := fmt.Sprintf("$%.2f", spent.Cost)
	if spent.Cost > 0 && spent.Cost < 0.1 {
		text = fmt.Sprintf("$%.4f", spent.Cost)
	}
	switch {
	case spent.Unpriced == 0:
		return text
	case spent.Unpriced < spent.Calls:
		return text + "+"
	}
	return m.say("%.1fk tokens", float64(spent.Tokens())/1000)
}

func (m *model) sidebarWidth() int {
	if !m.FullScreen || !m.sidebar || m.width < 50 {
		return 0
	}
	return min(m.width/4+2, 34)
}

func (m *model) drawSidebar(width, height int) []row {
	rows := []row{nil, {{bold, " " + m.say("Sessions")}, {muted, "  ctrl+s"}}, nil}
	for _, s := range m.sessions[:min(len(m.sessions), max(height-sidebarHeader, 0)/sidebarRows)] {
		mark, title := spaces(1), span{normal, oneLine(cmp.Or(s.Title, s.ID))}
		if s.ID == m.status.Session {
			mark, title.style = span{accent, "▌"}, bold|accent
		}
		about := m.about(s, m.now())
		if columns(about) > width-4 {
			about, _, _ = strings.Cut(about, " · ")
		}
		rows = append(rows, row{mark, title}, row{mark, {muted, about}})
	}
	rows = append(rows, make([]row, height)...)[:height]
	for i := range rows {
		rows[i] = append(rows[i].fill(width-3, normal), span{muted, " │ "})
	}
	return rows
}
