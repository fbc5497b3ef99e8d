package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/profile/subcommand"
	"hermes/internal/store/pause"
	"hermes/internal/store/session"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

func (r *request) newSession(ctx context.Context) (string, error) {
	if err := r.switchTo(ctx, "", "new_session"); err != nil {
		return "", err
	}
	r.profile.Hooks.Tell(ctx, hook.OnSessionReset, hook.In(r.Session(), r.input.Caller))
	if r.args != "" {
		if _, err := r.title(ctx); err != nil {
			return "", err
		}
	}
	return "Started session " + r.Session() + ".", nil
}

// undoTurn holds the session's lock, since another process may be in the middle of that turn.
func (r *request) undoTurn() (turn.Message, error) {
	unlock, err := r.profile.Sessions.Lock(r.Session())
	if err != nil {
		return turn.Message{}, err
	}
	defer unlock()
	return r.profile.Sessions.Undo(r.Session())
}

func (r *request) undo(context.Context) (string, error) {
	first, err := r.undoTurn()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Undid the turn %.80q. What its tools did stays done.", first.Text), nil
}

func (r *request) retry(context.Context) (string, error) {
	if r.opening.Shared { // it may be a member's, and would run with this caller's rights
		return "", errors.New("where several people talk, /undo the turn and send the message again")
	}
	first, err := r.undoTurn()
	r.send("")
	r.then.Attached, r.then.Images = first.Text, first.Images
	return "", err
}

func (r *request) title(context.Context) (string, error) {
	sessions := r.profile.Sessions
	if r.args != "" {
		if err := sessions.Create(r.current().Opening(r.input.Caller)); err != nil {
			return "", err
		}
		if err := sessions.Rename(r.Session(), r.profile.agent.Masker.Mask(r.args)); err != nil {
			return "", err
		}
	}
	title, err := sessions.Title(r.Session())
	return "Title: " + cmp.Or(title, "none yet"), err
}

func (r *request) resume(ctx context.Context) (string, error) {
	if word, _ := subcommand.FirstWord(r.input.Text); strings.EqualFold(word, "/resume") && slices.Contains([]string{"", "all", "--all"}, r.args) && pause.Check(r.profile.Config.Home) != nil {
		return r.resumeWork(ctx)
	}
	if r.args == "" {
		sessions, err := r.profile.Sessions.List(session.Scope{}, "", 10)
		lines := []string{"Carry on in one with /resume ID or /resume TITLE."}
		for _, summary := range sessions {
			lines = append(lines, summary.ID+"  "+summary.Title)
		}
		return strings.Join(lines, "\n"), err
	}
	id, err := r.profile.Sessions.Resumable(r.args)
	if err == nil && id != r.Session() {
		err = r.switchTo(ctx, id, "resumed_other")
	}
	if err != nil {
		return "", err
	}
	return "Resumed session " + id + ".", nil
}

func (r *request) branch(ctx context.Context) (string, error) {
	from, to := r.Session(), r.profile.NewSessionID()
	if err := r.profile.Sessions.Branch(from, to); err != nil {
		return "", err
	}
	if err := r.switchTo(ctx, to, "branched"); err != nil {
		return "", err
	}
	title, err := r.title(ctx)
	return "Carrying on in session " + to + ", a copy of " + from + ". " + title, err
}

func (r *request) compress(ctx context.Context) (string, error) {
	turns, topic := 0, r.args
	if words := strings.Fields(r.args); len(words) > 0 && len(words) <= 2 && words[0] == "here" {
		var err error
		if turns, err = strconv.Atoi(append(words, "2")[1]); err != nil || turns < 1 {
			return "", errors.New("usage: /compress here [N], where N turns, from 1, stay as they are")
		}
		topic = ""
	}
	var report []string
	err := r.current().Compress(ctx, r.input.Caller, turns, topic, func(event turn.Event) { report = append(report, event.Text) })
	return strings.Join(report, "\n"), err
}
