package config

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema describes config.yaml for editors. It allows keys that it does not know, as loading does; only `config check` finds typos.
func Schema() *jsonschema.Schema {
	schema := describe(reflect.ValueOf(Defaults()), "")
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "Hermes config.yaml"
	return schema
}

// Reference describes one setting.
type Reference struct{ Key, Takes, Default, Variable string }

// References lists every setting that has an effect. NAME stands for the user's own key, and N for a place in a list.
func References() (list []Reference) {
	var visit func(path []string, v reflect.Value, tag reflect.StructTag)
	visit = func(path []string, v reflect.Value, tag reflect.StructTag) {
		switch kind := v.Kind(); {
		case kind == reflect.Struct:
			for field := range keyFields(v.Type()) {
				visit(under(path, field.Tag.Get("yaml")), v.FieldByIndex(field.Index), field.Tag)
			}
		case kind == reflect.Map:
			visit(under(path, "NAME"), newItem(v.Type().Elem()), tag)
		case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
			visit(under(path, "N"), newItem(v.Type().Elem()), tag)
		default:
			reference := Reference{Key: dotted(path), Takes: takes(v.Type(), tag), Variable: tag.Get("env")}
			if !v.IsZero() || kind == reflect.Bool {
				reference.Default = appendEntries(nil, path, v)[0].Value
			}
			list = append(list, reference)
		}
	}
	visit(nil, reflect.ValueOf(Defaults()), "")
	return list
}

func takes(t reflect.Type, tag reflect.StructTag) string {
	var choices []string
	for choice := range strings.FieldsSeq(tag.Get("enum")) {
		first, _, _ := strings.Cut(choice, "|")
		choices = append(choices, first)
	}
	switch {
	case isJSON(t):
		return "any section"
	case t.Kind() == reflect.Slice:
		return "list"
	case choices != nil:
		return strings.Join(choices, ", ")
	case t == reflect.TypeFor[Seconds]():
		return "seconds"
	case t == reflect.TypeFor[Megabytes]():
		return "size"
	case t.Kind() == reflect.Bool:
		return "true, false"
	case t.Kind() == reflect.String:
		return "text"
	}
	return "number"
}

func describe(v reflect.Value, tag reflect.StructTag) *jsonschema.Schema {
	s := &jsonschema.Schema{}
	// Any value may be blank, or come from a variable.
	orElse := `^$|\$\{`
	switch kind := v.Kind(); {
	case isJSON(v.Type()):
		s.Type = "object"
	case kind == reflect.Struct:
		s.Type, s.Properties = "object", map[string]*jsonschema.Schema{}
		for field := range keyFields(v.Type()) {
			s.Properties[field.Tag.Get("yaml")] = describe(v.FieldByIndex(field.Index), field.Tag)
		}
		if v.Type() == reflect.TypeFor[Model]() || v.Type() == reflect.TypeFor[Personality]() {
			orElse = ""
		}
	case kind == reflect.Map:
		s.Type, s.AdditionalProperties = "object", describe(newItem(v.Type().Elem()), tag)
	case kind == reflect.Slice:
		s.Type, s.Items, orElse = "array", describe(newItem(v.Type().Elem()), tag), ""
	case tag.Get("enum") != "":
		for word := range strings.FieldsSeq(strings.ReplaceAll(tag.Get("enum"), "|", " ")) {
			if s.Enum = append(s.Enum, word); word == "on" || word == "off" {
				s.Enum = append(s.Enum, word == "on")
			}
		}
	case kind == reflect.String:
		s.Types = []string{"string", "number", "boolean"}
	case kind == reflect.Bool:
		s.Type, orElse = "boolean", orElse+"|^(yes|no|on|off)$"
	default:
		least, _ := strconv.ParseFloat(tag.Get("min"), 64)
		s.Type, s.Minimum = "number", &least
		if most, err := strconv.ParseFloat(tag.Get("max"), 64); err == nil {
			s.Maximum = &most
		}
		if v.Type() == reflect.TypeFor[Seconds]() || v.Type() == reflect.TypeFor[Megabytes]() {
			orElse += `|^\d`
		}
	}
	either := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Types: []string{"string", "null"}, Pattern: orElse}}}
	if v.Kind() != reflect.Struct && v.Kind() != reflect.Map && !v.IsZero() {
		either.Default, _ = json.Marshal(v.Interface()) // only plain values
	}
	if variable := tag.Get("env"); variable != "" {
		either.Description = "Or the variable " + variable
	}
	return either
}
