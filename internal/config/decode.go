package config

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// decode stores n in v, which holds the default. A blank value leaves the default in place.
func (l *loader) decode(path []string, n *node, v reflect.Value, tag reflect.StructTag) {
	if n.kind == 0 {
		return
	}
	switch kind := v.Kind(); {
	case isJSON(v.Type()):
		if n = l.asSection(path, n); n != nil && len(n.kids) > 0 {
			data, _ := json.Marshal(l.jsonValue(n)) // jsonValue makes nothing that can fail
			v.SetBytes(data)
		}
	case kind == reflect.Struct:
		l.decodeStruct(path, l.asSection(path, n), v)
	case kind == reflect.Map:
		l.decodeMap(path, l.asSection(path, n), v, tag)
	case kind == reflect.Slice:
		l.decodeList(path, n, v, tag)
	case n.kind != yaml.ScalarNode:
		l.fault(path, n, "must be a single value, not a list or a section")
	default:
		expand := tag.Get("expand") != "no"
		text := strings.TrimSpace(n.text)
		if expand {
			text = strings.TrimSpace(l.expand(n.text))
		}
		if text == "" {
			return
		}
		if problem := setScalar(v, text, tag); problem != "" {
			l.fault(path, n, problem)
		}
		if key := path[len(path)-1]; key == "key_env" {
			l.credentials = append(l.credentials, l.Var(text))
		} else if namesCredential(key) && !slices.Contains(path, "docker_env") && path[0] != "mcp_servers" { // those are the container's, or the server's
			l.credentials = append(l.credentials, text)
		}
		if expand && n.from == "" && strings.Contains(text, "${") && strings.Contains(n.text, "${") {
			l.note(path, n, "refers to a variable that is not set; add it to .env")
		}
	}
}

// unpack reads a list or a mapping that was given as text, as variables give them.
func (l *loader) unpack(n *node) *node {
	text := strings.TrimSpace(l.expand(n.text))
	var document yaml.Node
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") || yaml.Unmarshal([]byte(text), &document) != nil {
		return n
	}
	inner, err := buildTree("", document.Content[0])
	if err != nil {
		return n
	}
	inner.line, inner.from = n.line, n.from
	inner.walk(nil, func(_ []string, kid *node) { kid.line, kid.from = n.line, n.from })
	return inner
}

// asSection returns n as a mapping, or nil if it is empty or something else.
func (l *loader) asSection(path []string, n *node) *node {
	if n = l.unpack(n); n.kind == yaml.MappingNode {
		return n
	}
	if !n.blank() && (n.kind == yaml.ScalarNode || len(n.kids) > 0) {
		l.fault(path, n, "must be a section: indented lines of `key: value`, with a space after the colon")
	}
	return nil
}

func (l *loader) decodeStruct(path []string, section *node, v reflect.Value) {
	if section == nil {
		return
	}
	for field := range keyFields(v.Type()) {
		value := v.FieldByIndex(field.Index)
		if kid := section.at(field.Tag.Get("yaml")); kid != nil {
			l.decode(under(path, kid.key), kid, value, field.Tag)
		}
	}
}

func (l *loader) decodeMap(path []string, section *node, v reflect.Value, tag reflect.StructTag) {
	if section == nil {
		return
	}
	for _, kid := range section.kids {
		if kid.kind == 0 {
			continue
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		item := newItem(v.Type().Elem())
		l.decode(under(path, kid.key), kid, item, tag)
		v.SetMapIndex(reflect.ValueOf(kid.key), item)
	}
}

// newItem is an entry of a map, before its own settings.
func newItem(t reflect.Type) reflect.Value {
	item := reflect.New(t).Elem()
	switch entry := item.Addr().Interface().(type) {
	case *Host:
		*entry = defaultHost("")
	case *MCPServer:
		*entry = DefaultMCPServer()
	}
	return item
}

func (l *loader) decodeList(path []string, n *node, v reflect.Value, tag reflect.StructTag) {
	n = l.unpack(n)
	items := n.kids
	switch {
	case n.kind == yaml.MappingNode && len(items) > 0:
		l.fault(path, n, "must be a list: start each item with `- `")
		return
	case n.kind == yaml.ScalarNode:
		for i, text := range strings.Split(strings.ReplaceAll(l.expand(n.text), "，", ","), ",") {
			items = append(items, &node{key: strconv.Itoa(i), kind: n.kind, text: text, line: n.line, from: n.from})
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, len(items))) // not nil: an empty list is a choice
	for _, kid := range items {
		if !kid.blank() {
			item := reflect.New(v.Type().Elem()).Elem()
			l.decode(under(path, kid.key), kid, item, tag)
			v.Set(reflect.Append(v, item))
		}
	}
}

// setScalar stores text in v, or says what it should have been.
func setScalar(v reflect.Value, text string, tag reflect.StructTag) (problem string) {
	switch v.Kind() {
	case reflect.String:
		if enum := tag.Get("enum"); enum != "" {
			return setEnum(v, text, enum)
		}
		v.SetString(text)
	case reflect.Bool:
		value, ok := parseBool(text)
		if !ok && text != "0" && text != "1" {
			return "must be true or false"
		}
		v.SetBool(value || text == "1")
	default:
		return setNumber(v, text, tag)
	}
	return ""
}

// parseBool knows YAML 1.1's words, which upstream reads and writes.
func parseBool(text string) (value, ok bool) {
	value = hasWord("true yes on", fold(text))
	return value, value || hasWord("false no off", fold(text))
}

func setEnum(v reflect.Value, text, enum string) (problem string) {
	word := fold(text)
	if value, ok := parseBool(text); ok && value {
		word = "on"
	} else if ok {
		word = "off"
	}
	var choices []string
	for choice := range strings.FieldsSeq(enum) {
		names := strings.Split(choice, "|")
		for _, name := range names {
			if fold(name) == word {
				v.SetString(names[0])
				return ""
			}
		}
		choices = append(choices, names[0])
	}
	return "must be one of " + strings.Join(choices, ", ")
}

func setNumber(v reflect.Value, text string, tag reflect.StructTag) (problem string) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	want, most := "a number", float64(math.MaxInt32)
	switch {
	case v.Type() == reflect.TypeFor[Seconds]():
		want = "a number of seconds"
		if duration, durationErr := time.ParseDuration(text); durationErr == nil {
			number, err = duration.Seconds(), nil
		}
	case v.Type() == reflect.TypeFor[Megabytes]():
		want = "a size such as 512m or 5g, or megabytes"
		number, err = parseMegabytes(text)
		number = math.Ceil(number)
	case v.CanInt():
		want = "a whole number"
	}
	if limit, err := strconv.ParseFloat(tag.Get("max"), 64); err == nil {
		most = limit
	}
	least, _ := strconv.ParseFloat(tag.Get("min"), 64)
	switch {
	case err != nil || math.IsNaN(number) || v.CanInt() && number != math.Trunc(number):
		return "must be " + want + ", in digits only"
	case number < least:
		return fmt.Sprintf("must be at least %v", least)
	case number > most:
		return "must be at most " + strconv.FormatFloat(most, 'f', -1, 64)
	case v.CanInt():
		v.SetInt(int64(number))
	default:
		v.SetFloat(number)
	}
	return ""
}

// jsonValue converts a value whose shape is up to the user, such as extra_body.
func (l *loader) jsonValue(n *node) any {
	switch n.kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for _, kid := range n.kids {
			object[kid.key] = l.jsonValue(kid)
		}
		return object
	case yaml.SequenceNode:
		list := []any{}
		for _, kid := range n.kids {
			list = append(list, l.jsonValue(kid))
		}
		return list
	case yaml.ScalarNode:
		if value, ok := parseBool(n.text); ok && n.plain {
			return value
		}
		if number, err := strconv.ParseFloat(n.text, 64); err == nil && n.plain && !math.IsNaN(number) && !math.IsInf(number, 0) {
			if json.Valid([]byte(n.text)) {
				return json.Number(n.text) // keeps every digit of a long seed
			}
			return number
		}
		return l.expand(n.text)
	}
	return nil
}
