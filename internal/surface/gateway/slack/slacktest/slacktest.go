// Package slacktest is a local Slack: Socket Mode and the Web API methods that a bot needs.
package slacktest

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/surface/gateway/platform/platformtest"
)

// The app's credentials and names. A chat or user whose digits start with Elsewhere is in a second
// workspace, which only SecondToken reaches.
const (
	BotToken    = "xoxb-1-local-first-workspace"
	SecondToken = "xoxb-2-local-second-workspace"
	AppToken    = "xapp-1-local-app-level"
	BotUser     = "UBOT"
	Elsewhere   = "0000"
)

type object = map[string]any

// Server is the service. Each chat takes a burst of 20 posts and then one a second, until SetRate says otherwise.
type Server struct {
	platformtest.Queue
	platformtest.Pace
	URL string

	server  *httptest.Server
	mu      sync.Mutex
	clock   int64 // microseconds; it also numbers things
	chats   map[string][]*message
	threads map[string]string // the ts of each Said.Thread, after its chat
	files   map[string]*file
	tickets map[string]bool
	sockets map[*websocket.Conn]func(any) error
	toasts  []string
	notices int
}

var _ platformtest.Service = (*Server)(nil)

type message struct {
	Type       string  `json:"type"`
	Subtype    string  `json:"subtype,omitempty"`
	Channel    string  `json:"channel"`
	User       string  `json:"user"`
	Bot        string  `json:"bot_id,omitempty"`
	Text       string  `json:"text"`
	TS         string  `json:"ts"`
	Thread     string  `json:"thread_ts,omitempty"`
	ParentUser string  `json:"parent_user_id,omitempty"`
	Replies    int     `json:"reply_count,omitempty"`
	Files      []*file `json:"files,omitempty"`

	literal   bool
	edits     int
	buttons   []button
	reactions int
}

type file struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Size int    `json:"size"`
	URL  string `json:"url_private_download"`
	team string
	data []byte
}

// New starts a server.
func New() *Server {
	s := &Server{
		chats: map[string][]*message{}, threads: map[string]string{}, files: map[string]*file{},
		tickets: map[string]bool{}, sockets: map[*websocket.Conn]func(any) error{},
	}
	s.SetRate(20, time.Second)
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.api)
	mux.HandleFunc("GET /link", s.link)
	mux.HandleFunc("POST /upload/{file}", s.upload)
	mux.HandleFunc("GET /files-pri/{file}", s.download)
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL
	return s
}

func (s *Server) Close() {
	s.Disconnect("")
	s.server.Close()
}

func (s *Server) Env() []string {
	return []string{"SLACK_BOT_TOKEN=" + BotToken, "SLACK_APP_TOKEN=" + AppToken, "SLACK_BASE_URL=" + s.URL + "/api"}
}

func (s *Server) UserID(user string) string { return "U" + user }

func (s *Server) ChatID(user, group string) string {
	if group == "" {
		return "D" + user
	}
	return "C" + group
}

func teamOf(id string) string {
	if len(id) > 0 && strings.HasPrefix(id[1:], Elsewhere) {
		return "T2"
	}
	return "T1"
}

func (s *Server) stamp() string {
	s.clock = max(s.clock+1, time.Now().UnixMicro())
	return fmt.Sprintf("%d.%06d", s.clock/1e6, s.clock%1e6)
}

func (s *Server) find(chat, ts string) *message {
	for _, m := range s.chats[chat] {
		if m.TS == ts {
			return m
		}
	}
	return nil
}

func (s *Server) push(kind string, payload object) {
	id := s.stamp()
	data, _ := json.Marshal(object{"type": kind, "envelope_id": id, "payload": payload, "accepts_response_payload": kind != "events_api"})
	s.Push(platformtest.Event{ID: id, Payload: data, Once: kind != "events_api"})
}

func (s *Server) raise(chat string, event any) {
	team := teamOf(chat)
	s.push("events_api", object{"type": "event_callback", "team_id": team, "event": event, "authorizations": []object{{"team_id": team}}})
}

// add posts a message and raises its event, as Slack does for the bot's own too.
func (s *Server) add(m *message) {
	m.Type, m.TS = "message", s.stamp()
	if root := s.find(m.Channel, m.Thread); root != nil {
		root.Replies++
		root.Thread, m.ParentUser = root.TS, root.User
	} else {
		m.Thread = ""
	}
	s.chats[m.Channel] = append(s.chats[m.Channel], m)
	s.raise(m.Channel, m)
}

// Say also takes, as Thread, the ts of a message or a Shown's Thread. Digits name one that began an hour ago.
func (s *Server) Say(said platformtest.Said) {
	s.mu.Lock()
	defer s.mu.Unlock()
	chat := s.ChatID(said.User, said.Group)
	m := &message{Channel: chat, User: s.UserID(said.User), Thread: said.Thread}
	m.Text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(said.Text)
	if said.Mention {
		m.Text = "<@" + BotUser + "> " + m.Text
	}
	if said.Thread != "" && !strings.Contains(said.Thread, ".") {
		if s.threads[chat+" "+said.Thread] == "" {
			ts := fmt.Sprintf("%d.%06d", time.Now().Add(-time.Hour).Unix(), len(s.threads))
			s.threads[chat+" "+said.Thread], s.threads[ts] = ts, said.Thread
			s.chats[chat] = slices.Insert(s.chats[chat], 0, &message{Type: "message", Channel: chat, User: m.User, TS: ts})
		}
		m.Thread = s.threads[chat+" "+said.Thread]
	}
	if said.FileName != "" {
		m.Subtype, m.Files = "file_share", []*file{s.newFile(teamOf(chat), said.FileName, len(said.FileData))}
		m.Files[0].data = said.FileData
	}
	s.add(m)
	if said.Mention && said.Group != "" {
		mention := *m
		mention.Type = "app_mention"
		s.raise(chat, mention)
	}
}

// Slash gives a slash command, such as "/hermes stop".
func (s *Server) Slash(user, group, line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	command, text, _ := strings.Cut(line, " ")
	chat := s.ChatID(user, group)
	s.push("slash_commands", object{
		"team_id": teamOf(chat), "channel_id": chat, "user_id": s.UserID(user), "command": command, "text": text,
		"trigger_id": s.stamp(), "is_enterprise_install": "false",
	})
}

func (s *Server) Click(user, chatID, label string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range slices.Backward(s.chats[chatID]) {
		for _, b := range m.buttons {
			if b.Text.Text == label {
				s.push("interactive", object{
					"type": "block_actions", "team": object{"id": teamOf(chatID)}, "user": object{"id": s.UserID(user)}, "channel": object{"id": chatID},
					"message": m, "actions": []object{{"type": "button", "block_id": "row", "action_id": b.ID, "value": b.Value}},
				})
				return
			}
		}
	}
}

func (s *Server) Shown(chatID string) (shown []platformtest.Shown) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.chats[chatID] {
		if m.User != BotUser {
			continue
		}
		one := platformtest.Shown{Text: m.visible(), Edits: m.edits}
		if m.Thread != m.TS {
			if one.Thread = m.Thread; s.threads[m.Thread] != "" {
				one.Thread = s.threads[m.Thread]
			}
		}
		for _, b := range m.buttons {
			one.Buttons = append(one.Buttons, b.Text.Text)
		}
		for _, f := range m.Files {
			one.FileName, one.FileData = f.Name, f.data
		}
		shown = append(shown, one)
	}
	return shown
}

var (
	codeMarks = regexp.MustCompile("(?s)```\n?(.*?)\n?```|`([^`\n]+)`")
	linkMarks = regexp.MustCompile(`<(?:[^<>|]*\|)?([^<>]*)>`)
	emphasis  = regexp.MustCompile(`(^|[^\pL\pN])(?:\*([^*\s](?:[^*\n]*[^*\s])?)\*|_([^_\s](?:[^_\n]*[^_\s])?)_|~([^~\s](?:[^~\n]*[^~\s])?)~)($|[^\pL\pN])`)
)

func (m *message) visible() string {
	if m.literal {
		return html.UnescapeString(m.Text)
	}
	prose := func(text string) string {
		text = linkMarks.ReplaceAllString(text, "$1")
		for range 3 {
			text = emphasis.ReplaceAllString(text, "$1$2$3$4$5")
		}
		return text
	}
	text, done := "", 0
	for _, span := range codeMarks.FindAllStringSubmatchIndex(m.Text, -1) {
		text += prose(m.Text[done:span[0]]) + string(codeMarks.ExpandString(nil, "$1$2", m.Text, span))
		done = span[1]
	}
	return html.UnescapeString(strings.ReplaceAll(text+prose(m.Text[done:]), "\u200b", ""))
}

// Seen is what the bot did besides posting.
type Seen struct {
	Toasts     []string
	Notices    int // posts that notified a whole room
	Reactions  int // that stand now
	Broadcasts int
	Sockets    int
}

// Seen takes stock.
func (s *Server) Seen() Seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := Seen{Toasts: slices.Clone(s.toasts), Notices: s.notices, Sockets: len(s.sockets)}
	for _, chat := range s.chats {
		for _, m := range chat {
			if seen.Reactions += m.reactions; m.Subtype == "thread_broadcast" {
				seen.Broadcasts++
			}
		}
	}
	return seen
}

// MoveFiles gives every file another address, as one kept outside Slack has.
func (s *Server) MoveFiles(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		f.URL = url
	}
}

// Disconnect asks each client to leave for that reason, or with none just drops it.
func (s *Server) Disconnect(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket, write := range s.sockets {
		if reason == "" || write(object{"type": "disconnect", "reason": reason}) != nil {
			socket.Close()
		}
	}
}

func (s *Server) link(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	valid := s.tickets[r.FormValue("ticket")]
	delete(s.tickets, r.FormValue("ticket"))
	s.mu.Unlock()
	if !valid {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	socket, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	var writing sync.Mutex
	write := func(value any) error {
		writing.Lock()
		defer writing.Unlock()
		_ = socket.SetWriteDeadline(time.Now().Add(time.Minute))
		return socket.WriteJSON(value)
	}
	s.mu.Lock()
	s.sockets[socket] = write
	_ = write(object{"type": "hello", "num_connections": len(s.sockets)})
	s.mu.Unlock()

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go s.Deliver(ctx, func(event platformtest.Event) error { return write(json.RawMessage(event.Payload)) })
	var ack struct {
		ID string `json:"envelope_id"`
	}
	for socket.ReadJSON(&ack) == nil {
		s.Ack(ack.ID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sockets, socket)
}

// Reactions and Toasts are those of Seen.
func (s *Server) Reactions() int   { return s.Seen().Reactions }
func (s *Server) Toasts() []string { return s.Seen().Toasts }
