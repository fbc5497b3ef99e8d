package mcptool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/config"
	"hermes/internal/tool"
)

type result struct {
	Result any `json:"result"`
}

// remote makes one of the server's tools ours. The server checks the arguments.
func (s *Server) remote(t *mcp.Tool) tool.Tool {
	effects := []tool.Effect{{Kind: tool.External}}
	if s.settings.Parallel && t.Annotations != nil && t.Annotations.ReadOnlyHint {
		effects = nil
	}
	return tool.Tool{
		Name: prefix(s.name) + config.MCPName(t.Name), Toolset: config.MCPToolset(s.name), Description: t.Description, OnDemand: true,
		Schema: func() json.RawMessage {
			schema, _ := json.Marshal(t.InputSchema) // it was decoded from JSON
			return schema
		},
		Prepare: func(_ context.Context, _ *tool.Env, arguments json.RawMessage) (tool.Call, error) {
			arguments, err := tool.Object(arguments)
			return tool.Call{Summary: tool.Abridged(arguments), Effects: effects, Run: func(ctx context.Context) (any, error) { return s.call(ctx, t.Name, arguments) }}, err
		},
	}
}

// Call runs one of the server's tools. That the tool failed is an error too.
func (s *Server) Call(ctx context.Context, name string, arguments any) (*mcp.CallToolResult, error) {
	answer, err := request(ctx, s, func(ctx context.Context, session *mcp.ClientSession) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	})
	if err == nil && answer.IsError {
		return nil, errors.New(s.mask(cmp.Or(render(answer.Content...), "the tool failed, and did not say why")))
	}
	return answer, err
}

func (s *Server) call(ctx context.Context, name string, arguments json.RawMessage) (any, error) {
	answer, err := s.Call(ctx, name, arguments)
	if err != nil {
		return nil, err
	}
	text := render(answer.Content...)
	if text == "" && answer.StructuredContent != nil { // the text, if there is one, says the same
		return result{answer.StructuredContent}, nil
	}
	return result{text}, nil
}

// render names what is not text, since base64 would cost much and tell a model nothing.
func render(contents ...mcp.Content) string {
	var parts []string
	for _, content := range contents {
		switch c := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, c.Text)
		case *mcp.ImageContent:
			parts = append(parts, unshown(c.MIMEType, c.Data))
		case *mcp.AudioContent:
			parts = append(parts, unshown(c.MIMEType, c.Data))
		case *mcp.ResourceLink:
			parts = append(parts, fmt.Sprintf("[resource %s: %s]", c.Name, c.URI))
		case *mcp.EmbeddedResource:
			if r := c.Resource; r != nil && len(r.Blob) > 0 {
				parts = append(parts, unshown(r.MIMEType, r.Blob))
			} else if r != nil {
				parts = append(parts, r.Text)
			}
		}
	}
	return strings.Join(parts, "\n")
}

func unshown(kind string, data []byte) string {
	return fmt.Sprintf("[%d bytes of %s, not shown]", len(data), cmp.Or(kind, "binary data"))
}

type resourceArgs struct {
	URI string `json:"uri"`
}

type promptArgs struct {
	Name      string            `json:"name"`
	Arguments map[string]string `json:"arguments,omitempty"`
}

// utilities are the tools for resources and prompts, where those are switched on and the server has them.
func (s *Server) utilities(has *mcp.ServerCapabilities) (tools tool.Set) {
	if has != nil && has.Resources != nil && (s.settings.Resources || s.settings.Tools.Resources) {
		tools = append(tools,
			utility(s, "list_resources", "List the server's resources.", func(ctx context.Context, session *mcp.ClientSession, _ struct{}) (any, error) {
				return collect(session.Resources(ctx, nil))
			}),
			utility(s, "read_resource", "Read one of the server's resources.", readResource))
	}
	if has != nil && has.Prompts != nil && (s.settings.Prompts || s.settings.Tools.Prompts) {
		tools = append(tools,
			utility(s, "list_prompts", "List the server's prompts.", func(ctx context.Context, session *mcp.ClientSession, _ struct{}) (any, error) {
				return collect(session.Prompts(ctx, nil))
			}),
			utility(s, "get_prompt", "Fill in one of the server's prompts.", getPrompt))
	}
	return tools
}

func utility[A any](s *Server, name, description string, ask func(context.Context, *mcp.ClientSession, A) (any, error)) tool.Tool {
	return tool.New(config.MCPToolset(s.name), prefix(s.name)+name, description, func(_ context.Context, _ *tool.Env, args A) (tool.Call, error) {
		summary, err := json.Marshal(args)
		return tool.Call{Summary: string(summary), Effects: []tool.Effect{{Kind: tool.External}}, Run: func(ctx context.Context) (any, error) {
			value, err := request(ctx, s, func(ctx context.Context, session *mcp.ClientSession) (any, error) { return ask(ctx, session, args) })
			return result{value}, err
		}}, err
	})
}

func readResource(ctx context.Context, session *mcp.ClientSession, args resourceArgs) (any, error) {
	answer, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: args.URI})
	if err != nil {
		return nil, err
	}
	var contents []mcp.Content
	for _, resource := range answer.Contents {
		contents = append(contents, &mcp.EmbeddedResource{Resource: resource})
	}
	return render(contents...), nil
}

func getPrompt(ctx context.Context, session *mcp.ClientSession, args promptArgs) (any, error) {
	answer, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: args.Name, Arguments: args.Arguments})
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, message := range answer.Messages {
		if message != nil {
			lines = append(lines, string(message.Role)+": "+render(message.Content))
		}
	}
	return strings.Join(lines, "\n"), nil
}
