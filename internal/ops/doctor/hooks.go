package doctor

import (
	"context"
	"strings"

	"hermes/internal/profile"
	"hermes/internal/tool/hook"
)

func (e *exam) hooks(context.Context) (findings []Finding) {
	if e.cfg == nil {
		return nil
	}
	for _, h := range hook.Shells(e.cfg, "") {
		if err := h.Check(); err != nil {
			findings = append(findings, one(Warning, h.String()+" does not run: "+err.Error(), "hermes hooks list")...)
		} else {
			findings = append(findings, one(OK, h.String(), "")...)
		}
	}
	for _, h := range hook.Handlers(e.cfg.Home) {
		if h.Broken != nil {
			findings = append(findings, one(Warning, "the hook "+h.Name+" does not run: "+h.Broken.Error(), "hermes hooks list")...)
		}
	}
	for _, plugin := range profile.TryPlugins(e.cfg) {
		text := "the plugin " + plugin.Name + ": " + strings.Join(plugin.Describe(), "; ")
		if plugin.Error != "" || len(plugin.Unmet) > 0 {
			findings = append(findings, one(Warning, text, "hermes plugins list")...)
		} else {
			findings = append(findings, one(OK, text, "")...)
		}
	}
	return findings
}
