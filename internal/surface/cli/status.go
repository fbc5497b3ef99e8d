package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/llm"
	"hermes/internal/llm/provider"
	"hermes/internal/ops/disk"
	"hermes/internal/profile"
	"hermes/internal/store/pause"
	"hermes/internal/store/presence"
	"hermes/internal/store/session"
	"hermes/internal/store/usage"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{Use: "status", Short: "Show the profile at a glance, without calling anything; `hermes doctor` tries it", Args: cobra.NoArgs, RunE: a.withConfig(a.showStatus)}
}

func maskerOf(cfg *config.Config) *secret.Masker { return secret.New(cfg.Secrets()) }

func publicURL(address string) string {
	if address == "" {
		return ""
	}
	return llm.Endpoint{BaseURL: address}.PublicURL()
}

func (a *app) showStatus(cfg *config.Config, _ []string) error {
	var entries []config.Entry
	add := func(key, value string) {
		entries = append(entries, config.Entry{Key: key, Value: maskerOf(cfg).Mask(value)})
	}
	add("Profile", cfg.Home.Profile+" ("+cfg.Home.Dir+")")
	if endpoint, err := provider.Choose(cfg, provider.Choice{}); errors.Is(err, provider.ErrNotConfigured) {
		add("Model", "none; run `hermes setup`")
	} else if err != nil {
		add("Model", clip(err.Error(), 300))
	} else {
		add("Model", endpoint.String())
	}
	add("Fallbacks", cmp.Or(strings.Join(fallbacksOf(cfg), ", "), "none"))
	add("Commands run on", strings.Join(append([]string{cfg.HostLabel()}, cfg.Terminal.HostNames()...), ", "))
	add("Path limits", cmp.Or(cfg.LimitsLabel(), "none"))
	if config.SwitchedOn(cfg.Var("HERMES_YOLO_MODE")) {
		add("Approvals", "off, by HERMES_YOLO_MODE")
	} else {
		add("Approvals", cfg.Approvals.Mode)
	}
	add("Checkpoints", onOrOff(cfg.Checkpoints.Enabled))
	if err := pause.Check(cfg.Home); err != nil {
		add("Paused", err.Error())
	}
	platforms := cfg.Platforms.InUse()
	if status, err := presence.ReadStatus(cfg.Home); err == nil {
		add("Gateway", fmt.Sprintf("process %d: %s", status.PID, gatewaySummary(status)))
	} else {
		add("Gateway", strings.TrimSuffix("not running; set up for "+strings.Join(platforms, ", "), "; set up for "))
	}

	var uses []string
	for _, use := range disk.Uses(cfg.Home) {
		uses = append(uses, use.String())
	}
	add("Disk", cmp.Or(strings.Join(uses, ", "), "nothing is stored yet"))

	stores, err := profile.OpenStores(cfg.Home, config.Audit{})
	if err != nil {
		return errors.Join(a.printEntries(entries), err)
	}
	totals, err := stores.Usage.Totals(usage.Filter{Since: usage.Midnight(time.Now().In(cfg.Location()))}, usage.All)
	today := append(totals, usage.Total{})[0]
	spent := fmt.Sprintf("%d model calls, %d tokens, $%.4f", today.Calls, today.Tokens(), today.Cost)
	if today.Unpriced > 0 {
		spent += fmt.Sprintf(" and %d calls of unknown price", today.Unpriced)
	}
	add("Today", spent)
	if waiting, total, _ := stores.Sessions.Backlog(); waiting >= session.LargeBacklog {
		add("Search index", fmt.Sprintf("%d%% done; `hermes sessions index` waits for the rest", 100-100*waiting/total))
	}
	return errors.Join(err, stores.Close(), a.printEntries(entries))
}
