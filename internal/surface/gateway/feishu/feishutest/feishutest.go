// Package feishutest is a local Feishu: the long connection, webhooks, and the calls that a bot needs.
package feishutest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/surface/gateway/platform/platformtest"
)

// The app's credentials and names.
const (
	AppID             = "cli_local"
	AppSecret         = "local-app-secret"
	EncryptKey        = "local-encrypt-key"
	VerificationToken = "local-verification-token"
	BotOpenID         = "ou_bot"
)

type object = map[string]any

// Server is the service. Each chat takes five posts a second, until SetRate says otherwise.
type Server struct {
	platformtest.Queue
	platformtest.Pace
	URL string

	server  *httptest.Server
	ctx     context.Context
	stop    context.CancelFunc
	mu      sync.Mutex
	serial  int
	token   string
	chats   map[string][]*message
	byID    map[string]*message
	byUUID  map[string]*message
	files   map[string]file
	sockets map[*websocket.Conn]bool
	seen    Seen
	noCards bool
}

var _ platformtest.Service = (*Server)(nil)

type message struct {
	id, chat, kind, content string
	sender                  string // an open id, or the app's id
	root, parent            string
	thread                  string // as Shown has it
	recalled                bool
	shown                   platformtest.Shown
	buttons                 []component
}

type file struct {
	name, kind string
	data       []byte
}

// Seen is what the bot did besides posting.
type Seen struct {
	Toasts    []string
	Notices   int // posts that notified someone
	Reactions int // that stand now
	SignIns   int
	Kinds     []string // of each post
}

// New starts a server.
func New() *Server {
	s := &Server{
		chats: map[string][]*message{}, byID: map[string]*message{}, byUUID: map[string]*message{},
		files: map[string]file{}, sockets: map[*websocket.Conn]bool{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.SetRate(5, time.Second/5)
	s.RevokeToken()
	s.server = httptest.NewServer(s.routes())
	s.URL = s.server.URL
	return s
}

func (s *Server) Close() {
	s.stop()
	s.Disconnect()
	s.server.Close()
}

func (s *Server) Env() []string {
	return []string{"FEISHU_APP_ID=" + AppID, "FEISHU_APP_SECRET=" + AppSecret, "FEISHU_BASE_URL=" + s.URL}
}

func (s *Server) UserID(user string) string { return "ou_" + user }

func (s *Server) ChatID(user, group string) string {
	if group == "" {
		return "oc_d" + user
	}
	return "oc_" + group
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// RevokeToken ends the tenant token before its time.
func (s *Server) RevokeToken() { s.locked(func() { s.token = s.newID("t-") }) }

// RefuseCards has every card fail from now on.
func (s *Server) RefuseCards() { s.locked(func() { s.noCards = true }) }

// Recall takes a message back.
func (s *Server) Recall(id string) { s.locked(func() { s.byID[id].recalled = true }) }

// Seen takes stock.
func (s *Server) Seen() (seen Seen) {
	s.locked(func() { seen = s.seen })
	return seen
}

func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%08x", prefix, s.serial)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

func (s *Server) add(m *message) {
	m.id = s.newID("om_")
	s.byID[m.id], s.chats[m.chat] = m, append(s.chats[m.chat], m)
}

func (s *Server) raise(kind string, event object) {
	id := s.newID("event")
	s.Push(platformtest.Event{ID: id, Once: kind == "card.action.trigger", Payload: encode(object{
		"schema": "2.0", "event": event,
		"header": object{"event_id": id, "event_type": kind, "token": VerificationToken, "app_id": AppID, "create_time": fmt.Sprint(time.Now().UnixMilli())},
	})})
}

// Say sends a file as a message of its own. As that cannot hold text or a mention,
// any text replies to it, and only the reply raises an event, as in a group.
func (s *Server) Say(said platformtest.Said) {
	text, parent := said.Text, ""
	if said.Mention {
		text = "@_user_1 " + text
	}
	if said.FileName != "" {
		var key string
		s.locked(func() {
			key = s.newID("key_")
			s.files[key] = file{name: said.FileName, data: said.FileData}
		})
		content := string(encode(object{"file_key": key, "file_name": said.FileName}))
		if text == "" {
			s.SayContent(said, "file", content, "")
			return
		}
		s.locked(func() {
			m := &message{chat: s.ChatID(said.User, said.Group), kind: "file", content: content, sender: s.UserID(said.User)}
			s.add(m)
			parent = m.id
		})
	}
	s.SayContent(said, "text", string(encode(object{"text": text})), parent)
}

// SayContent delivers a message of any kind, as a reply if it has a parent. @_user_1 is the bot.
func (s *Server) SayContent(said platformtest.Said, kind, content, parent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &message{chat: s.ChatID(said.User, said.Group), kind: kind, content: content, sender: s.UserID(said.User), root: parent, parent: parent, thread: said.Thread}
	event := object{"chat_id": m.chat, "chat_type": "group", "message_type": kind, "content": content}
	if said.Group == "" {
		event["chat_type"] = "p2p"
	}
	if said.Thread != "" {
		m.root = "om_" + strings.TrimPrefix(m.chat, "oc_") + "_" + said.Thread
		if s.byID[said.Thread] != nil { // a message's id, or a Shown's Thread
			m.root = said.Thread
		}
		if s.byID[m.root] == nil {
			s.byID[m.root] = &message{id: m.root, chat: m.chat, kind: "text", content: `{"text":""}`, sender: m.sender, thread: said.Thread}
		}
		if event["thread_id"] = "omt_" + said.Thread; parent == "" {
			m.parent = m.root
		}
	}
	if said.Mention {
		event["mentions"] = []object{{"key": "@_user_1", "name": "Hermes", "id": object{"open_id": BotOpenID}}}
	}
	s.add(m)
	event["message_id"], event["root_id"], event["parent_id"] = m.id, m.root, m.parent
	s.raise("im.message.receive_v1", object{"message": event, "sender": object{"sender_type": "user", "sender_id": object{"open_id": m.sender}}})
}

func (s *Server) Click(user, chatID, label string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range slices.Backward(s.chats[chatID]) {
		if i := slices.Index(m.shown.Buttons, label); i >= 0 {
			s.raise("card.action.trigger", object{
				"operator": object{"open_id": s.UserID(user)}, "action": object{"tag": "button", "value": m.buttons[i].Behaviors[0].Value},
				"context": object{"open_chat_id": chatID, "open_message_id": m.id},
			})
			return
		}
	}
}

func (s *Server) Shown(chatID string) (shown []platformtest.Shown) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.chats[chatID] {
		if m.sender == AppID {
			m.shown.Thread = m.thread
			shown = append(shown, m.shown)
		}
	}
	return shown
}

// Reactions and Toasts are those of Seen.
func (s *Server) Reactions() int   { return s.Seen().Reactions }
func (s *Server) Toasts() []string { return s.Seen().Toasts }
