package config

import (
	"maps"
	"slices"
	"strings"
)

// HoldsSecret reports whether a variable's name or value shows it to hold a credential.
func HoldsSecret(name, value string) bool { return len(secretsIn(name, value)) > 0 }

// OpenDoor is a setting that lets anyone talk to the agent.
type OpenDoor struct {
	Setting  string
	Platform string // blank for all of them
}

// OpenDoors finds the allow-all switches and the allowlists that hold *, as variables or as keys.
func (c *Config) OpenDoors() (doors []OpenDoor) {
	consider := func(setting, value string) {
		name := strings.ToLower(setting)
		everyone := slices.Contains(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`, "'[]`, r) }), "*")
		if strings.HasSuffix(name, "allow_all_users") && SwitchedOn(value) ||
			everyone && (strings.HasSuffix(name, "allowed_users") || strings.HasSuffix(name, "allow_from")) {
			door := OpenDoor{Setting: setting}
			for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '_' }) {
				if hasWord(chatPlatforms, word) {
					door.Platform = word
				}
			}
			if !slices.Contains(doors, door) {
				doors = append(doors, door)
			}
		}
	}
	for _, env := range []Env{c.Dotenv, c.Inherited} {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			consider(name, c.Var(name))
		}
	}
	c.file.walk(nil, func(path []string, n *node) {
		if n.from != "" { // a variable, which was considered above
			return
		}
		if len(path) > 1 && strings.Trim(path[len(path)-1], "0123456789") == "" { // an item of a list
			path = path[:len(path)-1]
		}
		consider(dotted(path), c.expand(n.text))
	})
	return doors
}

// PlatformOf names the chat platform that a variable is for, of all that the Python Hermes has; or "".
func PlatformOf(variable string) string {
	if prefix, _, _ := strings.Cut(variable, "_"); hasWord(platformPrefixes, prefix) && prefix != "LARK" {
		return strings.ToLower(prefix)
	}
	return ""
}
