package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"go.yaml.in/yaml/v4"
)

// Finding is one thing wrong with, or worth knowing about, a profile's settings.
// It never quotes a value.
type Finding struct {
	Where string // file:line, or "environment"
	Key   string
	Text  string
}

func (f Finding) Error() string {
	if f.Key == "" {
		return f.Where + ": " + f.Text
	}
	return f.Where + ": " + f.Key + " " + f.Text
}

// about reports whether f concerns the key at path or something inside it.
func (f Finding) about(path []string) bool { return strings.HasPrefix(f.Key+".", dotted(path)+".") }

// Load reads a profile's config.yaml and .env. Its error lists every fault, one a line.
func Load(home Home, inherited Env) (*Config, error) {
	file, err := readText(home.ConfigPath())
	if err != nil {
		return nil, err
	}
	return loadWith(home, inherited, file)
}

// LoadDefaults is Load as if there were no config.yaml.
func LoadDefaults(home Home, inherited Env) (*Config, error) {
	c, err := loadWith(home, inherited, textFile{path: home.ConfigPath()})
	if err == nil {
		c.ignoresFile = true
	}
	return c, err
}

// Reload reads the same files again, as they are now.
func (c *Config) Reload() (*Config, error) {
	if c.ignoresFile {
		return LoadDefaults(c.Home, c.Inherited)
	}
	return Load(c.Home, c.Inherited)
}

func loadWith(home Home, inherited Env, file textFile) (*Config, error) {
	dotenv, err := readText(home.DotenvPath())
	if err != nil {
		return nil, err
	}
	return loadFrom(home, inherited, file, dotenv)
}

func joinFindings(findings []Finding) error {
	var errs []error
	for _, f := range findings {
		errs = append(errs, f)
	}
	return errors.Join(errs...)
}

// loader turns the two files into a Config, and gathers every fault on the way.
type loader struct {
	*Config
	assignments []assignment
	faults      []Finding
}

// interpret gives an error if a file cannot be parsed, and faults if its settings are wrong.
func interpret(home Home, inherited Env, file, dotenv textFile) (*Config, []Finding, error) {
	assignments, err := scanDotenv(dotenv)
	if err != nil {
		return nil, nil, err
	}
	tree, err := parseTree(file)
	if err != nil {
		return nil, nil, err
	}
	l := loader{assignments: assignments, Config: &Config{
		Settings: Defaults(), Home: home, Inherited: inherited,
		Dotenv: dotenvValues(assignments, inherited), source: file.text, file: tree, fileVars: Env{},
	}}
	l.gatherPlatforms()
	l.checkKeys(nil, tree)
	l.respell()
	l.overridePlatforms()
	l.addTwins()
	l.decode(nil, tree, reflect.ValueOf(&l.Settings).Elem(), "")
	l.refuseUnenforced()
	l.checkHosts()
	l.checkMCP()
	l.checkHooks()
	l.checkPathLimits()
	l.checkPlatforms()
	l.checkNetworks()
	l.checkDashboard()
	l.findZone()
	return l.Config, l.faults, nil
}

func (l *loader) finding(path []string, n *node, text string) Finding {
	f := Finding{Where: n.from, Key: printableKey(dotted(path)), Text: text}
	if f.Where == "" {
		f.Where = atLine(l.Home.ConfigPath(), n.line)
	}
	return f
}

func (l *loader) fault(path []string, n *node, text string) {
	l.faults = append(l.faults, l.finding(path, n, text))
}

func (l *loader) note(path []string, n *node, text string) {
	l.notes = append(l.notes, l.finding(path, n, text))
}

// checkKeys gives each real key its proper spelling, and reports the others.
func (l *loader) checkKeys(path []string, section *node) {
	if len(section.kids) == 0 || len(path) > 0 && !setsBoundary(path) && typeAt(path) == nil {
		return
	}
	keys := keysIn(path)
	for _, kid := range section.kids {
		proper, known := properKey(keys, kid.key)
		if proper != kid.key {
			if twin := section.at(proper); twin != nil {
				l.fault(under(path, kid.key), kid, fmt.Sprintf("is also on line %d; keep one of them", twin.line))
			}
			kid.key = proper
		}
		here := under(path, kid.key)
		if known || len(keys) == 0 || section.kind != yaml.MappingNode {
			l.checkKeys(here, kid)
			continue
		}
		switch meant := intended(path, keys, kid.key); {
		case meant != nil && setsBoundary(meant) && strings.Contains(kid.key, "."):
			l.fault(here, kid, "is read as one name; put each part on its own line, indented under the one before")
		case meant != nil && setsBoundary(meant):
			l.fault(here, kid, "is not a setting; did you mean "+dotted(meant)+"?")
		case len(path) == 0 && isVariable(kid.key) && kid.kind == yaml.ScalarNode:
			l.fileVars[kid.key] = l.expand(kid.text)
		case typeAt(here) != nil: // a name of the user's choosing
		case meant != nil:
			l.note(here, kid, "is not a setting; did you mean "+dotted(meant)+"?")
		default:
			l.note(here, kid, "is not a setting, and is ignored")
		}
	}
}

// target is the key that path, which fits s.other, stands for.
func (s spelling) target(path []string) []string {
	target := split(s.key)
	for i, key := range split(s.other) {
		if star := slices.Index(target, "*"); key == "*" && star >= 0 {
			target[star] = path[i]
		}
	}
	return target
}

// respell moves values from their other spellings to the keys that Settings has.
func (l *loader) respell() {
	for _, s := range spellings() {
		for _, path := range l.file.match(split(s.other)) {
			if l.file.at(path...).kind != yaml.MappingNode {
				l.move(path, s.target(path))
			}
		}
	}
}

func (l *loader) move(path, target []string) {
	value := l.file.at(path...)
	l.file.remove(path)
	switch current := l.file.at(target...); {
	case value.blank():
	case current.blank() || isDefault(target, current):
		l.file.put(target, value)
	case current.same(value), target[0] == "platforms" && isDefault(target, value):
	case setsBoundary(target):
		l.fault(path, value, fmt.Sprintf("disagrees with %s on line %d; keep one of them", dotted(target), current.line))
	default:
		l.note(path, value, "is ignored, because "+dotted(target)+" is set")
	}
}

// isDefault spots a value that upstream wrote out unasked, which must not hide the user's own.
func isDefault(path []string, n *node) bool {
	v, tag := reflect.ValueOf(Defaults()), reflect.StructTag("")
	for _, key := range path {
		if v.Kind() != reflect.Struct {
			return false
		}
		field, ok := fieldNamed(v.Type(), key)
		if !ok { // it has no effect, so only a limit that it sets matters
			return !slices.ContainsFunc(unenforcedLimits(), func(l limit) bool {
				return fits(l.key, path) && !hasWord(l.harmless, fold(n.text))
			})
		}
		v, tag = v.FieldByIndex(field.Index), field.Tag
	}
	given := reflect.New(v.Type()).Elem()
	if v.Kind() == reflect.Slice {
		return n.kind == yaml.SequenceNode && len(n.kids) == 0 && v.Len() == 0
	}
	return n.kind == yaml.ScalarNode && v.Comparable() && v.Kind() != reflect.Struct && setScalar(given, n.text, tag) == "" && given.Equal(v)
}

// variable presents a variable as a value of config.yaml, or nil if it is unset.
func (l *loader) variable(name string) *node {
	n := &node{kind: yaml.ScalarNode, text: l.Var(name), from: "environment"}
	if n.blank() {
		return nil
	}
	if inFile := l.file.at(name); inFile != nil && l.Inherited[name] == "" {
		n.from = atLine(l.Home.ConfigPath(), inFile.line)
	}
	for _, a := range l.assignments {
		if a.name == name && l.Dotenv[name] != "" {
			n.from = atLine(l.Home.DotenvPath(), a.line)
		}
	}
	return n
}

// addTwins fills the keys that config.yaml leaves out from their variables.
func (l *loader) addTwins() {
	eachSetting(reflect.TypeFor[Settings](), nil, func(path []string, field reflect.StructField) {
		name := field.Tag.Get("env")
		if name == "" {
			return
		}
		path = slices.Clone(path)
		switch twin, given := l.variable(name), l.file.at(path...); {
		case twin == nil:
		case given.blank():
			twin.from += " (" + name + ")"
			l.file.put(path, twin)
		case given.kind == yaml.ScalarNode && l.expand(given.text) != twin.text:
			l.note([]string{name}, twin, "is ignored, because config.yaml sets "+dotted(path))
		}
	})
}

func (l *loader) refuseUnenforced() {
	for _, limit := range unenforcedLimits() {
		check := func(path []string, n *node) {
			if n.blank() || n.kind != yaml.ScalarNode && len(n.kids) == 0 || hasWord(limit.harmless, fold(l.expand(n.text))) {
				return
			}
			remedy := "remove it"
			if allowed, _, _ := strings.Cut(limit.harmless, " "); allowed != "" {
				remedy = "set it to " + allowed
			}
			if !slices.ContainsFunc(l.faults, func(f Finding) bool { return f.about(path) }) {
				l.fault(path, n, "protects nothing, because this version does not enforce it; "+remedy+" to run without that limit")
			}
		}
		for _, path := range l.file.match(split(limit.key)) {
			if limit.harmless != "" || typeAt(path) == nil { // a star also fits the keys that Settings enforces
				check(path, l.file.at(path...))
			}
		}
	}
}

func (l *loader) findZone() {
	if l.Timezone == "" {
		return
	}
	titled := []byte(strings.ToLower(l.Timezone))
	for i, c := range titled {
		if 'a' <= c && c <= 'z' && (i == 0 || titled[i-1] == '/' || titled[i-1] == '_') {
			titled[i] -= 'a' - 'A'
		}
	}
	for _, name := range []string{l.Timezone, string(titled), strings.ToUpper(l.Timezone)} {
		if location, err := time.LoadLocation(name); err == nil {
			l.location, l.Timezone = location, name
			return
		}
	}
	l.fault([]string{"timezone"}, l.file.at("timezone"), "must be an IANA zone such as Asia/Shanghai or UTC")
}
