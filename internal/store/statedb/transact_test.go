package statedb

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ncruces/go-sqlite3"
)

// inOneGroup runs writes that all wait when the first begins, and returns their errors.
func inOneGroup(db *DB, writes ...func(*Tx) error) []error {
	errs := make([]error, len(writes))
	var all sync.WaitGroup
	db.mu.Lock()
	for i, write := range writes {
		all.Go(func() {
			defer func() {
				if recover() != nil {
					errs[i] = errors.New("panic")
				}
			}()
			errs[i] = db.Write(write)
		})
		for db.waiting.Load() <= int32(i) {
			runtime.Gosched()
		}
	}
	db.mu.Unlock()
	all.Wait()
	return errs
}

func TestAWriteIsStoredExactlyIfItReturnsNoError(t *testing.T) {
	insert := func(name string, then func(*Tx) error) func(*Tx) error {
		return func(tx *Tx) error {
			tx.Exec(`INSERT INTO names VALUES (?, NULL)`, name)
			return then(tx)
		}
	}
	exec := func(statement string) func(*Tx) error {
		return func(tx *Tx) error {
			tx.Exec(statement)
			return nil
		}
	}
	for name, fault := range map[string]struct {
		write func(*Tx) error
		alone bool // it harms no other member
	}{
		"an error":         {func(*Tx) error { return sqlite3.ABORT }, true},
		"a bad statement":  {exec(`INSERT INTO nowhere VALUES (1)`), true},
		"a panic":          {func(*Tx) error { panic("on purpose") }, true},
		"a whole rollback": {exec(`INSERT OR ROLLBACK INTO names VALUES (NULL, NULL)`), false},
		"a failed commit":  {exec(`INSERT INTO names VALUES ('orphan', 'nobody')`), false},
	} {
		for position := range 4 {
			path := filepath.Join(t.TempDir(), "state.db")
			db, err := Open(path)
			if err == nil {
				err = db.Migrate("test", Script(`CREATE TABLE names (name TEXT PRIMARY KEY NOT NULL, parent REFERENCES names DEFERRABLE INITIALLY DEFERRED)`))
			}
			other, otherErr := Open(path)
			if err != nil || otherErr != nil {
				t.Fatal(err, otherErr)
			}
			names := []string{"a", "b", "c", "d"}
			var writes []func(*Tx) error
			for _, name := range names {
				writes = append(writes, insert(name, exec(`SELECT 1`)))
			}
			writes[position] = insert(names[position], fault.write)
			db.Queue(func(tx *Tx) { tx.Exec(`INSERT INTO names VALUES ('queued', NULL)`) })
			errs := inOneGroup(db, writes...)

			stored := func() (names []string) {
				_ = other.Read(func(tx *Tx) error {
					names = tx.Texts(`SELECT name FROM names`)
					return nil
				})
				return names
			}
			for i, err := range errs {
				if (err == nil) != slices.Contains(stored(), names[i]) || i == position && err == nil || i != position && fault.alone && err != nil {
					t.Errorf("%s in write %d: write %d returned %v, and %v are stored", name, position, i, err, stored())
				}
			}
			if err := db.Flush(); err != nil || !strings.Contains(strings.Join(stored(), " "), "queued") {
				t.Errorf("%s in write %d: the queued change is lost: %v", name, position, err)
			}
			if err := errors.Join(db.Close(), other.Close()); err != nil {
				t.Error(err)
			}
		}
	}
}
