package feishutest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// call is a request with its body read.
type call struct {
	*http.Request
	header http.Header // of the answer
	size   int
	body   struct {
		Type     string `json:"msg_type"`
		Receiver string `json:"receive_id"`
		InThread bool   `json:"reply_in_thread"`
		Content  string
		UUID     string

		ID        string `json:"app_id"`
		Secret    string `json:"app_secret"`
		AppID     string
		AppSecret string
	}
}

func failure(code int, text string) object { return object{"code": code, "msg": text} }
func success(data object) object           { return object{"data": data} }

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ws", s.connect)
	const im = "/open-apis/im/v1/"
	for pattern, answer := range map[string]func(*call) object{
		"POST /open-apis/auth/v3/tenant_access_token/internal": s.signIn,
		"POST /callback/ws/endpoint":                           s.endpoint,
		"GET /open-apis/bot/v3/info":                           func(*call) object { return object{"bot": object{"open_id": BotOpenID}} },
		"GET /open-apis/contact/v3/users/{user}": func(c *call) object {
			return success(object{"user": object{"name": "User " + strings.TrimPrefix(c.PathValue("user"), "ou_")}})
		},
		"GET " + im + "chats/{chat}": func(c *call) object {
			return success(object{"name": "room-" + strings.TrimPrefix(c.PathValue("chat"), "oc_")})
		},
		"POST " + im + "messages":                             s.create,
		"POST " + im + "messages/{id}/reply":                  s.reply,
		"GET " + im + "messages/{id}":                         s.get,
		"PUT " + im + "messages/{id}":                         s.edit,
		"PATCH " + im + "messages/{id}":                       s.edit,
		"POST " + im + "messages/{id}/reactions":              s.react,
		"DELETE " + im + "messages/{id}/reactions/{reaction}": s.react,
		"GET " + im + "messages/{id}/resources/{key}":         s.resource,
		"POST " + im + "images":                               func(c *call) object { return s.upload(c, "image", 10<<20) },
		"POST " + im + "files":                                func(c *call) object { return s.upload(c, "file", 30<<20) },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, answer) })
	}
	return mux
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handle func(*call) object) {
	data, err := io.ReadAll(r.Body)
	if err != nil { // the client died halfway
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(data))
	c := &call{Request: r, header: w.Header(), size: len(data)}
	_ = json.Unmarshal(data, &c.body)
	var answer object
	s.locked(func() {
		switch id := r.PathValue("id"); {
		case !strings.HasSuffix(r.URL.Path, "/internal") && !strings.HasSuffix(r.URL.Path, "/endpoint") && r.Header.Get("Authorization") != "Bearer "+s.token:
			answer = failure(99991663, "Invalid access token for authorization")
		case id != "" && s.byID[id] == nil:
			answer = failure(99992354, "The request you send is not a valid open_message_id")
		case id != "" && s.byID[id].recalled:
			answer = failure(230011, "The message was withdrawn")
		default:
			answer = handle(c)
		}
	})
	if file, ok := answer["file"].([]byte); ok {
		_, _ = w.Write(file)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	switch answer["code"] {
	case nil:
		answer["code"] = 0
	case 99991400:
		w.WriteHeader(http.StatusTooManyRequests)
	case 10014, 514: // these come with status 200
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = w.Write(encode(answer))
}

func (s *Server) signIn(c *call) object {
	if c.body.ID != AppID || c.body.Secret != AppSecret {
		return failure(10014, "app secret invalid")
	}
	s.seen.SignIns++
	return object{"tenant_access_token": s.token, "expire": 7200}
}

func (s *Server) endpoint(c *call) object {
	if c.body.AppID != AppID || c.body.AppSecret != AppSecret {
		return failure(514, "auth failed")
	}
	return success(object{
		"URL":          "ws" + strings.TrimPrefix(s.URL, "http") + "/ws?ticket=local-ticket&device_id=1&service_id=" + strconv.Itoa(serviceID),
		"ClientConfig": object{"PingInterval": 120, "ReconnectCount": -1, "ReconnectInterval": 120},
	})
}

var chatID = regexp.MustCompile(`^oc_d?\d+$`)

func (s *Server) create(c *call) object {
	chat := c.body.Receiver
	if user, isUser := strings.CutPrefix(chat, "ou_"); isUser && c.FormValue("receive_id_type") == "open_id" {
		chat = s.ChatID(user, "")
	} else if c.FormValue("receive_id_type") != "chat_id" || !chatID.MatchString(chat) {
		return failure(230002, "Bot/User can NOT be out of the chat")
	}
	return s.post(c, &message{chat: chat})
}

func (s *Server) reply(c *call) object {
	parent := s.byID[c.PathValue("id")]
	m := &message{chat: parent.chat, root: cmp.Or(parent.root, parent.id), parent: parent.id, thread: parent.thread}
	if c.body.InThread {
		m.thread = cmp.Or(m.thread, parent.id)
	}
	return s.post(c, m)
}

func (s *Server) post(c *call, m *message) object {
	if earlier := s.byUUID[c.body.UUID]; earlier != nil {
		return success(object{"message_id": earlier.id})
	}
	if len(c.body.UUID) > 50 {
		return failure(99992402, "field validation failed")
	}
	m.sender, m.kind = AppID, c.body.Type
	if problem := s.fill(c, m); problem != nil {
		return problem
	}
	s.add(m)
	if s.seen.Kinds = append(s.seen.Kinds, m.kind); c.body.UUID != "" {
		s.byUUID[c.body.UUID] = m
	}
	return success(object{"message_id": m.id})
}

func (s *Server) edit(c *call) object {
	m := s.byID[c.PathValue("id")]
	switch {
	case m.sender != AppID:
		return failure(230071, "The operator is not the sender of the message")
	case c.Method == http.MethodPatch && m.kind != "interactive":
		return failure(230001, "This message is NOT a card")
	case c.Method == http.MethodPut && m.kind != "text":
		return failure(230054, "This operation is not supported for this message type")
	case c.Method == http.MethodPut && m.shown.Edits == 20:
		return failure(230072, "The message has reached the number of times it can be edited")
	}
	if problem := s.fill(c, m); problem != nil {
		return problem
	}
	m.shown.Edits++
	return success(object{})
}

func (s *Server) get(c *call) object {
	m := s.byID[c.PathValue("id")]
	content := m.content
	if m.kind == "interactive" && c.FormValue("card_msg_content_type") != "user_card_content" {
		content = `{"elements":[[{"tag":"text","text":"Upgrade your client to see this"}]]}`
	}
	return success(object{"items": []object{{"message_id": m.id, "msg_type": m.kind, "sender": object{"id": m.sender}, "body": object{"content": content}}}})
}

func (s *Server) react(c *call) object {
	s.seen.Reactions += map[string]int{http.MethodPost: 1, http.MethodDelete: -1}[c.Method]
	return success(object{"reaction_id": s.newID("reaction")})
}

func (s *Server) resource(c *call) object {
	f, exists := s.files[c.PathValue("key")]
	if kind := c.FormValue("type"); !exists || kind != "file" && kind != "image" || !strings.Contains(s.byID[c.PathValue("id")].content, c.PathValue("key")) {
		return failure(234003, "File not in message")
	}
	return object{"file": f.data}
}

func (s *Server) upload(c *call, store string, limit int) object {
	part, header, err := c.FormFile(store)
	if err != nil || c.FormValue(store+"_type") == "" {
		return failure(234001, "Invalid request param")
	}
	data, _ := io.ReadAll(part)
	switch {
	case len(data) == 0:
		return failure(234010, "File's size can't be 0")
	case len(data) > limit:
		return failure(234006, "The file size exceed the max value")
	case store == "image" && !strings.HasPrefix(http.DetectContentType(data), "image/"):
		return failure(234011, "Can't recognize the image format")
	}
	key := s.newID("key_")
	kind := map[string]string{"message": "image", "opus": "audio", "mp4": "media"}[c.FormValue(store+"_type")]
	s.files[key] = file{cmp.Or(c.FormValue("file_name"), header.Filename), cmp.Or(kind, "file"), data}
	return success(object{store + "_key": key})
}
