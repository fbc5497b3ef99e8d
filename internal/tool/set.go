package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"hermes/internal/turn"
)

// Set is the tools that one conversation may use. Any other is neither offered nor callable.
type Set []Tool

// The two tools through which a model reaches those that are on demand.
const (
	describeTool = "tool_describe"
	callTool     = "tool_call"
)

type describeArgs struct {
	Name string `json:"name" jsonschema:"tool or toolset"`
}

type callArgs struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// callSchema is written out because its arguments are any object, which no struct describes.
const callSchema = `{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name","arguments"]}`

// describeSpec is the same for every set, and too slow to derive at each turn.
var describeSpec = sync.OnceValue(func() turn.ToolSpec { return Set{}.describer().spec() })

// Specs returns the schemas that go into every request.
func (s Set) Specs() (specs []turn.ToolSpec) {
	for _, t := range s {
		if !t.OnDemand {
			specs = append(specs, t.spec())
		}
	}
	if len(specs) == len(s) {
		return specs
	}
	return append(specs, describeSpec(),
		turn.ToolSpec{Name: callTool, Description: "Run an on-demand tool.", Parameters: json.RawMessage(callSchema)})
}

// OnDemand names the tools whose schemas are sent only when asked for.
func (s Set) OnDemand() (names []string) {
	for _, t := range s {
		if t.OnDemand {
			names = append(names, t.Name)
		}
	}
	return names
}

func (t Tool) spec() turn.ToolSpec {
	return turn.ToolSpec{Name: t.Name, Description: t.Description, Parameters: t.Schema()}
}

func (s Set) describer() Tool {
	return New("", describeTool, "Show how to use an on-demand tool.", func(ctx context.Context, env *Env, args describeArgs) (Call, error) {
		described, err := s.describe(ctx, env, args.Name)
		return Call{Summary: args.Name, Run: func(context.Context) (any, error) { return described, nil }}, err
	})
}

// unwrap returns the call inside a tool_call, so that both routes to a tool are one from here on.
func unwrap(call turn.ToolCall) turn.ToolCall {
	var inner callArgs
	if call.Name != callTool || json.Unmarshal([]byte(call.Arguments), &inner) != nil {
		return call
	}
	call.Name, call.Arguments = inner.Name, string(inner.Arguments)
	var quoted string
	if json.Unmarshal(inner.Arguments, &quoted) == nil {
		call.Arguments = quoted
	}
	return call
}

func (s Set) prepare(ctx context.Context, env *Env, call turn.ToolCall) (Call, error) {
	arguments := json.RawMessage(call.Arguments)
	if strings.TrimSpace(call.Arguments) == "" {
		arguments = json.RawMessage("{}")
	}
	switch call.Name {
	case describeTool:
		return s.describer().Prepare(ctx, env, arguments)
	case callTool:
		return Call{}, fmt.Errorf(`%s takes {"name": "...", "arguments": {...}}, so nothing ran`, callTool)
	}
	t, err := s.find(ctx, env, call.Name)
	if err != nil {
		return Call{}, err
	}
	return t.Prepare(ctx, env, arguments)
}

// Names lists the tools.
func (s Set) Names() []string {
	names := []string{}
	for _, t := range s {
		names = append(names, t.Name)
	}
	return names
}

func (s Set) unavailable(name string) error {
	return Blocked{"toolset-off", fmt.Sprintf("the tool %q does not exist or is switched off here; the tools are %v", name, s.Names())}
}
