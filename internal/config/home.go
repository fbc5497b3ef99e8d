// Package config finds a profile's home and reads its settings: config.yaml, .env and
// the inherited environment.
package config

import "path/filepath"

// DefaultProfile names the profile that lives in the root itself.
const DefaultProfile = "default"

// Home is where one profile keeps its files.
type Home struct {
	Root    string // holds the default profile, and the others under profiles/
	Dir     string
	Profile string
}

// Path joins names onto the profile's directory.
func (h Home) Path(names ...string) string {
	return filepath.Join(append([]string{h.Dir}, names...)...)
}
