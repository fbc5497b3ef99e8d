package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"hermes/internal/atomicfile"
)

// Contents is a skill's files by name, SKILL.md among them.
type Contents map[string][]byte

// Read returns all of a skill's files.
func (s Skill) Read() (Contents, error) {
	names, err := s.Linked()
	contents := Contents{}
	for _, name := range append(names, Main) {
		if err != nil {
			return nil, err
		}
		if info, statErr := fs.Stat(s.Files, s.stored(name)); statErr == nil && info.Size() > MaxFileBytes {
			return nil, fmt.Errorf("%s is over the limit of %d bytes", name, MaxFileBytes)
		}
		contents[name], err = fs.ReadFile(s.Files, s.stored(name))
	}
	return contents, err
}

// Text reads one of its files.
func (s Skill) Text(file string) (string, error) { return ReadText(s.Files, s.stored(file)) }

// stored returns the name under which the skill's folder has a file.
func (s Skill) stored(file string) string {
	if file == Main {
		return s.main
	}
	return file
}

// check refuses a file that may not be part of the skill called name.
func check(name, file string, data []byte) error {
	if len(data) > MaxFileBytes {
		return fmt.Errorf("%s is over the limit of %d bytes", file, MaxFileBytes)
	}
	text := Decode(data)
	if file == Main {
		if utf8.RuneCountInString(text) > MaxMainChars {
			return fmt.Errorf("%s has over %d characters; move the details to files in references/", Main, MaxMainChars)
		}
		front, body, err := Parse(text)
		if err != nil {
			return err
		}
		if front.Description == "" || body == "" || utf8.RuneCountInString(front.Description) > 1024 || front.Name != "" && Key(front.Name) != Key(name) {
			return fmt.Errorf("%s must start with `name: %s` and a `description:` of up to 1024 characters between lines of ---, and go on with the instructions", Main, name)
		}
	}
	if strings.ContainsRune(text, 0) {
		return nil // it is not text, so no model will read it
	}
	return Scan(file, text)
}

// ErrSimilar says that a new skill was refused for being like one that exists.
var ErrSimilar = errors.New("a skill like it exists")

// Add stores a new skill, whole or not at all. With force, a skill like it is no obstacle, and one
// of the same name goes to the archive.
func (l Library) Add(name, category string, contents Contents, force bool) (dir string, err error) {
	if err := cmp.Or(ValidName(name), ValidName(cmp.Or(category, name))); err != nil {
		return "", err
	}
	for file, data := range contents {
		if err := check(name, file, data); err != nil {
			return "", err
		}
	}
	unlock, err := l.lock(".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	front, _, _ := Parse(Decode(contents[Main])) // checked above
	front.Name = name
	if like, found := NewLikeness(l.All()).First(front); found && !force {
		return "", fmt.Errorf("%w: %s (%s)", ErrSimilar, like.Name, like.Description)
	}
	staging, err := os.MkdirTemp(l.Dir, ".new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	for file, data := range contents {
		if err := write(staging, file, data); err != nil {
			return "", err
		}
	}
	if old, err := l.Find(name); err == nil && old.Origin == Own {
		if _, err := l.archive(old); err != nil {
			return "", err
		}
	}
	dir = filepath.Join(l.Dir, category, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(dir), 0o700), os.Rename(staging, dir)); err != nil {
		return "", err
	}
	return dir, l.Note(name, func(r *Record) {
		r.State, r.Consented, r.Created, r.CreatedBy, r.AgentCreated = Active, nil, Now(), "", false
	})
}

func write(dir, file string, data []byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteIn(root, file, data, Mode(file, data))
}

// Mode lets a script be run.
func Mode(file string, data []byte) fs.FileMode {
	if strings.HasPrefix(file, "scripts/") || strings.HasPrefix(string(data[:min(2, len(data))]), "#!") {
		return 0o700
	}
	return 0o600
}

// Change gives one file of a skill the text that edit makes of it; nil removes it. A bundled skill
// is first copied into the home.
func (l Library) Change(name, file string, edit func(old string, exists bool) (*string, error)) error {
	file = path.Clean(file)
	if folder, rest, _ := strings.Cut(file, "/"); file != Main && (rest == "" || !slices.Contains(folders(), folder)) {
		return fmt.Errorf("%s is not %s, or a file in %s", file, Main, strings.Join(folders(), ", "))
	}
	skill, err := l.changeable(name)
	if err != nil {
		return err
	}
	unlock, err := l.lock(".lock")
	if err != nil {
		return err
	}
	defer unlock()
	old, err := ReadText(skill.Files, skill.stored(file))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := edit(old, err == nil)
	switch {
	case err != nil:
	case text != nil:
		if err = check(skill.Name, file, []byte(*text)); err == nil {
			err = write(skill.Dir, skill.stored(file), []byte(*text))
		}
	case file == Main:
		err = errors.New("a skill cannot do without " + Main)
	default:
		err = remove(skill.Dir, file)
	}
	if err != nil {
		return err
	}
	return l.Note(skill.Name, func(r *Record) { r.Patches, r.LastPatched = r.Patches+1, Now() })
}

func remove(dir, file string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(file)
}

func (l Library) changeable(name string) (Skill, error) {
	skill, err := l.Find(name)
	if err != nil || skill.Origin == Own {
		return skill, err
	}
	if skill.Origin == External {
		return skill, fmt.Errorf("%s is in skills.external_dirs, which Hermes only reads", skill.Name)
	}
	contents, err := skill.Read()
	if err == nil {
		_, err = l.Add(skill.Name, "", contents, true)
	}
	if err != nil {
		return skill, err
	}
	return l.Find(name)
}
