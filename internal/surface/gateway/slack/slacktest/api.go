package slacktest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func tokenOf(r *http.Request) string {
	return cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token"))
}

func teamOfToken(token string) string {
	return map[string]string{BotToken: "T1", SecondToken: "T2"}[token]
}

func failure(code string) object { return object{"error": code} }

func (s *Server) api(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil { // the client died halfway
		return
	}
	method := r.PathValue("method")
	if method == "chat.postMessage" || method == "chat.update" || method == "files.completeUploadExternal" {
		if wait := s.Wait(cmp.Or(r.FormValue("channel"), r.FormValue("channel_id"))); wait > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(wait))
			http.Error(w, `{"ok":false,"error":"ratelimited"}`, http.StatusTooManyRequests)
			return
		}
	}
	s.mu.Lock()
	answer := s.call(method, tokenOf(r), r.FormValue)
	answer["ok"] = answer["error"] == nil
	data, _ := json.Marshal(answer)
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_, _ = w.Write(data)
}

func (s *Server) call(method, token string, arg func(string) string) object {
	team, chat := teamOfToken(token), cmp.Or(arg("channel"), arg("channel_id"))
	switch {
	case method == "apps.connections.open" && token == AppToken:
		ticket := s.stamp()
		s.tickets[ticket] = true
		return object{"url": "ws" + strings.TrimPrefix(s.URL, "http") + "/link?ticket=" + ticket}
	case team == "" || method == "apps.connections.open":
		return failure("invalid_auth")
	case chat != "" && (teamOf(chat) != team || chat[0] != 'C' && chat[0] != 'D' || strings.Trim(chat[1:], "0123456789") != ""):
		return failure("channel_not_found")
	}
	switch method {
	case "auth.test":
		return object{"team_id": team, "user_id": BotUser, "bot_id": "BBOT"}
	case "users.info", "conversations.open":
		user := cmp.Or(arg("user"), arg("users"))
		if user == "" || teamOf(user) != team {
			return failure("user_not_found")
		}
		return object{"user": object{"id": user, "real_name": "User " + user[1:]}, "channel": object{"id": "D" + user[1:]}}
	case "conversations.info":
		return object{"channel": object{"id": chat, "name": "room-" + chat[1:]}}
	case "users.conversations":
		channels := []object{}
		for id := range s.chats {
			if teamOf(id) == team && strings.Contains(arg("types"), map[byte]string{'C': "public_channel", 'D': "im"}[id[0]]) && arg("types") != "mpim" {
				channels = append(channels, object{"id": id})
			}
		}
		return object{"channels": channels}
	case "conversations.history", "conversations.replies":
		return s.history(chat, arg)
	case "chat.postMessage":
		return s.post(chat, arg)
	case "chat.update":
		return s.update(chat, arg)
	case "chat.postEphemeral":
		s.toasts = append(s.toasts, arg("text"))
		return object{"message_ts": s.stamp()}
	case "reactions.add", "reactions.remove":
		m := s.find(chat, arg("timestamp"))
		if m == nil {
			return failure("message_not_found")
		}
		m.reactions = map[string]int{"reactions.add": 1}[method]
		return object{}
	case "files.getUploadURLExternal":
		size, _ := strconv.Atoi(arg("length"))
		if size <= 0 || arg("filename") == "" {
			return failure("invalid_arguments")
		}
		id := s.newFile(team, arg("filename"), size).ID
		return object{"file_id": id, "upload_url": s.URL + "/upload/" + id}
	case "files.completeUploadExternal":
		var files []struct{ ID string }
		if json.Unmarshal([]byte(arg("files")), &files) != nil || len(files) != 1 || s.files[files[0].ID] == nil || s.files[files[0].ID].data == nil {
			return failure("file_not_found")
		}
		s.add(&message{Subtype: "file_share", Channel: chat, User: BotUser, Thread: arg("thread_ts"), Files: []*file{s.files[files[0].ID]}})
		return object{"files": []object{{"id": files[0].ID}}}
	case "files.info":
		if f := s.files[arg("file")]; f != nil && f.team == team {
			return object{"file": f}
		}
		return failure("file_not_found")
	}
	return failure("unknown_method")
}

// history gives a chat newest first, or a thread oldest first and always with its root.
func (s *Server) history(chat string, arg func(string) string) object {
	thread := arg("ts")
	if thread != "" && s.find(chat, thread) == nil {
		return failure("thread_not_found")
	}
	messages := slices.DeleteFunc(slices.Clone(s.chats[chat]), func(m *message) bool {
		if thread != "" {
			return m.TS != thread && (m.Thread != thread || m.TS <= arg("oldest"))
		}
		return m.TS <= arg("oldest") || m.Thread != "" && m.Thread != m.TS
	})
	if thread == "" {
		slices.Reverse(messages)
	}
	from, _ := strconv.Atoi(arg("cursor"))
	limit, _ := strconv.Atoi(cmp.Or(arg("limit"), "100"))
	to, next := min(from+limit, len(messages)), ""
	if to < len(messages) {
		next = strconv.Itoa(to)
	}
	return object{"messages": messages[min(from, to):to], "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}

type text struct {
	Type, Text string
	Verbatim   bool
}

type button struct {
	ID    string `json:"action_id"`
	Text  text
	Value string
}

var (
	roomTag  = regexp.MustCompile(`<!(channel|here|everyone|subteam)`)
	roomWord = regexp.MustCompile(`@(channel|here|everyone)`)
)

// fill sets a message's content, or returns why Slack would not.
func (s *Server) fill(m *message, arg func(string) string) (problem string) {
	var blocks []struct {
		Type     string
		Text     text
		Elements []button
	}
	if json.Unmarshal([]byte(cmp.Or(arg("blocks"), "[]")), &blocks) != nil {
		return "invalid_blocks_format"
	}
	body, literal := arg("text"), arg("mrkdwn") == "false"
	notifies := roomWord.MatchString(body) && (arg("link_names") != "" || arg("parse") == "full")
	var buttons []button
	for _, block := range blocks {
		if block.Type == "section" {
			if body, literal = block.Text.Text, block.Text.Type == "plain_text"; body == "" || utf8.RuneCountInString(body) > 3000 {
				return "invalid_blocks"
			}
			notifies = notifies || !literal && !block.Text.Verbatim && roomWord.MatchString(body)
		}
		for _, b := range block.Elements {
			if utf8.RuneCountInString(b.Text.Text) > 75 || len(block.Elements) > 25 || slices.ContainsFunc(buttons, func(other button) bool { return other.ID == b.ID }) {
				return "invalid_blocks"
			}
			buttons = append(buttons, b)
		}
	}
	if strings.TrimSpace(body) == "" {
		return "no_text"
	}
	if notifies || roomTag.MatchString(body) {
		s.notices++
	}
	if m.Text, m.literal = body, literal; arg("blocks") != "" { // an edit without them keeps the old ones
		m.buttons = buttons
	}
	return ""
}

func (s *Server) post(chat string, arg func(string) string) object {
	m := &message{Channel: chat, User: BotUser, Bot: "BBOT", Thread: arg("thread_ts")}
	if utf8.RuneCountInString(arg("text")) > 40000 {
		return failure("msg_too_long")
	}
	if problem := s.fill(m, arg); problem != "" {
		return failure(problem)
	}
	if arg("reply_broadcast") == "true" {
		m.Subtype = "thread_broadcast"
	}
	s.add(m)
	return object{"channel": chat, "ts": m.TS}
}

func (s *Server) update(chat string, arg func(string) string) object {
	m := s.find(chat, arg("ts"))
	switch {
	case m == nil:
		return failure("message_not_found")
	case m.User != BotUser:
		return failure("cant_update_message")
	case len(arg("text")) > 4000:
		return failure("msg_too_long")
	}
	if problem := s.fill(m, arg); problem != "" {
		return failure(problem)
	}
	m.edits++
	s.raise(chat, object{"type": "message", "subtype": "message_changed", "channel": chat, "ts": s.stamp(), "message": m})
	return object{"channel": chat, "ts": m.TS}
}

func (s *Server) newFile(team, name string, size int) *file {
	id := "F" + strconv.Itoa(len(s.files))
	s.files[id] = &file{ID: id, Name: name, Size: size, URL: s.URL + "/files-pri/" + id, team: team}
	return s.files[id]
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	var data []byte
	part, _, err := r.FormFile("file")
	if err == nil {
		data, err = io.ReadAll(part)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.files[r.PathValue("file")]; err == nil && f != nil && f.Size == len(data) {
		f.data = data
		return
	}
	w.WriteHeader(http.StatusBadRequest)
}

func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	f := s.files[r.PathValue("file")]
	s.mu.Unlock()
	if f == nil || f.team != teamOfToken(tokenOf(r)) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	_, _ = w.Write(f.data)
}
