package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/turn"
)

// beServer is the argument that makes this program an MCP server.
const beServer = "mcp-server"

// manyServers configures ten servers of thirty tools each.
func manyServers(in *installation) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	settings := "mcp_servers:\n"
	for i := range 10 {
		settings += fmt.Sprintf("  server-%d: {command: %q, args: [%s]}\n", i, self, beServer)
	}
	return in.configure(settings)
}

func mcpRound(p program, prepare setup) (float64, error) {
	return round(p, prepare, func(i int) turn.ToolCall {
		return turn.ToolCall{Name: "mcp_server_3_echo_7", Arguments: fmt.Sprintf(`{"text":%q}`, mark(i))}
	})
}

func serveMCP() {
	server := mcp.NewServer(&mcp.Implementation{Name: "bench"}, nil)
	for i := range 30 {
		tool := &mcp.Tool{Name: fmt.Sprint("echo_", i), Description: "Return the arguments.", InputSchema: json.RawMessage(`{"type":"object"}`)}
		server.AddTool(tool, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(call.Params.Arguments)}}}, nil
		})
	}
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
