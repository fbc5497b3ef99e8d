package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/store/outbox"
	"hermes/internal/store/people"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/turn"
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
		RunE: with(func(cfg *config.Config, book people.Book, args []string) error {
			return a.approvePairing(cfg, book, args[0], args[1], strings.ToLower(role))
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

func (a *app) listPairings(cfg *config.Config, book people.Book, _ []string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PLATFORM\tUSER\tNAME\tROLE\tSINCE")
	for _, name := range config.ChatPlatforms() {
		row := func(id, userName, role string, since people.Epoch) {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, clip(id, 60), clip(userName, 40), role, since.Time().In(cfg.Location()).Format("2006-01-02 15:04"))
		}
		approved, approvedErr := book.Approved(name)
		pending, pendingErr := book.Pending(name, time.Now())
		if err := errors.Join(approvedErr, pendingErr); err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(approved)) {
			role, _, err := people.Standing(cfg, name, id)
			if err != nil {
				return err
			}
			row(id, approved[id].Name, role.String(), approved[id].Approved)
		}
		for _, key := range slices.Sorted(maps.Keys(pending)) {
			row(pending[key].User, pending[key].Name, "(waiting)", pending[key].Created)
		}
	}
	return table.Flush()
}

func (a *app) approvePairing(cfg *config.Config, book people.Book, name, code, roleName string) error {
	role, known := map[string]turn.Role{"": turn.Member, "member": turn.Member, "admin": turn.Admin}[roleName]
	if !known {
		return usageErrorf("--role takes admin or member")
	}
	hasAdmin, listed, err := people.AdminsOf(cfg, name)
	if err != nil {
		return err
	} else if role == turn.Admin && listed {
		return errors.New("team.admins or allow_admin_from lists the admins, so add the id there, and approve without --role")
	}
	first := !hasAdmin && !listed && roleName == ""
	if first {
		role = turn.Admin
	}
	approved, err := book.Approved(name)
	request := people.Request{User: code, Name: approved[code].Name}
	if _, paired := approved[code]; paired && roleName != "" {
		err = book.SetRole(name, code, role)
	} else if err == nil {
		request, err = book.Approve(name, code, role, time.Now())
	}
	if err != nil {
		return err
	}
	inForce, _, err := people.Standing(cfg, name, request.User)
	fmt.Fprintf(a.stdout, "Paired %s (%s) on %s with the role %s.\n", clip(request.Name, 60), clip(request.User, 60), name, inForce)
	if first {
		fmt.Fprintf(a.stdout, "The profile had no admin in chat, so they are its first, and can run any command. To undo: hermes pairing approve %s %s --role member\n", name, clip(request.User, 60))
	} else if inForce != role {
		fmt.Fprintln(a.stdout, "The settings name them as an admin.")
	}
	if err != nil || request.Chat == "" {
		return err
	}
	return withMail(cfg, func(_ sendtool.Directory, box *outbox.Outbox) error {
		return box.Post(&outbox.Letter{Address: outbox.Address{Platform: name, Chat: request.Chat}, Text: cfg.Say("You are paired. Tell me what you need.", "配对成功，请告诉我你需要什么。")})
	})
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
