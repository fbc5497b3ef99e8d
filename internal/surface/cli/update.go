package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/backup"
	"hermes/internal/ops/update"
	"hermes/internal/store/presence"
	"hermes/internal/surface/gateway"
)

type updateFlags struct{ check, rollback, backup bool }

func (a *app) updateCommand() *cobra.Command {
	var f updateFlags
	command := &cobra.Command{Use: "update", Short: "Install the newest signed release, and restart the gateways", Args: cobra.NoArgs,
		RunE: a.withProfiles(func(profiles config.Profiles, _ []string) error {
			installed, err := update.This()
			if err != nil {
				return err
			}
			changed := true
			if f.rollback { // which must work with settings that the new release cannot read
				if err = installed.RollBack(); err == nil {
					fmt.Fprintln(a.stdout, "The earlier version is back in place.")
				}
			} else {
				changed, err = a.update(a.root.Context(), installed, f)
			}
			if err != nil || !changed {
				return err
			}
			return a.restartGateways(profiles)
		})}
	flags := command.Flags()
	flags.BoolVar(&f.check, "check", false, "only say whether there is a newer release")
	flags.BoolVar(&f.rollback, "rollback", false, "go back to the version before the last update")
	flags.BoolVar(&f.backup, "backup", false, "make a quick backup first")
	flags.BoolP("yes", "y", false, "")
	_ = flags.MarkHidden("yes") // scripts from the Python Hermes have it; we never ask
	command.MarkFlagsMutuallyExclusive("check", "rollback", "backup")
	return command
}

func (a *app) update(ctx context.Context, installed update.Copy, f updateFlags) (changed bool, _ error) {
	cfg, err := a.config()
	if err != nil {
		return false, err
	}
	advice, managed := installed.Origin(a.env)
	if cfg.Updates.URL == "" {
		fmt.Fprintf(a.stdout, "No release address is set (updates.url), so nothing was checked.\n%s\nThen run `hermes gateway restart --all`.\n", plain(advice))
		return false, nil
	}
	release, err := update.Latest(ctx, cfg)
	switch have := build().Main.Version; {
	case err != nil:
		return false, maskerOf(cfg).Error(err)
	case !release.NewerThan(have):
		fmt.Fprintf(a.stdout, "This is %s, and the newest release is %s: there is nothing to install.\n", have, release.Version)
		return false, nil
	case f.check:
		fmt.Fprintf(a.stdout, "This is %s, and %s is available.\n", have, release.Version)
		return false, nil
	case managed:
		return false, fmt.Errorf("%s is available, but %s", release.Version, advice)
	}
	if f.backup {
		root := config.Home{Dir: cfg.Home.Root}
		target := root.Path("backups", "before-update-"+time.Now().Format("20060102-150405")+".zip")
		if err := os.MkdirAll(root.Path("backups"), 0o700); err != nil {
			return false, err
		} else if _, err := backup.Save(root.Dir, target, true); err != nil {
			return false, err
		}
		fmt.Fprintln(a.stdout, "Backed up to", plain(target))
	}
	if err := installed.Install(ctx, release); err != nil {
		return false, maskerOf(cfg).Error(err)
	}
	fmt.Fprintf(a.stdout, "Installed %s. `hermes update --rollback` goes back.\n", release.Version)
	return true, nil
}

func (a *app) restartGateways(profiles config.Profiles) error {
	homes, err := profiles.List()
	told := map[int]bool{}
	for _, home := range homes {
		if holder, running := presence.Gateway(home); running && !told[holder.PID] {
			told[holder.PID] = true
			if _, failure := gateway.Signal(home, presence.RestartSignal, false); failure != nil {
				err = errors.Join(err, failure)
			} else {
				fmt.Fprintf(a.stdout, "The gateway, process %d, will restart once its turns have ended.\n", holder.PID)
			}
		}
	}
	return err
}
