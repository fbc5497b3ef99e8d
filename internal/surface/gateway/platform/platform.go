// Package platform is what the gateway asks of a chat service. An adapter is transport and
// formatting only: who may talk, sessions, retries and queues are the gateway's.
package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Adapter is one bot on one service. Its methods are called concurrently, and all but Run work
// without Run. None retries or sleeps: it returns a RateLimit, a Refusal, or any other error,
// which counts as passing.
type Adapter interface {
	// Run hands what arrives to sink, until ctx ends or the connection is beyond repair.
	// The gateway calls it again after a pause.
	Run(ctx context.Context, sink Sink) error

	// Format turns Markdown into messages that fit, always the same ones for the same text.
	Format(markdown string) []Piece
	// Send posts one message and returns its id.
	Send(ctx context.Context, to Target, message Outgoing) (id string, err error)
	// Edit replaces a message's text and buttons. One that is already so is no error.
	Edit(ctx context.Context, to Target, id string, message Outgoing) error
	// SendFile uploads a file, as a picture, a sound or a video where its name says so.
	SendFile(ctx context.Context, to Target, file File) error
	// Download opens an attachment, also in a later process than the one that received it.
	Download(ctx context.Context, attachment Attachment) (io.ReadCloser, error)
	// Working shows that the message with that id is being answered, until ctx ends. It blocks.
	Working(ctx context.Context, to Target, id string)
}

// Sink is the gateway's side of an adapter.
type Sink interface {
	// Receive stores a message, and does not wait for the answer. Only after it returns nil may the
	// service be told that the message arrived. A repeat is harmless.
	Receive(message Message) error
	// Click reports a button press, and returns a few words to show to the one who pressed it.
	Click(click Click) (toast string)
	// Contact says that the service has just answered: a poll returned, or a heartbeat came back.
	Contact()
	// Trouble reports a failure that Run goes on after.
	Trouble(err error)
	// Bookmark and SetBookmark keep a value across restarts, such as how far a channel has been read.
	Bookmark(name string) string
	SetBookmark(name, value string) error
}

// Target is where a message is, or goes. A Discord thread has its channel as Chat.
type Target struct {
	Chat   string `json:"chat"`
	Thread string `json:"thread,omitempty"`
}

// ChatType is spelled as in session keys.
type ChatType string

const (
	Direct  ChatType = "dm"
	Group   ChatType = "group"
	Channel ChatType = "channel"
)

// Sender is who wrote or clicked. Only ID is proof of anything.
type Sender struct {
	ID    string   `json:"id"`
	Name  string   `json:"name,omitempty"`
	Bot   bool     `json:"bot,omitempty"`
	Roles []string `json:"roles,omitempty"` // ids of Discord roles
}

// Message is one that arrived. The bot's own never do.
type Message struct {
	ID       string   `json:"id"` // unique within its chat
	At       Target   `json:"at"`
	ChatType ChatType `json:"chat_type"`
	ChatName string   `json:"chat_name,omitempty"`
	// OpensThread says that At.Thread is yet to be started, from this message, by the first Send to it.
	OpensThread bool   `json:"opens_thread,omitempty"`
	From        Sender `json:"from"`
	// Text is plain, without the mention of the bot. A command reads "/name args" however it was given.
	Text   string `json:"text,omitempty"`
	Quoted string `json:"quoted,omitempty"` // the text that it replies to
	// Addressed says that it mentions the bot, replies to it, or is a command meant for it.
	Addressed   bool         `json:"addressed,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Attachment is a file that came with a message. Ref is the adapter's own, and holds no token.
type Attachment struct {
	Ref  string `json:"ref"`
	Name string `json:"name"`
	Size int64  `json:"size,omitempty"`
}

// Click is a press of a Button.
type Click struct {
	At   Target
	From Sender
	Data string
}

// Piece is one message's worth of text.
type Piece struct {
	Markup string // in the service's own format
	Plain  string // what to send if the service refuses Markup; it fits too
}

// Outgoing is a message to post. Nothing in it may notify a whole room.
type Outgoing struct {
	Piece
	ReplyTo string // a message's id; if that one is gone, this is sent all the same
	Buttons []Button
	// Key is the same for each try at one message, for the services that drop repeats. It may be blank.
	Key string
}

// Button is shown under a message. Data has at most 32 bytes, of letters, digits and colons.
type Button struct{ Label, Data string }

// File is an upload.
type File struct {
	Name       string
	Data       []byte
	AsDocument bool // not to be recompressed
	AsVoice    bool
}

// Command is a slash command, for the services that list them in a menu.
type Command struct{ Name, Help string }

// RateLimit says to try again after a wait.
type RateLimit struct{ Wait time.Duration }

func (r RateLimit) Error() string { return fmt.Sprintf("rate limited for %s", r.Wait) }

// Refusal is an error that trying again will not mend, such as an unknown chat or a file that is too large.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// ErrConflict says that another program is receiving with the same token.
var ErrConflict = errors.New("another program is using this bot's token")
