// Package todotool gives the model a task list that is kept with its session.
package todotool

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"hermes/internal/store/session"
	"hermes/internal/tool"
)

//go:embed todo.md
var description string

const stateKey = "todos"

type item struct {
	ID      string `json:"id,omitempty"`
	Content string `json:"content,omitempty"`
	Status  string `json:"status,omitempty" jsonschema:"pending, in_progress, completed or cancelled"`
}

type args struct {
	Todos []item `json:"todos,omitempty"`
	Merge bool   `json:"merge,omitempty" jsonschema:"update by id instead of replacing"`
}

type result struct {
	Todos   []item         `json:"todos"`
	Summary map[string]int `json:"summary"`
}

// New returns the todo tool.
func New(sessions *session.Store) tool.Tool {
	return tool.New("todo", "todo", description, func(_ context.Context, env *tool.Env, args args) (tool.Call, error) {
		return tool.Call{
			Effects: []tool.Effect{{Kind: tool.Change}},
			Run:     func(context.Context) (any, error) { return run(sessions, env.Session, args) },
		}, nil
	})
}

func run(sessions *session.Store, id string, args args) (any, error) {
	list := []item{}
	if args.Todos == nil || args.Merge {
		stored, err := sessions.State(id, stateKey)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal([]byte(cmp.Or(stored, "[]")), &list); err != nil {
			return nil, err
		}
	}
	list, err := update(list, args.Todos)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(list)
	if err != nil {
		return nil, err
	}
	summary := map[string]int{"total": len(list)}
	for _, todo := range list {
		summary[todo.Status]++
	}
	return result{list, summary}, sessions.SetState(id, stateKey, string(encoded))
}

func update(list, changes []item) ([]item, error) {
	find := func(id string) int { return slices.IndexFunc(list, func(todo item) bool { return todo.ID == id }) }
	for _, change := range changes {
		if !slices.Contains([]string{"", "pending", "in_progress", "completed", "cancelled"}, change.Status) {
			return nil, fmt.Errorf("status %q is not one of pending, in_progress, completed, cancelled", change.Status)
		}
		if i := find(change.ID); i >= 0 {
			list[i] = item{change.ID, cmp.Or(change.Content, list[i].Content), cmp.Or(change.Status, list[i].Status)}
			continue
		}
		if change.Content == "" {
			return nil, fmt.Errorf("there is no item %q yet, so it needs content", change.ID)
		}
		for n := len(list) + 1; change.ID == "" || find(change.ID) >= 0; n++ {
			change.ID = strconv.Itoa(n)
		}
		list = append(list, item{change.ID, change.Content, cmp.Or(change.Status, "pending")})
	}
	return list, nil
}
