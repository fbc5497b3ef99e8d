package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/store/outbox"
	"hermes/internal/store/pause"
	"hermes/internal/store/people"
	"hermes/internal/tool"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/turn"
)

// Errand is work that nobody watches: a fresh session that runs with its authors' lowest current role and
// no tool that one of them lacked, within a time limit and the job budget, and only while it is not paused.
type Errand struct {
	*Chat
	// Context ends at the time limit or a pause, with that as its cause.
	Context context.Context
	Caller  turn.Caller

	input agent.Input
	end   func()
}

// Outcome is what came of an errand's turn.
type Outcome struct {
	Reply   string
	Notices []string
	Usage   turn.Usage
	Calls   []turn.ToolEvent // without their results
}

// StartErrand opens one. Opening needs its Surface and Job, and no authors means the profile's owner.
// Instructions are added to the system prompt.
func (l *Live) StartErrand(ctx context.Context, opening Opening, authors []people.Author, limit time.Duration, instructions string) (*Errand, error) {
	p := l.Profile()
	defer p.Close()
	caller, err := errandCaller(p.Config, opening, authors)
	if err = cmp.Or(pause.Check(l.Home), err); err != nil {
		return nil, err
	}
	for _, author := range authors {
		if author.Tools != "" {
			opening.Only = append(opening.Only, strings.Fields(author.Tools))
		}
	}
	// Work that could make more work would never end.
	opening.Without = append(slices.Clip(opening.Without), "clarify", "cronjob")
	opening.Dir, opening.OneShot = p.overrides.Dir, true
	ctx, unguard := pause.Guard(ctx, l.Home)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it reached its time limit of %s", limit))
	e := &Errand{Context: ctx, Caller: caller, end: func() { cancel(); unguard() }}
	if e.Chat, _, err = p.Chat(ctx, opening); err != nil {
		defer e.end()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	e.input = agent.Input{Caller: caller, Instructions: instructions, Asker: nobody{l, caller}, Admitted: func() error {
		cfg, _ := l.Config()
		now, err := errandCaller(cfg, opening, authors)
		if err == nil && now.Role < caller.Role {
			err = errors.New("its author is no longer an admin")
		}
		return cmp.Or(pause.Check(l.Home), err)
	}}
	return e, nil
}

// errandCaller is the job itself while all its authors are admins. Otherwise it is the first member
// among them, whose workspace and daily budget it then uses.
func errandCaller(cfg *config.Config, opening Opening, authors []people.Author) (turn.Caller, error) {
	lowest := turn.Caller{ID: opening.Job, Surface: opening.Surface, Role: turn.Admin}
	for _, author := range authors {
		caller, err := author.Caller(cfg)
		if err != nil {
			return turn.Caller{}, err
		} else if caller.Role < lowest.Role {
			lowest = caller
		}
	}
	return lowest, nil
}

// Ask runs a turn. Text is taken as it is: no command or @ reference in it is acted on.
func (e *Errand) Ask(text string) (Outcome, error) {
	input := e.input
	input.Attached = text
	return e.ask(e.Context, input, func(turn.Event) {})
}

// ask runs a turn for whoever wants only its outcome, and reports a cancellation by its cause.
func (c *Chat) ask(ctx context.Context, input agent.Input, emit turn.Emit) (outcome Outcome, _ error) {
	err := c.Send(ctx, input, func(event turn.Event) {
		switch emit(event); event.Kind {
		case turn.EventNotice:
			outcome.Notices = append(outcome.Notices, event.Text)
		case turn.EventToolEnd:
			outcome.Calls = append(outcome.Calls, turn.ToolEvent{Name: event.Tool.Name, Summary: event.Tool.Summary, Failure: event.Tool.Failure})
		case turn.EventEnd:
			if outcome.Reply = event.Text; event.Usage != nil {
				outcome.Usage = *event.Usage
			}
		}
	})
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return outcome, err
}

// Call takes one call through the gate, as if the model had made it.
func (e *Errand) Call(name, arguments string) (tool.Outcome, error) {
	if err := cmp.Or(e.ready(e.Context, e.input), e.input.Admitted()); err != nil {
		return tool.Outcome{}, err
	}
	outcome, err := e.current().Call(e.Context, e.input, turn.ToolCall{ID: "job", Name: name, Arguments: arguments}, func(turn.Event) {})
	return outcome, e.profile.agent.Masker.Error(cmp.Or(context.Cause(e.Context), err))
}

// Read reads a file on the profile's host, within the errand's reach.
func (e *Errand) Read(name string) ([]byte, error) { return e.Fetch(e.Context, e.input, name) }

// Letters makes a reply into its text and the files that it names, for each of some chats.
func (e *Errand) Letters(reply string, chats []outbox.Address) (letters []*outbox.Letter) {
	if len(chats) == 0 {
		return nil
	}
	message := sendtool.Parse(reply)
	var files []outbox.File
	if err := message.Check(); err != nil {
		message.Paths, message.Text = nil, message.Text+"\n\n⚠ "+err.Error()
	}
	for _, name := range message.Paths {
		if data, err := e.Read(name); err != nil {
			message.Text += fmt.Sprintf("\n\n⚠ `%s` was not sent: %v", name, err)
		} else {
			files = append(files, message.File(name, data))
		}
	}
	for _, to := range chats {
		if message.Text != "" {
			letters = append(letters, &outbox.Letter{Address: to, Text: message.Text})
		}
		for _, file := range files {
			letters = append(letters, &outbox.Letter{Address: to, File: file})
		}
	}
	return letters
}

// Close ends the errand's processes and its session.
func (e *Errand) Close() error {
	defer e.end()
	return e.Chat.Close(e.opening.Surface + "_complete")
}

// nobody answers for an errand, as approvals.cron_mode says.
type nobody struct {
	live   *Live
	caller turn.Caller
}

func (n nobody) Approve(context.Context, turn.Approval) (turn.Answer, error) {
	answer := turn.Answer{By: "approvals.cron_mode"}
	if cfg, _ := n.live.Config(); cfg.Approvals.CronMode == "approve" && n.caller.Role == turn.Admin {
		answer.Decision = turn.Once
		return answer, nil
	}
	return answer, errors.New("nobody watches this job; an admin can list the command in command_allowlist, or set approvals.cron_mode: approve")
}

func (nobody) Clarify(context.Context, string, []string) (string, error) {
	return "", errors.New("nobody watches this job")
}
