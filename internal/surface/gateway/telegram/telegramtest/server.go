// Package telegramtest is a local stand-in for Telegram's Bot API, written from its documentation.
// It speaks in the types of go-telegram/bot, which the adapter does not share.
package telegramtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-telegram/bot/models"

	"hermes/internal/surface/gateway/platform/markup"
	"hermes/internal/surface/gateway/platform/platformtest"
)

// Username is the bot's.
const Username = "hermes_test_bot"

// Server is one bot's view of Telegram. Every chat exists, except one with the id 0 or a name.
type Server struct {
	platformtest.Pace // no limit until SetRate

	URL, Token string
	Bot        models.User

	t      testing.TB
	http   *httptest.Server
	closed chan struct{}
	close  func()
	pushes sync.WaitGroup

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced when updates, poller or webhook change
	updates    []models.Update
	lastID     int
	poller     int
	hangs      int
	webhook    params
	pushError  string
	sent       map[int64][]*posted
	files      map[string][]byte
	calls      map[string][]map[string]string
	refuseHTML bool
}

// posted is a message of the bot's.
type posted struct {
	platformtest.Shown
	message models.Message
	source  string
	buttons []models.InlineKeyboardButton
}

// New starts a server with a token of its own, and closes it when the test ends.
func New(t testing.TB) *Server {
	id := 1e9 + mathrand.Int64N(1e9)
	s := &Server{
		Token: fmt.Sprint(id, ":", (rand.Text() + rand.Text())[:35]), Bot: models.User{ID: id, IsBot: true, FirstName: "Hermes", Username: Username},
		t: t, closed: make(chan struct{}), changed: make(chan struct{}), lastID: 1000,
		sent: map[int64][]*posted{}, files: map[string][]byte{}, calls: map[string][]map[string]string{},
	}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	s.pushes.Go(s.push)
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		s.http.Close()
		s.pushes.Wait()
	})
	t.Cleanup(s.Close)
	return s
}

func (s *Server) Close() { s.close() }

func (s *Server) Env() []string {
	return []string{"TELEGRAM_BOT_TOKEN=" + s.Token, "TELEGRAM_BASE_URL=" + s.URL + "/bot", "TELEGRAM_PROXY=direct"}
}

func (s *Server) UserID(user string) string { return user }

func (s *Server) ChatID(user, group string) string {
	if group == "" {
		return user
	}
	return "-100" + group
}

func number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

func person(user string) models.User {
	return models.User{ID: number(user), FirstName: "User", LastName: user}
}

func chatOf(id int64) models.Chat {
	if id > 0 {
		return models.Chat{ID: id, Type: models.ChatTypePrivate}
	}
	return models.Chat{ID: id, Type: models.ChatTypeSupergroup, Title: "Group", IsForum: true}
}

func (s *Server) Say(said platformtest.Said) {
	from := person(said.User)
	m := &models.Message{From: &from, Chat: chatOf(number(s.ChatID(said.User, said.Group))), Text: said.Text}
	if said.Mention {
		m.Text = "@" + Username + " " + m.Text
		m.Entities = []models.MessageEntity{{Type: models.MessageEntityTypeMention, Length: 1 + len(Username)}}
	} else if word, _, _ := strings.Cut(m.Text, " "); strings.HasPrefix(word, "/") {
		m.Entities = []models.MessageEntity{{Type: models.MessageEntityTypeBotCommand, Length: markup.UTF16(word)}}
	}
	if said.Thread != "" {
		m.IsTopicMessage, m.MessageThreadID = true, int(number(said.Thread))
		m.ReplyToMessage = &models.Message{ID: m.MessageThreadID, From: &s.Bot, Chat: m.Chat, ForumTopicCreated: &models.ForumTopicCreated{Name: "Topic"}}
	}
	if said.FileName != "" {
		id := rand.Text()
		s.mu.Lock()
		s.files[id] = said.FileData
		s.mu.Unlock()
		m.Caption, m.CaptionEntities, m.Text, m.Entities = m.Text, m.Entities, "", nil
		switch size := len(said.FileData); path.Ext(said.FileName) {
		case ".jpg":
			m.Photo = []models.PhotoSize{{FileID: "thumbnail", Width: 90}, {FileID: id, Width: 1280, FileSize: size}}
		case ".ogg":
			m.Voice = &models.Voice{FileID: id, FileSize: int64(size)}
		default:
			m.Document = &models.Document{FileID: id, FileName: said.FileName, FileSize: int64(size)}
		}
	}
	s.Deliver(models.Update{Message: m})
}

// Deliver queues any update, and numbers it and its message.
func (s *Server) Deliver(u models.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	u.ID = int64(s.lastID)
	for _, m := range []*models.Message{u.Message, u.ChannelPost} {
		if m != nil {
			m.ID, m.Date = s.lastID, int(time.Now().Unix())
		}
	}
	s.updates = append(s.updates, u)
	s.wake()
}

func (s *Server) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) Click(user, chatID, label string) {
	if query := s.press(chatID, label); query != nil {
		query.From = person(user)
		s.Deliver(models.Update{CallbackQuery: query})
		return
	}
	s.t.Errorf("chat %s has no button %q", chatID, label)
}

func (s *Server) press(chatID, label string) *models.CallbackQuery {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.sent[number(chatID)]) {
		if i := slices.Index(p.Buttons, label); i >= 0 {
			return &models.CallbackQuery{ID: rand.Text(), Data: p.buttons[i].CallbackData, Message: models.MaybeInaccessibleMessage{Message: &p.message}}
		}
	}
	return nil
}

func (s *Server) Shown(chatID string) (shown []platformtest.Shown) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.sent[number(chatID)] {
		shown = append(shown, p.Shown)
	}
	return shown
}

// Pending counts the updates that the bot has not acknowledged.
func (s *Server) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.updates)
}

// Calls returns the parameters of each call of a method, other than getUpdates.
func (s *Server) Calls(method string) []map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls[strings.ToLower(method)])
}

// Hang leaves the next poll without an answer, as a dead connection does.
func (s *Server) Hang() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangs++
}

// RefuseHTML makes all markup invalid from now on.
func (s *Server) RefuseHTML() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuseHTML = true
}

// params are a call's. Those that are not strings are JSON, as in a form.
type params map[string]string

type failure struct {
	code        int
	description string
	retryAfter  int
}

func bad(description string) *failure {
	return &failure{code: http.StatusBadRequest, description: "Bad Request: " + description}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if id, ok := strings.CutPrefix(r.URL.Path, "/file/bot"+s.Token+"/documents/"); ok {
		s.mu.Lock()
		data := s.files[id]
		s.mu.Unlock()
		_, _ = w.Write(data)
		return
	}
	var result any
	failed := &failure{code: http.StatusUnauthorized, description: "Unauthorized"}
	if method, ok := strings.CutPrefix(r.URL.Path, "/bot"+s.Token+"/"); ok {
		switch p, upload, err := readParams(r); {
		case err != nil:
			failed = bad(err.Error())
		case strings.EqualFold(method, "getUpdates"):
			result, failed = s.getUpdates(r.Context(), p)
		default:
			result, failed = s.call(strings.ToLower(method), p, upload)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	answer := map[string]any{"ok": true, "result": result}
	if failed != nil {
		w.WriteHeader(failed.code)
		answer = map[string]any{"ok": false, "error_code": failed.code, "description": failed.description, "parameters": map[string]int{"retry_after": failed.retryAfter}}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// readParams gives an upload's field the file's name as its value.
func readParams(r *http.Request) (p params, upload []byte, err error) {
	p = params{}
	if r.Header.Get("Content-Type") == "application/json" {
		var fields map[string]json.RawMessage
		body, _ := io.ReadAll(r.Body) // to its end, or a client's death would go unnoticed
		err = json.Unmarshal(body, &fields)
		for name, raw := range fields {
			text := string(raw)
			_ = json.Unmarshal(raw, &text)
			p[name] = text
		}
		return p, nil, err
	}
	if r.ParseMultipartForm(64<<20) == nil {
		for name := range r.MultipartForm.File {
			file, header, err := r.FormFile(name)
			if err != nil {
				return nil, nil, err
			}
			p[name] = header.Filename
			upload, _ = io.ReadAll(file)
		}
	}
	for name := range r.Form {
		p[name] = r.Form.Get(name)
	}
	return p, upload, nil
}
