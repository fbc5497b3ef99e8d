package profile

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"hermes/internal/turn"
)

func (r *request) status(context.Context) (string, error) {
	conversation := r.current()
	setup := conversation.Current()
	title, err := r.profile.Sessions.Title(conversation.ID)
	r.mu.Lock()
	defer r.mu.Unlock()
	approvals, state := r.profile.Config.Approvals.Mode, "idle"
	if r.yolo {
		approvals = "off (YOLO)"
	}
	if r.stop != nil {
		state = fmt.Sprintf("working, with %d messages queued", len(r.queue))
	}
	endpoint := setup.Model.Endpoint()
	return fmt.Sprintf("Session:   %s (%s)\nProfile:   %s\nModel:     %s (%s)\nHost:      %s\nApprovals: %s\nState:     %s",
		conversation.ID, cmp.Or(title, "no title yet"), r.profile.Config.Home.Profile, endpoint.Model, endpoint.Provider,
		setup.Start.Host.Name(), approvals, state), err
}

func (r *request) stopWork(context.Context) (string, error) {
	if r.input.Caller.Role == turn.Admin || !r.opening.Shared {
		if _, err := r.haltGoal("paused by /stop"); err != nil {
			return "", err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop != nil {
		dropped := len(r.queue) + len(r.conversation.Unheard())
		r.queue = nil
		r.stop()
		if dropped > 0 {
			return fmt.Sprintf("Stopping, and dropping %d queued messages.", dropped), nil
		}
		return "Stopping.", nil
	}
	caller := r.input.Caller
	jobs := r.conversation.Running(func(owner turn.Caller) bool { return owner == caller || caller.Role == turn.Admin })
	for _, job := range jobs {
		job.Kill()
	}
	return fmt.Sprintf("No turn is running. Ended %d background processes.", len(jobs)), nil
}

func (r *request) enqueue(context.Context) (string, error) {
	r.send(r.args)
	return "", nil
}

func (r *request) steer(context.Context) (string, error) {
	if r.send(r.args); !r.Steer(*r.then) {
		return "", nil
	}
	r.then = nil
	return "The model will read that at its next step.", nil
}

func (r *request) toggleYolo(context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.yolo = !r.yolo; r.yolo {
		return "YOLO is on from the next turn: risky actions run without asking. Hardline rules and path limits still hold.", nil
	}
	return "YOLO is off from the next turn.", nil
}

func (r *request) listTools(context.Context) (string, error) {
	tools := r.current().Current().ToolsOf(r.input.Caller)
	var lines []string
	for _, toolset := range tools.Toolsets() {
		var names []string
		for _, t := range tools {
			if t.Toolset == toolset {
				names = append(names, t.Name)
			}
		}
		lines = append(lines, toolset+": "+strings.Join(names, ", "))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No tools are on."), nil
}

func (r *request) showProfile(context.Context) (string, error) {
	return "Profile: " + r.profile.Config.Home.Profile, nil
}
