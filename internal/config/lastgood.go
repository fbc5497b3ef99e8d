package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Stamp differs whenever a file that Load reads does.
type Stamp [3]struct{ size, changed int64 }

// Stamp looks at the files without reading them.
func (h Home) Stamp() (stamp Stamp) {
	for i, path := range []string{h.ConfigPath(), h.DotenvPath(), h.Path("auth.json")} {
		if info, err := os.Stat(path); err == nil {
			stamp[i].size, stamp[i].changed = info.Size(), info.ModTime().UnixNano()
		}
	}
	return stamp
}

func (h Home) lastGoodPath() string { return h.Path("backups", "config.last-good.yaml") }

// LoadUnattended is Load for a daemon. A config.yaml that has lost all its content, as on a full disk
// or halfway through a save, is a fault: its limits must not turn into the defaults.
func LoadUnattended(home Home, inherited Env) (*Config, error) {
	c, err := Load(home, inherited)
	if err == nil && strings.TrimSpace(c.source) == "" {
		if good, _ := readText(home.lastGoodPath()); strings.TrimSpace(good.text) != "" {
			return nil, fmt.Errorf("%s is empty or gone; restore it from %s, or write {} in it to use the defaults", home.ConfigPath(), good.path)
		}
	}
	return c, err
}

// KeepAsGood saves config.yaml as it was loaded, for LoadLastGood.
func (c *Config) KeepAsGood() error {
	good, _ := readText(c.Home.lastGoodPath()) // one that cannot be read is replaced
	if good.text == c.source {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(good.path), 0o700); err != nil {
		return err
	}
	good.text = c.source
	return good.save(true)
}

// LoadLastGood is Load with the config.yaml that last worked.
func LoadLastGood(home Home, inherited Env) (*Config, error) {
	if _, err := os.Stat(home.lastGoodPath()); err != nil {
		return nil, err
	}
	good, err := readText(home.lastGoodPath())
	if err != nil {
		return nil, err
	}
	return loadWith(home, inherited, good)
}
