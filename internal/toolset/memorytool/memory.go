// Package memorytool lets the model change the notes that later sessions start with.
package memorytool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"hermes/internal/guard/secret"
	"hermes/internal/store/memory"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

//go:embed memory.md
var description string

type args struct {
	Action  string `json:"action" jsonschema:"add, replace or remove"`
	Target  string `json:"target" jsonschema:"memory, or user for facts about the user"`
	Content string `json:"content,omitempty"`
	OldText string `json:"old_text,omitempty" jsonschema:"a part of the entry to change"`
}

type result struct {
	Success bool     `json:"success"`
	Error   string   `json:"error,omitempty"`
	Target  string   `json:"target"`
	Usage   string   `json:"usage"`
	Count   int      `json:"entry_count"`
	Entries []string `json:"entries,omitempty"` // only where the model needs them to try again
}

func (r result) Failure() string { return r.Error }

// New returns the memory tool.
func New(store memory.Store, masker *secret.Masker) tool.Tool {
	return tool.New("memory", "memory", description, func(_ context.Context, env *tool.Env, args args) (tool.Call, error) {
		file, err := target(store, env.Caller, args.Target)
		if err != nil {
			return tool.Call{}, err
		}
		old, content := strings.TrimSpace(args.OldText), strings.TrimSpace(args.Content)
		switch {
		case args.Action == "add" && content != "":
			old = ""
		case args.Action == "remove" && old != "":
			content = ""
		case args.Action != "replace" || old == "" || content == "":
			return tool.Call{}, errors.New("the actions are add with content, replace with old_text and content, and remove with old_text")
		}
		if strings.Contains(masker.Mask(content), secret.Placeholder) {
			return tool.Call{}, tool.Blocked{Rule: "masked-text", Reason: "secrets are not saved in memory; say where it is kept instead"}
		}
		return tool.Call{
			Summary: strings.TrimSpace(args.Action + " " + args.Target + ": " + old + " " + content),
			Effects: []tool.Effect{{Kind: tool.Change}},
			Run: func(context.Context) (any, error) {
				entries, err := file.Edit(old, content)
				r := result{Success: err == nil, Target: args.Target, Usage: fmt.Sprintf("%d/%d characters", memory.Size(entries), file.Limit), Count: len(entries)}
				if err != nil {
					r.Error, r.Entries = err.Error(), entries
				}
				if errors.Is(err, memory.ErrFull) {
					r.Error += ". Shorten or remove a stale entry and try once more; or tell the user, as session_search can still find the fact"
				}
				return r, nil
			},
		}, nil
	})
}

func target(store memory.Store, caller turn.Caller, name string) (memory.File, error) {
	file, on := store.About(caller)
	switch {
	case name == "memory" && caller.Role != turn.Admin:
		return file, tool.Blocked{Rule: "shared-memory", Reason: "only an admin may change the shared memory; target user holds this person's own notes"}
	case name == "memory":
		file, on = store.Shared()
	case name != "user":
		return file, errors.New("target is memory or user")
	}
	if !on {
		return file, fmt.Errorf("the target %s is switched off in the memory section of config.yaml", name)
	}
	return file, nil
}
