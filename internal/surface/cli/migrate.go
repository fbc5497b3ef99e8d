package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/migrate"
	"hermes/internal/profile"
	"hermes/internal/store/statedb"
)

func (a *app) migrateCommand() *cobra.Command {
	var dryRun, yes bool
	command := &cobra.Command{Use: "migrate", Short: "Move in from the Python Hermes: see what differs, and replace what starts it", Args: cobra.NoArgs,
		RunE: a.withProfiles(func(profiles config.Profiles, _ []string) error {
			homes, err := profiles.List()
			if a.profileFlag != "" {
				homes = make([]config.Home, 1)
				homes[0], err = a.home()
			}
			if err != nil {
				return err
			} else if _, err := os.Stat(profiles.Root); err != nil {
				return fmt.Errorf("there is no home to move into; set HERMES_HOME if it is elsewhere, or start anew with `hermes setup`: %w", err)
			}
			return a.migrate(a.root.Context(), homes, dryRun, yes)
		})}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only report")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "replace service units and wrappers without asking")
	return command
}

func (a *app) migrate(ctx context.Context, homes []config.Home, dryRun, yes bool) (problems error) {
	for _, home := range homes {
		env := a.env
		if home.Profile != config.DefaultProfile && a.profileFlag == "" {
			env = env.ForOtherProfile()
		}
		report := migrate.Examine(ctx, home, env)
		fmt.Fprintf(a.stdout, "Profile %s\n", home.Profile)
		if len(report.Works) > 0 {
			fmt.Fprintln(a.stdout, "  Works as it is\n    "+plain(strings.Join(report.Works, "\n    ")))
		}
		a.printItems("Differs", report.Differs)
		a.printItems("Not supported", report.Unsupported)
		if report.Blocked {
			problems = errors.Join(problems, fmt.Errorf("profile %s cannot run until its steps are taken", home.Profile))
		} else if _, err := os.Stat(home.Path("state.db")); err == nil && !dryRun {
			problems = errors.Join(problems, a.adopt(home))
		}
		fmt.Fprintln(a.stdout)
	}
	launchers, err := migrate.Launchers(ctx, homes, a.env)
	for _, launcher := range launchers {
		fmt.Fprintln(a.stdout, plain(launcher.Path), "starts the Python Hermes.")
		// A gateway that works must not give way to one that cannot start.
		said, failure := a.offer(ctx, launcher, dryRun || problems != nil, yes)
		fmt.Fprintln(a.stdout, " ", plain(said))
		err = errors.Join(err, failure)
	}
	if dryRun {
		fmt.Fprintln(a.stdout, "Nothing was changed.")
	}
	return errors.Join(problems, err)
}

func (a *app) printItems(heading string, items []migrate.Item) {
	if len(items) > 0 {
		fmt.Fprintln(a.stdout, " ", heading)
	}
	for _, item := range items {
		fmt.Fprintf(a.stdout, "    %s\n      Step: %s\n", clip(item.Text, 500), plain(item.Step))
	}
}

func (a *app) adopt(home config.Home) error {
	stores, err := profile.OpenStores(home, config.Audit{})
	if err != nil {
		return err
	}
	if _, err := os.Stat(home.Path("backups", statedb.Adopted)); err == nil {
		fmt.Fprintln(a.stdout, "  The profile as it was before is in", plain(home.Path("backups", statedb.Adopted)))
	}
	fmt.Fprint(a.stdout, "  ")
	return errors.Join(a.indexHistory(stores.Sessions), stores.Close())
}

func (a *app) offer(ctx context.Context, launcher migrate.Launcher, onlyTell, yes bool) (said string, err error) {
	if launcher.Replace == nil {
		return "Step: " + launcher.Step, nil
	}
	if !onlyTell && !yes && isTerminal(a.stdin) {
		yes, err = a.askYes(ctx, "  Have it start this one?", true)
	}
	if onlyTell || !yes || err != nil {
		return "Left as it is. `hermes migrate --yes` replaces it, once every profile can run.", err
	}
	if said, err = launcher.Replace(ctx); err != nil {
		said = "That failed."
	}
	return said, err
}
