package acp

import (
	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/config"
)

// serversOf reads the editor's MCP servers. Its programs start in its folder, as it would start them.
func serversOf(listed []sdk.McpServer, dir string) map[string]config.MCPServer {
	servers := map[string]config.MCPServer{}
	remote := func(name, transport, url string, headers []sdk.HttpHeader) {
		server := config.DefaultMCPServer()
		server.Transport, server.URL, server.Headers = transport, url, map[string]string{}
		for _, header := range headers {
			server.Headers[header.Name] = header.Value
		}
		servers[name] = server
	}
	for _, entry := range listed {
		switch {
		case entry.Http != nil:
			remote(entry.Http.Name, "", entry.Http.Url, entry.Http.Headers)
		case entry.Sse != nil:
			remote(entry.Sse.Name, "sse", entry.Sse.Url, entry.Sse.Headers)
		case entry.Stdio != nil:
			server := config.DefaultMCPServer()
			server.Command, server.Args, server.Cwd, server.Env = entry.Stdio.Command, entry.Stdio.Args, dir, map[string]string{}
			for _, variable := range entry.Stdio.Env {
				server.Env[variable.Name] = variable.Value
			}
			servers[entry.Stdio.Name] = server
		}
	}
	return servers
}
