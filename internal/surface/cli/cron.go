package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/job/cron"
	"hermes/internal/profile"
	"hermes/internal/store/jobs"
	"hermes/internal/store/outbox"
	"hermes/internal/store/pause"
	"hermes/internal/store/presence"
	"hermes/internal/surface/gateway"
)

// withJobs adapts a command that works on the profile's jobs.
func (a *app) withJobs(run func(command *cobra.Command, desk profile.JobDesk, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		return a.withStores(func(stores *profile.Stores) error {
			return run(command, profile.JobDesk{Config: cfg, Stores: stores}, args)
		})
	}
}

func (a *app) cronCommand() *cobra.Command {
	var asJSON bool
	var limit int
	list := a.withJobs(func(_ *cobra.Command, desk profile.JobDesk, _ []string) error {
		all, err := desk.JobEditor(nil).List()
		if err != nil {
			return err
		} else if !asJSON {
			return a.showJobs(desk, all...)
		}
		overviews, err := desk.Overviews(all...)
		return errors.Join(err, json.NewEncoder(a.stdout).Encode(overviews))
	})
	history := &cobra.Command{Use: "history [JOB]", Aliases: []string{"runs"}, Short: "Show the latest runs and missed slots", Args: cobra.MaximumNArgs(1),
		RunE: a.withJobs(func(_ *cobra.Command, desk profile.JobDesk, args []string) error {
			return a.showHistory(desk, args, limit, asJSON)
		})}
	history.Flags().IntVarP(&limit, "limit", "n", 20, "show this many")
	command := &cobra.Command{Use: "cron", Short: "Schedule work for the agent, or for a script", Args: cobra.NoArgs, RunE: list}
	command.PersistentFlags().BoolVar(&asJSON, "json", false, "print list and history as JSON")
	command.AddCommand(
		&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the jobs, each with how its last run went", Args: cobra.NoArgs, RunE: list},
		a.changeJobCommand(true), a.changeJobCommand(false), history,
		&cobra.Command{Use: "status", Short: "Show whether jobs are being run", Args: cobra.NoArgs, RunE: a.withJobs(a.cronStatus)},
		&cobra.Command{Use: "tick", Short: "Run what is due, and exit", Args: cobra.NoArgs, RunE: a.withJobs(func(command *cobra.Command, desk profile.JobDesk, _ []string) error {
			err := a.runDue(command.Context(), desk, "")
			return errors.Join(err, jobs.Book{Home: desk.Config.Home}.Ticked())
		})},
	)
	for _, action := range [][2]string{{"pause", "Skip a job's slots"}, {"resume", "Schedule it again, from now"}, {"remove", "Remove a job"}, {"run", "Run a job now"}} {
		command.AddCommand(&cobra.Command{Use: action[0] + " JOB", Short: action[1], Args: cobra.ExactArgs(1), RunE: a.withJobs(a.actOnJob)})
	}
	return command
}

func (a *app) showJobs(desk profile.JobDesk, list ...*jobs.Job) error {
	text, err := desk.Describe(list...)
	fmt.Fprintln(a.stdout, plain(text))
	return err
}

func (a *app) changeJobCommand(creates bool) *cobra.Command {
	command := &cobra.Command{Use: "edit JOB", Short: "Change a job; a blank value clears a setting", Args: cobra.ExactArgs(1)}
	if creates {
		command = &cobra.Command{Use: "create SCHEDULE [PROMPT]", Aliases: []string{"add"}, Short: "Add a job", Args: cobra.RangeArgs(1, 2),
			Example: `  hermes cron create "0 9 * * 1-5" "check the disks, and report any over 85%" --deliver telegram
  hermes cron create "every 5m" --script ping.sh --no-agent --deliver all`}
	}
	var change jobs.Change
	flags := command.Flags()
	texts := map[string]**string{}
	text := func(field **string, name, usage string) {
		texts[name] = field
		flags.String(name, "", usage)
	}
	text(&change.Name, "name", "what to call it")
	text(&change.Deliver, "deliver", "where its report goes: local, all, PLATFORM or PLATFORM:CHAT, with commas between")
	text(&change.Zone, "timezone", "the `zone` of its schedule, if not the profile's")
	text(&change.Script, "script", "a `file` in the profile's scripts folder, which runs first, on this machine")
	text(&change.Workdir, "workdir", "the `folder` that it starts in")
	text(&change.Model, "model", "its own model")
	text(&change.Provider, "provider", "that model's provider")
	repeat := flags.Int("repeat", 0, "stop after this many runs; 0 for never")
	noAgent := flags.Bool("no-agent", false, "deliver what the script prints, with no model")
	skills := flags.StringSlice("skill", nil, "load these skills")
	contextFrom := flags.StringSlice("context-from", nil, "give it the last output of these jobs")
	toolsets := flags.StringSlice("toolsets", nil, "give it only these toolsets")
	var added, removed []string
	var clearSkills bool
	if !creates {
		text(&change.Schedule, "schedule", "when it runs")
		text(&change.Prompt, "prompt", "what it does")
		flags.StringSliceVar(&added, "add-skill", nil, "also load these skills")
		flags.StringSliceVar(&removed, "remove-skill", nil, "no longer load these")
		flags.BoolVar(&clearSkills, "clear-skills", false, "load none")
	}
	command.RunE = a.withJobs(func(_ *cobra.Command, desk profile.JobDesk, args []string) (err error) {
		for name, field := range texts {
			*field = ifChanged(command, name, new(flags.Lookup(name).Value.String()))
		}
		change.Repeat, change.NoAgent = ifChanged(command, "repeat", repeat), ifChanged(command, "no-agent", noAgent)
		change.Skills, change.ContextFrom, change.Toolsets = ifChanged(command, "skill", skills), ifChanged(command, "context-from", contextFrom), ifChanged(command, "toolsets", toolsets)
		var job *jobs.Job
		editor := desk.JobEditor(nil)
		if creates {
			change.Schedule, change.Prompt = &args[0], &append(args, "")[1]
			job, err = editor.Create(change)
		} else if job, err = findJob(desk, args[0]); err == nil {
			if clearSkills || len(added)+len(removed) > 0 {
				kept := slices.DeleteFunc(slices.Clone(job.Skills), func(name string) bool { return clearSkills || slices.Contains(append(added, removed...), name) })
				change.Skills = new([]string(append(kept, added...)))
			}
			job, err = editor.Edit(job.ID, change)
		}
		if err != nil {
			return err
		}
		return a.showJobs(desk, job)
	})
	return command
}

func ifChanged[T any](command *cobra.Command, flag string, value *T) *T {
	if !command.Flags().Changed(flag) {
		return nil
	}
	return value
}

func findJob(desk profile.JobDesk, name string) (*jobs.Job, error) {
	list, err := desk.JobEditor(nil).List()
	if err != nil {
		return nil, err
	}
	return jobs.Find(list, name)
}

func (a *app) actOnJob(command *cobra.Command, desk profile.JobDesk, args []string) error {
	action, home := command.Name(), desk.Config.Home
	if err := pause.Check(home); err != nil && action == "run" {
		return err
	}
	job, err := desk.JobEditor(nil).Act(action, args[0])
	switch {
	case err != nil:
		return err
	case action == "remove":
		fmt.Fprintf(a.stdout, "Removed %s.\n", plain(job.Title()))
		return nil
	case action == "run" && jobs.Book{Home: home}.Served():
		fmt.Fprintf(a.stdout, "The gateway runs %s now; `hermes -p %s cron history %s` shows how that goes.\n", plain(job.Title()), home.Profile, job.ID)
		return nil
	case action == "run":
		return a.runDue(command.Context(), desk, job.ID)
	}
	return a.showJobs(desk, job)
}

// runDue runs jobs in this process, and sends their reports unless a gateway does.
func (a *app) runDue(ctx context.Context, desk profile.JobDesk, only string) error {
	ctx, stop := a.untilSignalled(ctx)
	defer stop()
	live, err := profile.OpenLive(desk.Config.Home, a.env)
	if err != nil {
		return err
	}
	runs, err := cron.RunDue(ctx, live, only)
	err = errors.Join(err, live.Close(), a.flushOutbox(ctx, desk.Config, desk.Stores))
	for _, run := range runs {
		if output, _ := os.ReadFile(run.Output); only != "" { // the run's row says if it was not saved
			fmt.Fprint(a.stdout, plain(string(output)))
		} else {
			fmt.Fprintln(a.stdout, run.Job, run.Status)
		}
		if run.Status != jobs.OK {
			err = errors.Join(err, fmt.Errorf("job %s: %s", run.Job, run.Error))
		}
	}
	return err
}

func (a *app) flushOutbox(ctx context.Context, cfg *config.Config, stores *profile.Stores) error {
	box, err := outbox.Open(stores.DB)
	if _, served := presence.Gateway(cfg.Home); err != nil || served {
		return err
	}
	return gateway.Flush(ctx, cfg, adapters(), box)
}

func (a *app) cronStatus(_ *cobra.Command, desk profile.JobDesk, _ []string) error {
	list, err := desk.JobEditor(nil).List()
	if err != nil {
		return err
	}
	overviews, err := desk.Overviews(list...)
	var next jobs.Overview
	var active, failing int
	for _, o := range overviews {
		if !o.Next.IsZero() {
			if active++; next.ID == "" || o.Next.Before(next.Next) {
				next = o
			}
		}
		if (jobs.Run{Status: o.Status}).Bad() {
			failing++
		}
	}
	fmt.Fprintln(a.stdout, cmp.Or(jobs.Book{Home: desk.Config.Home}.Warning(), "A scheduler is alive."))
	fmt.Fprintf(a.stdout, "%d jobs: %d scheduled, %d failing.\n", len(list), active, failing)
	if next.ID != "" {
		fmt.Fprintf(a.stdout, "Next: %s, at %s.\n", clip(next.Name, 80), next.Next.Format("2006-01-02 15:04 MST"))
	}
	return err
}

func (a *app) showHistory(desk profile.JobDesk, args []string, limit int, asJSON bool) error {
	id := strings.Join(args, "")
	job, unknown := findJob(desk, id)
	if unknown == nil && id != "" {
		id = job.ID
	}
	runs, err := desk.History(id, limit)
	if err != nil {
		return err
	} else if len(runs) == 0 && id != "" && unknown != nil { // one that was removed still has its history
		return unknown
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SLOT\tJOB\tSTATUS\tTOOK\tSESSION\tCAUSE")
	for _, run := range runs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", run.Slot.In(desk.Config.Location()).Format(time.DateTime), run.Job, run.Status,
			cmp.Or(run.Ended, time.Now()).Sub(run.Started).Round(100*time.Millisecond), cmp.Or(run.Session, "-"), clip(cmp.Or(run.Error, run.Undelivered), 200))
	}
	if asJSON {
		return json.NewEncoder(a.stdout).Encode(append([]jobs.Run{}, runs...))
	}
	return table.Flush()
}

// pauseCommand makes both pause and resume, which work even when the settings do not load.
func (a *app) pauseCommand(on bool) *cobra.Command {
	var all bool
	command := &cobra.Command{Use: "resume", Short: "Let unattended work run again", Args: cobra.NoArgs, RunE: a.inHome(func(home config.Home, _ []string) error {
		reply, err := profile.Pause(home, on, all, localCaller())
		if err == nil {
			fmt.Fprintln(a.stdout, reply)
		}
		return err
	})}
	if on {
		command.Use, command.Short = "pause", "Stop all work that nobody watches, and start no more"
	}
	command.Flags().BoolVar(&all, "all", false, "in every profile")
	return command
}
