package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/ops/advisory"
)

func (e *exam) advisories(ctx context.Context) (findings []Finding) {
	if e.cfg == nil || !e.AskOSV {
		return nil
	} else if !strings.Contains(e.cfg.Security.OSVURL, "://") {
		return one(Skipped, "security.osv_url is not an address, so nothing was checked", "")
	}
	packages, unknown := advisory.Packages(e.cfg)
	found, err := advisory.Ask(ctx, e.cfg, packages)
	if err != nil {
		found, findings = advisory.Open(e.cfg), one(Skipped, "OSV could not be reached, so nothing was checked: "+err.Error(), "")
	}
	open := slices.DeleteFunc(slices.Clone(found), func(a advisory.Advisory) bool { return a.Acked(e.cfg) })
	for _, a := range open {
		remedy := "hermes update"
		if a.Package.Server != "" {
			remedy = "move to a version without it"
		}
		findings = append(findings, one(Warning, a.ID+" concerns "+a.Package.String(),
			fmt.Sprintf("read https://osv.dev/vulnerability/%s; then %s, or silence it with hermes doctor --ack %[1]s", a.ID, remedy))...)
	}
	if err != nil {
		return findings
	}
	text := fmt.Sprintf("%d packages were checked against OSV: %d advisories are open, and %d silenced", len(packages), len(open), len(found)-len(open))
	for _, p := range packages {
		if p.Version == "" {
			text += "\nonly for malware, as no version is pinned: " + p.String()
		}
	}
	if len(unknown) > 0 {
		text += "\nnot these MCP servers, whose commands name no package: " + strings.Join(unknown, ", ")
	}
	return append(findings, one(OK, text, "")...)
}
