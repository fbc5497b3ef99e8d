package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/store/presence"
	"hermes/internal/surface/dashboard"
)

const exitNotRunning = 3 // as from systemctl status

func (a *app) gatewayStatusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "status", Short: "Show how the profile's gateway and its platforms do", Args: cobra.NoArgs,
		RunE: a.inHome(func(home config.Home, _ []string) error {
			status, err := presence.ReadStatus(home)
			if errors.Is(err, presence.ErrNotRunning) {
				return exitError{fmt.Errorf("no gateway serves profile %s; run `hermes gateway`, or `hermes gateway install` for a service", home.Profile), exitNotRunning}
			} else if asJSON {
				return json.NewEncoder(a.stdout).Encode(status)
			}
			return a.printEntries(statusEntries(home, status))
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return command
}

func statusEntries(home config.Home, status presence.Status) (entries []config.Entry) {
	add := func(key, value string) {
		if value != "" {
			entries = append(entries, config.Entry{Key: key, Value: value})
		}
	}
	add("Profile", home.Profile)
	add("Gateway", fmt.Sprintf("running as process %d", status.PID))
	if !status.Serving {
		add("Not served", status.Problem)
		return entries
	}
	add("Started", ago(status.Started))
	if status.Problem != "" {
		add("Settings", "the last good ones are in force: "+status.Problem)
	}
	add("Cannot save", status.DiskProblem)
	for _, name := range slices.Sorted(maps.Keys(status.Platforms)) {
		p := status.Platforms[name]
		line := p.State + "; last good contact " + ago(p.Contact)
		if p.Conflicts > 0 {
			line += fmt.Sprintf("; %d conflicts with another program in the last hour", p.Conflicts)
		}
		add(name, strings.TrimSuffix(line+"; "+p.Error, "; "))
	}
	add("API", cmp.Or(status.APIProblem, status.Address))
	for _, web := range dashboard.Running(home.Root) {
		if web.PID == status.PID {
			add("Dashboard", "http://"+web.Address)
		}
	}
	add("Work", fmt.Sprintf("%d turns running, %d messages unanswered, %d unsent, %d undeliverable", status.Turns, status.Unanswered, status.Unsent, status.Failed))
	return entries
}

func ago(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return time.Since(at).Round(time.Second).String() + " ago"
}

func (a *app) gatewayListCommand() *cobra.Command {
	return &cobra.Command{Use: "list", Short: "Show each profile's gateway", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		profiles, err := config.FindProfiles(a.env)
		if err != nil {
			return err
		}
		homes, err := profiles.List()
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "PROFILE\tPROCESS\tSTATE")
		for _, home := range homes {
			status, err := presence.ReadStatus(home)
			if err != nil {
				fmt.Fprintf(table, "%s\t-\tnot running\n", home.Profile)
				continue
			}
			fmt.Fprintf(table, "%s\t%d\t%s\n", home.Profile, status.PID, gatewaySummary(status))
		}
		return table.Flush()
	}}
}

func gatewaySummary(status presence.Status) string {
	var parts []string
	if problem := cmp.Or(status.DiskProblem, status.Problem, status.APIProblem); problem != "" {
		parts = append(parts, clip(problem, 100))
	}
	for _, name := range slices.Sorted(maps.Keys(status.Platforms)) {
		parts = append(parts, name+" "+status.Platforms[name].State)
	}
	if status.Address != "" {
		parts = append(parts, "API at "+status.Address)
	}
	return cmp.Or(strings.Join(parts, ", "), "no platform")
}
