package profile

import (
	"context"
	"fmt"

	"hermes/internal/host"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

// enter starts a place in the folder that an editor has open, if its host and its limits allow.
// The limits are settled by then, so that the folder never moves or widens them.
func (p *Profile) enter(ctx context.Context, place Place, dir string) Place {
	if b := p.backends[""]; p.Remote() {
		if !b.settings.InContainer() || !b.settings.DockerMountCwd {
			place.Notices = append(place.Notices, fmt.Sprintf("tools run on host %s, in %s, and not in the editor's folder", b.Name(), place.Dir))
		}
		return place
	}
	if place.Sandbox != nil {
		if enters, _ := place.Sandbox.Enters(ctx, dir); !enters {
			place.Notices = append(place.Notices, "the editor's folder is outside the path limits, so the shell starts in "+place.Dir)
			return place
		}
	}
	place.Dir = dir
	return place
}

// Remote reports whether the tools see other files than this program does.
func (p *Profile) Remote() bool {
	_, remote := p.backends[""].Host.(host.Remote)
	return remote
}

// Consumption is how much of the model's window a session fills, and what it has cost.
type Consumption struct {
	Used, Window int
	Cost         float64 // in US dollars; 0 when no call had a price
}

// Consumption measures the session between turns.
func (c *Chat) Consumption(ctx context.Context, caller turn.Caller) (Consumption, error) {
	fill, err := c.current().Fill(ctx, caller, func(turn.Event) {})
	if err != nil {
		return Consumption{}, err
	}
	consumption := Consumption{Used: fill.Used, Window: fill.Window}
	totals, err := c.profile.Usage.Totals(usage.Filter{Session: c.Session()}, usage.All)
	for _, total := range totals {
		consumption.Cost += total.Cost
	}
	return consumption, err
}

// Unasked reports whether YOLO is on.
func (c *Chat) Unasked() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.yolo
}

// SetUnasked switches YOLO from the next turn on.
func (c *Chat) SetUnasked(yolo bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.yolo = yolo
}
