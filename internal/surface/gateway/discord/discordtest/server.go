// Package discordtest is a local stand-in for Discord's REST API and gateway, written from their
// documentation. It speaks in the types of discordgo, which the adapter does not share.
package discordtest

import (
	"crypto/rand"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bwmarrin/discordgo"

	"hermes/internal/surface/gateway/platform/platformtest"
)

// The bot is in one server, where it has a role of its own.
const (
	BotID   = "900"
	BotRole = "901"
	GuildID = "902"
)

// Server is one bot's view of Discord. A channel exists once somebody has named it.
// What is said before the bot first connects waits for it. Later, the bot gets only what a resume or the history gives.
type Server struct {
	platformtest.Pace // no limit until SetRate

	URL, Token string

	t    testing.TB
	http *httptest.Server

	mu       sync.Mutex
	faults   Faults
	lastID   int64
	channels map[string]*discordgo.Channel
	history  map[string][]*posted
	files    map[string][]byte
	roles    map[string][]string
	session  *session
	early    []func()
	counts   Counts
	requests []Request
}

// Faults are the ways in which a bot may be badly set up, or a connection bad.
type Faults struct {
	NoIntent, NoThreads, NoLogins bool
	Heartbeat                     time.Duration // if not the usual
	Deaf                          bool          // to heartbeats
}

// Counts are of what the gateway was sent.
type Counts struct{ Identifies, Resumes, Heartbeats int }

// Request is a call of the REST API.
type Request struct{ Route, Body string }

type posted struct {
	shown platformtest.Shown
	discordgo.Message
	nonce   string
	buttons []string
}

// New starts a server with a token of its own, and closes it when the test ends.
func New(t testing.TB) *Server {
	s := &Server{
		t: t, Token: "OTAw." + rand.Text(),
		channels: map[string]*discordgo.Channel{}, history: map[string][]*posted{}, files: map[string][]byte{}, roles: map[string][]string{},
	}
	s.http = httptest.NewServer(s.routes())
	s.URL = s.http.URL
	t.Cleanup(s.Close)
	return s
}

func (s *Server) Close() {
	s.http.Close()
	s.Drop(false)
}

func (s *Server) Env() []string {
	return []string{"DISCORD_BOT_TOKEN=" + s.Token, "DISCORD_BASE_URL=" + s.URL + "/api/v10", "DISCORD_PROXY=direct"}
}

func (s *Server) UserID(user string) string { return user }

func (s *Server) ChatID(user, group string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.place(platformtest.Said{User: user, Group: group}).ID
}

func (s *Server) place(said platformtest.Said) *discordgo.Channel {
	ch := &discordgo.Channel{ID: said.Group, GuildID: GuildID, Name: "general", ParentID: "903"}
	if said.Group == "" {
		ch = &discordgo.Channel{ID: "1000" + said.User, Type: discordgo.ChannelTypeDM}
	} else if said.Thread != "" {
		parent := s.place(platformtest.Said{Group: said.Group})
		ch.ID, ch.Name, ch.Type, ch.ParentID = said.Thread, "thread", discordgo.ChannelTypeGuildPublicThread, parent.ID
	}
	if s.channels[ch.ID] == nil {
		s.channels[ch.ID] = ch
	}
	return s.channels[ch.ID]
}

func (s *Server) newID() string {
	s.lastID = max(s.lastID, (time.Now().UnixMilli()-1420070400000)<<22) + 1
	return strconv.FormatInt(s.lastID, 10)
}

func person(id string) *discordgo.User {
	return &discordgo.User{ID: id, Username: "user" + id, Bot: id == BotID}
}

// whenOnline runs f now, unless the bot has never connected.
func (s *Server) whenOnline(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts.Identifies == 0 {
		s.early = append(s.early, f)
	} else {
		f()
	}
}

func (s *Server) Say(said platformtest.Said) { s.SayWith(said, func(*discordgo.Message) {}) }

// SayWith lets a test change the message first.
func (s *Server) SayWith(said platformtest.Said, change func(*discordgo.Message)) {
	s.whenOnline(func() {
		m := s.compose(said)
		change(&m.Message)
		s.publish(m)
	})
}

// Past puts a message from a minute ago in the history.
func (s *Server) Past(said platformtest.Said) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.compose(said)
	m.ID = strconv.FormatInt(s.lastID-60_000<<22, 10)
	s.publish(m)
}

func (s *Server) compose(said platformtest.Said) *posted {
	m := discordgo.Message{ID: s.newID(), ChannelID: s.place(said).ID, Author: person(said.User), Content: said.Text, Timestamp: time.Now()}
	if said.Mention {
		m.Content, m.Mentions = "<@"+BotID+"> "+m.Content, []*discordgo.User{person(BotID)}
	}
	if said.FileName != "" {
		id := s.newID()
		s.files[id] = said.FileData
		m.Attachments = []*discordgo.MessageAttachment{{ID: id, Filename: said.FileName, Size: len(said.FileData), URL: s.URL + "/attachments/" + id}}
	}
	return &posted{Message: m}
}

// publish adds the server and the member to the event alone: history has neither.
func (s *Server) publish(m *posted) {
	ch, event := s.channels[m.ChannelID], m.Message
	s.history[ch.ID], ch.LastMessageID = append(s.history[ch.ID], m), m.ID
	if event.GuildID = ch.GuildID; ch.GuildID != "" {
		event.Member = &discordgo.Member{Roles: s.roles[m.Author.ID]}
	}
	s.emit("MESSAGE_CREATE", event)
}

func (s *Server) interact(kind discordgo.InteractionType, user string, ch *discordgo.Channel, data any) {
	event := map[string]any{"id": s.newID(), "token": rand.Text(), "type": kind, "channel_id": ch.ID, "channel": ch, "data": data}
	if ch.GuildID == "" {
		event["user"] = person(user)
	} else {
		event["guild_id"], event["member"] = ch.GuildID, discordgo.Member{User: person(user), Roles: s.roles[user]}
	}
	s.emit("INTERACTION_CREATE", event)
}

// Slash uses a native command, with the text as its argument.
func (s *Server) Slash(name string, said platformtest.Said) {
	s.whenOnline(func() {
		s.interact(discordgo.InteractionApplicationCommand, said.User, s.place(said), discordgo.ApplicationCommandInteractionData{
			Name: name, Options: []*discordgo.ApplicationCommandInteractionDataOption{{Name: "args", Type: discordgo.ApplicationCommandOptionString, Value: said.Text}},
		})
	})
}

func (s *Server) Click(user, chatID, label string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range slices.Backward(s.own(chatID)) {
		if i := slices.Index(m.shown.Buttons, label); i >= 0 {
			s.interact(discordgo.InteractionMessageComponent, user, s.channels[m.ChannelID], discordgo.MessageComponentInteractionData{CustomID: m.buttons[i]})
			return
		}
	}
	s.t.Errorf("chat %s has no button %q", chatID, label)
}

// own returns the bot's messages in a channel and its threads.
func (s *Server) own(chatID string) (list []*posted) {
	for id, ch := range s.channels {
		if id == chatID || ch.IsThread() && ch.ParentID == chatID {
			list = append(list, s.history[id]...)
		}
	}
	list = slices.DeleteFunc(list, func(m *posted) bool { return m.Author.ID != BotID })
	slices.SortFunc(list, func(a, b *posted) int { return strings.Compare(a.ID, b.ID) })
	return list
}

func (s *Server) Shown(chatID string) (shown []platformtest.Shown) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.own(chatID) {
		shown = append(shown, m.shown)
	}
	return shown
}

func (s *Server) SetRoles(user string, roles ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roles[user] = roles
}

func (s *Server) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Requests returns the accepted calls whose method and path match a regular expression.
func (s *Server) Requests(pattern string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !wanted.MatchString(r.Route) })
}
