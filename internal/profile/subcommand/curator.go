package subcommand

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hermes/internal/store/curation"
	"hermes/internal/store/jobs"
	"hermes/internal/store/skills"
)

// Curator is the commands that look after skills.
type Curator struct {
	Open    func() (curation.Curator, error)
	Confirm func(question string) error
}

// sub makes a command that prints what run returns, also beside an error.
func (k Curator) sub(use, short string, run func(*cobra.Command, curation.Curator, string) (string, error)) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " ")), RunE: func(command *cobra.Command, args []string) error {
		c, err := k.Open()
		if err != nil {
			return err
		}
		text, err := run(command, c, strings.Join(args, ""))
		if text != "" {
			fmt.Fprintln(command.OutOrStdout(), strings.TrimSpace(text))
		}
		return err
	}}
}

func ifDone(err error, format string, args ...any) (string, error) {
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}

// Command returns the tree.
func (k Curator) Command() *cobra.Command {
	type command = *cobra.Command
	setPaused := func(paused bool, reply string) func(command, curation.Curator, string) (string, error) {
		return func(_ command, c curation.Curator, _ string) (string, error) {
			return ifDone(c.Update(func(state *curation.State) { state.Paused = paused }), "%s", reply)
		}
	}
	setPinned := func(pinned bool, reply string) func(command, curation.Curator, string) (string, error) {
		return func(_ command, c curation.Curator, name string) (string, error) {
			skill, err := c.Library().Find(name)
			if err == nil {
				err = c.Library().Note(skill.Name, func(r *skills.Record) { r.Pinned = pinned })
			}
			return ifDone(err, reply, skill.Name)
		}
	}
	root := k.sub("curator", "Mark and archive the skills that go unused, and propose merges", curatorStatus)
	root.AddCommand(k.run(), k.prune(), k.rollback(),
		k.sub("status", "Show the last pass, the next, and the skills under the curator", curatorStatus),
		k.sub("pause", "Make no passes by itself", setPaused(true, "Paused the curator.")),
		k.sub("resume", "Make them again", setPaused(false, "Resumed the curator.")),
		k.sub("pin SKILL", "Keep a skill from being archived, by the curator or the agent", setPinned(true, "Pinned %s.")),
		k.sub("unpin SKILL", "Lift that", setPinned(false, "Unpinned %s.")),
		k.sub("archive SKILL", "Move a skill to the archive", func(_ command, c curation.Curator, name string) (string, error) {
			dir, err := c.Library().Remove(name)
			return ifDone(err, "Moved it to %s.", dir)
		}),
		k.sub("restore SKILL", "Bring one back", func(_ command, c curation.Curator, name string) (string, error) {
			dir, err := c.Library().Restore(name)
			return ifDone(err, "Restored it to %s.", dir)
		}),
		k.sub("list-archived", "List the archived skills", func(_ command, c curation.Curator, _ string) (string, error) {
			var rows []string
			for _, skill := range c.Library().Archive() {
				rows = append(rows, skill.Name+"\t"+skill.Dir)
			}
			return table("SKILL\tFOLDER", rows, "The archive is empty."), nil
		}),
		k.sub("backup", "Copy the skills folder now", func(_ command, c curation.Curator, _ string) (string, error) {
			backup, err := c.Library().BackUp("by hand", c.Config.Curator.Backup.Keep)
			return ifDone(err, "Saved %d skills as %s.", backup.Skills, backup.ID)
		}))
	return root
}

func table(heading string, rows []string, ifEmpty string) string {
	if len(rows) == 0 {
		return ifEmpty
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, heading+"\n"+strings.Join(rows, "\n"))
	_ = w.Flush() // into memory
	return text.String()
}

func curatorStatus(_ *cobra.Command, c curation.Curator, _ string) (string, error) {
	state, stateErr := c.State()
	wards, wardsErr := c.Wards()
	if err := errors.Join(stateErr, wardsErr); err != nil {
		return "", err
	}
	last, next := "none", "one interval after a gateway first serves this profile"
	if state.Runs > 0 {
		last = fmt.Sprintf("%s: %s\nReport:    %s", state.LastRun, state.Summary, state.Report)
	}
	switch due := c.Next(state); {
	case state.Requested != nil:
		next = "as soon as a gateway can"
	case !c.Config.Curator.Enabled:
		next = "none, since curator.enabled is false"
	case state.Paused:
		next = "none until `hermes curator resume`"
	case !due.IsZero():
		next = fmt.Sprintf("from %s, in a gateway, once nobody has written for %v hours", due.In(c.Config.Location()).Format("2006-01-02 15:04"), c.Config.Curator.MinIdleHours)
	}
	var rows []string
	for _, ward := range wards {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%d\t%s", ward.Name, ward.State(), ward.Record.Uses, ward.IdleDays(), ward.Kept))
	}
	return fmt.Sprintf("Last pass: %s\nNext pass: %s\n\n%s", last, next,
		table("SKILL\tSTATE\tUSES\tDAYS UNUSED\tKEPT", rows, "No skill is under the curator: it looks after those that the agent makes.")), nil
}

func pass(command *cobra.Command, c curation.Curator, options curation.Options) (string, error) {
	report, err := c.Run(command.Context(), options)
	if report.Path == "" && len(report.Changes) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s\nReport: %s", report, report.Path), err
}

func (k Curator) run() *cobra.Command {
	var options curation.Options
	var background bool
	command := k.sub("run", "Make a pass now", func(command *cobra.Command, c curation.Curator, _ string) (string, error) {
		if options.Consolidate = options.Consolidate || c.Config.Curator.Consolidate; !background {
			return pass(command, c, options)
		} else if !(jobs.Book{Home: c.Config.Home}).Served() {
			return "", errors.New("no gateway is running to do it; leave out --background")
		}
		return ifDone(c.Update(func(state *curation.State) { state.Requested = &options }), "The gateway will make the pass; its report goes to %s.", c.Config.Home.Path("logs", "curator"))
	})
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "only report what it would do")
	command.Flags().BoolVar(&options.Consolidate, "consolidate", false, "have the model propose merges too")
	command.Flags().BoolVar(&background, "background", false, "leave it to the gateway")
	return command
}

func (k Curator) prune() *cobra.Command {
	var options curation.Options
	command := k.sub("prune", "Archive now what has gone unused for so long, marked or not", func(command *cobra.Command, c curation.Curator, _ string) (string, error) {
		if options.PruneDays < 1 {
			return "", errors.New("--days must be at least 1")
		}
		return pass(command, c, options)
	})
	command.Flags().IntVar(&options.PruneDays, "days", 90, "how long")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "only report what it would do")
	return command
}

func (k Curator) rollback() *cobra.Command {
	var list, yes bool
	var id string
	command := k.sub("rollback", "Put the skills of a backup back as they were", func(_ *cobra.Command, c curation.Curator, _ string) (string, error) {
		backups := c.Library().Backups()
		if list {
			var rows []string
			for _, backup := range backups {
				rows = append(rows, fmt.Sprintf("%s\t%d\t%s", backup.ID, backup.Skills, backup.Reason))
			}
			return table("ID\tSKILLS\tREASON", rows, "There are no backups."), nil
		}
		i := slices.IndexFunc(backups, func(backup skills.Backup) bool { return id == "" || backup.ID == id })
		if i < 0 {
			return "", errors.New("there is no such backup; `hermes curator rollback --list` shows them")
		} else if !yes {
			if err := k.Confirm("Put the skills of " + backups[i].ID + " back? Those that they replace go to the archive."); err != nil {
				return "", err
			}
		}
		names, err := c.Library().RollBack(backups[i])
		if err != nil && len(names) == 0 {
			return "", err
		}
		return "Put back: " + cmp.Or(strings.Join(names, ", "), "nothing, as they are all as they were") + ".", err
	})
	command.Flags().BoolVar(&list, "list", false, "only list the backups")
	command.Flags().StringVar(&id, "id", "", "the backup (default: the newest)")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}
