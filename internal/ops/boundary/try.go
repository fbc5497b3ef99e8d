package boundary

import (
	"context"
	"errors"
	"slices"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

// Try opens a profile without its model, and runs the expectations of its settings and those given.
func Try(ctx context.Context, cfg *config.Config, opening profile.Opening, caller turn.Caller, expect config.Boundary) (_ Report, err error) {
	p, err := profile.Open(cfg, profile.Overrides{NoModel: true, Dir: opening.Dir})
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	caller.Surface = "boundary"
	probe, err := p.Probe(ctx, opening, caller)
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, probe.Close()) }()
	expect.Allow, expect.Deny = slices.Concat(cfg.Boundary.Allow, expect.Allow), slices.Concat(cfg.Boundary.Deny, expect.Deny)
	return Run(ctx, cfg, probe, expect)
}
