package statedb

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// Migrate brings one component's tables up to date. Step N takes them from version N to N+1,
// so a released step never changes. Upstream's schema_version is not ours to touch.
func (db *DB) Migrate(component string, steps ...func(*Tx)) error {
	var have int
	check := func(tx *Tx) error {
		if have = version(tx, component); have > len(steps) {
			return fmt.Errorf("%s was written by a newer hermes (%s format %d, and this one knows %d): upgrade hermes",
				db.path, component, have, len(steps))
		}
		return nil
	}
	if err := db.Read(check); err != nil || have == len(steps) {
		return err
	}
	return db.Write(func(tx *Tx) error {
		if err := check(tx); err != nil { // another process may have got here first
			return err
		}
		if err := db.backUp(tx, component, have); err != nil {
			return err
		}
		for _, step := range steps[have:] {
			step(tx)
		}
		tx.Script(`CREATE TABLE IF NOT EXISTS go_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID`)
		tx.Exec(`REPLACE INTO go_versions VALUES (?, ?)`, component, len(steps))
		return nil
	})
}

// backUp keeps a copy of what a migration is about to change: another program's database, or an older format of ours.
// It reads through a connection of its own, while tx keeps all writers out.
func (db *DB) backUp(tx *Tx, component string, have int) error {
	name, adopting := fmt.Sprintf("before-%s-%d", component, have+1), !tx.Has("go_versions")
	if adopting {
		name = Adopted
	}
	dir := filepath.Join(filepath.Dir(db.path), "backups", name)
	target := filepath.Join(dir, filepath.Base(db.path))
	if _, err := os.Stat(target); err == nil || have == 0 && (!adopting || tx.Text(`SELECT name FROM sqlite_schema`) == "") {
		return nil
	}
	var err error
	if adopting && db.Adopting != nil {
		err = db.Adopting(dir)
	}
	if err == nil {
		err = Snapshot(db.path, target)
	}
	if err != nil {
		return fmt.Errorf("%s is backed up before its first change, and that failed; make room, or link %s to a larger disk: %w", db.path, filepath.Dir(dir), err)
	}
	db.syncing.Go(func() {
		if file, err := os.OpenFile(target, os.O_WRONLY, 0); err == nil {
			_, _ = file.Sync(), file.Close() // the kernel writes it soon in any case
		}
	})
	return nil
}

// Adopted is the folder under backups/ for a home as the Python Hermes left it.
const Adopted = "python-hermes"

func version(tx *Tx, component string) int {
	if !tx.Has("go_versions") {
		return 0
	}
	number, _ := strconv.Atoi(tx.Text(`SELECT version FROM go_versions WHERE component = ?`, component))
	return number
}

// Has reports whether a table, index or trigger exists.
func (tx *Tx) Has(name string) bool {
	return tx.Text(`SELECT name FROM sqlite_schema WHERE name = ?`, name) != ""
}

// Script returns a migration step that runs statements.
func Script(statements string) func(*Tx) {
	return func(tx *Tx) { tx.Script(statements) }
}
