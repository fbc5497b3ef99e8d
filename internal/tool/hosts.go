package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"hermes/internal/text/plainjson"
	"hermes/internal/turn"
)

// OnHosts gives a tool a host argument, which picks one of names instead of the usual host.
// The tool itself only sees another Env.Shell.
func OnHosts(t Tool, names []string) Tool {
	plain := t
	t.Schema = sync.OnceValue(func() json.RawMessage {
		var schema jsonschema.Schema
		if err := json.Unmarshal(plain.Schema(), &schema); err != nil {
			panic(fmt.Sprintf("tool %s: %v", t.Name, err))
		}
		schema.Properties["host"] = &jsonschema.Schema{Type: "string"}
		return plainjson.Encode(&schema)
	})
	t.Prepare = func(ctx context.Context, env *Env, arguments json.RawMessage) (Call, error) {
		var fields map[string]json.RawMessage
		if json.Unmarshal(arguments, &fields) != nil || fields["host"] == nil {
			return plain.Prepare(ctx, env, arguments)
		}
		var name string
		if json.Unmarshal(fields["host"], &name) != nil || name != "" && !slices.Contains(names, name) {
			return Call{}, fmt.Errorf("there is no host %s, so nothing ran; leave host out, or name one of: %s", fields["host"], strings.Join(names, ", "))
		}
		delete(fields, "host")
		if name == "" {
			return plain.Prepare(ctx, env, plainjson.Encode(fields))
		}
		if env.Caller.Role != turn.Admin {
			return Call{}, Blocked{"named-host", "only an admin may name a host"}
		}
		elsewhere := *env
		elsewhere.Hidden, elsewhere.Elsewhere = elsewhere.hides, true
		var err error
		if elsewhere.Shell, err = env.NamedShell(ctx, name); err != nil {
			return Call{}, fmt.Errorf("host %s: %w", name, err)
		}
		call, err := plain.Prepare(ctx, &elsewhere, plainjson.Encode(fields))
		call.env = &elsewhere
		return call, err
	}
	return t
}
