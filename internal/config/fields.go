package config

import (
	"reflect"
	"strconv"
	"strings"
)

// Field is a setting as a form shows it.
type Field struct {
	Key     string
	Value   string   // blank for a secret; for a list, an item a line
	Choices []string // all that it may be, if they are few
	List    bool
	Secret  bool // it is or holds one, so it can be replaced but not shown
	Fixed   bool // a name in its key holds a dot, so Set cannot find it
	Set     bool // it differs from the default
}

// Fields lists the settings in force.
func (c *Config) Fields() (fields []Field) {
	defaults := map[string]string{}
	for _, entry := range appendEntries(nil, nil, reflect.ValueOf(Defaults())) {
		defaults[entry.Key] = entry.Value
	}
	for _, entry := range c.Entries() {
		path := splitKey(entry.Key)
		standard, known := defaults[entry.Key]
		f := Field{Key: entry.Key, Value: entry.Value, Set: entry.Value != standard}
		if !known { // part of an entry of a map or a list
			f.Fixed = typeAt(path) == nil
			f.Set = f.Fixed || c.file.at(path...) != nil
		}
		switch value, tag := valueAt(reflect.ValueOf(c.Settings), path); value.Kind() {
		case reflect.Bool:
			f.Choices = []string{"true", "false"}
		case reflect.String:
			f.Secret = namesCredential(path[len(path)-1])
			for choice := range strings.FieldsSeq(tag.Get("enum")) {
				name, _, _ := strings.Cut(choice, "|")
				f.Choices = append(f.Choices, name)
			}
		case reflect.Slice:
			if items, isList := value.Interface().([]string); isList {
				f.List, f.Value = true, strings.Join(items, "\n")
			}
		}
		if f.Secret = f.Secret || strings.Contains(entry.Value, hidden); f.Secret {
			f.Value = ""
		}
		fields = append(fields, f)
	}
	return fields
}

// valueAt returns what is at path, if anything, and the tag of the last field on the way.
func valueAt(v reflect.Value, path []string) (_ reflect.Value, tag reflect.StructTag) {
	for _, key := range path {
		switch index, notIndex := strconv.Atoi(key); {
		case v.Kind() == reflect.Struct:
			field, found := fieldNamed(v.Type(), key)
			if !found {
				return reflect.Value{}, ""
			}
			v, tag = v.FieldByIndex(field.Index), field.Tag
		case v.Kind() == reflect.Map:
			v = v.MapIndex(reflect.ValueOf(key))
		case v.Kind() == reflect.Slice && notIndex == nil && index >= 0 && index < v.Len():
			v = v.Index(index)
		default:
			return reflect.Value{}, ""
		}
	}
	return v, tag
}
