package turn

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// Role is how far a caller is trusted. The zero value is the lesser one.
type Role int

const (
	Member Role = iota
	Admin
)

func (r Role) String() string {
	if r == Admin {
		return "admin"
	}
	return "member"
}

// Caller is the person, or the job, that a turn runs for.
type Caller struct {
	ID      string
	Surface string // "cli", a chat platform, "cron", ...
	Role    Role
}

// Origin is the chat that a caller wrote in, if they did in one.
type Origin struct {
	Chat   string   `json:"chat,omitempty"`
	Thread string   `json:"thread,omitempty"`
	Group  bool     `json:"group,omitempty"`
	Roles  []string `json:"roles,omitempty"` // the caller's there, in the platform's own terms
}

// FileName is a name for the caller's own files, whatever their id holds.
func (c Caller) FileName() string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(c.Surface+"\x00"+c.ID)))
}

// Asker puts a question to the caller. A nil Asker means that nobody is there.
// Both methods return the context's error if it ends before the answer.
type Asker interface {
	Approve(ctx context.Context, request Approval) (Answer, error)
	Clarify(ctx context.Context, question string, choices []string) (string, error)
}

// PasswordAsker is an Asker that can take a password without showing or storing it.
type PasswordAsker interface {
	Password(ctx context.Context, prompt string) (string, error)
}

// Approval describes a risky action that waits for a decision.
type Approval struct {
	Action   string // the command, or "write PATH"
	Host     string
	Dir      string // where a command would run
	Reason   string
	OnceOnly bool // the answer cannot be remembered, so offer only Once and Deny
	Exact    bool // ForSession would cover this very action, not its kind
}

// Answer is a decision, and the id of the person who made it.
type Answer struct {
	Decision Decision
	By       string
}

// Decision answers an Approval. The zero value denies.
type Decision int

const (
	Deny Decision = iota
	Once
	ForSession // whatever meets the same rules on this host, until the conversation closes
	Always     // this very action on this host
)

// Waiting is an approval that nobody has answered yet.
type Waiting struct {
	Session string    `json:"session_id"`
	User    string    `json:"user"`
	Surface string    `json:"surface"`
	Host    string    `json:"host"`
	Action  string    `json:"action"`
	Since   time.Time `json:"since"`
}

func (d Decision) String() string { return [...]string{"deny", "once", "session", "always"}[d] }
