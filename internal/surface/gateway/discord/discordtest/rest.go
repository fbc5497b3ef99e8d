package discordtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bwmarrin/discordgo"

	"hermes/internal/surface/gateway/platform/markup"
)

type failure struct {
	status     int
	Code       int     `json:"code"`
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after,omitempty"`
}

func invalid() failure {
	return failure{status: http.StatusBadRequest, Code: 50035, Message: "Invalid Form Body"}
}

// call is a request whose channel and message, if it names them, exist.
type call struct {
	*http.Request
	body    []byte
	channel *discordgo.Channel
	message *posted
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.serveSocket)
	mux.HandleFunc("GET /attachments/{id}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		data := s.files[r.PathValue("id")]
		s.mu.Unlock()
		if r.Header.Get("Authorization") != "" {
			s.t.Error("the token went to the file server")
		}
		_, _ = w.Write(data)
	})
	nothing := func(call) any { return nil }
	for route, handle := range map[string]func(call) any{
		"GET /gateway/bot":                                                    s.gateway,
		"PUT /applications/" + BotID + "/commands":                            setCommands,
		"POST /interactions/{id}/{token}/callback":                            nothing,
		"GET /guilds/" + GuildID + "/members/{user}":                          func(c call) any { return discordgo.Member{Roles: s.roles[c.PathValue("user")]} },
		"GET /channels/{channel}":                                             func(c call) any { return c.channel },
		"POST /channels/{channel}/typing":                                     nothing,
		"GET /channels/{channel}/messages":                                    s.list,
		"POST /channels/{channel}/messages":                                   s.create,
		"GET /channels/{channel}/messages/{message}":                          func(c call) any { return c.message.Message },
		"PATCH /channels/{channel}/messages/{message}":                        edit,
		"POST /channels/{channel}/messages/{message}/threads":                 s.startThread,
		"PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me":    nothing,
		"DELETE /channels/{channel}/messages/{message}/reactions/{emoji}/@me": nothing,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /api/v10", 1), func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.mu.Lock()
			result := s.serve(call{Request: r, body: body}, handle)
			data := encode(result)
			s.mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			if failed, ok := result.(failure); ok {
				if failed.RetryAfter > 0 {
					w.Header().Set("Retry-After", strconv.Itoa(int(failed.RetryAfter)))
				}
				w.WriteHeader(failed.status)
			} else if result == nil {
				w.WriteHeader(http.StatusNoContent)
			}
			_, _ = w.Write(data)
		})
	}
	return mux
}

func (s *Server) serve(c call, handle func(call) any) any {
	if c.Header.Get("Authorization") != "Bot "+s.Token || !strings.HasPrefix(c.UserAgent(), "DiscordBot (") {
		return failure{status: http.StatusUnauthorized, Message: "401: Unauthorized"}
	}
	if id := c.PathValue("channel"); id != "" {
		if c.channel = s.channels[id]; c.channel == nil {
			return failure{status: http.StatusNotFound, Code: 10003, Message: "Unknown Channel"}
		}
	}
	if id := c.PathValue("message"); id != "" {
		if c.message = s.find(c.channel, func(m *posted) bool { return m.ID == id }); c.message == nil {
			return failure{status: http.StatusNotFound, Code: 10008, Message: "Unknown Message"}
		}
	}
	result := handle(c)
	if _, failed := result.(failure); !failed {
		s.requests = append(s.requests, Request{c.Method + " " + strings.TrimPrefix(c.URL.Path, "/api/v10"), string(c.body)})
	}
	return result
}

func (s *Server) find(ch *discordgo.Channel, matches func(*posted) bool) *posted {
	if i := slices.IndexFunc(s.history[ch.ID], matches); i >= 0 {
		return s.history[ch.ID][i]
	}
	return nil
}

func (s *Server) gateway(call) any {
	limit := discordgo.SessionInformation{Total: 1000, Remaining: 1000 - s.counts.Identifies, ResetAfter: 3_600_000, MaxConcurrency: 1}
	if s.faults.NoLogins {
		limit.Remaining = 1
	}
	return discordgo.GatewayBotResponse{URL: s.socketURL(), Shards: 1, SessionStartLimit: limit}
}

func setCommands(c call) any {
	var commands []discordgo.ApplicationCommand
	if json.Unmarshal(c.body, &commands) != nil || len(commands) > 100 {
		return invalid()
	}
	for _, command := range commands {
		if !regexp.MustCompile(`^[-_\p{Ll}\d]{1,32}$`).MatchString(command.Name) || command.Description == "" || markup.Runes(command.Description) > 100 {
			return invalid()
		}
	}
	return commands
}

// list gives the messages that come next after an id, newest first.
func (s *Server) list(c call) any {
	limit, _ := strconv.Atoi(c.FormValue("limit"))
	after, err := strconv.ParseInt(c.FormValue("after"), 10, 64)
	if err != nil || limit < 1 || limit > 100 {
		return invalid()
	}
	list := []discordgo.Message{}
	for _, m := range s.history[c.channel.ID] {
		if id, _ := strconv.ParseInt(m.ID, 10, 64); id > after && len(list) < limit {
			list = append(list, m.Message)
		}
	}
	slices.Reverse(list)
	return list
}

type payload struct {
	Content      string                      `json:"content"`
	Components   *[]discordgo.ActionsRow     `json:"components"`
	Reference    *discordgo.MessageReference `json:"message_reference"`
	Nonce        string                      `json:"nonce"`
	EnforceNonce bool                        `json:"enforce_nonce"`
}

func (s *Server) create(c call) any {
	if seconds := s.Wait(c.channel.ID); seconds > 0 {
		return failure{status: http.StatusTooManyRequests, Message: "You are being rate limited.", RetryAfter: float64(seconds)}
	}
	m := &posted{Message: discordgo.Message{ID: s.newID(), ChannelID: c.channel.ID, Author: person(BotID)}}
	if file, header, err := c.FormFile("files[0]"); err == nil {
		c.body, m.shown.FileName = []byte(c.FormValue("payload_json")), header.Filename
		if m.shown.FileData, _ = io.ReadAll(file); header.Size > 10<<20 {
			return failure{status: http.StatusRequestEntityTooLarge, Code: 40005, Message: "Request entity too large"}
		}
	}
	var p payload
	if json.Unmarshal(c.body, &p) != nil || len(p.Nonce) > 25 || !m.fill(p) {
		return invalid()
	}
	if to := p.Reference; to != nil && (to.FailIfNotExists == nil || *to.FailIfNotExists) && s.find(c.channel, func(m *posted) bool { return m.ID == to.MessageID }) == nil {
		return invalid()
	}
	if first := s.find(c.channel, func(m *posted) bool { return m.nonce == p.Nonce }); first != nil && p.Nonce != "" && p.EnforceNonce {
		return first.Message
	}
	if m.nonce = p.Nonce; c.channel.IsThread() {
		m.shown.Thread = c.channel.ID
	}
	s.publish(m)
	return m.Message
}

func edit(c call) any {
	var p payload
	if json.Unmarshal(c.body, &p) != nil || c.message.Author.ID != BotID || !c.message.fill(p) {
		return invalid()
	}
	c.message.shown.Edits++
	return c.message.Message
}

// fill leaves the buttons alone unless the payload has a list of them.
func (m *posted) fill(p payload) (valid bool) {
	if markup.Runes(p.Content) > 2000 || strings.TrimSpace(p.Content) == "" && m.shown.FileName == "" {
		return false
	}
	if p.Components != nil {
		var labels, ids []string
		for i, row := range *p.Components {
			for j, component := range row.Components {
				b, ok := component.(*discordgo.Button)
				if !ok || i >= 5 || j >= 5 || b.Style == 0 || markup.Runes(b.Label) > 80 || b.CustomID == "" || slices.Contains(ids, b.CustomID) {
					return false
				}
				labels, ids = append(labels, b.Label), append(ids, b.CustomID)
			}
		}
		m.shown.Buttons, m.buttons = labels, ids
	}
	m.Content, m.shown.Text = p.Content, display(p.Content)
	return true
}

var marks = regexp.MustCompile("(?ms)" + `\\([^\w\s]|_)` + "|```(?:[\\w+-]*\n)?(.+?)\n?```|``(.+?)``|`([^`]+)`" + `|(https?://[^\s*]+)|\[([^\]\n]+)\]\([^)\s]+\)|^#{1,3} |^> |[*_]|~~|\|\|`)

// display takes out the marks that Discord's clients would act on.
func display(content string) string { return marks.ReplaceAllString(content, "$1$2$3$4$5$6") }

func (s *Server) startThread(c call) any {
	var p discordgo.ThreadStart
	switch {
	case s.faults.NoThreads:
		return failure{status: http.StatusForbidden, Code: 50013, Message: "Missing Permissions"}
	case c.channel.Type != discordgo.ChannelTypeGuildText:
		return failure{status: http.StatusBadRequest, Code: 50024, Message: "Cannot execute action on this channel type"}
	case s.channels[c.message.ID] != nil:
		return failure{status: http.StatusBadRequest, Code: 160004, Message: "A thread has already been created for this message"}
	case json.Unmarshal(c.body, &p) != nil || p.Name == "" || markup.Runes(p.Name) > 100:
		return invalid()
	}
	thread := &discordgo.Channel{ID: c.message.ID, GuildID: GuildID, ParentID: c.channel.ID, Name: p.Name, Type: discordgo.ChannelTypeGuildPublicThread}
	s.channels[thread.ID] = thread
	s.emit("THREAD_CREATE", thread)
	return thread
}
