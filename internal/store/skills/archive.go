package skills

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	archiveDir = ".archive"
	// archiveStamp follows the name of a skill's folder in the archive.
	archiveStamp = "-20060102-150405.000"
)

// Remove moves a skill to the archive, and returns where it is now.
func (l Library) Remove(name string) (string, error) {
	unlock, err := l.lock(".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	skill, err := l.Find(name)
	if err != nil {
		return "", err
	}
	if skill.Origin != Own {
		return "", fmt.Errorf("%s is %s, so it cannot be removed; skills.disabled switches it off", skill.Name, skill.Origin)
	}
	return l.archive(skill)
}

func (l Library) archive(skill Skill) (string, error) {
	records, err := l.Records()
	if err != nil {
		return "", err
	}
	if records[skill.Name].Pinned {
		return "", fmt.Errorf("%s is pinned; `hermes curator unpin %[1]s` lifts that", skill.Name)
	}
	dir, err := l.shelve(skill.Dir)
	if err != nil {
		return "", err
	}
	from, _ := filepath.Rel(l.Dir, skill.Dir) // it is one of our own
	return dir, l.Note(skill.Name, func(r *Record) { r.State, r.Consented, r.Archived, r.ArchivedFrom = Archived, nil, Now(), from })
}

// shelve moves a folder into the archive.
func (l Library) shelve(from string) (string, error) {
	to := filepath.Join(l.Dir, archiveDir, filepath.Base(from)+time.Now().Format(archiveStamp))
	return to, move(from, to)
}

func move(from, to string) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(from, to))
}

// Archive lists the archived skills by name, and the versions of one from the newest.
func (l Library) Archive() []Skill {
	found := Discover(filepath.Join(l.Dir, archiveDir))
	for i, skill := range found { // one with no name of its own has that of its folder
		if name, at := unstamped(skill.Name); !at.IsZero() {
			found[i].Name = name
		}
	}
	slices.SortStableFunc(found, func(a, b Skill) int {
		_, first := unstamped(a.Dir)
		_, second := unstamped(b.Dir)
		return cmp.Or(strings.Compare(a.Name, b.Name), second.Compare(first))
	})
	return found
}

func unstamped(name string) (string, time.Time) {
	cut := max(0, len(name)-len(archiveStamp))
	at, err := time.Parse(archiveStamp, name[cut:])
	if err != nil {
		return name, time.Time{}
	}
	return name[:cut], at
}

// Restore brings the newest version of a skill back from the archive, and returns where it is now.
func (l Library) Restore(name string) (string, error) {
	unlock, err := l.lock(".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	archive := l.Archive()
	i := slices.IndexFunc(archive, func(s Skill) bool { return Key(s.Name) == Key(name) })
	if i < 0 {
		return "", fmt.Errorf("%w called %q in the archive; `hermes curator list-archived` shows what is there", ErrNotFound, name)
	} else if used, err := l.Find(name); err == nil && used.Origin == Own {
		return "", fmt.Errorf("a skill called %s is in %s; archive that one first", used.Name, used.Dir)
	}
	records, err := l.Records()
	if err != nil {
		return "", err
	}
	place := records[archive[i].Name].ArchivedFrom
	if !filepath.IsLocal(place) {
		place, _ = unstamped(filepath.Base(archive[i].Dir))
	}
	dir := filepath.Join(l.Dir, place)
	if err := move(archive[i].Dir, dir); err != nil {
		return "", err
	}
	return dir, l.revive(archive[i].Name)
}

// revive starts the time that a skill may go unused again.
func (l Library) revive(name string) error {
	return l.Note(name, func(r *Record) { r.State, r.Restored, r.Consented = Active, Now(), nil })
}
