package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"hermes/internal/guard/secret"
	"hermes/internal/text/plainjson"
)

// New makes a tool whose schema comes from the struct A: a field is required unless its json
// tag says omitempty, and its jsonschema tag describes it.
func New[A any](toolset, name, description string, prepare func(context.Context, *Env, A) (Call, error)) Tool {
	schema := sync.OnceValue(func() *jsonschema.Schema {
		s, err := jsonschema.For[A](nil)
		if err != nil {
			panic(fmt.Sprintf("tool %s: %v", name, err))
		}
		simplify(s)
		return s
	})
	return Tool{
		Name:        name,
		Toolset:     toolset,
		Description: strings.TrimSpace(description),
		Schema:      sync.OnceValue(func() json.RawMessage { return plainjson.Encode(schema()) }),
		Prepare: func(ctx context.Context, env *Env, arguments json.RawMessage) (Call, error) {
			var args A
			if err := decode(arguments, schema(), &args); err != nil {
				return Call{}, err
			}
			return prepare(ctx, env, args)
		},
	}
}

// simplify drops what costs tokens in every request and what some providers refuse.
func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	s.AdditionalProperties = nil
	simplify(s.Items)
	for _, property := range s.Properties {
		simplify(property)
	}
}

// decode fills args. An unknown argument is an error, since ignoring one (a misspelt workdir,
// a host that we lack) would do something other than what was asked.
func decode(arguments json.RawMessage, schema *jsonschema.Schema, args any) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &fields); err != nil {
		return fmt.Errorf("the arguments are not one complete JSON object (%w), so nothing ran; "+
			"if they were cut off, send less at a time", err)
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property, known := schema.Properties[name]
		if !known {
			return fmt.Errorf("unknown argument %q; this tool takes: %s", name, strings.Join(schema.PropertyOrder, ", "))
		}
		// Small models often quote numbers, booleans and lists.
		var quoted string
		if property.Type != "string" && json.Unmarshal(fields[name], &quoted) == nil && json.Valid([]byte(quoted)) {
			fields[name] = json.RawMessage(quoted)
		}
	}
	for _, name := range schema.Required {
		if _, given := fields[name]; !given {
			return fmt.Errorf("the argument %q is required", name)
		}
	}
	err := json.Unmarshal(plainjson.Encode(fields), args)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		return fmt.Errorf("the argument %q takes %s, not this %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	}
	return err
}

// Object checks the arguments of a tool whose schema is another program's.
func Object(arguments json.RawMessage) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &fields); err != nil {
		return nil, fmt.Errorf("the arguments are not one complete JSON object (%w), so nothing ran", err)
	} else if fields == nil {
		return json.RawMessage("{}"), nil
	}
	return arguments, nil
}

// Abridged is the Summary of such a call.
func Abridged(arguments json.RawMessage) string {
	const limit = 2000
	if len(arguments) > limit {
		return strings.ToValidUTF8(string(arguments[:limit]), "") + secret.CutEnd
	}
	return string(arguments)
}
