package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/people"
	"hermes/internal/store/statedb"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

// envelope is a message as the inbox holds it.
type envelope struct {
	platform.Message
	Platform string `json:"platform"`
	Key      string `json:"key"`              // the session key
	Shared   bool   `json:"shared,omitempty"` // several people talk in that session
	Mode     string `json:"mode"`             // what it does to a turn that is running
	Pursue   bool   `json:"pursue,omitempty"` // it is no message, but the next step toward a goal
	Masked   bool   `json:"masked,omitempty"` // a secret was taken out of it
}

// The values of display.busy_input_mode.
const (
	interrupt = "interrupt"
	enqueue   = "queue"
	steer     = "steer"
)

func (e envelope) address() outbox.Address {
	return outbox.Address{Platform: e.Platform, Chat: e.At.Chat, Thread: e.At.Thread}
}

func (e envelope) inGroup() bool { return e.ChatType != platform.Direct }

func sessionKey(cfg *config.Config, name string, m platform.Message) (key string, shared bool) {
	key = strings.Join([]string{"agent", "main", name, string(m.ChatType), m.At.Chat}, ":")
	perUser := cfg.GroupSessionsPerUser
	if m.At.Thread != "" {
		key, perUser = key+":"+m.At.Thread, cfg.ThreadSessionsPerUser
	}
	if m.ChatType == platform.Direct {
		return key, false
	} else if perUser {
		return key + ":" + m.From.ID, false
	}
	return key, true
}

// Receive implements platform.Sink.
func (l *link) Receive(m platform.Message) error {
	if !l.screen(&m) {
		return nil
	}
	t := l.tenant
	d := t.door(l.name)
	role, admitted := d.admit(m.From, m.At.Chat, m.ChatType)
	e := envelope{Message: m, Platform: l.name, Mode: d.Config.Display.BusyInputMode}
	e.Key, e.Shared = sessionKey(d.Config, l.name, m)
	row := inbox.Row{Origin: l.bot + " " + m.At.Chat + " " + m.ID, Time: time.Now(), Sender: m.From.ID}
	switch {
	case !d.listens(m) || strings.TrimSpace(m.Text) == "" && len(m.Attachments) == 0:
		return nil
	case !admitted:
		t.turnAway(d, e)
		return nil
	}
	meant := d.isFor(m, func() bool {
		joined, err := t.inbox.Joined(e.address())
		return !t.note("reading the chats", err) && joined
	})
	if answer := t.asAnswer(e, role, meant); answer != nil {
		// It counts now or never: after a restart it could meet another question.
		fresh, err := t.inbox.Add(&row, nil)
		if fresh {
			answer()
		}
		return err
	}
	if !meant {
		return nil
	}
	return l.store(d, e, role, row)
}

func (l *link) store(d door, e envelope, role turn.Role, row inbox.Row) error {
	t, p := l.tenant, l.tenant.live.Profile()
	defer p.Close()
	text := e.Text
	e.Text, e.Quoted = p.Mask(text), p.Mask(e.Quoted)
	e.Masked = e.Text != text
	command, args := findCommand(p, e.Text)
	if (command.Name == enqueue || command.Name == steer) && args != "" && d.allowsCommand(command.Name, role, e.inGroup()) {
		e.Text, e.Mode = args, command.Name
		command, _ = findCommand(p, e.Text)
	}
	if row.Queue = e.Key; command.Anytime && t.isBusy(e.Key) {
		row.Queue += sideQueue
	}
	row.Message, _ = json.Marshal(e) // only plain values
	chat := inbox.Chat{Key: e.Key, Session: p.NewSessionID(), Address: e.address(), Name: e.ChatName}
	if !e.inGroup() {
		chat.Partner, chat.Name = e.From.ID, cmp.Or(e.From.Name, e.ChatName)
	}
	fresh, err := t.inbox.Add(&row, func(tx *statedb.Tx) { inbox.Meet(tx, chat) })
	if t.cannotSave(e, "storing a message", err) || !fresh {
		return err
	}
	l.count(&l.received)
	if row.Queue == e.Key {
		t.bargeIn(d.Config, e, row, role, command.Name)
	}
	t.wake(row.Queue)
	return nil
}

// turnAway offers a stranger a pairing code, in a direct chat.
func (t *tenant) turnAway(d door, e envelope) {
	if e.inGroup() || e.From.Bot || e.From.ID == "" || cmp.Or(d.UnauthorizedDMBehavior, d.Config.UnauthorizedDMBehavior) != "pair" {
		t.log.Debug("a stranger was ignored", "platform", e.Platform, "user", e.From.ID, "chat", e.At.Chat)
		return
	}
	code, err := people.Book{Home: t.home}.Ask(e.Platform, people.Request{User: e.From.ID, Name: e.From.Name, Chat: e.At.Chat}, time.Now())
	switch {
	case errors.Is(err, people.ErrTooSoon):
	case errors.Is(err, people.ErrFull):
		t.tell(e, d.Config.Say("I do not know you, and cannot take more requests now. Try again later.", "我还不认识你，而且现在无法接受更多请求，请稍后再试。"))
	case !t.note("pairing", err):
		t.log.Info("a stranger asks to be paired", "platform", e.Platform, "user", e.From.ID)
		t.tell(e, d.Config.Say("I do not know you yet. Ask whoever runs me to run this within an hour:", "我还不认识你。请让管理员在一小时内运行：")+
			"\n"+quote.Fence("hermes -p "+t.home.Profile+" pairing approve "+e.Platform+" "+code))
	}
}
