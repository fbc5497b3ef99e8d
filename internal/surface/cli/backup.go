package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/backup"
	"hermes/internal/ops/disk"
)

func (a *app) withProfiles(run func(profiles config.Profiles, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		profiles, err := config.FindProfiles(a.env)
		if err != nil {
			return err
		}
		return run(profiles, args)
	}
}

// archivePath is what -o says, or the usual name in the folder that it says, or else in dir.
func archivePath(output, dir, name string) string {
	if info, err := os.Stat(output); err == nil && info.IsDir() || output == "" {
		return filepath.Join(cmp.Or(output, dir), name)
	}
	return output
}

// printArchived fails if a database is damaged, so that a backup which nobody watches is noticed.
func (a *app) printArchived(report backup.Report, format, place string) error {
	for _, skipped := range report.Skipped[:min(len(report.Skipped), 20)] {
		fmt.Fprintln(a.stderr, "Left out", visible(skipped))
	}
	for _, link := range report.Unlinked {
		fmt.Fprintf(a.stderr, "warning: %s; it is the backup's copy now, so edits there do not count until you link it again\n", visible(link))
	}
	if more := len(report.Skipped) - 20; more > 0 {
		fmt.Fprintln(a.stderr, "Left out", more, "more.")
	}
	fmt.Fprintf(a.stdout, format+"\n", fmt.Sprintf("%d files (%s)", report.Files, disk.Size(report.Bytes)), plain(place))
	if len(report.Damaged) > 0 {
		return fmt.Errorf("damaged, and saved only as it is: %s; keep your older backups, and see `hermes sessions repair`", strings.Join(report.Damaged, ", "))
	}
	return nil
}

func (a *app) backupCommand() *cobra.Command {
	var output, label string
	var quick bool
	command := &cobra.Command{Use: "backup", Short: "Save every profile to a zip file, also while the gateway runs", Args: cobra.NoArgs,
		RunE: a.withProfiles(func(profiles config.Profiles, _ []string) error {
			name := strings.TrimSuffix("hermes-backup-"+time.Now().Format("2006-01-02-150405")+"-"+config.MCPName(label), "-") + ".zip"
			target := archivePath(output, a.env["HOME"], name)
			report, err := backup.Save(profiles.Root, target, quick)
			if err == nil {
				err = a.printArchived(report, "Saved %s to %s. It holds your keys: keep it private.", target)
			}
			return err
		})}
	command.Flags().StringVarP(&output, "output", "o", "", "the `file`, or its folder; your home folder by default")
	command.Flags().StringVarP(&label, "label", "l", "", "a word for the file's name")
	command.Flags().BoolVarP(&quick, "quick", "q", false, "only settings, keys, databases, memories, jobs and pairings")
	return command
}

func (a *app) importCommand() *cobra.Command {
	var force, yes bool
	command := &cobra.Command{Use: "import ZIP", Short: "Restore a backup", Args: cobra.ExactArgs(1),
		RunE: a.withProfiles(func(profiles config.Profiles, args []string) error {
			report, kept, err := backup.Restore(profiles.Root, args[0], func(replaced int) error {
				if force || yes {
					return nil
				}
				return a.confirm(fmt.Sprintf("Replace %d files in %s? They are kept under backups/.", replaced, profiles.Root))
			})
			if kept != "" {
				fmt.Fprintln(a.stdout, "What was there is in", plain(kept))
			}
			if err == nil {
				err = a.printArchived(report, "Restored %s to %s.", profiles.Root)
			}
			return err
		})}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVarP(&force, "force", "f", false, "the same as --yes")
	return command
}

func (a *app) exportProfileCommand() *cobra.Command {
	var output string
	var withSecrets bool
	command := &cobra.Command{Use: "export NAME", Short: "Save one profile, with its history and without its secrets", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeProfiles,
		RunE: a.withProfiles(func(profiles config.Profiles, args []string) error {
			home, err := profiles.Find(args[0])
			var secretsOf *config.Config
			outcome := "Saved %s to %s. It holds the profile's keys: keep it private."
			if err == nil && !withSecrets {
				secretsOf, err = config.Load(home, a.env)
				outcome = "Saved %s to %s, with the conversations and without the keys."
			}
			if err != nil {
				return err
			}
			target := archivePath(output, ".", home.Profile+".tar.gz")
			report, err := backup.Export(home, target, secretsOf)
			if err == nil {
				err = a.printArchived(report, outcome, target)
			}
			return err
		})}
	command.Flags().StringVarP(&output, "output", "o", "", "the `file`, or its folder; NAME.tar.gz by default")
	command.Flags().BoolVar(&withSecrets, "with-secrets", false, "take keys, tokens and pairings along")
	return command
}

func (a *app) importProfileCommand() *cobra.Command {
	var name string
	command := &cobra.Command{Use: "import FILE", Short: "Make a new profile from an export", Args: cobra.ExactArgs(1),
		RunE: a.withProfiles(func(profiles config.Profiles, args []string) error {
			home, report, err := backup.Import(profiles, args[0], name, a.isCommand)
			if err == nil {
				err = a.printArchived(report, "Unpacked %s to %s.", home.Dir)
				fmt.Fprintf(a.stdout, "Its hooks, plugins and MCP servers run as you, so read its config.yaml first. Its jobs wait for `hermes -p %s resume`.\n", home.Profile)
			}
			return err
		})}
	command.Flags().StringVar(&name, "name", "", "the new profile's name")
	return command
}
