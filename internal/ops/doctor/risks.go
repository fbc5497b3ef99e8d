package doctor

import (
	"context"
	"maps"
	"os"
	"slices"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/tool"
)

func (e *exam) risks(ctx context.Context) (findings []Finding) {
	warn := func(text, fix string) { findings = append(findings, Finding{Status: Warning, Text: text, Fix: fix}) }
	if os.Geteuid() == 0 {
		warn("hermes runs as root, so any mistake or injected order has root's power", "run it as an ordinary user, with sudo for only what it needs")
	}
	if e.cfg == nil {
		return append(findings, Finding{Status: Skipped, Text: "checking the settings for risks " + needsConfig})
	}
	for _, door := range e.cfg.OpenDoors() {
		if e.hasTerminal(door.Platform) {
			warn(door.Setting+" lets anyone talk to an agent that has a terminal",
				"remove it and list people by id in *_ALLOWED_USERS, or take terminal out of platform_toolsets")
		}
	}
	if e.unconfined(ctx) {
		const contain = ", or confine commands with `hermes config set terminal.sandbox workspace`"
		if config.SwitchedOn(e.cfg.Var("HERMES_YOLO_MODE")) {
			warn("HERMES_YOLO_MODE runs risky commands unasked on this machine, with no sandbox", "unset it"+contain)
		}
		if e.cfg.Approvals.Mode == "off" {
			warn("approvals.mode is off, so risky commands run unasked on this machine, with no sandbox", "set it to manual"+contain)
		}
	}
	security := e.cfg.Security
	if !security.RedactSecrets {
		warn("security.redact_secrets is off, so keys in tool output reach the model and the database", "hermes config set security.redact_secrets true")
	}
	// By default it is used only if it happens to be installed.
	if wanted := security.TirithPath != config.Defaults().Security.TirithPath || !security.TirithFailOpen; security.TirithEnabled && wanted && profile.FindTirith(e.cfg) == "" {
		effect := "no command is scanned"
		if !security.TirithFailOpen {
			effect = "no command runs unasked (security.tirith_fail_open is off)"
		}
		warn("tirith is not at "+security.TirithPath+", so "+effect, "install it and correct security.tirith_path, or `hermes config set security.tirith_enabled false`")
	}
	return orWell(findings, "no risky combination of settings")
}

// hasTerminal assumes the worst of a profile that does not open. A blank platform is any.
func (e *exam) hasTerminal(platform string) bool {
	if e.profile == nil {
		return true
	}
	surfaces := []string{platform}
	if platform == "" {
		surfaces = slices.AppendSeq(surfaces, maps.Keys(e.cfg.PlatformToolsets))
	}
	return slices.ContainsFunc(surfaces, func(surface string) bool {
		tools, err := e.profile.Tools(surface)
		return surface != e.Opening.Surface && (err != nil || slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Name == "terminal" }))
	})
}

func (e *exam) unconfined(ctx context.Context) bool {
	if e.probe != nil && e.probe.Sandbox != nil {
		if limits, err := e.probe.Sandbox.Limits(ctx); err == nil && limits.Terminal.Limited() {
			return false
		}
	}
	return e.cfg.Terminal.Backend == "local"
}
