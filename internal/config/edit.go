package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v4"
)

// Change tells what Set or Unset did.
type Change struct {
	Key      string    // as config.yaml or .env spells it
	Files    []string  // those written; none if all was as asked already
	Warnings []Finding // about the key, and faults that remain elsewhere
}

// editor holds both files of a profile while they are changed.
type editor struct {
	file, dotenv textFile
}

// Set gives a key of config.yaml, or an UPPER_CASE variable of .env, a value. A secret
// always goes to .env. Nothing is written if the change would be a fault, here or to one of vets.
func Set(home Home, inherited Env, key, value string, vets ...Vet) (Change, error) {
	path, err := parseKey(key)
	if err != nil {
		return Change{}, err
	}
	path, assign, err := assignmentOf(path, value)
	if err != nil {
		return Change{}, err
	}
	return edit(home, inherited, path, true, func(e *editor) error {
		before := *e
		if err := assign(e); err != nil {
			return err
		}
		for _, vet := range vets {
			if fault := e.vet(home, inherited, vet); fault != "" && fault != before.vet(home, inherited, vet) {
				return fmt.Errorf("nothing was changed: %s", fault)
			}
		}
		return nil
	})
}

// Vet finds a fault in settings that this package cannot judge, such as the name of a toolset.
type Vet func(*Config) error

func (e editor) vet(home Home, inherited Env, vet Vet) (fault string) {
	if c, err := loadFrom(home, inherited, e.file, e.dotenv); err == nil { // or else check says why
		if err := vet(c); err != nil {
			return err.Error()
		}
	}
	return ""
}

// Unset removes a key, under each of its spellings, or a variable.
func Unset(home Home, inherited Env, key string) (Change, error) {
	path, err := parseKey(key)
	if err != nil {
		return Change{}, err
	}
	change, err := edit(home, inherited, path, false, func(e *editor) error { return e.unset(path) })
	if err == nil && len(change.Files) == 0 {
		err = refuseTypo(path)
	}
	return change, err
}

func edit(home Home, inherited Env, path []string, validate bool, apply func(*editor) error) (Change, error) {
	change := Change{Key: dotted(path)}
	if err := os.MkdirAll(home.Dir, 0o700); err != nil {
		return change, err
	}
	lock := flock.New(home.Path(".config.lock"))
	if err := lock.Lock(); err != nil {
		return change, err
	}
	defer lock.Close()
	before, err := readFiles(home)
	if err != nil {
		return change, err
	}
	after := before
	if err := apply(&after); err != nil {
		return change, err
	}
	old, report := before.check(home, inherited), after.check(home, inherited)
	if validate {
		// Faults that were there before must not stand in the way of a repair.
		caused := slices.DeleteFunc(slices.Clone(report.Faults), func(f Finding) bool {
			return !f.about(path) && slices.ContainsFunc(old.Faults, func(o Finding) bool { return o.Key == f.Key && o.Text == f.Text })
		})
		if len(caused) > 0 {
			return change, fmt.Errorf("nothing was changed: %s %s", caused[0].Key, caused[0].Text)
		}
		change.Warnings = slices.DeleteFunc(report.Notes, func(f Finding) bool { return !f.about(path) && !strings.HasPrefix(change.Key, f.Key+".") })
	}
	change.Warnings = append(change.Warnings, report.Faults...)
	// .env goes first, so that config.yaml never refers to a secret that is not there.
	for _, files := range [][2]textFile{{before.dotenv, after.dotenv}, {before.file, after.file}} {
		if file := files[1]; file != files[0] {
			if err := file.save(file.path == home.DotenvPath()); err != nil {
				return change, err
			}
			change.Files = append(change.Files, file.path)
		}
	}
	return change, nil
}

func readFiles(home Home) (editor, error) {
	file, fileErr := readText(home.ConfigPath())
	dotenv, dotenvErr := readText(home.DotenvPath())
	return editor{file: file, dotenv: dotenv}, errors.Join(fileErr, dotenvErr)
}

// parseKey splits a key as the user typed it, and spells each real part properly.
func parseKey(key string) ([]string, error) {
	path := splitKey(strings.TrimSpace(key))
	if slices.Contains(path, "") || strings.ContainsAny(key, "=\n") {
		return nil, errors.New("give a key such as model.default or OPENROUTER_API_KEY, with any value after a space")
	}
	for i := range path {
		path[i], _ = properKey(keysIn(path[:i]), path[i])
	}
	if name := strings.ToUpper(path[0]); len(path) == 1 && namesCredential(name) && isVariable(name) && name != "API_KEY" && path[0] != "secrets" {
		path[0] = name
	}
	return path, nil
}

// splitKey keeps the version in a name together, as in pricing.gpt-4.1.input: no key of a section starts with a digit.
func splitKey(key string) (path []string) {
	for _, part := range split(key) {
		if last := len(path) - 1; last > 0 && part != "" && unicode.IsDigit(rune(part[0])) {
			if t := typeAt(path[:last]); t != nil && t.Kind() == reflect.Map && t.Elem().Kind() != reflect.Slice {
				path[last] += "." + part
				continue
			}
		}
		path = append(path, part)
	}
	return path
}

// canonical turns another spelling into the key that Settings has.
func canonical(path []string) []string {
	for _, s := range platformSpellings() { // one may lead to another
		if fits(s.other, path) {
			path = s.target(path)
		}
	}
	for _, s := range spellings() {
		if fits(s.other, path) {
			return s.target(path)
		}
	}
	return path
}

func refuseTypo(path []string) error {
	for depth, key := range path {
		keys := keysIn(path[:depth])
		if len(keys) == 0 || slices.Contains(keys, key) || len(path) == 1 && isVariable(key) {
			continue
		}
		if meant := intended(path[:depth], keys, key); meant != nil {
			return fmt.Errorf("%s is not a setting; did you mean %s?", dotted(path), dotted(append(meant, path[depth+1:]...)))
		}
		if at := slices.IndexFunc(Keys(), func(known string) bool { return strings.HasSuffix(known, "."+key) }); at >= 0 && len(path) == 1 {
			return fmt.Errorf("%s is not a setting; did you mean %s?", key, Keys()[at])
		}
	}
	return nil
}

// places lists where the file holds the key at path, under any spelling.
func (d *document) places(path []string) [][]string {
	var places [][]string
	if d.value(path) != nil {
		places = append(places, path)
	}
	for _, other := range spellingsOf(path) {
		if y := d.value(other); y != nil && y.Kind != yaml.MappingNode {
			places = append(places, other)
		}
	}
	return places
}

func spellingsOf(path []string) [][]string {
	var others [][]string
	for _, s := range append(spellings(), platformSpellings()...) {
		if fits(s.key, path) {
			others = append(others, spelling{s.key, s.other}.target(path))
		}
	}
	return others
}

func (e *editor) set(path []string, text string) error {
	doc, err := openDocument(e.file)
	if err != nil {
		return fmt.Errorf("%w\nrepair it with `hermes config edit`", err)
	}
	value, err := parseValue(path, text)
	if err != nil {
		return err
	}
	if old := doc.value(path); old != nil && old.Kind == yaml.MappingNode && len(old.Content) > 0 && value.Kind != yaml.MappingNode {
		return fmt.Errorf("%s is a section; set one of its keys, such as %[1]s.%s", dotted(path), printableKey(old.Content[0].Value))
	}
	if err := e.shelter(doc, path, value); err != nil {
		return err
	}
	places := doc.places(path)
	if len(places) == 0 {
		places = [][]string{path}
	}
	for _, place := range places {
		if doc, err = openDocument(e.file); err != nil {
			return err
		}
		if e.file, err = doc.set(place, value); err != nil {
			return err
		}
	}
	return nil
}

// parseValue reads a value from the command line as the type of its key.
func parseValue(path []string, text string) (*yaml.Node, error) {
	t := typeAt(path)
	isText := t != nil && t.Kind() == reflect.String
	switch {
	case !isText && (strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")):
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf("the value for %s is not valid YAML or JSON; check its brackets and quotes", dotted(path))
		}
		if _, err := buildTree("the value", document.Content[0]); err != nil {
			return nil, err
		}
		return document.Content[0], nil
	case t != nil && t.Kind() == reflect.Slice && !isJSON(t):
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				list.Content = append(list.Content, textNode(item))
			}
		}
		return list, nil
	}
	_, isBool := parseBool(text)
	if _, err := strconv.ParseFloat(text, 64); !isText && (isBool || err == nil) {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(text)}, nil
	}
	return textNode(text), nil
}

// textNode is a string, quoted where YAML 1.1 would read something else.
func textNode(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if _, isBool := parseBool(text); isBool || strings.ContainsAny(text, "\n\r\u0085\u2028\u2029") || strings.Trim(text, "0123456789:") == "" {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}

// shelterName is the variable that holds the secret of the key at path.
func shelterName(path []string) string {
	return "HERMES_" + strings.Map(func(r rune) rune {
		if r < 'A' && (r < '0' || r > '9') || r > 'Z' {
			return '_'
		}
		return r
	}, strings.ToUpper(dotted(path)))
}

// shelter moves each secret in value to .env, and leaves a ${NAME} in its place.
func (e *editor) shelter(doc *document, path []string, value *yaml.Node) (err error) {
	for i, kid := range value.Content {
		if value.Kind == yaml.SequenceNode {
			err = errors.Join(err, e.shelter(doc, under(path, strconv.Itoa(i)), kid))
		} else if i%2 == 1 {
			err = errors.Join(err, e.shelter(doc, under(path, value.Content[i-1].Value), kid))
		}
	}
	if value.Kind != yaml.ScalarNode || strings.Contains(value.Value, "${") || len(secretsIn(path[len(path)-1], value.Value)) == 0 {
		return err
	}
	// List items move and names collide, so take no variable that another key refers to.
	usedElsewhere := func(reference string) bool {
		uses := strings.Count(e.file.text, reference)
		if old := doc.value(path); old != nil && old.Value == reference {
			uses--
		}
		return uses > 0
	}
	name := shelterName(path)
	for n := 2; usedElsewhere("${" + name + "}"); n++ {
		name = fmt.Sprintf("%s_%d", shelterName(path), n)
	}
	e.dotenv, err = setVariable(e.dotenv, name, strings.TrimSpace(value.Value))
	*value = *textNode("${" + name + "}")
	return err
}

func (e *editor) unset(path []string) (err error) {
	isVar := len(path) == 1 && isVariable(path[0])
	if isVar {
		if e.dotenv, err = dropVariables(e.dotenv, func(a assignment) bool { return a.name == path[0] }); err != nil {
			return err
		}
	}
	old := e.file.text
	for {
		doc, err := openDocument(e.file)
		if err != nil && isVar {
			return nil // edit reports the broken file
		}
		if err != nil {
			return fmt.Errorf("%w\nrepair it with `hermes config edit`", err)
		}
		places := doc.places(path)
		if flat := []string{dotted(path)}; doc.value(flat) != nil { // `terminal.backend: ssh` on one line
			places = append(places, flat)
		}
		if len(places) == 0 && doc.tree.at(path...) != nil && e.file.text == old {
			return doc.tooTangled()
		}
		if len(places) == 0 {
			break
		}
		if e.file, err = doc.unset(places[0]); err != nil {
			return err
		}
		if len(spellingsOf(path)) == 0 { // the next item of a list now has this number
			break
		}
	}
	// A broken .env comes back unchanged, and edit reports it.
	e.dotenv, _ = dropVariables(e.dotenv, func(a assignment) bool {
		reference := "${" + a.name + "}"
		return strings.HasPrefix(a.name, shelterName(path)) && strings.Contains(old, reference) && !strings.Contains(e.file.text, reference)
	})
	return nil
}
