package tui

import (
	"cmp"
	"context"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"hermes/internal/profile"
	"hermes/internal/store/session"
)

// model is the whole interface. Only the program's own goroutine touches it.
type model struct {
	Options
	words
	seat  *Seat
	work  *work
	inbox *inbox
	now   func() time.Time
	cmds  []tea.Cmd // for the program, once this update is over

	root       context.Context
	terminated context.Context // ends with SIGTERM or SIGHUP
	terminate  context.CancelFunc

	width, height int
	depth         colorprofile.Profile
	theme         theme
	askTheme      bool
	lexicon       *lexicon
	tools, busy   string // display.tool_progress and display.busy_input_mode, as commands have left them
	reasoning     bool
	expanded      bool // the transcript is open in full
	sidebar       bool

	status   profile.Status
	meter    profile.Meter
	metering bool // a reading is under way
	stale    bool // and another is wanted
	metered  time.Time
	sessions []session.Summary
	begun    bool // the session has messages
	switched bool // to another profile

	transcript
	activity
	editor  editor
	history *history
	menu    menu
	picker  *picker
	prompts []*prompt

	hint        string // shown until the next key
	lastKey     time.Time
	interrupted time.Time // by Ctrl-C
	chord       bool      // Ctrl-X came last
	editing     bool      // in $EDITOR
	ticking     bool
	leaving     bool
	gone        bool
}

func newModel(ctx context.Context, seat *Seat, options Options, depth colorprofile.Profile, width, height int) *model {
	m := &model{
		Options: options, seat: seat, root: ctx, work: newWork(ctx), inbox: &inbox{wake: make(chan struct{}, 1)}, now: time.Now,
		width: cmp.Or(width, 80), height: cmp.Or(height, 24), depth: depth, lexicon: &lexicon{}, editor: newEditor(),
	}
	m.terminated, m.terminate = context.WithCancel(ctx)
	m.sidebar, m.stream.lexicon = m.width >= roomForSidebar, m.lexicon
	m.sit()
	return m
}

// sit takes the settings of the seat's profile, and shows its session.
func (m *model) sit() {
	cfg := m.seat.Profile.Config
	display := cfg.Display
	m.words, m.tools, m.busy, m.reasoning = words{display.Chinese()}, cmp.Or(display.ToolProgress, "all"), display.BusyInputMode, display.ShowReasoning
	if m.theme, m.askTheme = chooseTheme(display.Theme, m.depth, m.Env); m.askTheme {
		m.do(tea.RequestBackgroundColor)
	}
	m.history, m.menu, m.sessions, m.metering = newHistory(cfg), menu{}, nil, false
	m.refresh()
	for _, text := range m.seat.Notices {
		m.add(notice(text))
	}
}

// refresh shows what a command or a turn has changed.
func (m *model) refresh() {
	was := m.status
	m.status = m.seat.Chat.Status()
	moved := m.status.Session != was.Session || m.status.Profile != was.Profile
	if moved {
		m.meter = profile.Meter{}
		m.showSession()
	}
	if m.status.Yolo && (moved || !was.Yolo) {
		m.add(yoloBanner{})
	}
	m.measure()
}

// measure reads the status bar's figures and the list of sessions.
func (m *model) measure() {
	if m.stale = m.metering; m.stale {
		return
	}
	m.metering, m.metered = true, m.now()
	id, listed := m.status.Session, m.FullScreen
	m.background(func(ctx context.Context, seat Seat) update {
		var sessions []session.Summary
		meter, err := seat.Chat.Meter(ctx)
		if listed && err == nil {
			sessions, err = seat.Profile.Sessions.List(session.Scope{}, "", sidebarSessions)
		}
		if err != nil {
			seat.Profile.Log.Warn("reading the session for the status bar failed", "error", err)
		}
		return func() {
			if m.metering = false; err == nil && id == m.status.Session {
				m.meter, m.sessions = meter, sessions
			}
			if m.stale {
				m.measure()
			}
		}
	})
}

func (m *model) do(cmd tea.Cmd) { m.cmds = append(m.cmds, cmd) }

type tick struct{}

const tickInterval = 100 * time.Millisecond

func (m *model) Init() tea.Cmd { return m.next() }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.handle(msg)
	return m, m.next()
}

func (m *model) handle(msg tea.Msg) {
	switch msg := msg.(type) {
	case batch:
		for _, each := range msg {
			m.handle(each)
		}
	case update:
		msg()
	case heard:
		m.hear(msg.send, msg.Event)
	case tea.ResumeMsg:
		m.rearm()
	case tick:
		m.ticking = false
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.MouseMsg:
		m.point(msg)
	case tea.WindowSizeMsg:
		m.resize(msg.Width, msg.Height)
	case tea.BackgroundColorMsg:
		if m.askTheme {
			m.theme = map[bool]theme{true: dark, false: light}[msg.IsDark()]
		}
	case os.Signal:
		if msg != os.Interrupt {
			m.leave()
		} else if !m.editing {
			m.interrupt()
		}
	}
}

// next returns what the program has to do now. With no turn running that is nothing, not even a tick.
func (m *model) next() tea.Cmd {
	m.release()
	if len(m.sends) > 0 && !m.ticking {
		m.ticking = true
		m.do(tea.Tick(tickInterval, func(time.Time) tea.Msg { return tick{} }))
	}
	if !m.flush() && m.leaving && len(m.sends) == 0 && !m.gone {
		m.gone = true
		m.do(tea.Quit)
	}
	cmds := m.cmds
	m.cmds = nil
	return tea.Batch(cmds...)
}

// leave ends the program, once the running turn has stopped and all is printed.
func (m *model) leave() {
	if m.leaving {
		m.do(tea.Quit)
	}
	m.leaving, m.expanded, m.picker = true, false, nil
	m.stop()
}

func (m *model) fullScreen() bool { return m.FullScreen || m.expanded }

func (m *model) canvas(width int) canvas {
	c := canvas{words: m.words, theme: m.theme, width: max(width-1, 16), tools: m.tools, reasoning: m.reasoning, lexicon: m.lexicon}
	if m.expanded {
		c.tools, c.reasoning = "verbose", true
	}
	return c
}
