package cli

import (
	"bufio"
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/store/logs"
)

type logsFlags struct {
	logs.Query
	limit  int
	follow bool
}

func (a *app) logsCommand() *cobra.Command {
	var f logsFlags
	command := &cobra.Command{
		Use: "logs [agent|errors|gateway|list]", Short: "Show the end of a log",
		Example: `  hermes logs --grep TOOL_CALL --since 2h
  hermes logs errors -f`,
		ValidArgs: []string{"agent", "errors", "gateway", "list"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			home, err := a.home()
			if err != nil {
				return err
			}
			name := append(args, "agent")[0]
			if name == "list" {
				return a.listLogs(home)
			}
			return a.showLog(command.Context(), home, name, f)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep printing new lines")
	flags.IntVarP(&f.limit, "limit", "n", 50, "print at most this many lines")
	flags.IntVar(&f.limit, "lines", 50, "the same as --limit")
	flags.StringVar(&f.Level, "level", "", "only this level and above: DEBUG, INFO, WARNING, ERROR")
	flags.StringVar(&f.Grep, "grep", "", "only lines that match this regular expression, in any case")
	flags.StringVar(&f.Since, "since", "", `only lines newer than an age (30m, 2h, 1d) or a time ("2026-06-01 12:00")`)
	flags.StringVar(&f.Session, "session", "", "only this session's lines, and then its messages")
	_ = command.RegisterFlagCompletionFunc("session", a.completeSessions) // fails only for a flag that does not exist
	return command
}

func (a *app) showLog(ctx context.Context, home config.Home, name string, f logsFlags) error {
	if f.limit < 0 {
		return usageErrorf("--limit must be 0 or more")
	}
	filter, err := f.Filter(time.Now())
	if err != nil {
		return usageErrorf("%w", err)
	}
	reader := logs.NewReader(home, name, filter)
	defer reader.Close()
	lines, err := reader.Tail(f.limit)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(a.stdout)
	for _, line := range lines {
		fmt.Fprintln(out, plain(line))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if len(lines) == 0 && !f.follow {
		fmt.Fprintf(a.stderr, "No lines to show in %s.log.\n", name)
	}
	if f.Session != "" {
		fmt.Fprintln(a.stdout)
		// Lines outlive a deleted session, and a part of an id picks lines but no session.
		if err := a.printTranscript(a.stdout, f.Session); err != nil && len(lines) == 0 {
			return err
		} else if err != nil {
			fmt.Fprintln(a.stderr, "warning:", plain(err.Error()))
		}
	}
	if !f.follow {
		return nil
	}
	return reader.Follow(ctx, func(line string) error {
		_, err := fmt.Fprintln(a.stdout, plain(line))
		return err
	})
}

func (a *app) listLogs(home config.Home) error {
	files, err := logs.List(home)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LOG\tSIZE\tWRITTEN")
	for _, file := range files {
		fmt.Fprintf(table, "%s\t%d KB\t%s\n", plain(file.Name()), (file.Size()+1023)/1024, file.ModTime().Format(time.DateTime))
	}
	return table.Flush()
}
