package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/people"
)

func (a *app) pairingCommand() *cobra.Command {
	var role string
	with := func(run func(cfg *config.Config, book people.Book, args []string) error) func(*cobra.Command, []string) error {
		return func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				if args[0] = strings.ToLower(args[0]); !slices.Contains(config.ChatPlatforms(), args[0]) {
					return usageErrorf("%q is not a platform; they are %s", args[0], strings.Join(config.ChatPlatforms(), ", "))
				}
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			cfg, err := config.Load(home, a.env)
			if err != nil { // as the gateway does, so that a bad edit stands in the way of no revoke
				var none error
				if cfg, none = config.LoadLastGood(home, a.env); none != nil {
					return err
				}
			}
			return run(cfg, people.Book{Home: home}, args)
		}
	}
	approve := &cobra.Command{Use: "approve PLATFORM CODE", Short: "Let in whoever was given a code; with an id and --role, change a role", Args: cobra.ExactArgs(2),
		RunE: with(func(cfg *config.Config, _ people.Book, args []string) error {
			return a.approvePairing(cfg, args[0], args[1], strings.ToLower(role))
		})}
	approve.Flags().StringVar(&role, "role", "", "admin or member; without it a member, unless the profile has no admin in chat")
	command := &cobra.Command{Use: "pairing", Short: "Let people in to talk to the agent in chat"}
	command.AddCommand(
		&cobra.Command{Use: "list", Short: "Show who is paired, and who waits", Args: cobra.NoArgs, RunE: with(a.listPairings)},
		approve,
		&cobra.Command{Use: "revoke PLATFORM USER", Short: "Take a pairing back", Args: cobra.ExactArgs(2), RunE: with(a.revokePairing)},
		&cobra.Command{Use: "clear-pending", Short: "Void every code that is out", Args: cobra.NoArgs, RunE: with(func(_ *config.Config, book people.Book, _ []string) error {
			total := 0
			for _, name := range config.ChatPlatforms() {
				count, err := book.ClearPending(name, time.Now())
				if total += count; err != nil {
					return err
				}
			}
			fmt.Fprintf(a.stdout, "Cleared %d pending requests.\n", total)
			return nil
		})},
	)
	return command
}

func (a *app) listPairings(cfg *config.Config, _ people.Book, _ []string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PLATFORM\tUSER\tNAME\tROLE\tSINCE")
	entries, err := people.Roster(cfg, time.Now())
	if err != nil {
		return err
	}
	for _, e := range entries {
		role := e.Role.String()
		if e.Waiting {
			role = "(waiting)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", e.Platform, clip(e.ID, 60), clip(e.Name, 40), role, e.Since.In(cfg.Location()).Format("2006-01-02 15:04"))
	}
	return table.Flush()
}

func (a *app) approvePairing(cfg *config.Config, name, code, roleName string) error {
	paired, err := profile.Pair(cfg, name, code, roleName)
	if errors.Is(err, profile.ErrRole) {
		return usageErrorf("--role takes admin or member")
	} else if paired.User == "" {
		return err
	}
	fmt.Fprintf(a.stdout, "Paired %s (%s) on %s with the role %s.\n", clip(paired.Name, 60), clip(paired.User, 60), name, paired.Role)
	if paired.First {
		fmt.Fprintf(a.stdout, "The profile had no admin in chat, so they are its first, and can run any command. To undo: hermes pairing approve %s %s --role member\n", name, clip(paired.User, 60))
	} else if paired.Overruled {
		fmt.Fprintln(a.stdout, "The settings name them as an admin.")
	}
	return err
}

func (a *app) revokePairing(cfg *config.Config, book people.Book, args []string) error {
	if err := book.Revoke(args[0], args[1]); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Revoked %s on %s.\n", plain(args[1]), args[0])
	_, admitted, err := people.Standing(cfg, args[0], args[1])
	if admitted {
		fmt.Fprintf(a.stderr, "warning: they can still talk, since %s_ALLOWED_USERS, GATEWAY_ALLOWED_USERS or an ALLOW_ALL_USERS admits them\n", strings.ToUpper(args[0]))
	}
	return err
}
