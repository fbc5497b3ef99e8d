package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"hermes/internal/store/statedb"
)

// Repaired is what Repair did. It is zero if only the indexes had to be rebuilt.
type Repaired struct {
	Tables []statedb.Salvaged
	Kept   string // where the damaged file went
}

// Repair rebuilds the indexes of the database at path. If more than those is damaged, it salvages
// the rest into a new file, which takes the old one's place.
func Repair(path string) (Repaired, error) {
	err := checkTables(path)
	if err == nil {
		err = rebuild(path)
	}
	if !statedb.Damaged(err) && !errors.Is(err, errDamaged) && !statedb.NotADatabase(err) {
		return Repaired{}, err
	}
	if statedb.InUse(path) {
		return Repaired{}, fmt.Errorf("%s is damaged and must be replaced, but it is in use: stop the gateway and every other hermes, then try again", path)
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return Repaired{}, err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".salvage-")
	if err != nil {
		return Repaired{}, err
	}
	defer os.RemoveAll(scratch)
	fresh := filepath.Join(scratch, "state.db")
	done := Repaired{Kept: filepath.Join(filepath.Dir(path), "backups", "damaged-"+time.Now().Format("20060102-150405.000"), filepath.Base(path))}
	if done.Tables, err = statedb.Salvage(path, fresh); err == nil {
		err = rebuild(fresh)
	}
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(done.Kept), 0o700)); err != nil {
		return Repaired{}, err
	}
	for _, ending := range append(statedb.Journals(), "") {
		if err := os.Rename(path+ending, done.Kept+ending); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Repaired{}, err
		}
	}
	return done, os.Rename(fresh, path)
}

var errDamaged = errors.New("the database is damaged")

// checkTables comes first because writing to a damaged file can make it worse.
func checkTables(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	db, err := statedb.Inspect(path)
	if err != nil {
		return err
	}
	defer db.Close()
	damaged, err := db.DamagedTables()
	if len(damaged) > 0 {
		return errDamaged
	}
	return err
}

func rebuild(path string) (err error) {
	db, err := statedb.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s, err := Open(db)
	if err != nil {
		return err
	}
	// Messages whose session was lost get another.
	return cmp.Or(s.exec(`INSERT INTO sessions (id, source, started_at, message_count)
		SELECT session_id, 'recovered', min(timestamp), count(*) FROM messages WHERE session_id NOT IN (SELECT id FROM sessions WHERE id IS NOT NULL) GROUP BY 1`),
		s.exec(`UPDATE sessions SET parent_session_id = NULL WHERE parent_session_id NOT IN (SELECT id FROM sessions WHERE id IS NOT NULL)`), s.RebuildIndex())
}

// Scrub takes secrets out of a copy of the database, and out of its indexes and free space.
func Scrub(path string, secrets []string, with string) (err error) {
	db, err := statedb.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var found, hasIndex bool
	err = db.Write(func(tx *statedb.Tx) error {
		tx.WithoutTriggers(func() { found = tx.Replace(secrets, with) })
		hasIndex = tx.Has("messages")
		return nil
	})
	if err == nil && found && hasIndex {
		err = (&Store{db: db}).RebuildIndex()
	}
	return cmp.Or(err, db.Vacuum())
}
