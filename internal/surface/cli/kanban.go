package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	dispatch "hermes/internal/job/kanban"
	"hermes/internal/profile"
	"hermes/internal/profile/subcommand"
	"hermes/internal/store/kanban"
	"hermes/internal/store/pause"
)

// plainWriter keeps what is written to it from steering a terminal.
type plainWriter struct{ io.Writer }

func (w plainWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, plain(string(text)))
	return len(text), err
}

func (a *app) kanbanCommand() *cobra.Command {
	k := &subcommand.Kanban{Env: a.env, Who: func() (kanban.Author, string, error) {
		home, err := a.home()
		return kanban.Terminal(home.Profile), home.Root, err
	}}
	command := k.Command()
	command.SetOut(plainWriter{a.stdout})
	command.AddCommand(a.dispatchCommand(k),
		k.Sub("tail TASK", "Print a task's events, until it is done, blocked or archived", 1, 1, tailTask),
		k.Sub("gc", "Remove the scratch folders of archived tasks", 0, 0, a.removeTaskFolders))
	return command
}

// envOf gives the process's keys and settings only to the profile in the folder owner.
func envOf(env config.Env, owner string) func(config.Home) config.Env {
	return func(home config.Home) config.Env {
		if home.Dir == owner {
			return env
		}
		return env.ForOtherProfile()
	}
}

// openAssignee opens the current profile, or another.
func (a *app) openAssignee(name string) (*profile.Live, error) {
	current, err := a.home()
	home := current
	if err == nil && name != current.Profile {
		home, err = config.Profiles{Root: current.Root}.Find(name)
	}
	if err != nil {
		return nil, err
	}
	live, err := profile.OpenLive(home, envOf(a.env, current.Dir)(home))
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", name, err)
	}
	return live, nil
}

func (a *app) dispatchCommand(k *subcommand.Kanban) *cobra.Command {
	var dryRun bool
	var most int
	command := k.Sub("dispatch", "Run the ready tasks, and those that follow from them, without a gateway", 0, 0, func(c *cobra.Command, desk kanban.Desk, _ []string) error {
		home, err := a.home()
		if err != nil {
			return err
		}
		due := func() ([]kanban.Task, error) {
			tasks, err := desk.List(kanban.Filter{})
			return slices.DeleteFunc(tasks, func(t kanban.Task) bool {
				return t.Status != kanban.Ready && t.Status != kanban.Running || t.Assignee == "" || !desk.Owner() && t.Assignee != home.Profile
			}), err
		}
		if dryRun {
			tasks, err := due()
			if tasks = slices.DeleteFunc(tasks, func(t kanban.Task) bool { return t.Status != kanban.Ready }); most > 0 {
				tasks = tasks[:min(most, len(tasks))]
			}
			return errors.Join(err, k.Table(c.OutOrStdout(), tasks))
		}
		ctx, stop := a.untilSignalled(c.Context())
		defer stop()
		var lives []*profile.Live
		var seen []string
		var failures error
		started := 0
		// A task may make work for a profile that had none.
		for ctx.Err() == nil && (most == 0 || started < most) {
			tasks, err := due()
			failures = errors.Join(failures, err)
			known := len(seen)
			for _, t := range tasks {
				if slices.Contains(seen, t.Assignee) {
					continue
				}
				seen = append(seen, t.Assignee)
				live, err := a.openAssignee(t.Assignee)
				if err == nil {
					lives, err = append(lives, live), pause.Check(live.Home)
				}
				failures = errors.Join(failures, err)
			}
			if len(seen) == known {
				break
			}
			d := dispatch.Dispatcher{Env: envOf(a.env, home.Dir), Only: desk.Slug, Most: max(0, most-started), Ended: func(id string) {
				started++
				failures = errors.Join(failures, k.Standing(c.OutOrStdout(), desk, id))
			}}
			err = d.Drain(ctx, lives)
			failures = errors.Join(failures, err)
		}
		for _, live := range lives {
			failures = errors.Join(failures, live.Close())
		}
		if started == 0 && failures == nil {
			fmt.Fprintln(a.stderr, "No task could start now.")
		}
		return failures
	})
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only list the ready ones")
	command.Flags().IntVar(&most, "max", 0, "start no more than so many")
	return command
}

func tailTask(c *cobra.Command, desk kanban.Desk, args []string) error {
	for last, ticks := int64(0), time.Tick(200*time.Millisecond); ; <-ticks {
		shown, showErr := desk.Show(args[0])
		events, err := desk.Events(args[0], last)
		for _, event := range events {
			last = event.ID
			fmt.Fprintf(c.OutOrStdout(), "%s %s %s\n", time.Unix(event.CreatedAt, 0).Format(time.DateTime), event.Kind, event.Payload)
		}
		if err != nil || showErr != nil || slices.Contains([]kanban.Status{kanban.Done, kanban.Blocked, kanban.Archived}, shown.Task.Status) {
			return errors.Join(showErr, err)
		}
	}
}

func (a *app) removeTaskFolders(c *cobra.Command, desk kanban.Desk, _ []string) error {
	tasks, failures := desk.List(kanban.Filter{Status: kanban.Archived})
	removed := 0
	for _, t := range tasks {
		if t.MadeOn == "" || !desk.Owner() && t.Assignee != desk.Profile() {
			continue
		}
		live, err := a.openAssignee(t.Assignee)
		if err == nil {
			p := live.Profile()
			err = errors.Join(dispatch.RemoveFolder(c.Context(), p, t), p.Close(), live.Close())
		}
		if err == nil {
			removed, err = removed+1, desk.ForgetFolder(t.ID)
		}
		failures = errors.Join(failures, err)
	}
	fmt.Fprintln(a.stdout, "Folders removed:", removed)
	return failures
}
