// Package platformtest is what the local stand-ins of the chat services have in common, so that
// one test can drive the gateway through each of them.
package platformtest

import "time"

// Service is a local server that follows one service's documentation and enforces its limits.
// Any id of digits names a user or a group.
type Service interface {
	// Env returns the lines of .env that point a profile at it.
	Env() []string
	// UserID and ChatID spell ids as the service does. With no group, the chat is the user's direct one.
	UserID(user string) string
	ChatID(user, group string) string
	// Say delivers a message, now or once the bot connects, as far as the service would.
	Say(message Said)
	// Click presses the newest button with that label in a chat, as user.
	Click(user, chatID, label string)
	// Shown returns the bot's messages in a chat and its threads, oldest first, as they read now.
	Shown(chatID string) []Shown
	// Throttle lets some posts through, and answers the next with a rate limit. A post that comes
	// before the wait is over gets one too.
	Throttle(after int, wait time.Duration)
	Close()
}

// Said is a person's message.
type Said struct {
	User     string
	Group    string // blank for a direct message
	Thread   string // any id of digits; blank outside threads
	Text     string
	Mention  bool
	FileName string
	FileData []byte
}

// Shown is a message of the bot's.
type Shown struct {
	Thread   string
	Text     string // what a reader sees, without markup
	Edits    int
	Buttons  []string
	FileName string
	FileData []byte
}
