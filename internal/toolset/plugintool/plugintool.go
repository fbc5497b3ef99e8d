// Package plugintool offers the tools of Python plugins.
package plugintool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"hermes/internal/guard/quote"
	"hermes/internal/tool"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

// New wraps one, which checks its own arguments.
func New(python *hook.Python, t hook.Tool) tool.Tool {
	return tool.Tool{
		Name: t.Name, Toolset: t.Toolset, Description: t.Description, OnDemand: true,
		Schema: func() json.RawMessage { return t.Parameters },
		Prepare: func(_ context.Context, env *tool.Env, arguments json.RawMessage) (tool.Call, error) {
			arguments, err := tool.Object(arguments)
			return tool.Call{Summary: tool.Abridged(arguments), Effects: []tool.Effect{{Kind: tool.External}}, Run: func(ctx context.Context) (any, error) {
				var halt error
				text, err := python.CallTool(ctx, env.HookCall(t.Name, arguments), Through(func(call turn.ToolCall) (outcome tool.Outcome, _ error) {
					if halt == nil {
						outcome, halt = env.Invoke(ctx, call)
					}
					return outcome, halt
				}))
				return result(text), cmp.Or(halt, err)
			}}, err
		},
	}
}

// Through takes a plugin's own calls through the gate.
func Through(invoke func(turn.ToolCall) (tool.Outcome, error)) hook.Dispatch {
	calls := 0
	return func(name string, arguments json.RawMessage) string {
		calls++
		outcome, err := invoke(turn.ToolCall{ID: fmt.Sprint("plugin_", calls), Name: name, Arguments: string(arguments)})
		if err != nil {
			refusal, _ := json.Marshal(failure{err.Error()}) // a string always encodes
			return string(refusal)
		}
		return outcome.Result
	}
}

type failure struct {
	Error string `json:"error"`
}

// object is what a handler returned: by custom a JSON object, with an error if it failed.
type object map[string]any

// result decodes it, as Python's escapes would triple the cost of Chinese.
func result(text string) (fields object) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil || decoder.More() || fields == nil {
		return object{"result": text}
	}
	return fields
}

func (o object) Failure() string {
	why, _ := o["error"].(string)
	return quote.OneLine(why, 200)
}
