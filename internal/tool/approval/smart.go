package approval

import (
	"context"
	_ "embed"
	"encoding/json"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

//go:embed smart.md
var smartPrompt string

const (
	adviceApprove = "APPROVE"
	adviceDeny    = "DENY"

	maxAdvised = 8000 // bytes; a longer action goes to a person whole, not to a model in part
)

// Adviser is a metered model.
type Adviser interface {
	Complete(ctx context.Context, call route.Call) (llm.Reply, error)
}

// advise returns the model's whole answer. Anything but the one word leaves it to a person.
func (a *Approver) advise(ctx context.Context, env *tool.Env, r request) (string, error) {
	if len(r.action) > maxAdvised {
		return "", nil
	}
	record, err := json.Marshal(struct {
		Action    string `json:"action"`
		Host      string `json:"host"`
		Directory string `json:"directory,omitempty"`
		Flagged   string `json:"flagged_because"`
	}{r.action, r.host, r.dir, r.reasons()})
	if err != nil {
		return "", err
	}
	reply, err := a.Adviser.Complete(ctx, route.Call{Session: env.Session, Task: "approval", Request: llm.Request{
		System:   smartPrompt,
		Messages: []turn.Message{{From: turn.User, Text: a.Masker.MaskJSON(string(record))}},
	}})
	if err != nil {
		return "", err
	}
	return strings.ToUpper(strings.Trim(reply.Message.Text, " \n.*`\"")), nil
}
