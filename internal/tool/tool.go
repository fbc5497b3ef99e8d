// Package tool defines a tool, and the one gate that every call passes.
package tool

import (
	"context"
	"encoding/json"

	"hermes/internal/host/shell"
	"hermes/internal/turn"
)

// Tool turns a model's arguments into a Call. Make one with New.
type Tool struct {
	Name        string
	Toolset     string
	Description string
	// OnDemand keeps the schema out of every request; the model asks for it when needed.
	OnDemand bool

	Schema  func() json.RawMessage
	Prepare func(ctx context.Context, env *Env, arguments json.RawMessage) (Call, error)
}

// Env is the session and the caller that a call runs for.
type Env struct {
	Session string
	Caller  turn.Caller
	Asker   turn.Asker // nil when nobody can be asked
	Shell   *shell.Shell
	Yolo    bool            // the caller has switched approvals off
	Granted map[string]bool // what the caller has approved for the whole session
	Notice  func(string)    // tells the caller something; not for use in Call.Run
	// Hidden tells a tool that walks a tree which resolved paths to leave out. It is called
	// concurrently; nil hides nothing.
	Hidden func(path string) bool
}

// Call is a prepared call that has changed nothing yet. The gate judges its Effects, so Run
// does nothing that they do not declare.
type Call struct {
	Summary string // for people: the command, or the path
	Effects []Effect
	// Run returns a value to encode as JSON. A result may implement Failer.
	Run func(ctx context.Context) (any, error)
}

// Failer is a result that can report a failure and still be worth reading, such as the
// output of a command that exited with 1.
type Failer interface {
	// Failure is a few words on what went wrong, or "" on success.
	Failure() string
}

// EffectKind is one way to touch the world.
type EffectKind int

const (
	Execute EffectKind = iota // run Target as shell text, in Dir
	Read                      // read the file or tree at Target
	Write                     // create or change the file at Target
	Delete                    // remove the file at Target
	Change                    // change the session's own state, or talk to the caller
)

// Effect is one thing that a call will do. A path in Target is absolute and resolved.
type Effect struct {
	Kind   EffectKind
	Target string
	Dir    string
}
