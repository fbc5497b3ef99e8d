package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"hermes/internal/turn"
)

// recalled is how many entries of a resumed session are printed inline. Ctrl-O shows them all.
const recalled = 40

// transcript is what has been said in the session on screen.
type transcript struct {
	items   []*item
	replies []string // as the model wrote them, for /copy

	// Inline, each item is printed once.
	printed    int
	outbox     []string
	printing   bool
	repaint    bool // the screen is being cleared
	viewHeight int

	// Full screen, the view follows the end unless the user has scrolled.
	scrolled bool
	top      struct{ item, line int }
}

func (m *model) add(e entry) { m.items = append(m.items, &item{entry: e}) }

// showSession replaces the transcript with the stored one of the chat's session.
func (m *model) showSession() {
	m.queueLines()
	messages, err := m.seat.Profile.Sessions.Transcript(m.status.Session)
	past := recall(messages, m.seat.Profile.Mask)
	opening := &item{entry: banner{m.status.Profile, m.status.Model, m.status.Host}}
	m.items, m.printed, m.scrolled, m.replies, m.begun = []*item{opening}, 0, false, nil, len(messages) > 0
	if left := len(past) - recalled; left > 0 && !m.FullScreen {
		m.queueLines()
		m.outbox = append(m.outbox, (&item{entry: remark(m.say("Earlier messages are under ctrl+o."))}).lines(m.inline())...)
		m.printed += left
	}
	m.items = append(m.items, past...)
	for _, message := range messages {
		if message.From == turn.Assistant && message.Text != "" && len(message.Calls) == 0 {
			m.replies = append(m.replies, message.Text)
		}
	}
	m.report(err)
}

func (m *model) report(err error) {
	if err != nil {
		m.add(failure(m.seat.Profile.Mask(err.Error())))
	}
}

// inline is the canvas of the scrollback, whether or not the transcript is open over it.
func (m *model) inline() canvas {
	c := m.canvas(m.width)
	c.tools, c.reasoning = m.tools, m.reasoning
	return c
}

func (m *model) queueLines() {
	for ; !m.FullScreen && m.printed < len(m.items); m.printed++ {
		m.outbox = append(m.outbox, m.theme.paintAll(m.items[m.printed].rows(m.inline()))...)
	}
}

type printNext struct{}

// flush has new items printed, and reports whether that is under way.
func (m *model) flush() bool {
	if m.fullScreen() {
		return false
	}
	m.queueLines()
	switch {
	case m.printing:
	case len(m.outbox) > 0:
		m.printing = true
		m.do(func() tea.Msg { return printNext{} })
	case m.repaint:
		m.repaint = false
		m.do(tea.ClearScreen)
	}
	return m.printing
}

// print filters the program's messages. The renderer can insert only as many lines as fit above the view,
// and only here is it certain which view that is.
func (m *model) print(_ tea.Model, msg tea.Msg) tea.Msg {
	if _, ours := msg.(printNext); !ours {
		return msg
	}
	if m.printing = false; m.fullScreen() {
		return nil
	}
	n := min(len(m.outbox), max(m.height-m.viewHeight, 1))
	if at := slices.Index(m.outbox[:n], wipe); at >= 0 {
		n = max(at, 1)
	}
	text := strings.Join(m.outbox[:n], "\n")
	m.outbox = m.outbox[n:]
	return tea.Println(text + ansi.ResetStyle)() // an empty line would be dropped
}

// redraw clears the screen, and with again set prints the end of the transcript on it.
func (m *model) redraw(again bool) {
	if m.fullScreen() {
		m.do(tea.ClearScreen)
		return
	}
	m.queueLines()
	var lines []string
	for i := len(m.items) - 1; again && i >= 0 && len(lines) < m.height; i-- {
		lines = slices.Concat(m.items[i].lines(m.inline()), lines)
	}
	m.outbox, m.repaint = slices.Concat(m.outbox, []string{wipe}, tail(lines, max(0, m.height-m.viewHeight-1))), true
}

// wipe erases line by line, which keeps tmux from copying the screen to its history. It is printed by
// itself, since room for a print is made first, by scrolling the old screen into that history.
const wipe = ansi.CursorHomePosition + ansi.EraseEntireLine + "\n" + ansi.EraseScreenBelow + ansi.CursorHomePosition

func (m *model) resize(width, height int) {
	if width != m.width {
		m.sidebar = width >= roomForSidebar
	}
	m.width, m.height = width, height
}

// window returns the lines of the transcript that a full screen has room for. It draws no others.
func (m *model) window(c canvas, live []*item, height int) (lines []string) {
	at := func(i int) []string {
		if i < len(m.items) {
			return m.items[i].lines(c)
		}
		return live[i-len(m.items)].lines(c)
	}
	top, count := &m.top, len(m.items)+len(live)
	if m.scrolled && top.item < count {
		for top.line < 0 && top.item > 0 {
			top.item--
			top.line += len(at(top.item))
		}
		for top.line = max(top.line, 0); top.item < count && top.line >= len(at(top.item)); top.item++ {
			top.line -= len(at(top.item))
		}
		for i, skip := top.item, top.line; i < count && len(lines) <= height; i, skip = i+1, 0 {
			more := at(i)[skip:]
			lines = append(lines, more[:min(len(more), height+1)]...)
		}
		if len(lines) > height {
			return lines[:height]
		}
	}
	m.scrolled, lines = false, nil
	for top.item = count; top.item > 0 && len(lines) < height; {
		top.item--
		more := tail(at(top.item), height-len(lines))
		top.line, lines = len(at(top.item))-len(more), slices.Concat(more, lines)
	}
	return lines
}

func (m *model) scroll(lines int) {
	m.scrolled = true
	m.top.line += lines
}
