package config

import (
	"encoding/json"
	"iter"
	"reflect"
	"slices"
	"strings"
)

func isJSON(t reflect.Type) bool { return t == reflect.TypeFor[json.RawMessage]() }

// keyFields yields the fields of a section that are keys, those of an embedded struct too.
func keyFields(t reflect.Type) iter.Seq[reflect.StructField] {
	return func(yield func(reflect.StructField) bool) {
		for field := range t.Fields() {
			if !field.Anonymous {
				if !yield(field) {
					return
				}
				continue
			}
			for inner := range keyFields(field.Type) {
				if inner.Index = slices.Concat(field.Index, inner.Index); !yield(inner) {
					return
				}
			}
		}
	}
}

func fieldNamed(t reflect.Type, key string) (reflect.StructField, bool) {
	for field := range keyFields(t) {
		if field.Tag.Get("yaml") == key {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

// typeAt returns the type that Settings has at path, or nil if the key has no effect.
func typeAt(path []string) reflect.Type {
	t := reflect.TypeFor[Settings]()
	for _, key := range path {
		switch {
		case isJSON(t):
			return t
		case t.Kind() == reflect.Struct:
			field, ok := fieldNamed(t, key)
			if !ok {
				return nil
			}
			t = field.Type
		case t.Kind() == reflect.Map || t.Kind() == reflect.Slice:
			t = t.Elem()
		default:
			return nil
		}
	}
	return t
}

// eachSetting visits the fields of t that are not sections. It runs at every start, so it reuses path: visit must not keep it.
func eachSetting(t reflect.Type, path []string, visit func([]string, reflect.StructField)) {
	path = slices.Grow(path, 1)
	for i := range t.NumField() {
		switch field := t.Field(i); {
		case field.Anonymous:
			eachSetting(field.Type, path, visit)
		case field.Type.Kind() == reflect.Struct:
			eachSetting(field.Type, append(path, field.Tag.Get("yaml")), visit)
		default:
			visit(append(path, field.Tag.Get("yaml")), field)
		}
	}
}

// Keys lists the settings that have an effect, for shell completion.
func Keys() []string {
	var keys []string
	eachSetting(reflect.TypeFor[Settings](), nil, func(path []string, _ reflect.StructField) {
		keys = append(keys, dotted(path))
	})
	return keys
}

// keysIn lists the real keys of the section at path. It is empty if anything may be there.
func keysIn(path []string) []string {
	var keys []string
	if t := typeAt(path); t != nil && t.Kind() == reflect.Struct {
		for field := range keyFields(t) {
			keys = append(keys, field.Tag.Get("yaml"))
		}
	}
	for _, section := range otherKeys() {
		if len(path) == 0 && section.pattern == "" || len(path) > 0 && fits(section.pattern, path) {
			keys = append(keys, strings.Fields(section.keys)...)
		}
	}
	return keys
}

// properKey spells key as keys does, if it differs only in case, dashes or spaces.
func properKey(keys []string, key string) (proper string, known bool) {
	if folded := fold(key); slices.Contains(keys, folded) {
		return folded, true
	}
	return key, false
}

func fold(word string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	return strings.ReplaceAll(strings.ReplaceAll(word, "-", "_"), " ", "_")
}

func hasWord(words, word string) bool {
	for w := range strings.FieldsSeq(words) {
		if w == word {
			return true
		}
	}
	return false
}

func setsBoundary(path []string) bool { return hasWord(boundarySections, path[0]) }

// isVariable tells OPENAI_API_KEY from model.api_key.
func isVariable(key string) bool {
	return isVarName(key) && !strings.ContainsAny(key, ".-") && key == strings.ToUpper(key) && key[0] >= 'A'
}

// intended guesses which real key an unknown key of the section at path was meant to be.
func intended(path, keys []string, key string) []string {
	key = fold(key)
	if at := strings.IndexAny(key, ".:=："); at > 0 { // `terminal.backend: ssh`, `{backend:ssh}`
		key = key[:at]
	}
	best, least := "", 3
	for _, known := range keys {
		if d := editDistance(key, known); d < least && (d < 2 || len(known) >= 7) {
			best, least = known, d
		}
	}
	if best != "" {
		return under(path, best)
	}
	if len(path) == 0 || setsBoundary(path) {
		for misplaced := range strings.FieldsSeq(boundaryKeys) {
			if strings.HasSuffix("."+misplaced, "."+key) {
				return split(misplaced)
			}
		}
	}
	return nil
}

// editDistance counts the letters to add, drop, change or swap. Far words all give 3.
func editDistance(a, b string) int {
	if len(a) > len(b)+2 || len(b) > len(a)+2 {
		return 3
	}
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
