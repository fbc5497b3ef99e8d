// Package desks is the part of a gateway service that keeps something running for each profile.
package desks

import (
	"context"
	"sync"

	"hermes/internal/profile"
)

// Desk is one profile's. Stop waits for its work, and cuts that off once ctx ends.
type Desk interface{ Stop(ctx context.Context) }

// Set gives a service that embeds it Drop and Shutdown.
type Set struct {
	ByProfile sync.Map // of Desk, by *profile.Live
}

// Drop implements gateway.Service.
func (s *Set) Drop(live *profile.Live) {
	if known, ok := s.ByProfile.LoadAndDelete(live); ok {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		known.(Desk).Stop(ctx)
	}
}

// Shutdown implements gateway.Service.
func (s *Set) Shutdown(ctx context.Context) {
	var all sync.WaitGroup
	for _, known := range s.ByProfile.Range {
		all.Go(func() { known.(Desk).Stop(ctx) })
	}
	all.Wait()
}
