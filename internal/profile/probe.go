package profile

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/store/audit"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// Probe calls a profile's tools as a conversation would, with no model and no session. It is for
// this program's own fixed and harmless calls, so those that would need approval run.
type Probe struct {
	Place
	Tools tool.Set
	// Unlimited is the host outside the path limits, for finding out what there is to try.
	Unlimited host.Host

	gate tool.Gate
	env  tool.Env
}

// Probe opens what Chat would. The audit shows its calls under the caller's surface.
func (p *Profile) Probe(ctx context.Context, opening Opening, caller turn.Caller) (*Probe, error) {
	tools, notices, err := p.selectTools(opening)
	if err != nil {
		return nil, err
	}
	place, err := p.Place(ctx, opening.Dir)
	if err != nil {
		return nil, err
	}
	facts, err := place.Host.Facts(ctx)
	if err != nil {
		return nil, errors.Join(err, place.Close())
	}
	place.Dir, place.Notices = host.Abs(facts, facts.Home, place.Dir), append(notices, place.Notices...)
	probe := &Probe{Place: place, Tools: tools, Unlimited: p.backends[""].Host, gate: *p.agent.Gate}
	probe.env = tool.Env{Caller: caller, Shell: shell.New(place.Host, place.Dir, []string{"LC_ALL=C"}), Notice: func(notice string) {
		if !slices.Contains(probe.Notices, notice) {
			probe.Notices = append(probe.Notices, notice)
		}
	}}
	return probe, nil
}

// Tools returns the tools that a surface gets.
func (p *Profile) Tools(surface string) (tool.Set, error) {
	tools, _, err := p.selectTools(Opening{Surface: surface})
	return tools, err
}

// Has reports whether a tool is on.
func (p *Probe) Has(name string) bool { return p.Tools.Has(name) }

// Trial is the outcome of a probe's call.
type Trial struct {
	tool.Outcome
	Asks bool // a model's call would have needed approval
}

// Call takes one call through the gate. An error is the audit's.
func (p *Probe) Call(ctx context.Context, name string, arguments any) (trial Trial, err error) {
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return trial, err
	}
	calls := []turn.ToolCall{{ID: "probe", Name: name, Arguments: string(encoded)}}
	gate := p.gate
	gate.Approver = waiver{gate.Approver, &trial.Asks}
	err = gate.Run(ctx, &p.env, p.Tools, calls, func(turn.Event) {}, func(outcome tool.Outcome) error {
		trial.Outcome = outcome
		return nil
	})
	return trial, err
}

// Close ends the probe's shell.
func (p *Probe) Close() error { return errors.Join(p.env.Shell.Close(), p.Place.Close()) }

// waiver approves what nobody could be asked about, so that a probe meets the limit behind the
// question. Hardline rules hold.
type waiver struct {
	tool.Approver
	used *bool
}

func (w waiver) Decide(ctx context.Context, env *tool.Env, effects []tool.Effect) tool.Ruling {
	ruling := w.Approver.Decide(ctx, env, effects)
	if *w.used = ruling.Verdict == audit.Denied; *w.used {
		return tool.Ruling{Verdict: audit.Approved, Rule: ruling.Rule, By: "probe"}
	}
	return ruling
}
