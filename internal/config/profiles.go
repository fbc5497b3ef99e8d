package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Profiles are the homes under one root.
type Profiles struct {
	Root string
}

// FindProfiles locates the root. Unlike FindHome, it works when the active profile is gone.
func FindProfiles(env Env) (Profiles, error) {
	home, err := baseHome(env)
	return Profiles{Root: home.Root}, err
}

// home returns where the profile called name lives or would live.
func (p Profiles) home(name string) (Home, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if name == DefaultProfile {
		return Home{Root: p.Root, Dir: p.Root, Profile: name}, nil
	}
	if name == "" || len(name) > 64 || name[0] == '_' || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return Home{}, fmt.Errorf("%q is not a profile name: use up to 64 letters, digits, _ and -, starting with a letter or digit", name)
	}
	return Home{Root: p.Root, Dir: filepath.Join(p.Root, profilesDir, name), Profile: name}, nil
}

// Find returns the home of a profile that exists.
func (p Profiles) Find(name string) (Home, error) {
	home, err := p.home(name)
	if err != nil || home.Profile == DefaultProfile {
		return home, err
	}
	info, err := os.Stat(home.Dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return Home{}, fmt.Errorf("profile %q does not exist; see `hermes profile list`, or make it with `hermes profile create %s`", home.Profile, home.Profile)
	}
	return home, err
}

// List returns the default profile, then the others by name.
func (p Profiles) List() ([]Home, error) {
	homes := []Home{{Root: p.Root, Dir: p.Root, Profile: DefaultProfile}}
	entries, err := os.ReadDir(filepath.Join(p.Root, profilesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if home, err := p.Find(entry.Name()); err == nil && home.Profile == entry.Name() && home.Dir != p.Root {
			homes = append(homes, home)
		}
	}
	return homes, nil
}

// Active returns the name that `profile use` last chose.
func (p Profiles) Active() (string, error) {
	file, err := readText(filepath.Join(p.Root, activeProfileFile))
	return cmp.Or(strings.ToLower(strings.TrimSpace(file.text)), DefaultProfile), err
}

// Use makes home the profile that runs when no other is named.
func (p Profiles) Use(home Home) error {
	path := filepath.Join(p.Root, activeProfileFile)
	if home.Profile != DefaultProfile {
		return textFile{path: path, text: home.Profile + "\n"}.save(false)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// vacant returns the home for a new name. isCommand tells the names of subcommands.
func (p Profiles) vacant(name string, isCommand func(string) bool) (Home, error) {
	home, err := p.home(name)
	if err != nil {
		return Home{}, err
	}
	if hasWord("hermes default test tmp root sudo", home.Profile) || isCommand(home.Profile) {
		return Home{}, fmt.Errorf("the name %q is reserved; choose another", home.Profile)
	}
	if _, err := os.Lstat(home.Dir); err == nil {
		return Home{}, fmt.Errorf("profile %q already exists, in %s; choose another name", home.Profile, home.Dir)
	}
	return home, nil
}

// Rename gives a profile a new name, and keeps it active if it was.
func (p Profiles) Rename(old Home, name string, isCommand func(string) bool) (Home, error) {
	if old.Profile == DefaultProfile {
		return Home{}, errors.New("the default profile cannot be renamed; copy it with `hermes profile create NAME --clone default`")
	}
	home, err := p.vacant(name, isCommand)
	if err != nil {
		return Home{}, err
	}
	if err := os.Rename(old.Dir, home.Dir); err != nil {
		return Home{}, err
	}
	return home, p.passActive(old, home)
}

// Delete removes a profile with all its data, once confirm agrees.
func (p Profiles) Delete(home Home, confirm func() error) error {
	if home.Profile == DefaultProfile {
		return errors.New("the default profile cannot be deleted, because it holds the others")
	}
	if err := confirm(); err != nil {
		return err
	}
	if err := os.RemoveAll(home.Dir); err != nil {
		return err
	}
	return p.passActive(home, Home{Profile: DefaultProfile})
}

func (p Profiles) passActive(from, to Home) error {
	if active, err := p.Active(); err != nil || active != from.Profile {
		return err
	}
	return p.Use(to)
}
