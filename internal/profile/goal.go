package profile

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/agent"
	"hermes/internal/guard/quote"
	"hermes/internal/store/pause"
	"hermes/internal/turn"
)

//go:embed goal_judge.md
var judgePrompt string

const goalKey = "goal"

// goal is what a session works toward by itself. It is kept with the session.
type goal struct {
	Text   string
	Owner  turn.Caller // only their turns lead on to another
	Turns  int         // taken for it since it was set or resumed
	Halted string      // why it does not go on; blank while it does
}

func (g goal) active() bool { return g.Text != "" && g.Halted == "" }

func (p *Profile) goal(session string) (g goal, err error) {
	stored, err := p.Sessions.State(session, goalKey)
	if err == nil && stored != "" {
		err = json.Unmarshal([]byte(stored), &g)
	}
	return g, err
}

// changeGoal is the one way to write it, since /goal works while a turn for it runs.
func (r *request) changeGoal(change func(*goal)) (goal, error) {
	r.goalMu.Lock()
	defer r.goalMu.Unlock()
	g, err := r.profile.goal(r.Session())
	before := g
	if change(&g); err != nil || g == before {
		return g, err
	}
	encoded, _ := json.Marshal(g) // only strings and numbers
	return g, r.profile.Sessions.SetState(r.Session(), goalKey, string(encoded))
}

// haltGoal stops a goal that is active, and reports whether there was one.
func (r *request) haltGoal(why string) (halted bool, err error) {
	_, err = r.changeGoal(func(g *goal) {
		if halted = g.active(); halted {
			g.Halted = why
		}
	})
	return halted, err
}

// Pursues reports whether the session has a goal of the caller's that is to go on.
func (c *Chat) Pursues(caller turn.Caller) bool {
	p := c.newest()
	defer p.Close()
	g, err := p.goal(c.Session())
	return err == nil && g.active() && g.Owner.ID == caller.ID && g.Owner.Surface == caller.Surface
}

// HaltGoal pauses the session's goal, if it has one.
func (c *Chat) HaltGoal(why string) error {
	r := &request{Chat: c, profile: c.newest()}
	defer r.profile.Close()
	_, err := r.haltGoal(why)
	return err
}

func (r *request) setGoal(context.Context) (string, error) {
	word := strings.ToLower(r.args)
	starts := !slices.Contains([]string{"", "status", "pause", "clear"}, word)
	if err := pause.Check(r.profile.Config.Home); starts && err != nil {
		return "", err
	}
	g, err := r.changeGoal(func(g *goal) {
		switch {
		case word == "clear":
			*g = goal{}
		case word == "pause" && g.active():
			g.Halted = "paused"
		case word == "resume" && g.Text != "":
			// Who resumes it gets no more rights than who wrote it.
			*g = goal{Text: g.Text, Owner: turn.Caller{ID: r.input.Caller.ID, Surface: r.input.Caller.Surface, Role: min(g.Owner.Role, r.input.Caller.Role)}}
		case starts && word != "resume":
			*g = goal{Text: r.profile.Mask(r.args), Owner: r.input.Caller}
		}
	})
	if g.Text == "" || err != nil {
		return "There is no goal. Set one with /goal TEXT.", err
	}
	if starts && !r.opening.Stepwise {
		r.then = pursuit(r.input)
	}
	return fmt.Sprintf("Goal (%s, %d of %d turns): %s", cmp.Or(g.Halted, "active"), g.Turns, r.profile.Config.Goals.MaxTurns, g.Text), nil
}

// pursuit is the input that goes on from one of the same caller's.
func pursuit(input agent.Input) *agent.Input {
	input.Text, input.Attached, input.Images, input.Stored, input.Resume, input.Pursue = "", "", nil, nil, false, true
	return &input
}

// pursue takes one step toward the goal: it asks the judge, and then runs a turn or says why not.
func (r *request) pursue(ctx context.Context, input agent.Input) error {
	ctx, unguard := pause.Guard(ctx, r.profile.Config.Home)
	defer unguard()
	g, err := r.profile.goal(r.Session())
	if err != nil || !g.active() {
		return r.answer("", err)
	}
	input.Caller.Role = min(input.Caller.Role, g.Owner.Role)
	if !input.Resume {
		var halted string
		if input.Attached, halted = r.nextStep(ctx, input.Caller, g); halted != "" {
			return r.halt(ctx, halted)
		}
		// It may have been paused or replaced while the judge thought.
		now, err := r.changeGoal(func(now *goal) {
			if *now == g {
				now.Turns++
			}
		})
		if g.Turns++; err != nil || now != g {
			return r.answer("", err)
		}
	}
	admitted := input.Admitted
	input.Admitted = func() error {
		if admitted == nil {
			return pause.Check(r.profile.Config.Home)
		}
		return cmp.Or(pause.Check(r.profile.Config.Home), admitted())
	}
	return r.run(ctx, input, func(event turn.Event) {
		why := "its turn failed"
		if cause := context.Cause(ctx); errors.Is(cause, pause.ErrPaused) {
			why, event.Error = cause.Error(), cause.Error()
		} else if cause != nil || strings.Contains(event.Error, agent.ErrUnfinished.Error()) {
			why = "" // the user has cut in, or the next turn goes on from here
		}
		if event.Kind != turn.EventEnd {
			event.Error = ""
		} else if event.Error != "" && why != "" {
			if halted, _ := r.haltGoal("paused: " + why); halted { // a database that fails has failed the turn too
				event.Error += "\nThe goal is paused; /goal resume goes on."
			}
		}
		r.emit(event)
	})
}

func (r *request) halt(ctx context.Context, why string) error {
	if cause := context.Cause(ctx); errors.Is(cause, pause.ErrPaused) {
		why = "paused: " + cause.Error()
	} else if cause != nil { // the user has cut in, and the goal stays as it is
		return r.answer("", cause)
	}
	_, err := r.haltGoal(why)
	if strings.HasPrefix(why, "paused") {
		why += ". /goal resume goes on"
	}
	return r.answer("Goal "+why+".", err)
}

// nextStep returns the message for the goal's next turn, or else why there is none.
func (r *request) nextStep(ctx context.Context, caller turn.Caller, g goal) (message, halted string) {
	if ctx.Err() != nil {
		return "", "paused"
	} else if g.Turns == 0 {
		return "Work toward this goal. Say so plainly when it is reached, or if you cannot go on without me.\n\n" + g.Text, ""
	}
	verdict, reason, err := r.judge(ctx, caller, g)
	switch limit := r.profile.Config.Goals.MaxTurns; {
	case err != nil:
		return "", "paused, as its judge (auxiliary.goal_judge) failed: " + quote.OneLine(err.Error(), 300)
	case verdict == "DONE":
		return "", "reached: " + reason
	case verdict == "BLOCKED":
		return "", "paused, as it needs you: " + reason
	case g.Turns >= limit:
		return "", fmt.Sprintf("paused after %d turns (goals.max_turns)", limit)
	}
	return "[The goal is not reached yet: " + reason + ". Take the next step.]\n\n" + g.Text, ""
}

func (r *request) judge(ctx context.Context, caller turn.Caller, g goal) (verdict, reason string, err error) {
	p, conversation := r.Chat.profile, r.current()
	_, messages, err := p.Sessions.Context(conversation.ID)
	if err != nil {
		return "", "", err
	}
	last := map[turn.Speaker]string{}
	for _, message := range messages {
		last[message.From] = message.Text
	}
	model, err := p.lateModel("goal_judge")
	if err != nil {
		return "", "", err
	}
	reply := last[turn.Assistant]
	question := fmt.Sprintf("Goal:\n%s\n\nLast message:\n%s\n\nReply:\n%s", quote.Fence(g.Text), quote.Fence(fmt.Sprintf("%.1000s", last[turn.User])),
		quote.Fence(strings.ToValidUTF8(reply[max(0, len(reply)-6000):], "")))
	answer, err := p.once(conversation.Charge(ctx, caller), model, "goal_judge", caller, judgePrompt, turn.Message{From: turn.User, Text: question})
	text := strings.TrimLeft(answer.Message.Text, " \n*#`\"")
	for _, verdict := range []string{"DONE", "BLOCKED", "CONTINUE"} {
		if err == nil && len(text) >= len(verdict) && strings.EqualFold(text[:len(verdict)], verdict) {
			return verdict, quote.OneLine(strings.Trim(text[len(verdict):], " \n*:.-`\""), 300), nil
		}
	}
	return "", "", cmp.Or(err, errors.New("it gave no verdict"))
}
