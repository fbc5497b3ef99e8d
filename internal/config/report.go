package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// hidden stands where a secret would be shown.
const hidden = "[hidden]"

// Report is what `config check` finds.
type Report struct {
	Faults []Finding // these stop the profile from loading
	Notes  []Finding
}

// Check examines a profile's files. Its error is for a file that cannot be read.
func Check(home Home, inherited Env) (Report, error) {
	files, err := readFiles(home)
	if err != nil {
		return Report{}, err
	}
	return files.check(home, inherited), nil
}

func (e editor) check(home Home, inherited Env) Report {
	var report Report
	// A file that does not parse is left out, so that the other is still examined.
	if _, err := scanDotenv(e.dotenv); err != nil {
		fault, _ := errors.AsType[Finding](err)
		report.Faults, e.dotenv.text = append(report.Faults, fault), ""
	}
	c, faults, err := interpret(home, inherited, e.file, e.dotenv)
	if err != nil {
		fault, _ := errors.AsType[Finding](err)
		return Report{Faults: append(report.Faults, fault)}
	}
	l := loader{Config: c, faults: faults}
	l.noteIdle(nil, c.file)
	for _, name := range c.Terminal.EnvPassthrough {
		if c.UsesCredential(name, c.Var(name)) {
			path := split("terminal.env_passthrough")
			l.note(path, c.file.at(path...), "does not pass "+name+", which is one of this profile's own credentials")
		}
	}
	// A key that is an error is not "ignored" as well.
	notes := slices.DeleteFunc(c.notes, func(note Finding) bool {
		return slices.ContainsFunc(faults, func(fault Finding) bool { return fault.Key != "" && fault.Key == note.Key })
	})
	return Report{Faults: append(report.Faults, faults...), Notes: notes}
}

// noteIdle notes the real keys that have no effect and nothing else said about them.
func (l *loader) noteIdle(path []string, section *node) {
	for _, kid := range section.kids {
		here := under(path, kid.key)
		switch {
		case typeAt(here) != nil:
			l.noteIdle(here, kid)
		case kid.blank() || kid.kind != yaml.ScalarNode && len(kid.kids) == 0 || kid.key == "_config_version":
		case !slices.Contains(keysIn(path), kid.key):
		case !slices.ContainsFunc(l.faults, func(f Finding) bool { return f.about(here) }):
			l.note(here, kid, "has no effect in this version")
		}
	}
}

// Entry is one value, fit to show: its secrets are hidden.
type Entry struct {
	Key, Value string
}

// Entries lists the settings in force, by dotted key.
func (c *Config) Entries() []Entry {
	return c.hide(appendEntries(nil, nil, reflect.ValueOf(c.Settings)))
}

// Variables lists the names in .env, without values, as any of them may be a credential.
func (c *Config) Variables() []string { return slices.Sorted(maps.Keys(c.Dotenv)) }

// Get returns the entry for a key or variable, or the entries of a section.
func (c *Config) Get(key string) ([]Entry, error) {
	path, err := parseKey(key)
	if err != nil {
		return nil, err
	}
	if value, set := c.lookup(path[0]); set && len(path) == 1 && isVariable(path[0]) {
		return c.hide([]Entry{{path[0], value}}), nil
	}
	if typeAt(path) == nil {
		path = canonical(path)
	}
	entries := slices.DeleteFunc(c.Entries(), func(e Entry) bool { return !strings.HasPrefix(e.Key+".", dotted(path)+".") })
	if n := c.file.at(path...); len(entries) == 0 && n != nil { // kept, but with no effect
		entries = c.hide(appendWritten(nil, path, n))
	}
	if len(entries) == 0 {
		if err := refuseTypo(path); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%s is not set", dotted(path))
	}
	return entries, nil
}

func appendEntries(entries []Entry, path []string, v reflect.Value) []Entry {
	switch {
	case isJSON(v.Type()):
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(v.Bytes(), &fields) // empty, or an object that decode made
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			entries = append(entries, Entry{dotted(under(path, key)), string(fields[key])})
		}
	case v.Kind() == reflect.Struct:
		for field := range keyFields(v.Type()) {
			value := v.FieldByIndex(field.Index)
			entries = appendEntries(entries, under(path, field.Tag.Get("yaml")), value)
		}
	case v.Kind() == reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			entries = appendEntries(entries, under(path, key.String()), v.MapIndex(key))
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			entries = appendEntries(entries, under(path, strconv.Itoa(i)), v.Index(i))
		}
	case v.Kind() == reflect.Slice:
		var items []string
		for _, item := range v.Seq2() {
			items = append(items, fmt.Sprint(item))
		}
		entries = append(entries, Entry{dotted(path), "[" + strings.Join(items, ", ") + "]"})
	case v.CanFloat():
		entries = append(entries, Entry{dotted(path), strconv.FormatFloat(v.Float(), 'f', -1, 64)})
	default:
		entries = append(entries, Entry{dotted(path), fmt.Sprint(v)})
	}
	return entries
}

// appendWritten lists values as the file has them, with ${NAME} unexpanded.
func appendWritten(entries []Entry, path []string, n *node) []Entry {
	if len(n.kids) == 0 {
		return append(entries, Entry{printableKey(dotted(path)), n.text})
	}
	for _, kid := range n.kids {
		entries = appendWritten(entries, under(path, kid.key), kid)
	}
	return entries
}

func (c *Config) hide(entries []Entry) []Entry {
	known := c.Secrets()
	for i, e := range entries {
		name := e.Key[strings.LastIndexByte(e.Key, '.')+1:]
		for _, secret := range slices.Concat(secretsIn(name, e.Value), known) {
			if e.Value != hidden {
				e.Value = strings.ReplaceAll(e.Value, secret, hidden)
			}
		}
		entries[i] = e
	}
	return entries
}
