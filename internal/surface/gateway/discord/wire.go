package discord

import (
	"strconv"
	"time"
)

// These hold only the fields that are used. A large server's first event is megabytes of the others.

type user struct {
	ID         string `json:"id"`
	Username   string `json:"username"`
	GlobalName string `json:"global_name"`
	Bot        bool   `json:"bot"`
}

type member struct {
	User  user     `json:"user"`
	Nick  string   `json:"nick"`
	Roles []string `json:"roles"`
}

type channel struct {
	ID          string `json:"id"`
	Type        int    `json:"type"`
	Name        string `json:"name"`
	Parent      string `json:"parent_id"` // a thread's channel, or a channel's category
	LastMessage string `json:"last_message_id"`
}

const (
	textChannel         = 0
	directChannel       = 1
	announcementChannel = 5
)

func (c channel) isThread() bool { return c.Type >= 10 && c.Type <= 12 }

// isForum covers media channels too. Both hold only threads.
func (c channel) isForum() bool { return c.Type == 15 || c.Type == 16 }

type guild struct {
	ID       string    `json:"id"`
	JoinedAt time.Time `json:"joined_at"`
	Channels []channel `json:"channels"`
	Threads  []channel `json:"threads"`
	Roles    []struct {
		ID   string `json:"id"`
		Tags struct {
			Bot string `json:"bot_id"`
		} `json:"tags"`
	} `json:"roles"`
}

type message struct {
	ID          string   `json:"id"`
	Type        int      `json:"type"`
	Channel     string   `json:"channel_id"`
	Guild       string   `json:"guild_id"`
	Author      user     `json:"author"`
	Member      member   `json:"member"`
	Content     string   `json:"content"`
	Mentions    []user   `json:"mentions"`
	Roles       []string `json:"mention_roles"`
	RepliesTo   *message `json:"referenced_message"`
	Attachments []struct {
		ID   string `json:"id"`
		Name string `json:"filename"`
		Size int64  `json:"size"`
		URL  string `json:"url"`
	} `json:"attachments"`
	Forwards []struct {
		Message struct {
			Content string `json:"content"`
		} `json:"message"`
	} `json:"message_snapshots"`
}

// The other types of message are Discord's own notices.
const (
	plainMessage = 0
	replyMessage = 19
)

type interaction struct {
	ID      string  `json:"id"`
	Token   string  `json:"token"`
	Type    int     `json:"type"`
	Guild   string  `json:"guild_id"`
	Channel channel `json:"channel"`
	Member  member  `json:"member"` // in a server
	User    user    `json:"user"`   // outside one
	Data    struct {
		Button  string `json:"custom_id"`
		Name    string `json:"name"`
		Options []struct {
			Value any `json:"value"`
		} `json:"options"`
	} `json:"data"`
}

const (
	commandInteraction = 2
	buttonInteraction  = 3
)

type posting struct {
	Content  string `json:"content,omitempty"`
	Flags    int    `json:"flags,omitempty"`
	Mentions struct {
		Parse       []string `json:"parse"`
		RepliedUser bool     `json:"replied_user"`
	} `json:"allowed_mentions"`
	Components []component `json:"components,omitzero"`
	Reply      struct {
		ID         string `json:"message_id"`
		FailIfGone bool   `json:"fail_if_not_exists"`
	} `json:"message_reference,omitzero"`
	Nonce        string `json:"nonce,omitempty"`
	EnforceNonce bool   `json:"enforce_nonce,omitempty"`
}

type component struct {
	Type       int         `json:"type"`
	Components []component `json:"components,omitempty"`
	Style      int         `json:"style,omitempty"`
	Label      string      `json:"label,omitempty"`
	Data       string      `json:"custom_id,omitempty"`
}

// command is also the shape of a command's option.
type command struct {
	Type        int       `json:"type"`
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Options     []command `json:"options,omitempty"`
}

// number reads an id. Ids rise with time.
func number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

// idAt is the lowest id of anything made at that time.
func idAt(t time.Time) int64 {
	const epoch = 1420070400000
	return max(t.UnixMilli()-epoch, 0) << 22
}
