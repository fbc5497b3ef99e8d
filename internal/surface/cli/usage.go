package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/agent/compress"
	"hermes/internal/profile"
	"hermes/internal/store/usage"
)

const topSessions = 10

func (a *app) insightsCommand() *cobra.Command {
	var days int
	var asJSON bool
	command := &cobra.Command{
		Use: "insights", Short: "Show where the tokens and the money went", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if days < 1 {
				return usageErrorf("--days takes a number from 1")
			}
			cfg, err := a.config()
			if err != nil {
				return err
			}
			year, month, day := time.Now().In(cfg.Location()).Date()
			since := time.Date(year, month, day-days+1, 0, 0, 0, 0, cfg.Location())
			return a.withStores(func(stores *profile.Stores) error { return a.insights(stores.Usage, since, asJSON) })
		},
	}
	command.Flags().IntVar(&days, "days", 30, "cover this many days, today among them")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (a *app) insights(ledger *usage.Ledger, since time.Time, asJSON bool) error {
	report := map[string][]usage.Total{}
	for _, division := range []profile.Division{
		{Name: "total", Group: usage.All}, {Name: "model", Group: usage.ByModel}, {Name: "task", Group: usage.ByTask}, {Name: "user", Group: usage.ByUser},
		{Name: "job", Group: usage.ByJob}, {Name: "session", Group: usage.BySession}, {Name: "day", Group: usage.ByDay},
	} {
		totals, err := ledger.Totals(usage.Filter{Since: since}, division.Group)
		if err != nil {
			return err
		}
		if division.Group == usage.ByDay {
			slices.SortFunc(totals, func(a, b usage.Total) int { return cmp.Compare(a.Name, b.Name) })
		}
		report[division.Name] = append([]usage.Total{}, totals...)
		if division.Group == usage.BySession {
			totals = totals[:min(len(totals), topSessions)]
		}
		if !asJSON && len(totals) > 0 {
			fmt.Fprint(a.stdout, plain(usage.Table(division.Name, totals)), "\n\n")
		}
	}
	if asJSON {
		return json.NewEncoder(a.stdout).Encode(report)
	}
	if len(report["total"]) == 0 {
		fmt.Fprintln(a.stderr, "No model calls since", since.Format(time.DateOnly)+".")
	}
	return nil
}

func (a *app) promptSizeCommand() *cobra.Command {
	var platform string
	var asJSON bool
	command := &cobra.Command{
		Use: "prompt-size", Short: "Show what every request starts with, without calling a model", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			p, err := profile.Open(cfg, profile.Overrides{NoModel: true, Dir: dir})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, p.Close()) }()
			out := printer{stderr: a.stderr}
			system, tools, err := p.Prefix(command.Context(), profile.Opening{Surface: platform, Dir: dir}, localCaller(), out.print)
			if err != nil {
				return err
			}
			parts := []promptPart{measure("system prompt", system)}
			for _, spec := range tools {
				encoded, _ := json.Marshal(spec) // it is sent this way too
				parts = append(parts, measure("tool "+spec.Name, string(encoded)))
			}
			return a.printPromptSize(parts, asJSON)
		},
	}
	command.Flags().StringVar(&platform, "platform", surface, "use this entry of platform_toolsets")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

type promptPart struct {
	Name   string `json:"name"`
	Bytes  int    `json:"bytes"`
	Tokens int    `json:"estimated_tokens"`
}

func measure(name, text string) promptPart { return promptPart{name, len(text), compress.Tokens(text)} }

func (a *app) printPromptSize(parts []promptPart, asJSON bool) error {
	total := promptPart{Name: "total"}
	for _, part := range parts {
		total.Bytes, total.Tokens = total.Bytes+part.Bytes, total.Tokens+part.Tokens
	}
	if parts = append(parts, total); asJSON {
		return json.NewEncoder(a.stdout).Encode(parts)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PART\tBYTES\tTOKENS (ABOUT)")
	for _, part := range parts {
		fmt.Fprintf(table, "%s\t%d\t%d\n", part.Name, part.Bytes, part.Tokens)
	}
	return table.Flush()
}
