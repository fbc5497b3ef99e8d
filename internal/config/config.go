package config

import (
	"strings"
	"time"
)

// Env is a set of environment variables.
type Env map[string]string

// ParseEnv reads NAME=value pairs, as os.Environ returns them.
func ParseEnv(pairs []string) Env {
	env := make(Env, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

// Config is everything that one profile was told. It does not change once loaded.
type Config struct {
	Settings
	Home      Home
	Dotenv    Env // the profile's .env; never exported to a child
	Inherited Env // the environment that the process was started with

	source      string   // the text of config.yaml
	file        *node    // config.yaml, with the keys that have no effect
	fileVars    Env      // top-level keys of config.yaml that are spelled as variables
	credentials []string // the secret values among Settings, and those that key_env names
	location    *time.Location
	notes       []Finding
	pools       map[string][]PoolKey
	ignoresFile bool

	addedServers map[string]MCPServer // those of MCPServers that are not in the file
	otherSecrets []string             // of servers that the file did not have when it was loaded
}

// Var looks a variable up in .env, then in the inherited environment, then among the
// upper-case keys at the top of config.yaml.
func (c *Config) Var(name string) string {
	value, _ := c.lookup(name)
	return value
}

// lookup is Var that also tells an empty variable from an unset one.
func (c *Config) lookup(name string) (value string, set bool) {
	for _, env := range []Env{c.Dotenv, c.Inherited, c.fileVars} {
		value, ok := env[name]
		if value != "" {
			return value, true
		}
		set = set || ok
	}
	return "", set
}

// Location is the zone that timezone names, or the machine's own.
func (c *Config) Location() *time.Location {
	if c.location == nil {
		return time.Local
	}
	return c.location
}

// expand fills in each ${NAME}. An unset one stays as it is, and so does $NAME.
func (c *Config) expand(text string) string {
	return replaceReferences(text, c.lookup)
}

// replaceReferences replaces each ${...} in text for which lookup has a value.
func replaceReferences(text string, lookup func(name string) (string, bool)) string {
	if !strings.Contains(text, "${") {
		return text
	}
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text
		}
		value, ok := lookup(name)
		if !ok {
			value = "${" + name + "}"
		}
		out.WriteString(before + value)
		text = after
	}
}
