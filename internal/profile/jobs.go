package profile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
	"hermes/internal/profile/subcommand"
	"hermes/internal/store/jobs"
	"hermes/internal/store/outbox"
	"hermes/internal/store/pause"
	"hermes/internal/store/people"
	"hermes/internal/store/skills"
	"hermes/internal/tool"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/turn"
)

// JobDesk is a profile's scheduled jobs. It needs neither a model nor a host.
type JobDesk struct {
	Config *config.Config
	*Stores
}

// JobEditor returns the editor for an author, or for the owner at the terminal.
func (d JobDesk) JobEditor(author *people.Author) jobs.Editor {
	return jobs.Editor{Config: d.Config, Author: author, Check: d.check}
}

// check refuses now what would fail at every run.
func (d JobDesk) check(job *jobs.Job) error {
	in, _, err := d.Mail()
	if err != nil {
		return err
	}
	_, err = sendtool.Directory{Config: d.Config, Inbox: in}.ResolveAll(string(job.Deliver), job.OriginChat())
	for _, name := range job.Skills {
		_, missing := skills.NewLibrary(d.Config).Find(name)
		err = errors.Join(err, missing)
	}
	if len(job.Toolsets) > 0 {
		unknown, _ := unknownToolsets(d.Config, tool.Selection{Enabled: job.Toolsets, Custom: d.Config.CustomToolsets}) // only Disabled can fail
		for _, name := range unknown {
			err = errors.Join(err, fmt.Errorf("there is no toolset %q; `hermes tools list` shows them", name))
		}
	}
	return errors.Join(err, provider.CheckName(d.Config, string(job.Provider)))
}

// Overviews joins jobs with their last runs.
func (d JobDesk) Overviews(list ...*jobs.Job) ([]jobs.Overview, error) {
	runs, runsErr := jobs.OpenRuns(d.DB)
	box, boxErr := outbox.Open(d.DB)
	overviews, err := []jobs.Overview{}, errors.Join(runsErr, boxErr)
	for i := 0; i < len(list) && err == nil; i++ {
		var overview jobs.Overview
		overview, err = runs.Overview(list[i], box)
		overviews = append(overviews, overview)
	}
	return overviews, err
}

// History returns the newest runs of a job, or of all, each with what stands between its report and its chats.
func (d JobDesk) History(id string, limit int) ([]jobs.Run, error) {
	history, historyErr := jobs.OpenRuns(d.DB)
	box, boxErr := outbox.Open(d.DB)
	runs, err := history.Latest(id, limit)
	err = errors.Join(historyErr, boxErr, err)
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i].Undelivered, err = jobs.Delivery(runs[i], box)
	}
	return runs, err
}

// Describe is Overviews for people.
func (d JobDesk) Describe(list ...*jobs.Job) (string, error) {
	overviews, err := d.Overviews(list...)
	var parts []string
	for _, overview := range overviews {
		parts = append(parts, overview.String())
	}
	if len(list) == 0 {
		parts = append(parts, "There are no jobs.")
	}
	return strings.TrimSpace(strings.Join(append(parts, jobs.Book{Home: d.Config.Home}.Warning()), "\n")), err
}

const cronUsage = `[list | add "SCHEDULE" PROMPT | edit JOB schedule|prompt|name|deliver VALUE | pause|resume|run|remove JOB]`

func (r *request) cron(context.Context) (string, error) {
	caller, desk := r.input.Caller, JobDesk{r.profile.Config, r.profile.Stores}
	editor := desk.JobEditor(new(r.current().Current().ToolsOf(caller).Author(caller, r.input.Origin)))
	action, rest := subcommand.FirstWord(r.args)
	name, rest := subcommand.FirstWord(rest)
	var job *jobs.Job
	var err error
	switch action = strings.ToLower(action); {
	case action == "" || action == "list":
		list, err := editor.List()
		if err != nil {
			return "", err
		}
		return desk.Describe(list...)
	case (action == "add" || action == "create") && rest != "":
		job, err = editor.Create(jobs.Change{Schedule: &name, Prompt: new(r.profile.Mask(rest))})
	case action == "edit":
		field, value := subcommand.FirstWord(rest)
		value = r.profile.Mask(value)
		job, err = editor.Edit(name, map[string]jobs.Change{
			"schedule": {Schedule: new(strings.Trim(value, `"'“”`))}, "prompt": {Prompt: &value}, "name": {Name: &value}, "deliver": {Deliver: &value},
		}[field])
	case slices.Contains([]string{"pause", "resume", "run", "remove"}, action) && name != "":
		if job, err = editor.Act(action, strings.TrimSpace(name+" "+rest)); err == nil && action == "remove" {
			return "Removed " + job.Title() + ".", nil
		}
	default:
		err = errors.New("usage: /cron " + cronUsage)
	}
	if err != nil {
		return "", err
	}
	return desk.Describe(job)
}

// Pause throws the switch that stops unattended work, or lifts it, and says how things then stand.
func Pause(home config.Home, on, all bool, by turn.Caller) (reply string, err error) {
	scope := map[bool]string{true: "every profile", false: "profile " + home.Profile}[all]
	switch {
	case on:
		reply = "Paused " + scope + ": jobs, goals, sub-agents, kanban workers, webhooks and the curator stop now, and none starts. People are still answered."
		err = pause.Set(home, all, by.ID+" on "+by.Surface)
	case all:
		reply, err = "Resumed every profile.", pause.Lift(home, true)
	case pause.Check(home) == nil:
		reply = "Profile " + home.Profile + " was not paused."
	default:
		if reply, err = "Resumed "+scope+".", pause.Lift(home, false); err == nil {
			err = pause.Check(home)
		}
	}
	if err != nil {
		return "", err
	} else if !all && by.Surface != "cli" { // the other profiles are no business of a chat's
		return reply, nil
	}
	homes, err := config.Profiles{Root: home.Root}.List()
	var others []string // that are not as was asked
	for _, other := range homes {
		if paused := pause.Check(other) != nil; paused != on {
			others = append(others, other.Profile)
		}
	}
	if list := strings.Join(others, ", "); list != "" && on {
		reply += " These go on, unless you add --all: " + list + "."
	} else if list != "" {
		reply += " These have a pause of their own, which stays: " + list + "."
	}
	return reply, err
}

func (r *request) pauseWork(context.Context) (string, error)  { return r.switchPause(true) }
func (r *request) resumeWork(context.Context) (string, error) { return r.switchPause(false) }

func (r *request) switchPause(on bool) (string, error) {
	home, all := r.profile.Config.Home, strings.TrimLeft(r.args, "-—") == "all"
	switch {
	case !all && r.args != "":
		return "", errors.New("usage: /pause [all], /unpause [all]")
	case all && home.Profile != config.DefaultProfile && r.input.Caller.Surface != "cli":
		return "", errors.New("only an admin of the default profile may switch every profile")
	}
	return Pause(home, on, all, r.input.Caller)
}
