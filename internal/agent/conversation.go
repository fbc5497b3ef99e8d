package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"hermes/internal/agent/prompt"
	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/host"
	"hermes/internal/llm/route"
	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
	"hermes/internal/store/usage"
	"hermes/internal/tool"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

// Agent is what the conversations of one profile share.
type Agent struct {
	Summariser  *route.Chain // nil for the conversation's own model
	Titler      *route.Chain // nil unless the user named a model for titles
	Gate        *tool.Gate
	Hooks       *hook.Set
	Sessions    *session.Store
	Log         *slog.Logger
	Masker      *secret.Masker
	Location    *time.Location
	Compression config.Compression
	// Soul loads the profile's persona, and MaxContextChars bounds each instruction file.
	Soul            func(notice func(string)) string
	MaxContextChars int
	// Notes returns the parts of a new system prompt that come from what the profile has learnt.
	Notes func(caller turn.Caller, os string, tools tool.Set, notice func(string)) []string
}

// Setup is what a conversation gets from its profile's settings.
type Setup struct {
	*Agent
	Model       *route.Chain
	Personality string // added to the system prompt
	Tools       tool.Set
	MemberTools tool.Set // those of Tools that a member may call
	// Start is where an admin's tools run, and OpenWorkspace opens where a member's do.
	Start         Place
	OpenWorkspace func(ctx context.Context, member turn.Caller) (Place, error)
	// HostNames are the hosts that a call may name, and OpenHost opens one.
	HostNames []string
	OpenHost  func(ctx context.Context, name string) (Place, error)
	// Checkpoints, if set, returns the tool.Env.Checkpoint of one turn.
	Checkpoints func() func(context.Context, *tool.Env, []tool.Effect)
	// Cache finds the folder on Start's host for files that come from outside.
	Cache func(context.Context) (string, error)
	// Describe, if set, puts a question about a picture to a model that sees it in Model's place.
	Describe func(ctx context.Context, image turn.Image, question string) (string, error)
	// MaxTurns is how many model calls a turn may make.
	MaxTurns int
	// ReviewEvery is how many turns pass between reviews for memory; 0 for none.
	ReviewEvery int
}

// Conversation is one session, with its tools and its callers' shells. It runs one turn at a time.
type Conversation struct {
	Setup
	ID      string
	Source  string
	NoRules bool   // leave out SOUL.md and the context files
	Job     string // the job that this is a run of, if any
	Parent  string // the session that this is a sub-agent of, if any
	// Shared says that several people talk here, so that the prompt is the same for all and tells of none.
	Shared bool
	// Instructions are the surface's addition to the system prompt.
	Instructions string
	// Follow, if set, is called before each round of tool calls, and may call Become.
	Follow func(context.Context) error

	setupMu sync.Mutex
	seats   map[turn.Caller]*seat
	began   bool

	turns       int
	reviews     sync.WaitGroup
	reviewing   context.Context
	stopReviews context.CancelFunc

	steeringMu sync.Mutex
	steering   []Input
}

// Input is what a surface hands in to start a turn.
type Input struct {
	Caller turn.Caller
	Origin turn.Origin
	Text   string // what the caller typed
	// Attached follows Text as it is: piped input, say. No command or @ reference in it is acted on.
	Attached string
	Images   []turn.Image
	Asker    turn.Asker // nil when nobody can be asked
	Yolo     bool
	Watched  bool // the surface shows a call's output as it comes, and its changes to files
	// Instructions are added to the system prompt, which is rebuilt whenever they change.
	Instructions string
	// Admitted, if set, says why the caller no longer has their role. That ends the turn before its next call.
	Admitted func() error
	// Stored, if set, runs in the transaction that stores the message.
	Stored func(*statedb.Tx)
	// Observe, if set, hears of the turn's start, its steps and its end.
	Observe func(event string, about hook.Gateway)
	// Pursue takes the next step toward the session's goal, and has no text.
	Pursue bool
	// Resume goes on with the session's last turn, which a restart cut off, and stores no message.
	Resume bool
}

func (input Input) joined(references string) string {
	parts := []string{input.Text, input.Attached, references}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// run is one turn.
type run struct {
	*Conversation
	*seat
	input    Input
	tools    tool.Set // what the caller may call
	emit     turn.Emit
	env      *tool.Env
	system   string
	specs    []turn.ToolSpec
	usage    turn.Usage
	progress progress
	transcript
	cannotFit bool
	isFirst   bool
}

// Run takes one turn. The reply is in the last event; the error is there too.
func (c *Conversation) Run(ctx context.Context, input Input, emit turn.Emit) error {
	emit(turn.Event{Kind: turn.EventStart, Session: c.ID})
	emit = maskEvents(c.Masker, emit)
	r := &run{Conversation: c, input: input, emit: emit}
	var reply string
	err := c.Contain(func() (err error) {
		reply, err = r.take(c.Charge(ctx, input.Caller), input)
		return err
	})
	err = c.Masker.Error(errors.Join(err, c.Sessions.Flush()))
	if c.Sessions.IndexDamaged() {
		r.notice("the search index is damaged; messages are still saved, and `hermes sessions repair` rebuilds it")
	}
	end := turn.Event{Kind: turn.EventEnd, Session: c.ID, Text: reply, Usage: &r.usage}
	interrupted := err != nil && ctx.Err() != nil
	switch {
	case err == nil:
		// Whatever the reply claims, the caller hears of what was left failing.
		for _, outcome := range r.progress.standing {
			r.notice("the last call to this tool failed: " + describe(outcome))
		}
	case interrupted:
		end.Error = "interrupted"
		c.Log.Info("turn interrupted", "session", c.ID)
	default:
		end.Error = err.Error()
		c.Log.Error("turn failed", "session", c.ID, "error", err)
	}
	emit(end)
	if r.env != nil {
		r.tellEnd(ctx, reply, err == nil, interrupted)
	}
	if err == nil && r.env != nil {
		r.review()
		if err := c.Sessions.IndexSome(); err != nil {
			c.Log.Warn("indexing for search failed", "session", c.ID, "error", err)
		}
	}
	return err
}

// Contain turns a panic into an error, so that it harms no other turn of the process.
func (a *Agent) Contain(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the turn crashed, which is a bug in hermes; errors.log has the details: %v", cause)
			a.Log.Error("panic", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	return step()
}

// Charge puts the model calls under ctx on this conversation's account.
func (c *Conversation) Charge(ctx context.Context, caller turn.Caller) context.Context {
	return route.WithAccount(ctx, usage.Account{Session: c.ID, User: caller.ID + "@" + caller.Surface, Job: c.Job, Member: caller.Role != turn.Admin})
}

func (r *run) take(ctx context.Context, input Input) (string, error) {
	unlock, err := r.Sessions.Lock(r.ID)
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := r.load(); err != nil {
		return "", err
	}
	r.isFirst = len(r.messages) == 0
	for _, call := range unanswered(r.messages) {
		result := turn.Message{From: turn.Tool, CallID: call.ID, ToolName: call.Name, Text: outcomeUnknown}
		if err := r.commit(result); err != nil {
			return "", err
		}
		r.notice("an earlier " + call.Name + " call was cut off and its outcome is unknown; it is not run again")
	}

	if input.Resume {
		return r.resume(ctx)
	}

	input = r.inWords(ctx, input)
	// The message is stored even if the host cannot be reached.
	references, unready := r.prepare(ctx, input)
	message := turn.Message{From: turn.User, Text: input.joined(references), Images: input.Images, Time: time.Now()}
	if masked := r.Masker.Mask(message.Text); masked != message.Text {
		message.Text = masked
		r.notice("a secret in your message was hidden from the model; to let commands use one, put it in .env and name it in terminal.env_passthrough")
	}
	opening := r.Opening(input.Caller)
	if err := errors.Join(unready, r.Sessions.BeginTurn(opening, &message, input.Stored)); err != nil {
		return "", err
	}
	r.remember(message)
	r.Log.Info("turn started", "session", r.ID, "source", r.Source, "model", opening.Model)
	if r.isFirst && r.Titler != nil {
		defer r.title(ctx, message.Text)()
	}
	return r.loop(ctx)
}

// prepare readies the turn's tools, and returns what the input's @ references stand for, and what hooks add.
func (r *run) prepare(ctx context.Context, input Input) (references string, err error) {
	if err := r.settle(ctx, input.Caller); err != nil {
		return "", err
	}
	r.equip(input)
	references, err = r.references(ctx, input.Text)
	if recalled := r.recall(ctx); recalled != "" {
		references = strings.TrimSpace(references + "\n\n" + recalled)
	}
	if r.Shared && input.Caller.Role != turn.Admin { // the system prompt tells of the admins' place
		references = strings.TrimSpace("[From a member, who has fewer tools, and works in " + r.Dir + "]\n\n" + references)
	}
	return references, err
}

func (r *run) equip(input Input) {
	r.env = &tool.Env{
		Session: r.ID, Caller: input.Caller, Origin: input.Origin, Asker: input.Asker, Shell: r.shell,
		Yolo: input.Yolo, Watched: input.Watched, Granted: r.granted, Notice: r.notice, NamedShell: r.namedShell, Deposit: r.deposit, Keep: r.keep,
	}
	if r.Checkpoints != nil && input.Caller.Role == turn.Admin { // git runs outside a member's sandbox
		r.env.Checkpoint = r.Checkpoints()
	}
}

const outcomeUnknown = `{"error":"interrupted, outcome unknown: check what happened before running it again"}`

// unanswered returns the calls that a crash left without results.
func unanswered(messages []turn.Message) []turn.ToolCall {
	var answered []string
	for _, message := range slices.Backward(messages) {
		if message.From != turn.Tool {
			return slices.DeleteFunc(slices.Clone(message.Calls), func(call turn.ToolCall) bool { return slices.Contains(answered, call.ID) })
		}
		answered = append(answered, message.CallID)
	}
	return nil
}

func (r *run) commitOutcome(ctx context.Context, outcome tool.Outcome) error {
	r.progress.observe(outcome)
	text := outcome.Result
	for _, file := range r.hints(ctx, outcome) {
		text += "\n\n" + r.Masker.Mask(file.String())
	}
	// The directory goes first: a result that tells of a cd must never outlive the move itself.
	return errors.Join(r.saveDir(), r.commit(turn.Message{From: turn.Tool, CallID: outcome.Call.ID, ToolName: outcome.Call.Name, Text: text}))
}

func (r *run) notice(text string) {
	r.emit(turn.Event{Kind: turn.EventNotice, Text: text})
}

func (r *run) reader(files host.FS) prompt.Reader {
	return prompt.Reader{FS: files, MaxChars: r.MaxContextChars, Notice: r.notice}
}

// Opening describes the conversation's session, in case caller is the one to create it.
func (c *Conversation) Opening(caller turn.Caller) session.Opening {
	return session.Opening{ID: c.ID, Source: c.Source, Parent: c.Parent, UserID: caller.ID, Model: c.Model.Endpoint().Model}
}

// Close ends the conversation's processes, and marks its session as ended if there is a reason.
func (c *Conversation) Close(reason string) error {
	c.endReviews()
	err := c.vacate()
	if !c.began || reason == "" {
		return err
	}
	if c.Parent == "" {
		c.Hooks.Tell(context.Background(), hook.OnSessionFinalize, hook.Session{SessionID: c.ID, TaskID: c.ID, Platform: c.Source, Reason: reason})
	}
	return errors.Join(err, c.Sessions.End(c.ID, reason))
}
