package hook

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"hermes/internal/config"
)

// Plugin is a folder under plugins/ with a plugin.yaml.
type Plugin struct {
	Name        string     `yaml:"name"`
	Version     string     `yaml:"version"`
	Description string     `yaml:"description"`
	Requires    []variable `yaml:"requires_env"`

	Key    string `yaml:"-"` // its folder, from plugins/
	Dir    string `yaml:"-"`
	Broken error  `yaml:"-"`
}

// variable is a name, which a manifest gives alone or with a description.
type variable string

func (v *variable) UnmarshalYAML(node *yaml.Node) error {
	described := struct{ Name string }{node.Value}
	if node.Kind == yaml.MappingNode {
		if err := node.Decode(&described); err != nil {
			return err
		}
	}
	*v = variable(described.Name)
	return nil
}

// Is reports whether a name that the user gave means this plugin.
func (p Plugin) Is(name string) bool {
	name = strings.TrimSpace(name)
	return strings.EqualFold(name, p.Name) || strings.EqualFold(name, p.Key)
}

// On reports whether the user has switched the plugin on.
func (p Plugin) On(settings config.Plugins) bool {
	return slices.ContainsFunc(settings.Enabled, p.Is) && !slices.ContainsFunc(settings.Disabled, p.Is)
}

// Variables names what the plugin needs in its environment.
func (p Plugin) Variables() (names []string) {
	for _, name := range p.Requires {
		names = append(names, string(name))
	}
	return names
}

// ReadPlugin reads the plugin in dir, if there is one.
func ReadPlugin(dir string) (p Plugin, found bool) {
	found, p.Broken = readManifest(dir, "plugin", &p)
	p.Dir, p.Key = dir, filepath.Base(dir)
	p.Name = cmp.Or(p.Name, p.Key)
	return p, found
}

// Plugins lists those of a home, which may be grouped in folders.
func Plugins(home config.Home) (plugins []Plugin) {
	for _, dir := range folders(home.Path("plugins")) {
		if plugin, found := ReadPlugin(dir); found {
			plugins = append(plugins, plugin)
			continue
		}
		for _, inner := range folders(dir) {
			if plugin, found := ReadPlugin(inner); found {
				plugin.Key = path.Join(filepath.Base(dir), plugin.Key)
				plugins = append(plugins, plugin)
			}
		}
	}
	return plugins
}

// Handler is a folder under hooks/ with a HOOK.yaml and a handler.py.
type Handler struct {
	Name   string   `yaml:"name"`
	Events []string `yaml:"events"`

	Dir    string `yaml:"-"`
	Broken error  `yaml:"-"`
}

// Handlers lists those of a home.
func Handlers(home config.Home) (handlers []Handler) {
	for _, dir := range folders(home.Path("hooks")) {
		var h Handler
		if found, err := readManifest(dir, "HOOK", &h); found {
			_, missing := os.Stat(filepath.Join(dir, "handler.py"))
			h.Dir, h.Name, h.Broken = dir, cmp.Or(h.Name, filepath.Base(dir)), cmp.Or(err, missing)
			handlers = append(handlers, h)
		}
	}
	return handlers
}

func (h Handler) hears(event string) bool {
	family, _, _ := strings.Cut(event, ":")
	return slices.Contains(h.Events, event) || slices.Contains(h.Events, family+":*")
}

func folders(parent string) (dirs []string) {
	entries, _ := os.ReadDir(parent) // most homes have none
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

func readManifest(dir, name string, into any) (found bool, _ error) {
	entries, _ := os.ReadDir(dir) // it may be a file
	at := slices.IndexFunc(entries, func(e fs.DirEntry) bool {
		return strings.EqualFold(e.Name(), name+".yaml") || strings.EqualFold(e.Name(), name+".yml")
	})
	if at < 0 {
		return false, nil
	}
	file := filepath.Join(dir, entries[at].Name())
	text, err := config.ReadText(file)
	if err == nil {
		if err = yaml.Unmarshal([]byte(text), into); err != nil {
			err = fmt.Errorf("%s: %w", file, err)
		}
	}
	return true, err
}
