package doctor

import (
	"context"

	"hermes/internal/toolset/mcptool"
)

func (e *exam) mcpServers(ctx context.Context) (findings []Finding) {
	if e.cfg == nil || len(mcptool.Enabled(e.cfg)) == 0 {
		return nil
	}
	for _, state := range mcptool.Try(ctx, e.cfg, mcptool.Enabled(e.cfg)...) {
		if state.Err != nil {
			findings = append(findings, one(Warning, state.Err.Error(), "hermes mcp test "+state.Name)...)
			continue
		}
		findings = append(findings, one(OK, state.Name+": "+state.Offer.Summary(), "")...)
		for _, problem := range state.Offer.Problems {
			findings = append(findings, one(Warning, problem, "hermes config edit")...)
		}
	}
	return append(findings, one(OK, mcptool.WhereServersRun, "")...)
}
