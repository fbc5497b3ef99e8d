package doctor

import (
	"cmp"
	"context"
	"encoding/json"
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
	if failure := e.try(ctx, "terminal", `{"command":"echo ok"}`); failure != "" {
		return append(findings, Finding{Status: Blocker, Text: "the terminal cannot run a command: " + failure,
			Fix: "the host needs a POSIX sh, and path limits need Linux with Landlock; or add terminal to agent.disabled_toolsets"})
	}
	if failure := e.try(ctx, "execute_code", `{"code":"pass"}`); failure != "" {
		findings = append(findings, Finding{Status: Warning, Text: "execute_code cannot run a script: " + failure,
			Fix: "install Python 3 on the host, or add code_execution to agent.disabled_toolsets"})
	}
	return append(findings, Finding{Status: OK, Text: strings.Join(e.probe.Tools.Toolsets(), ", ")})
}

// try returns why a harmless call failed, or "" if it worked or its tool is off.
func (e *exam) try(ctx context.Context, tool, arguments string) string {
	if !e.probe.Has(tool) {
		return ""
	}
	trial, err := e.probe.Call(ctx, tool, json.RawMessage(arguments))
	if err != nil {
		return err.Error()
	}
	return trial.Failure
}
