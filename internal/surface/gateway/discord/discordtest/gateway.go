package discordtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"
)

// session keeps its events for a resume, also while it has no socket. A new login replaces it.
type session struct {
	id     string
	events []frame
	socket *websocket.Conn
}

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int             `json:"s,omitempty"`
	Name string          `json:"t,omitempty"`
}

func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func (s *Server) socketURL() string { return "ws" + strings.TrimPrefix(s.URL, "http") }

func write(socket *websocket.Conn, f frame) {
	_ = socket.SetWriteDeadline(time.Now().Add(30 * time.Second))
	_ = socket.WriteJSON(f)
}

func (s *Server) emit(name string, data any) {
	if s.session == nil {
		return
	}
	event := frame{Name: name, Data: encode(data), Seq: len(s.session.events) + 1}
	if s.session.events = append(s.session.events, event); s.session.socket != nil {
		write(s.session.socket, event)
	}
}

// Drop cuts the connection. Unless it is resumable, the session ends with it.
func (s *Server) Drop(resumable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil && s.session.socket != nil {
		s.session.socket.Close()
	}
	if !resumable {
		s.session = nil
	}
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	socket.SetReadLimit(4096)
	s.mu.Lock()
	write(socket, frame{Op: 10, Data: encode(map[string]int64{"heartbeat_interval": cmp.Or(s.faults.Heartbeat.Milliseconds(), 41250)})})
	s.mu.Unlock()
	for {
		var f frame
		if socket.ReadJSON(&f) != nil {
			return
		}
		code := 4012
		if r.FormValue("v") == "10" && r.FormValue("encoding") == "json" {
			code = s.answer(socket, f)
		}
		if code != 0 {
			_ = socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(time.Minute))
		}
	}
}

// answer returns the code to close with, if any.
func (s *Server) answer(socket *websocket.Conn, f frame) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var login struct {
		Token   string           `json:"token"`
		Intents discordgo.Intent `json:"intents"`
		Session string           `json:"session_id"`
		Seq     int              `json:"seq"`
	}
	const needed = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages | discordgo.IntentMessageContent
	switch {
	case f.Op == 1:
		if s.counts.Heartbeats++; !s.faults.Deaf {
			write(socket, frame{Op: 11})
		}
	case f.Op != 2 && f.Op != 6:
		return 4001
	case json.Unmarshal(f.Data, &login) != nil:
		return 4002
	case login.Token != s.Token:
		return 4004
	case f.Op == 2 && (s.faults.NoIntent || login.Intents != needed):
		return 4014
	case f.Op == 2:
		s.identify(socket)
	case s.session == nil || s.session.id != login.Session:
		write(socket, frame{Op: 9, Data: encode(false)})
	case login.Seq > len(s.session.events):
		return 4007
	default:
		s.counts.Resumes++
		s.session.socket = socket
		for _, event := range s.session.events[login.Seq:] {
			write(socket, event)
		}
		s.emit("RESUMED", nil)
	}
	return 0
}

func (s *Server) identify(socket *websocket.Conn) {
	s.counts.Identifies++
	s.session = &session{id: rand.Text(), socket: socket}
	s.emit("READY", map[string]any{
		"v": 10, "session_id": s.session.id, "resume_gateway_url": s.socketURL(), "user": person(BotID),
		"application": discordgo.Application{ID: BotID}, "guilds": []map[string]any{{"id": GuildID, "unavailable": true}},
	})
	var channels, threads []*discordgo.Channel
	for _, ch := range s.channels {
		if ch.IsThread() {
			threads = append(threads, ch)
		} else if ch.GuildID != "" {
			channels = append(channels, ch)
		}
	}
	s.emit("GUILD_CREATE", map[string]any{
		"id": GuildID, "joined_at": "2020-01-02T03:04:05.678000+00:00", "channels": channels, "threads": threads,
		"roles": []map[string]any{{"id": GuildID}, {"id": BotRole, "tags": map[string]string{"bot_id": BotID}}},
	})
	for _, f := range s.early {
		f()
	}
	s.early = nil
}
