package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/profile"
)

func (a *app) checkpointsCommand() *cobra.Command {
	status := a.checkpointsStatus("status")
	status.Aliases = []string{"list"}
	root := a.checkpointsStatus("checkpoints")
	root.Short = "Show, prune and restore the snapshots of --checkpoints"
	root.AddCommand(status, a.checkpointsPrune(),
		a.checkpointsClear("clear", "Delete every checkpoint", false),
		a.checkpointsClear("clear-legacy", "Delete the per-project repositories of old Python Hermes versions", true),
		&cobra.Command{
			Use: "restore N [FILE]", Short: "Restore the current directory, or one file, to checkpoint N", Args: cobra.RangeArgs(1, 2),
			RunE: a.withCheckpoints(func(ctx context.Context, c *profile.Checkpoints, args []string) error {
				report, _, err := c.Restore(ctx, args[0], append(args, "")[1])
				if report != "" {
					fmt.Fprintln(a.stdout, plain(report))
				}
				return err
			}),
		})
	return root
}

func (a *app) withCheckpoints(use func(context.Context, *profile.Checkpoints, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) (err error) {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		dir, err := os.Getwd()
		if err != nil {
			return fmt.Errorf("the current directory is gone: %w", err)
		}
		p, err := profile.Open(cfg, profile.Overrides{NoModel: true, Dir: dir})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.Close()) }()
		c, err := p.OpenCheckpoints(command.Context(), dir, "")
		if err != nil {
			return err
		}
		return errors.Join(use(command.Context(), c, args), c.Close())
	}
}

func inMegabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/(1<<20)) }

func (a *app) checkpointsStatus(use string) *cobra.Command {
	var limit uint
	command := &cobra.Command{Use: use, Short: "Show the store, and the current directory's checkpoints", Args: cobra.NoArgs}
	command.Flags().UintVar(&limit, "limit", 20, "show this many directories")
	command.RunE = a.withCheckpoints(func(ctx context.Context, c *profile.Checkpoints, _ []string) error {
		status, err := c.Store.Status(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "%s on %s: %s of %d MB\n", plain(c.Store.Dir), c.Store.Host.Name(), inMegabytes(status.Bytes), c.Store.Settings.MaxTotalSizeMB)
		if status.LegacyBytes > 0 {
			fmt.Fprintf(a.stdout, "Old repositories take %s more; `hermes checkpoints clear-legacy` deletes them.\n", inMegabytes(status.LegacyBytes))
		}
		for _, project := range status.Projects[:min(uint(len(status.Projects)), limit)] {
			if project.Orphan {
				project.Dir += " (gone)"
			}
			fmt.Fprintf(a.stdout, "%3d snapshot(s), last used %s  %s\n", len(project.Snapshots), project.Touched.Format(time.DateOnly), plain(project.Dir))
		}
		fmt.Fprintln(a.stdout, "\n"+plain(c.List()))
		return nil
	})
	return command
}

func (a *app) checkpointsPrune() *cobra.Command {
	var days, megabytes uint16
	var keepOrphans bool
	command := &cobra.Command{Use: "prune", Short: "Drop old checkpoints, and those of directories that are gone", Args: cobra.NoArgs}
	flags := command.Flags()
	flags.Uint16Var(&days, "retention-days", 0, "in place of checkpoints.retention_days")
	flags.Uint16Var(&megabytes, "max-size-mb", 0, "in place of checkpoints.max_total_size_mb")
	flags.BoolVar(&keepOrphans, "keep-orphans", false, "keep the checkpoints of directories that are gone")
	command.RunE = a.withCheckpoints(func(ctx context.Context, c *profile.Checkpoints, _ []string) error {
		settings := &c.Store.Settings
		settings.DeleteOrphans, settings.MinIntervalHours = settings.DeleteOrphans && !keepOrphans, 0
		if flags.Changed("retention-days") {
			settings.RetentionDays = int(days)
		}
		if megabytes > 0 {
			settings.MaxTotalSizeMB = int(megabytes)
		}
		before, err := c.Store.Prune(ctx)
		if err != nil {
			return err
		}
		after, err := c.Store.Status(ctx)
		if err == nil {
			fmt.Fprintf(a.stdout, "Dropped %d of %d directories; the store went from %s to %s.\n",
				len(before.Projects)-len(after.Projects), len(before.Projects), inMegabytes(before.Bytes), inMegabytes(after.Bytes))
		}
		return err
	})
	return command
}

func (a *app) checkpointsClear(use, short string, legacyOnly bool) *cobra.Command {
	var yes bool
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVarP(&yes, "force", "f", false, "the same as --yes")
	command.RunE = a.withCheckpoints(func(ctx context.Context, c *profile.Checkpoints, _ []string) error {
		if !yes {
			if err := a.confirm(short + " in " + c.Store.Dir + "?"); err != nil {
				return err
			}
		}
		err := c.Store.Clear(ctx, legacyOnly)
		if err == nil {
			fmt.Fprintln(a.stdout, "Deleted.")
		}
		return err
	})
	return command
}
