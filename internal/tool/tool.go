// Package tool defines a tool, and the one gate that every call passes.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"hermes/internal/host/shell"
	"hermes/internal/store/audit"
	"hermes/internal/store/people"
	"hermes/internal/turn"
)

// Tool turns a model's arguments into a Call. Make one with New.
type Tool struct {
	Name        string
	Toolset     string
	Description string
	// OnDemand keeps the schema out of every request; the model asks for it when needed.
	OnDemand bool
	// Late, if set, makes this the entry for an MCP server, with no Schema or Prepare of its own.
	Late *Late

	Schema  func() json.RawMessage
	Prepare func(ctx context.Context, env *Env, arguments json.RawMessage) (Call, error)
}

// Env is the session and the caller that a call runs for.
type Env struct {
	Session string
	Caller  turn.Caller
	Origin  turn.Origin
	Asker   turn.Asker // nil when nobody can be asked
	Shell   *shell.Shell
	Yolo    bool            // the caller has switched approvals off
	Watched bool            // the caller sees output as it comes, and changes to files
	Granted map[string]bool // what the caller has approved for the whole session
	Notice  func(string)    // tells the caller something; not for a call that only reads
	// Hidden tells a tool that walks a tree which resolved paths to leave out. The gate sets it.
	// It is called concurrently; nil hides nothing.
	Hidden    func(path string) bool
	Elsewhere bool // Shell is on one of terminal.hosts
	// NamedShell returns the conversation's shell on one of terminal.hosts.
	NamedShell func(ctx context.Context, host string) (*shell.Shell, error)
	// Deposit saves a file that a tool has made where the caller's other tools can read it, and returns its path.
	Deposit func(ctx context.Context, name string, data []byte) (string, error)
	// Keep returns what the caller's seat holds under a name, which open makes at first. It is closed with the seat.
	// It is not for the Run of a call that only reads.
	Keep func(name string, open func() io.Closer) io.Closer
	// Checkpoint, if set, saves what effects are about to change on Shell's host.
	Checkpoint func(ctx context.Context, env *Env, effects []Effect)

	gate    *Gate
	tools   Set
	emit    turn.Emit
	running *turn.ToolEvent // the call that runs alone
}

// hides keeps a search out of the files that read_file would refuse or ask about.
func (e *Env) hides(path string) bool {
	return e.gate.Own().Forbids(path) != "" || e.gate.Approver.Guards(e, path)
}

// Record audits an approval that a running call asked for itself.
func (e *Env) Record(action, rule, by string, approved bool) {
	entry := audit.Entry{
		Time: time.Now(), User: e.Caller.ID, Surface: e.Caller.Surface, Session: e.Session, Host: e.Shell.Host().Name(),
		Action: action, Verdict: audit.Denied, Rule: rule, DecidedBy: by, Outcome: "not run",
	}
	if approved {
		entry.Verdict, entry.Outcome = audit.Approved, "ok"
	}
	e.gate.Audit.End(entry)
}

// Author is the caller, for work that a call leaves to be done later with no more than their rights and tools.
func (e *Env) Author() people.Author { return e.tools.Author(e.Caller, e.Origin) }

// Author is a caller who has these tools.
func (s Set) Author(caller turn.Caller, origin turn.Origin) people.Author {
	return people.Author{ID: caller.ID, Surface: caller.Surface, Role: caller.Role.String(), Origin: origin, Tools: cmp.Or(strings.Join(s.Names(), " "), "none")}
}

// Tools is the set that the call came from.
func (e *Env) Tools() Set { return e.tools }

// Invoke takes a call that a script makes through the gate, as if the model had made it. It is
// for the Run of a call that has more than Read effects, one at a time.
func (e *Env) Invoke(ctx context.Context, call turn.ToolCall) (outcome Outcome, err error) {
	err = e.gate.Run(ctx, e, e.tools, []turn.ToolCall{call}, e.emit, func(o Outcome) error {
		outcome = o
		return e.gate.Audit.Flush()
	})
	if outcome.Halt {
		err = errors.Join(err, ErrUnanswered)
	}
	return outcome, err
}

// Call is a prepared call that has changed nothing yet. The gate judges its Effects, so Run
// does nothing that they do not declare.
type Call struct {
	Summary string // for people: the command, or the path
	Effects []Effect
	// Run returns a value to encode as JSON. A result may implement Failer.
	Run func(ctx context.Context) (any, error)

	env *Env // set when the call is for a named host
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
	Execute  EffectKind = iota // run Target as shell text, in Dir
	Script                     // run Target as a program that cannot be analysed, in Dir
	Read                       // read the file or tree at Target
	Write                      // create or change the file at Target
	Delete                     // remove the file at Target
	Fetch                      // read from the address or the service at Target
	Change                     // change the session's own state, or talk to the caller
	External                   // hand the arguments to an MCP server or a plugin, whose doings cannot be judged here
	Flagged                    // do Target, which a person must approve for Reason
)

// Effect is one thing that a call will do. A path in Target is absolute and resolved.
type Effect struct {
	Kind   EffectKind
	Target string
	Dir    string
	Reason string
	Rule   string // of a Flagged one that no hook asked for, which acts on the machine of this process
	Input  *Input // set when an Execute's Target goes to a program that is already running
}

// Input is a running program's command line, and the pieces that it has been sent so far.
type Input struct {
	Program string
	Earlier []string
}

// OnFile reports whether Target is a path.
func (e Effect) OnFile() bool { return e.Kind == Read || e.Kind == Write || e.Kind == Delete }
