package skills

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/config"
)

//go:embed bundled
var bundled embed.FS

const maxDepth = 5 // of categories, which also ends a loop of symlinks

// Library is one profile's skills.
type Library struct {
	Dir      string // the home's skills folder
	External []string
	Settings config.Skills

	cachePath string
}

// NewLibrary locates a profile's skills. It reads nothing yet, so each use sees them as they are then.
func NewLibrary(cfg *config.Config) Library {
	l := Library{Dir: cfg.Home.Path("skills"), Settings: cfg.Skills, cachePath: cfg.Home.Path("cache", "skills.json")}
	for _, dir := range cfg.Skills.ExternalDirs {
		if dir = config.ExpandHome(cfg.Inherited, dir); !filepath.IsAbs(dir) {
			dir = cfg.Home.Path(dir)
		}
		l.External = append(l.External, dir)
	}
	return l
}

// All lists every skill, broken ones too. Of two with one name, the first is used.
func (l Library) All() []Skill {
	cache := openFrontCache(l.cachePath)
	defer cache.save()
	all := shelf{os.DirFS(l.Dir), l.Dir, Own, cache}.walk(".")
	for _, dir := range l.External {
		all = append(all, shelf{os.DirFS(dir), dir, External, cache}.walk(".")...)
	}
	files, _ := fs.Sub(bundled, "bundled") // the name is valid
	return append(all, shelf{files: files, origin: Bundled}.walk(".")...)
}

// Discover lists the skills in or under a folder that is no part of a library.
func Discover(dir string) []Skill { return shelf{os.DirFS(dir), dir, External, nil}.walk(".") }

// shelf is one tree of skills.
type shelf struct {
	files  fs.FS
	root   string
	origin Origin
	cache  *frontCache
}

func (s shelf) walk(dir string) (found []Skill) {
	entries, _ := fs.ReadDir(s.files, dir) // what is no folder holds no skills
	i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), Main) })
	if i >= 0 {
		found = append(found, s.load(dir, entries[i].Name()))
	}
	for _, entry := range entries {
		isPart := i >= 0 && slices.Contains(folders(), entry.Name())
		if !entry.Type().IsRegular() && !skipped(entry.Name()) && !isPart && strings.Count(dir, "/") < maxDepth {
			found = append(found, s.walk(path.Join(dir, entry.Name()))...)
		}
	}
	return found
}

func folders() []string { return []string{"references", "templates", "scripts", "assets"} }

func (s shelf) load(dir, main string) Skill {
	skill := Skill{Origin: s.origin, main: main, Category: strings.TrimPrefix(path.Dir(dir), ".")}
	if skill.Files, _ = fs.Sub(s.files, dir); s.origin != Bundled {
		skill.Dir = filepath.Join(s.root, dir)
		skill.Files = confined(skill.Dir)
	}
	// Not through Files: people keep a SKILL.md elsewhere and link to it.
	skill.parse = func() (Front, string, error) {
		text, err := ReadText(s.files, path.Join(dir, main))
		if err != nil {
			return Front{}, "", err
		}
		return Parse(text)
	}
	info, _ := fs.Stat(s.files, path.Join(dir, main)) // parse reports what is wrong
	var err error
	skill.Front, err = s.cache.front(skill.Dir, info, func() (Front, error) {
		front, body, err := skill.parse()
		for line := range strings.Lines(body) {
			if front.Description != "" {
				break
			} else if !strings.HasPrefix(line, "#") {
				front.Description = strings.TrimSpace(line)
			}
		}
		return front, err
	})
	skill.Name = cmp.Or(strings.Join(strings.Fields(skill.Name), "-"), filepath.Base(filepath.Join(s.root, dir)))
	if skill.Broken = cmp.Or(err, Scan("its description", skill.Name+" "+skill.Description)); skill.Broken != nil {
		skill.Description = ""
	}
	return skill
}

// confined is a folder whose symlinks lead nowhere outside it, such as to the home's keys.
type confined string

func (c confined) Open(name string) (fs.File, error) { return os.OpenInRoot(string(c), name) }

// Stat opens nothing, since opening a FIFO would block.
func (c confined) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(filepath.Join(string(c), name))
}

// Audience is who a skill would be offered to.
type Audience struct {
	Surface string
	OS      string // of the host, as Go names it; blank for any
	// Has reports whether a tool or toolset is on; nil for all.
	Has func(name string) bool
}

// For returns the skills that an audience can use, in order of name, and those that are broken.
func (l Library) For(audience Audience) (usable, broken []Skill) {
	seen := map[string]bool{}
	for _, skill := range l.All() {
		switch {
		case seen[Key(skill.Name)] || l.Disabled(skill, audience.Surface):
		case skill.Broken != nil:
			broken = append(broken, skill)
		case skill.suits(audience):
			usable = append(usable, skill)
		}
		seen[Key(skill.Name)] = true
	}
	slices.SortFunc(usable, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return usable, broken
}

// Disabled reports whether the config switches a skill off on a surface.
func (l Library) Disabled(skill Skill, surface string) bool {
	is := func(name string) bool { return Key(name) == Key(skill.Name) }
	return slices.ContainsFunc(l.Settings.Disabled, is) || slices.ContainsFunc(l.Settings.PlatformDisabled[surface], is)
}

func (s Skill) suits(audience Audience) bool {
	onPlatform := func(name string) bool { return strings.ReplaceAll(Key(name), "macos", "darwin") == audience.OS }
	if audience.OS != "" && len(s.Platforms) > 0 && !slices.ContainsFunc(s.Platforms, onPlatform) {
		return false
	}
	needs, lacks := s.Metadata.Hermes, func(name string) bool { return !audience.Has(name) }
	return audience.Has == nil || !slices.ContainsFunc(slices.Concat(needs.RequiresTools, needs.RequiresToolsets), lacks) &&
		!slices.ContainsFunc(slices.Concat(needs.FallbackTools, needs.FallbackToolsets), audience.Has)
}

// Key is the form in which two spellings of a name are equal.
func Key(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// ErrNotFound says that no skill has a name.
var ErrNotFound = errors.New("there is no skill")

// Find returns the skill with a name, which may have its category in front. It may be broken.
func (l Library) Find(name string) (Skill, error) {
	all := l.All()
	if i := slices.IndexFunc(all, func(s Skill) bool { return Key(s.Name) == Key(path.Base(name)) }); i >= 0 {
		return all[i], nil
	}
	return Skill{}, fmt.Errorf("%w called %q", ErrNotFound, name)
}
