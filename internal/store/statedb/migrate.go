package statedb

import (
	"fmt"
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
		for _, step := range steps[have:] {
			step(tx)
		}
		tx.Script(`CREATE TABLE IF NOT EXISTS go_versions (component TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID`)
		tx.Exec(`REPLACE INTO go_versions VALUES (?, ?)`, component, len(steps))
		return nil
	})
}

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
