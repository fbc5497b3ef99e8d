// Package people keeps who has been paired, and who has asked to be, in the files that the Python Hermes uses.
package people

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
	"hermes/internal/turn"
)

// Book is one profile's pairings. Each call reads the files anew, so a change holds at once.
type Book struct{ Home config.Home }

// Person is one who has been paired.
type Person struct {
	Name     string `json:"user_name"`
	Approved Epoch  `json:"approved_at"`
	RoleName string `json:"role,omitempty"` // blank for those paired by the Python Hermes, which knew only admins
}

// Role is the one that they were paired with.
func (p Person) Role() turn.Role {
	if p.RoleName == "" || p.RoleName == turn.Admin.String() {
		return turn.Admin
	}
	return turn.Member
}

// Epoch is a time in seconds.
type Epoch float64

func epoch(t time.Time) Epoch { return Epoch(t.UnixMilli()) / 1000 }

// Time converts e.
func (e Epoch) Time() time.Time { return time.UnixMilli(int64(e * 1000)) }

// Approved returns the people of a platform, by id.
func (b Book) Approved(platform string) (map[string]Person, error) {
	return read[Person](b, platform+"-approved.json")
}

// SetRole changes the role of one who is paired.
func (b Book) SetRole(platform, id string, role turn.Role) error {
	return b.changePerson(platform, id, func(people map[string]Person) {
		person := people[id]
		person.RoleName = role.String()
		people[id] = person
	})
}

// Revoke takes a pairing back.
func (b Book) Revoke(platform, id string) error {
	return b.changePerson(platform, id, func(people map[string]Person) { delete(people, id) })
}

func (b Book) changePerson(platform, id string, change func(map[string]Person)) error {
	return b.locked(func() error {
		people, err := b.Approved(platform)
		if err != nil {
			return err
		}
		if _, paired := people[id]; !paired {
			return fmt.Errorf("%s is not paired on %s; `hermes pairing list` shows who is", id, platform)
		}
		change(people)
		return write(b, platform+"-approved.json", people)
	})
}

// dirs are where the files may be. The last is where they are written.
func (b Book) dirs() [2]string {
	older, newer := b.Home.Path("pairing"), b.Home.Path("platforms", "pairing")
	if files, _ := filepath.Glob(filepath.Join(older, "*.json")); len(files) > 0 {
		return [2]string{newer, older}
	}
	return [2]string{older, newer}
}

func read[T any](b Book, name string) (map[string]T, error) {
	all := map[string]T{}
	for _, dir := range b.dirs() {
		data, err := config.ReadRecords(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		} else if len(data) == 0 {
			continue
		}
		var some map[string]T
		if err := json.Unmarshal(data, &some); err != nil {
			return nil, fmt.Errorf("%s is damaged (%w); repair it, or move it aside and pair again", filepath.Join(dir, name), err)
		}
		maps.Copy(all, some)
	}
	return all, nil
}

// write leaves the file in one folder, or what it took out would come back from the other.
func write[T any](b Book, name string, content map[string]T) error {
	dirs := b.dirs()
	data, err := json.MarshalIndent(content, "", "  ")
	if err == nil {
		err = atomicfile.Write(filepath.Join(dirs[1], name), data, 0o600)
	}
	if err == nil {
		if err = os.Remove(filepath.Join(dirs[0], name)); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return err
}

func (b Book) locked(change func() error) error {
	dir := b.dirs()[1]
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}
