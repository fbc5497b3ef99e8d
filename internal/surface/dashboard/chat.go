package dashboard

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a-h/templ"

	"hermes/internal/agent"
	"hermes/internal/llm/provider"
	"hermes/internal/profile"
	"hermes/internal/store/session"
	"hermes/internal/store/skills"
	"hermes/internal/turn"
)

const (
	maxAttached = 50 << 20
	maxFiles    = 10
	// maxPicture is the largest that every vendor takes. A larger one is only saved.
	maxPicture = 3750 << 10
)

// room returns the one that the address names, which is a stored session or one that has yet to start.
func (v *visit) room() (*room, error) {
	stores, err := v.open()
	if err != nil {
		return nil, err
	}
	id := v.query("session")
	if _, err = stores.Sessions.Summarise(id); err == nil {
		id, err = stores.Sessions.Resumable(id)
	} else if isNewID(id) && errors.Is(err, session.ErrNotFound) {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	r := v.server.room(v.home, id)
	return r, r.catchUp(stores.Sessions, v.mask)
}

func isNewID(id string) bool {
	return len(id) == len(session.NewID(time.Time{})) && strings.Trim(id, "0123456789abcdef_") == ""
}

// chat with no session goes back to the profile's last chat, unless it asks for a new one.
func (v *visit) chat() (templ.Component, error) {
	if v.query("session") == "" {
		id := session.NewID(time.Now().In(v.cfg.Location()))
		v.server.mu.Lock()
		if r := v.server.findRoom(v.home, ""); r != nil && v.query("new") == "" {
			id = r.since(0).session
		}
		v.server.mu.Unlock()
		v.r.URL.RawQuery = "session=" + url.QueryEscape(id)
	}
	r, err := v.room()
	if err != nil {
		return nil, err
	}
	commands := profile.CommandsOf(v.cfg)
	usable, _ := skills.NewLibrary(v.cfg).For(skills.Audience{Surface: surface})
	for _, skill := range usable {
		commands = append(commands, profile.Command{Name: skill.Name, Help: clip(skill.Description, 100)})
	}
	return v.chatPage(r.since(0), commands), nil
}

// chatHead is what stands above a chat.
type chatHead struct {
	title, model, host string
	stored, yolo       bool
	unready            error // why no turn could run
}

func (v *visit) headOf(s scene) chatHead {
	head := chatHead{model: s.status.Model, host: cmp.Or(s.status.Host, v.cfg.HostLabel()), yolo: s.status.Yolo}
	if head.model == "" {
		endpoint, err := provider.Choose(v.cfg, provider.Choice{})
		head.model, head.unready = endpoint.Model, v.explain(err)
	}
	if stores, err := v.open(); err == nil { // the page has reported what is wrong
		summary, err := stores.Sessions.Summarise(s.session)
		head.title, head.stored = v.mask(summary.Title), err == nil
	}
	head.title = cmp.Or(head.title, v.say("New chat", "新对话"))
	return head
}

// explain replaces advice that is meant for a terminal.
func (v *visit) explain(err error) error {
	if errors.Is(err, provider.ErrNotConfigured) {
		return errors.New(v.say("No model is set up. Run hermes setup on the server, or give model.provider, model.default and a key in the settings.",
			"还没有设置模型。请在服务器上运行 hermes setup，或在设置中填写 model.provider、model.default 和密钥。"))
	}
	return err
}

// chatUpdate is one server-sent event of a chat.
type chatUpdate struct {
	Session string   `json:"session"`
	Version int64    `json:"version"`
	Busy    bool     `json:"busy"`
	Head    string   `json:"head"`
	Whole   string   `json:"whole,omitempty"`
	Entries []string `json:"entries,omitempty"`
}

func (v *visit) chatEvents() error {
	r, err := v.room()
	if err != nil {
		return err
	}
	version := v.number("version")
	v.stream(func() (any, <-chan struct{}) {
		s := r.since(version)
		if s.version == version {
			return nil, s.changed
		}
		version = s.version
		update := chatUpdate{Session: s.session, Version: s.version, Busy: s.busy, Head: string(v.html(v.chatHeading(s, v.headOf(s))))}
		v.close() // a stream may last for days
		if s.whole {
			update.Whole = string(v.html(v.chatLog(s)))
			return update, s.changed
		}
		for _, e := range s.entries {
			update.Entries = append(update.Entries, string(v.html(v.entry(e))))
		}
		return update, s.changed
	})
	return nil
}

func (v *visit) stop() (done outcome, _ error) {
	r, err := v.room()
	if err != nil {
		return outcome{}, err
	}
	if x := r.working(); x != nil {
		err = x.chat.Send(v.r.Context(), agent.Input{Caller: v.server.caller(), Text: "/stop"}, func(end turn.Event) { done.notice = end.Text })
	}
	return done, err
}

func (v *visit) send() (outcome, error) {
	var files []*multipart.FileHeader
	if form := v.r.MultipartForm; form != nil {
		files = form.File["files"]
	}
	text := strings.TrimSpace(v.field("text"))
	if text == "" && len(files) == 0 {
		return outcome{}, errors.New(v.say("Type a message first.", "请先输入消息。"))
	} else if len(text) > maxForm {
		return outcome{}, errors.New(v.say("A message holds at most %d MB; attach the text as a file.", "一条消息最多 %d MB，请改用附件。", maxForm>>20))
	} else if len(files) > maxFiles {
		return outcome{}, errors.New(v.say("A message takes at most %d files.", "一条消息最多带 %d 个文件。", maxFiles))
	}
	r, err := v.room()
	if err != nil {
		return outcome{}, err
	}
	r.sending.Lock()
	defer r.sending.Unlock()
	x, leave, err := v.server.join(r)
	if err != nil {
		return outcome{}, v.explain(err)
	}
	caller := v.server.caller()
	input, echo := agent.Input{Caller: caller, Text: text, Asker: asker{r, caller.ID}, Watched: true}, entry{kind: said, text: x.profile.Mask(text)}
	command, _ := x.profile.Command(text)
	for _, file := range files {
		if command.Name != "" && command.Anytime || r.working() != nil {
			err = errors.New(v.say("Files go with a plain message, once no turn is running.", "文件需随普通消息发送，且要等当前回合结束。"))
		} else if err = x.attach(v.r.Context(), &input, file); err != nil {
			err = errors.New(v.say("%s could not be saved: %v", "未能保存 %s：%v", file.Filename, err))
		}
		if echo.files = append(echo.files, file.Filename); err != nil {
			leave()
			return outcome{}, err
		}
	}
	r.change(func() {
		x.retries = command.Name == "retry"
		r.add(echo)
		r.sends = append(r.sends, x)
	})
	// The answer waits for the first event, so that messages keep their order and Stop finds the turn.
	begun := make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	go func() {
		defer leave()
		defer begin()
		defer r.change(func() { r.sends = slices.DeleteFunc(r.sends, func(other *exchange) bool { return other == x }) })
		_ = x.profile.Contain(func() error { // its error is in its last event
			return x.chat.Send(v.server.life, input, func(event turn.Event) { x.show(event); begin() })
		})
	}()
	select {
	case <-begun:
	case <-time.After(time.Second): // a command such as /compress says nothing until it is done
	}
	return outcome{}, nil
}

// join takes the room's seat at its profile, until leave.
func (s *Server) join(r *room) (_ *exchange, leave func(), _ error) {
	live, end, err := s.begin(r.home)
	if err != nil {
		return nil, nil, err
	}
	chat, part, err := live.Join(s.life, r.id, profile.Opening{Session: r.since(0).session, Surface: surface})
	if err != nil {
		end()
		return nil, nil, err
	}
	p := live.Profile()
	return &exchange{room: r, chat: chat, profile: p}, func() {
		part()
		p.Note("closing the old settings", p.Close())
		end()
	}, nil
}

// attach saves a file where the tools can read it, and shows the model a picture.
func (x *exchange) attach(ctx context.Context, input *agent.Input, header *multipart.FileHeader) error {
	file, err := header.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if len(data) <= maxPicture {
		if image, isImage := turn.ImageOf(data); isImage {
			input.Images = append(input.Images, image)
		}
	}
	saved, err := x.chat.Deposit(ctx, *input, header.Filename, data)
	input.Attached = strings.TrimSpace(input.Attached + "\n[Attached file, saved as " + saved + "]")
	return err
}
