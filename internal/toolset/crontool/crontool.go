// Package crontool is the cronjob tool.
package crontool

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/guard/inject"
	"hermes/internal/guard/secret"
	"hermes/internal/store/jobs"
	"hermes/internal/store/people"
	"hermes/internal/tool"
)

//go:embed cronjob.md
var description string

type args struct {
	Action   string   `json:"action" jsonschema:"create, list, update, pause, resume, run or remove"`
	Job      string   `json:"job_id,omitempty"`
	Prompt   *string  `json:"prompt,omitempty"`
	Schedule *string  `json:"schedule,omitempty"`
	Zone     *string  `json:"timezone,omitempty" jsonschema:"IANA name, if not the user's own"`
	Name     *string  `json:"name,omitempty"`
	Repeat   *int     `json:"repeat,omitempty" jsonschema:"how many runs; 0 for ever"`
	Deliver  *string  `json:"deliver,omitempty" jsonschema:"origin, local, all, PLATFORM or PLATFORM:CHAT, with commas between"`
	Skills   []string `json:"skills,omitempty"`
	Skill    string   `json:"skill,omitempty"`
	Model    *struct {
		Provider *string `json:"provider,omitempty"`
		Model    *string `json:"model,omitempty"`
	} `json:"model,omitempty"`
	Script      *string  `json:"script,omitempty"`
	NoAgent     *bool    `json:"no_agent,omitempty"`
	ContextFrom []string `json:"context_from,omitempty" jsonschema:"jobs whose last output it gets"`
	Toolsets    []string `json:"enabled_toolsets,omitempty"`
	Workdir     *string  `json:"workdir,omitempty"`
}

// Desk is the profile's jobs.
type Desk interface {
	JobEditor(author *people.Author) jobs.Editor
	Overviews(list ...*jobs.Job) ([]jobs.Overview, error)
}

type result struct {
	Success bool            `json:"success"`
	Jobs    []jobs.Overview `json:"jobs"`
	Warning string          `json:"warning,omitempty"`
}

func given(list []string) *[]string {
	if list == nil {
		return nil
	}
	return &list
}

func (a args) change() jobs.Change {
	if a.Skill != "" {
		a.Skills = append([]string{a.Skill}, a.Skills...)
	}
	change := jobs.Change{
		Name: a.Name, Prompt: a.Prompt, Schedule: a.Schedule, Zone: a.Zone, Deliver: a.Deliver, Script: a.Script, Workdir: a.Workdir,
		Skills: given(slices.Compact(a.Skills)), ContextFrom: given(a.ContextFrom), Toolsets: given(a.Toolsets), Repeat: a.Repeat, NoAgent: a.NoAgent,
	}
	if a.Model != nil {
		change.Model, change.Provider = a.Model.Model, a.Model.Provider
	}
	return change
}

// New returns the tool.
func New(desk Desk, masker *secret.Masker) tool.Tool {
	t := tool.New("cronjob", "cronjob", description, func(_ context.Context, env *tool.Env, args args) (tool.Call, error) {
		if !slices.Contains(strings.Fields("create list update pause resume run remove"), args.Action) {
			return tool.Call{}, fmt.Errorf("there is no action %q", args.Action)
		}
		summary := strings.TrimSpace(args.Action + " " + args.Job + " " + *cmp.Or(args.Schedule, new("")))
		if args.Prompt != nil {
			if hit, found := inject.Scan(*args.Prompt); found {
				return tool.Call{}, tool.Blocked{Rule: "injection", Reason: "the prompt was refused, because " + hit.Reason}
			}
			args.Prompt = new(masker.Mask(*args.Prompt))
			summary += ": " + *args.Prompt
		}
		return tool.Call{Summary: summary, Effects: []tool.Effect{{Kind: tool.Change}}, Run: func(context.Context) (any, error) {
			editor := desk.JobEditor(new(env.Author()))
			list, err := act(editor, args)
			if err != nil {
				return nil, err
			}
			overviews, err := desk.Overviews(list...)
			for i := range overviews {
				overviews[i].Prompt = fmt.Sprintf("%.500s", overviews[i].Prompt)
			}
			return result{true, overviews, jobs.Book{Home: editor.Config.Home}.Warning()}, err
		}}, nil
	})
	t.OnDemand = true
	return t
}

func act(editor jobs.Editor, args args) (_ []*jobs.Job, err error) {
	var job *jobs.Job
	switch args.Action {
	case "list":
		return editor.List()
	case "create":
		job, err = editor.Create(args.change())
	case "update":
		job, err = editor.Edit(args.Job, args.change())
	case "remove":
		_, err = editor.Act(args.Action, args.Job)
		return nil, err
	default:
		job, err = editor.Act(args.Action, args.Job)
	}
	return []*jobs.Job{job}, err
}
