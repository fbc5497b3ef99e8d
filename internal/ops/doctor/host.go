package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"hermes/internal/profile"
)

func (e *exam) host(ctx context.Context) (findings []Finding) {
	if e.cfg == nil {
		return one(Skipped, needsConfig, "")
	} else if !e.storeWell {
		return one(Skipped, "needs a database that opens", "")
	}
	var err error
	if e.profile, err = profile.Open(e.cfg, profile.Overrides{NoModel: true, Dir: e.Opening.Dir}); err != nil {
		return one(Blocker, err.Error(), "check that this user can write to "+e.Home.Dir+", or `hermes config edit`")
	}
	if e.probe, err = e.profile.Probe(ctx, e.Opening, e.Caller); err != nil {
		return one(Blocker, err.Error(), "hermes config edit")
	}
	facts, err := e.probe.Host.Facts(ctx)
	if err != nil {
		return one(Blocker, err.Error(), "check the terminal section: hermes config edit")
	}
	files, err := e.probe.Unlimited.Files(ctx)
	if err != nil {
		return one(Blocker, err.Error(), "check the terminal section: hermes config edit")
	}
	if info, err := files.Stat(e.probe.Dir); err != nil || !info.IsDir() {
		return one(Blocker, "the working directory "+e.probe.Dir+" is not a folder that "+facts.User+" can reach", "create it, or change terminal.cwd")
	}
	text := fmt.Sprintf("%s (%s), as %s, in %s", e.probe.Host.Name(), cmp.Or(facts.Release, facts.OS), facts.User, facts.Native(e.probe.Dir))
	if facts.Limits != "" {
		text += "; " + facts.Limits
	}
	e.hostWell = true
	return one(OK, text, "")
}

// tools checks that each toolset that is on has what it needs.
func (e *exam) tools(ctx context.Context) (findings []Finding) {
	if !e.hostWell {
		return one(Skipped, "needs a host that works", "")
	}
	for _, notice := range e.probe.Notices {
		findings = append(findings, Finding{Status: Warning, Text: notice, Fix: "hermes config edit"})
	}
	if len(e.probe.Tools) == 0 {
		return append(findings, Finding{Status: Warning, Text: "every tool is off", Fix: "see toolsets, platform_toolsets and agent.disabled_toolsets"})
	}
	if e.probe.Has("terminal") {
		trial, err := e.probe.Call(ctx, "terminal", struct {
			Command string `json:"command"`
		}{"echo ok"})
		if err != nil {
			trial.Failure = err.Error()
		}
		if trial.Failure != "" {
			return append(findings, Finding{Status: Blocker, Text: "the terminal cannot run a command: " + trial.Failure,
				Fix: "the host needs a POSIX sh, and path limits need Linux with Landlock; or add terminal to agent.disabled_toolsets"})
		}
	}
	return append(findings, Finding{Status: OK, Text: strings.Join(e.probe.Tools.Toolsets(), ", ")})
}
