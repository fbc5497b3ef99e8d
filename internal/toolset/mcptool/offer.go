package mcptool

import (
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/config"
	"hermes/internal/tool"
)

// maxListed ends a list whose pages never do.
const maxListed = 10_000

// Offer is what a server has, after the filters.
type Offer struct {
	Tools    tool.Set
	Filtered int      // how many the filters keep out
	Problems []string // with the filters, or with names
	told     atomic.Bool
}

// Summary counts the tools.
func (o *Offer) Summary() string {
	text := fmt.Sprintf("%d tools", len(o.Tools))
	if len(o.Tools) == 1 {
		text = "1 tool"
	}
	if o.Filtered > 0 {
		text += fmt.Sprintf(", and %d filtered out", o.Filtered)
	}
	return text
}

// Tool returns the entry that stands for a server's tools in a set.
func Tool(name string, server *Server) tool.Tool {
	toolset := config.MCPToolset(name)
	return tool.Tool{Name: toolset, Toolset: toolset, OnDemand: true, Late: &tool.Late{
		Prefix: prefix(name),
		Tools: func(ctx context.Context, env *tool.Env) (tool.Set, error) {
			offer, err := server.Offer(ctx)
			if err != nil {
				return nil, err
			}
			if !offer.told.Swap(true) {
				for _, problem := range offer.Problems {
					env.Notice(problem)
				}
			}
			return offer.Tools, nil
		},
	}}
}

func prefix(server string) string { return "mcp_" + config.MCPName(server) + "_" }

// Offer connects if need be, and returns the server's tools.
func (s *Server) Offer(ctx context.Context) (*Offer, error) {
	l, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	if !l.stale.Swap(false) {
		return l.offer.Load(), nil
	}
	offer, err := request(ctx, s, func(ctx context.Context, _ *mcp.ClientSession) (*Offer, error) { return s.list(ctx, l) })
	if err != nil {
		l.stale.Store(true)
	}
	return offer, err
}

func collect[T any](pages iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range pages {
		if err != nil {
			return nil, err
		} else if all = append(all, item); len(all) > maxListed {
			return nil, fmt.Errorf("it lists more than %d entries", maxListed)
		}
	}
	return all, nil
}

func (s *Server) list(ctx context.Context, l *link) (*Offer, error) {
	listed, err := within(ctx, func() ([]*mcp.Tool, error) { return collect(l.session.Tools(ctx, nil)) })
	if err != nil && !answeredWith(err, jsonrpc.CodeMethodNotFound) { // some have only resources
		return nil, err
	}
	offer, filters := &Offer{}, s.settings.Tools
	problem := func(format string, args ...any) {
		offer.Problems = append(offer.Problems, "MCP server "+s.name+" "+fmt.Sprintf(format, args...))
	}
	setting, patterns, including := "tools.exclude", filters.Exclude, filters.Include != nil
	if including {
		setting, patterns = "tools.include", filters.Include
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(listed, func(t *mcp.Tool) bool { return s.matches(pattern, t.Name) }) {
			problem("has no tool %q, which its %s names", pattern, setting)
		}
	}
	taken := map[string]bool{}
	add := func(t tool.Tool) {
		if taken[t.Name] {
			problem("has two tools that would be called %s; the second is left out", t.Name)
			return
		}
		taken[t.Name], offer.Tools = true, append(offer.Tools, t)
	}
	for _, t := range listed {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return s.matches(pattern, t.Name) }) == including {
			add(s.remote(t))
		} else {
			offer.Filtered++
		}
	}
	for _, t := range s.utilities(l.session.InitializeResult().Capabilities) {
		add(t)
	}
	l.offer.Store(offer)
	return offer, nil
}

// matches takes the server's own name for a tool, or the one that the model sees.
func (s *Server) matches(pattern, name string) bool {
	return slices.ContainsFunc([]string{name, config.MCPName(name), prefix(s.name) + config.MCPName(name)}, func(spelling string) bool {
		if s.settings.Tools.Include == nil { // what is kept out stays out in any case
			pattern, spelling = strings.ToLower(pattern), strings.ToLower(spelling)
		}
		matched, _ := path.Match(pattern, spelling) // loading has checked the pattern
		return matched
	})
}
