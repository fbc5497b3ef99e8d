package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/profile"
	"hermes/internal/store/audit"
	"hermes/internal/store/logs"
)

func (a *app) auditCommand() *cobra.Command {
	var (
		filter                audit.Filter
		verdict, since, until string
		asJSON                bool
	)
	command := &cobra.Command{
		Use: "audit", Short: "Show who ran which tool, who approved it, and what came of it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			filter.Verdict = audit.Verdict(strings.ToLower(verdict))
			if verdict != "" && !slices.Contains(audit.Verdicts(), filter.Verdict) {
				return usageErrorf("--verdict takes one of %v", audit.Verdicts())
			}
			if filter.Since, err = logs.ParseTime(since, time.Now()); err != nil {
				return usageErrorf("--since %w", err)
			}
			if filter.Until, err = logs.ParseTime(until, time.Now()); err != nil {
				return usageErrorf("--until %w", err)
			}
			return a.withStores(func(stores *profile.Stores) error {
				entries, err := stores.Audit.List(filter)
				if err != nil {
					return err
				}
				return a.printAudit(entries, asJSON)
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&filter.User, "user", "", "only this user's calls")
	flags.StringVar(&filter.Tool, "tool", "", "only calls of this tool")
	flags.StringVar(&filter.Session, "session", "", "only this session, by `id` or start of id")
	flags.StringVar(&verdict, "verdict", "", fmt.Sprint("only one of ", audit.Verdicts()))
	flags.StringVar(&since, "since", "", "from this `time`: 30m, 2d, or a date")
	flags.StringVar(&until, "until", "", "before this `time`")
	flags.IntVarP(&filter.Limit, "limit", "n", 100, "show the newest this many; 0 shows all")
	flags.BoolVar(&asJSON, "json", false, "print a line of JSON for each, in full")
	return command
}

func (a *app) printAudit(entries []audit.Entry, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(a.stdout)
		for _, entry := range entries {
			if err := encoder.Encode(entry); err != nil {
				return err
			}
		}
		return nil
	}
	if len(entries) == 0 {
		fmt.Fprintln(a.stderr, "No tool calls match.")
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TIME\tUSER\tSESSION\tHOST\tTOOL\tVERDICT\tOUTCOME\tACTION")
	for _, e := range entries {
		verdict := string(e.Verdict)
		if e.DecidedBy != "" {
			verdict += " by " + e.DecidedBy
		}
		if e.Rule != "" {
			verdict += " (" + e.Rule + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", e.Time.Format(time.DateTime), clip(e.User+"@"+e.Surface, 40), clip(e.Session, 40),
			clip(e.Host, 40), clip(e.Tool, 30), clip(verdict, 80), clip(e.Outcome, 30), clip(strings.ReplaceAll(visible(e.Action), "\n", `\n`), progressWidth))
	}
	return table.Flush()
}
