package doctor

import (
	"context"
	"maps"
	"slices"
)

// sandboxes stops those that crashed runs left, and tries each named one; the host check has tried the profile's own.
func (e *exam) sandboxes(ctx context.Context) (findings []Finding) {
	if e.profile == nil {
		return nil
	}
	hosts := e.profile.SandboxHosts()
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		h := hosts[name]
		if name == "" && !e.hostWell {
			continue
		}
		err := h.Reap(ctx)
		if err == nil {
			_, err = h.Facts(ctx)
		}
		if err != nil {
			findings = append(findings, Finding{Status: Warning, Text: err.Error(), Fix: "check .env and the terminal section: hermes config edit"})
		} else {
			findings = append(findings, Finding{Status: OK, Text: h.Name() + " starts, and no crashed run has left a sandbox running"})
		}
	}
	return findings
}
