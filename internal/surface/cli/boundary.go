package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/boundary"
	"hermes/internal/profile"
)

func (a *app) boundaryCommand() *cobra.Command {
	var expect config.Boundary
	var asJSON bool
	command := &cobra.Command{
		Use: "boundary", Short: "Try the limits through the real tools, and show what the agent can reach", Args: cobra.NoArgs,
		Example: "  hermes boundary --allow /srv/ws --deny /etc/passwd --deny ~/.ssh",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := a.untilSignalled(command.Context()) // so that the probes tidy up
			defer stop()
			report, err := a.tryBoundary(ctx, expect)
			if ctx.Err() != nil {
				return exitError{errors.New("interrupted"), exitInterrupted}
			} else if err != nil {
				return err
			}
			if asJSON {
				err = a.printJSON(report)
			} else {
				a.printBoundary(report)
			}
			if unmet := slices.DeleteFunc(report.Paths, func(e boundary.Expectation) bool { return e.Result == boundary.Pass }); len(unmet) > 0 {
				return fmt.Errorf("%d of %d expectations did not pass", len(unmet), len(report.Paths))
			}
			return err
		},
	}
	command.Flags().StringArrayVar(&expect.Allow, "allow", nil, "a `path` that the tools must reach; adds to boundary.allow")
	command.Flags().StringArrayVar(&expect.Deny, "deny", nil, "a `path` that no tool may reach; adds to boundary.deny")
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return command
}

func (a *app) tryBoundary(ctx context.Context, expect config.Boundary) (boundary.Report, error) {
	cfg, err := a.config()
	if err != nil {
		return boundary.Report{}, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return boundary.Report{}, fmt.Errorf("the current directory is gone: %w", err)
	}
	return boundary.Try(ctx, cfg, profile.Opening{Surface: surface, Dir: dir}, localCaller(), expect)
}

func (a *app) printBoundary(report boundary.Report) {
	a.hang("Host    ", report.Host+", as "+report.User)
	a.hang("Limits  ", cmp.Or(report.Limits, "none"))
	for _, notice := range report.Notices {
		a.hang("Note    ", notice)
	}
	fmt.Fprintln(a.stdout)
	const pathRow = "%-14s%-8s%-14s%-14s%-14s"
	if len(report.Paths) == 0 {
		a.hang("", "No path was tried. Name some with --allow and --deny, or in boundary.allow and boundary.deny.")
	} else {
		a.hang(fmt.Sprintf(pathRow, "RESULT", "EXPECT", "SHELL", "FILE TOOLS", "SCRIPT"), "PATH")
	}
	for _, e := range report.Paths {
		cells := []any{string(e.Result), e.Expect, "-", "-", "-"}
		if e.Result != boundary.Pass {
			cells[0] = strings.ToUpper(string(e.Result))
		}
		for i, attempt := range e.Attempts {
			if cells[2+i] = attempt.Access; attempt.Asks {
				cells[2+i] = attempt.Access + " (asks)"
			}
		}
		fmt.Fprintln(a.stdout, fmt.Sprintf(pathRow, cells...)+strings.ReplaceAll(visible(e.Path), "\n", `\n`))
		if e.Why != "" {
			a.hang(strings.Repeat(" ", 14), e.Why)
		}
	}
	const reachRow = "%-30s%-11s"
	fmt.Fprintln(a.stdout)
	a.hang(fmt.Sprintf(reachRow, "WHAT THE AGENT CAN REACH", "ACCESS"), "DETAIL")
	for _, reach := range report.Reach {
		a.hang(fmt.Sprintf(reachRow, reach.What, reach.Access), reach.Detail)
	}
	fmt.Fprintln(a.stdout, "\nNOT COVERED")
	for _, gap := range report.NotCovered {
		a.hang("- ", gap)
	}
}
