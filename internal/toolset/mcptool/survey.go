package mcptool

import (
	"context"
	"sync"

	"hermes/internal/config"
)

// WhereServersRun is what reports on a profile's reach say of MCP.
const WhereServersRun = "MCP servers are started or called by the hermes process, as its user on its machine: " +
	"not on the profile's host, and outside its path limits, sandbox and approvals."

// State is what came of connecting to a server.
type State struct {
	Name  string
	Offer *Offer
	Err   error
}

// Enabled names the servers that are switched on.
func Enabled(cfg *config.Config) (names []string) {
	for _, name := range cfg.MCPNames() {
		if cfg.MCPServers[name].Enabled {
			names = append(names, name)
		}
	}
	return names
}

// Survey connects to servers side by side.
func Survey(ctx context.Context, servers []*Server) []State {
	states := make([]State, len(servers))
	var all sync.WaitGroup
	for i, server := range servers {
		all.Go(func() {
			offer, err := server.Offer(ctx)
			states[i] = State{server.name, offer, err}
		})
	}
	all.Wait()
	return states
}

// Try is Survey for servers that are closed again at once.
func Try(ctx context.Context, cfg *config.Config, names ...string) []State {
	var servers []*Server
	for _, name := range names {
		server := New(cfg, name)
		defer server.Close()
		servers = append(servers, server)
	}
	states := Survey(ctx, servers)
	for _, server := range servers {
		server.Restart() // so that they wind down side by side
	}
	return states
}
