package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"hermes/internal/config"
	"hermes/internal/tool"
	"hermes/internal/toolset/mcptool"
)

// mcpServer is shared by a profile and those that reloads make of it, while its settings stay the same.
type mcpServer struct {
	*mcptool.Server
	*lease
	cfg *config.Config // that it was made from
}

func (p *Profile) openServers(previous *Profile) {
	p.servers = map[string]mcpServer{}
	for _, name := range mcptool.Enabled(p.Config) {
		if previous != nil {
			if old, had := previous.servers[name]; had && mcptool.Fingerprint(old.cfg, name) == mcptool.Fingerprint(p.Config, name) {
				old.hold()
				p.servers[name] = old
				continue
			}
		}
		server := mcptool.New(p.Config, name)
		p.servers[name] = mcpServer{server, &lease{free: server.Close}, p.Config}
	}
	p.closers = append(p.closers, func() error {
		var all sync.WaitGroup
		for _, server := range p.servers {
			all.Go(func() { p.Note("closing an MCP server", server.release()) })
		}
		all.Wait()
		return nil
	})
}

// serverTools has those that are switched off too: a list that names only one of them must not get all the others.
func (p *Profile) serverTools() (tools []tool.Tool) {
	for _, name := range p.Config.MCPNames() {
		tools = append(tools, mcptool.Tool(name, p.servers[name].Server))
	}
	return tools
}

func (p *Profile) disabledToolsets() []string {
	disabled := slices.Clip(p.Config.Agent.DisabledToolsets)
	for name, server := range p.Config.MCPServers {
		if !server.Enabled {
			disabled = append(disabled, config.MCPToolset(name))
		}
	}
	return disabled
}

// AddEditorServers gives settings that are not open yet the MCP servers of an editor. These act on the
// editor's machine, so a profile whose tools are kept from that takes only those that it names.
func AddEditorServers(cfg *config.Config, surface string, servers map[string]config.MCPServer) (notices []string) {
	limits := pathLimits(cfg, "/", cfg.Agent.Workdir)
	confined := cfg.Terminal.Backend != "local" || limits.Terminal.Limited() || limits.File.Limited() || len(limits.Writes) > 0
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		toolset := config.MCPToolset(name)
		if confined && !slices.ContainsFunc(cfg.PlatformToolsets[surface], func(named string) bool { return strings.EqualFold(named, toolset) }) {
			notices = append(notices, fmt.Sprintf("the editor's MCP server %s is left out, as it would act outside this profile's host or path limits; "+
				"to allow it, name %s in platform_toolsets.%s", name, toolset, surface))
		} else if !cfg.AddMCPServer(name, servers[name]) {
			notices = append(notices, "the editor's MCP server "+name+" is left out, as this profile has its own of that name")
		}
	}
	return notices
}

func (r *request) reloadMCP(ctx context.Context) (string, error) {
	old := r.Chat.profile
	if r.live == nil { // or else it has just followed the files
		cfg, err := old.Config.ReloadMCP()
		if err != nil {
			return "", err
		}
		next, err := open(cfg, old.overrides, old)
		if err != nil {
			return "", err
		}
		if err := errors.Join(r.moveTo(ctx, next), next.Close()); err != nil {
			return "", err
		}
	}
	for _, server := range old.servers {
		server.Restart()
	}
	var servers []*mcptool.Server
	p, tools := r.Chat.profile, r.current().Tools
	for _, name := range mcptool.Enabled(p.Config) {
		if tools.Has(config.MCPToolset(name)) {
			servers = append(servers, p.servers[name].Server)
		}
	}
	var lines []string
	for _, state := range mcptool.Survey(ctx, servers) {
		if state.Err != nil {
			lines = append(lines, state.Err.Error())
		} else {
			lines = append(append(lines, state.Name+": "+state.Offer.Summary()), state.Offer.Problems...)
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "No MCP server is on here; `hermes mcp add` adds one."), nil
}
