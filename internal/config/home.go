// Package config finds a profile's home and reads its settings: config.yaml, .env and
// the inherited environment. It also edits those files, and makes and removes profiles.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// DefaultProfile names the profile that lives in the root itself.
const DefaultProfile = "default"

// unnamedProfile names a home that HERMES_HOME put under ~/.hermes but not in profiles/.
// No real profile can have this name.
const unnamedProfile = "(custom)"

const (
	configFile        = "config.yaml"
	dotenvFile        = ".env"
	activeProfileFile = "active_profile"
	profilesDir       = "profiles"
)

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

// ConfigPath is the profile's config.yaml.
func (h Home) ConfigPath() string { return h.Path(configFile) }

// DotenvPath is the profile's .env.
func (h Home) DotenvPath() string { return h.Path(dotenvFile) }

// FindHome picks the profile to run: the one that -p names, else HERMES_HOME, else the
// one in active_profile, else the default. It creates nothing.
func FindHome(env Env, profileFlag string) (Home, error) {
	home, err := baseHome(env)
	if err != nil {
		return Home{}, err
	}
	profiles := Profiles{Root: home.Root}
	if profileFlag != "" {
		return profiles.Find(profileFlag)
	}
	if env["HERMES_HOME"] != "" {
		return home, nil
	}
	name, err := profiles.Active()
	if err != nil {
		return Home{}, err
	}
	if home, err = profiles.Find(name); err != nil {
		return Home{}, fmt.Errorf("%s names a profile that is gone; choose another with `hermes profile use default`",
			filepath.Join(profiles.Root, activeProfileFile))
	}
	return home, nil
}

// ExpandHome reads a leading ~/ as the home of the user who runs this process.
func ExpandHome(env Env, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(env["HOME"], rest)
	}
	return path
}

// baseHome is the home that the environment alone points at.
func baseHome(env Env) (Home, error) {
	user, dir := env["HOME"], env["HERMES_HOME"]
	standard := filepath.Join(user, ".hermes")
	if user == "" && (dir == "" || strings.HasPrefix(dir, "~/")) {
		return Home{}, errors.New("HOME is not set; set it, or set HERMES_HOME to the full path of the folder that Hermes should use")
	}
	if dir == "" {
		dir = standard
	}
	dir, err := filepath.Abs(ExpandHome(env, dir)) // service files do not expand it
	if err != nil {
		return Home{}, fmt.Errorf("resolve HERMES_HOME: %w", err)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return Home{}, fmt.Errorf("%s is not a folder; set HERMES_HOME to the folder that holds config.yaml", dir)
	}
	switch parent := filepath.Dir(dir); {
	case filepath.Base(parent) == profilesDir:
		return Home{Root: filepath.Dir(parent), Dir: dir, Profile: filepath.Base(dir)}, nil
	case strings.HasPrefix(dir, standard+string(filepath.Separator)):
		return Home{Root: standard, Dir: dir, Profile: unnamedProfile}, nil
	}
	return Home{Root: dir, Dir: dir, Profile: DefaultProfile}, nil
}
