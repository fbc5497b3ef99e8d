package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// meterInterval is how often the status bar's figures are read during a turn.
const meterInterval = 2 * time.Second

// activity is what is under way.
type activity struct {
	sends    []*send
	held     []*message // not handed to the chat yet
	waiting  []*message // handed over during a turn, and not yet read by one
	open     int        // turns and commands that have started and not ended
	since    time.Time
	yoloTurn bool // /yolo counts from the next turn, so the warning stays to the end of this one

	stream       stream
	streamed     bool // some text has come since the last call
	thinking     strings.Builder
	thoughtSince time.Time
	cards        []*card // running
}

// send is a call of Chat.Send that has not returned.
type send struct {
	cancel   context.CancelFunc
	answered bool // an event has come, so it has its place in the chat
	queued   bool // it only joins the queue, and the screen shows that already
}

// message is something that the user has entered.
type message struct {
	said
	line          string // what the chat gets
	pictures      []turn.Image
	takesPictures bool
	mode          string // what it does to a running turn; blank for a command
	anytime       bool
	run           func() // set for a command of our own
}

type heard struct {
	send *send
	turn.Event
}

// submit takes a message, or a command of the profile's.
func (m *model) submit(line string) {
	mask := m.seat.Profile.Mask
	command, args := m.seat.Profile.Command(line)
	msg := &message{line: line, said: said{text: mask(line)}, anytime: command.Anytime}
	switch {
	case command.Name == "stop":
		m.show(msg)
		m.start(msg.line, agent.Input{}, false)
		return
	case command.Name == "":
		msg.mode = m.busy
	case (command.Name == "queue" || command.Name == "steer") && args != "":
		msg.mode, msg.text = command.Name, mask(args)
	}
	isLoneWord := strings.HasPrefix(line, "/") && strings.Count(line, "/") == 1 && len(strings.Fields(line)) == 1
	if command.Name == "" && isLoneWord {
		msg.mode, msg.anytime = "", true // a mistake, which must not stop a turn
	}
	msg.takesPictures = msg.mode != "" || command.Args == "[REQUEST]"
	m.held, m.scrolled = append(m.held, msg), false
}

// release hands held input to the chat. Each waits until the one before has its place, which keeps their order.
func (m *model) release() {
	for len(m.held) > 0 && !m.leaving {
		if len(m.sends) > 0 && (m.open == 0 || slices.ContainsFunc(m.sends, func(s *send) bool { return !s.answered })) {
			return
		}
		msg := m.held[0]
		m.held = m.held[1:]
		if msg.run != nil {
			m.show(msg)
			msg.run()
			continue
		}
		if msg.takesPictures {
			msg.pictures, msg.images, m.Images = m.Images, len(m.Images), nil
		}
		input := agent.Input{Images: msg.pictures}
		if len(m.sends) == 0 || msg.mode == "" {
			m.show(msg)
			m.start(msg.line, input, false)
			continue
		}
		m.waiting = append(m.waiting, msg)
		input.Stored = func(*statedb.Tx) { m.inbox.post(update(func() { m.read(msg) })) }
		if msg.mode == "interrupt" {
			m.seat.Chat.Interrupt(false)
		}
		if msg.mode == "steer" && !msg.anytime {
			msg.line = "/steer " + msg.line
		}
		m.start(msg.line, input, true)
	}
}

func (m *model) show(msg *message) {
	if msg.text != "" {
		m.add(msg.said)
	}
}

// read moves a message that waited to the transcript, as a turn takes it.
func (m *model) read(msg *message) {
	if i := slices.Index(m.waiting, msg); i >= 0 {
		m.waiting = slices.Delete(m.waiting, i, i+1)
		m.show(msg)
	}
}

func (m *model) start(line string, input agent.Input, queued bool) {
	input.Text, input.Caller, input.Asker, input.Watched = line, m.Caller, asker{m, m.Caller.ID}, true
	m.busyWith(func(ctx context.Context, seat Seat, s *send) update {
		_ = seat.Chat.Send(ctx, input, func(event turn.Event) { m.inbox.post(heard{s, event}) }) // its events tell of any error
		return m.refresh
	}).queued = queued
}

// busyWith runs a job that has the chat, and that Ctrl-C stops.
func (m *model) busyWith(job func(context.Context, Seat, *send) update) *send {
	ctx, cancel := context.WithCancel(m.work.ctx)
	s := &send{cancel: cancel}
	if m.sends = append(m.sends, s); len(m.sends) == 1 {
		m.since, m.yoloTurn = m.now(), m.status.Yolo
	}
	m.background(func(_ context.Context, seat Seat) update {
		defer cancel()
		then := job(ctx, seat, s)
		return func() {
			if m.sends = slices.DeleteFunc(m.sends, func(other *send) bool { return other == s }); len(m.sends) == 0 {
				m.giveBack(m.waiting)
				m.waiting = nil
			}
			then()
		}
	})
	return s
}

// stop ends the running turn, and takes back what waited for it.
func (m *model) stop() {
	if len(m.sends) == 0 {
		return
	}
	m.report(m.seat.Chat.HaltGoal("paused by the user")) // as /stop does
	m.seat.Chat.Interrupt(true)
	for _, s := range m.sends {
		s.cancel()
	}
	m.waiting, m.held = append(m.waiting, m.held...), nil
}

// failed reports an error, and takes back what was entered on the strength of the command that gave it.
func (m *model) failed(err error) bool {
	if m.report(err); err != nil {
		m.giveBack(m.held)
		m.held = nil
	}
	return err != nil
}

// giveBack returns messages that no turn read to the editor.
func (m *model) giveBack(messages []*message) {
	for _, msg := range slices.Backward(messages) {
		text := msg.line
		if command, args := m.seat.Profile.Command(text); msg.mode != "" && command.Name != "" {
			text = args
		}
		m.editor.set(strings.TrimSpace(text + "\n" + m.editor.text()))
		m.Images = append(msg.pictures, m.Images...)
	}
}

func (m *model) hear(s *send, event turn.Event) {
	s.answered = true
	switch event.Kind {
	case turn.EventStart:
		m.open++
	case turn.EventReasoning:
		if m.thinking.Len() == 0 {
			m.thoughtSince = m.now()
		}
		m.thinking.WriteString(event.Text)
	case turn.EventText:
		m.endThought()
		m.items, m.streamed = append(m.items, m.stream.write(event.Text)...), true
	case turn.EventRetry:
		why := m.say("Trying again: %s", event.Text)
		if m.streamed {
			why = m.say("The reply above is void. Trying again: %s", event.Text)
		}
		m.settle()
		m.streamed = false
		m.add(notice(why))
	case turn.EventNotice:
		m.settle()
		m.add(notice(event.Text))
	case turn.EventToolStart, turn.EventToolOutput, turn.EventToolEnd:
		m.hearTool(event)
	case turn.EventEnd:
		if m.open--; event.Usage != nil {
			m.endTurn(event)
		} else if !s.queued || event.Error != "" {
			m.endCommand(event)
		}
		s.queued = false
	}
}

func (m *model) hearTool(event turn.Event) {
	call := event.Tool
	i := slices.IndexFunc(m.cards, func(k *card) bool { return k.id == call.CallID })
	switch {
	case event.Kind == turn.EventToolStart:
		m.settle()
		m.streamed = false
		m.cards = append(m.cards, &card{id: call.CallID, name: call.Name, host: call.Host, summary: call.Summary, started: m.now()})
		if m.status = m.seat.Chat.Status(); m.now().Sub(m.metered) > meterInterval {
			m.measure()
		}
	case i < 0:
	case event.Kind == turn.EventToolOutput:
		m.cards[i].hear(event.Text)
	default:
		m.endCard(i, call)
	}
}

func (m *model) endCard(i int, call *turn.ToolEvent) {
	k := m.cards[i]
	k.end(call)
	m.cards, m.items = slices.Delete(m.cards, i, i+1), append(m.items, &item{entry: k, joined: m.afterBareCard()})
}

func (m *model) afterBareCard() bool {
	last, isCard := m.items[len(m.items)-1].entry.(*card)
	return isCard && last.bare() && m.tools != "off"
}

func (m *model) endThought() {
	if text := m.thinking.String(); strings.TrimSpace(text) != "" {
		m.add(thought{text, m.now().Sub(m.thoughtSince)})
	}
	m.thinking.Reset()
}

// settle moves what the model has thought and said so far to the transcript.
func (m *model) settle() {
	m.items = append(m.items, m.stream.close()...)
	m.endThought()
}

func (m *model) endTurn(event turn.Event) {
	m.settle()
	for len(m.cards) > 0 {
		m.endCard(0, &turn.ToolEvent{Failure: m.say("The outcome is unknown.")})
	}
	if event.Text != "" {
		if m.replies = append(m.replies, event.Text); !m.streamed {
			m.add(prose(event.Text))
		}
	}
	m.addError(event.Error)
	m.streamed, m.begun, m.since, m.yoloTurn = false, true, m.now(), m.status.Yolo
	m.measure()
}

func (m *model) endCommand(event turn.Event) {
	if event.Session != m.status.Session {
		m.refresh()
	}
	if event.Text != "" {
		m.add(output(event.Text))
	}
	m.addError(event.Error)
}

func (m *model) addError(text string) {
	switch text {
	case "":
	case "interrupted", context.Canceled.Error():
		m.add(note{caution, "■ ", m.say("Interrupted")})
	default:
		m.add(failure(text))
	}
}

func (m *model) spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[int(m.now().Sub(m.since)/tickInterval)%len(frames)])
}

// live returns what is still changing, to go after the transcript.
func (m *model) live() (items []*item) {
	if it := m.stream.unfinished(); it != nil {
		items = append(items, it)
	}
	if m.thinking.Len() > 0 {
		items = append(items, &item{entry: musing(lastBytes(m.thinking.String(), liveBytes))})
	}
	for i, k := range m.cards {
		if k.spinner, k.took = m.spinner(), m.now().Sub(k.started).Truncate(time.Second); len(m.prompts) == 0 {
			items = append(items, &item{entry: k, joined: i > 0 || len(items) == 0 && m.afterBareCard()})
		}
	}
	return items
}

// musing is the end of a thought that is still coming.
type musing string

func (t musing) draw(c canvas) []row {
	rows := wrap(row{{muted | italic, strings.TrimSpace(string(t))}}, c.width-2)
	if !c.reasoning {
		rows = tail(rows, 2)
	}
	return indent(rows, 2)
}
