package statedb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ncruces/go-sqlite3"
)

func address(path, query string) string {
	return (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: query}).String()
}

func dial(path, query string) (*sqlite3.Conn, error) {
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), maxMemory), address(path, query))
	if err != nil {
		return nil, err
	}
	return conn, conn.BusyTimeout(busyTimeout)
}

// Inspect opens a database that exists, to read its plain tables.
func Inspect(path string) (*DB, error) {
	db := &DB{path: path, statements: map[string]*sqlite3.Stmt{}}
	var err error
	// A connection that cannot write would leave its journal files behind.
	if db.conn, err = dial(path, "mode=rw"); err == nil {
		err = db.conn.Exec("PRAGMA query_only=ON")
	}
	if err != nil {
		return nil, errors.Join(db.explain(err), db.conn.Close())
	}
	return db, nil
}

// Snapshot copies a database as it stands at one moment, whoever is writing to it. The copy is not forced to the disk.
func Snapshot(path, target string) error {
	err := snapshot(path, "mode=rw", target)
	switch _, noLog := os.Stat(path + "-wal"); {
	case errors.Is(err, sqlite3.IOERR) && !InUse(path): // a full disk has no room for the memory that connections share
		return snapshot(path, "mode=rw&_pragma=locking_mode(EXCLUSIVE)", target)
	case errors.Is(err, sqlite3.CANTOPEN) && errors.Is(noLog, os.ErrNotExist): // it is read-only, and nobody has it open
		return snapshot(path, "mode=ro&immutable=1", target)
	}
	return err
}

func snapshot(path, query, target string) error {
	partial := target + ".partial"
	_ = os.Remove(partial) // of a run that was killed
	defer os.Remove(partial)
	source, err := dial(path, query)
	if err == nil {
		defer source.Close()
		err = createPrivate(partial)
	}
	if err == nil {
		err = source.Backup("main", address(partial, "_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)"))
	}
	if err != nil {
		return fmt.Errorf("copy %s to %s: %w", path, target, err)
	}
	return os.Rename(partial, target)
}

// NotADatabase reports whether err says that a file is something else.
func NotADatabase(err error) bool { return errors.Is(err, sqlite3.NOTADB) }

// Unreadable reports whether err says that a file is not a database, or no longer a sound one.
func Unreadable(err error) bool { return NotADatabase(err) || errors.Is(err, sqlite3.CORRUPT) }

// NoRoom reports whether err may come from a full disk.
func NoRoom(err error) bool {
	return errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR) || errors.Is(err, syscall.ENOSPC)
}

// InUse reports whether any process has a database open in WAL mode, or is writing to it.
func InUse(path string) bool {
	conn, err := dial(path, "mode=rw")
	if err == nil {
		defer conn.Close()
		err = errors.Join(conn.BusyTimeout(0), conn.Exec("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK"))
	}
	return errors.Is(err, sqlite3.BUSY)
}

// Journals are the endings of the files that belong to a database, and move with it.
func Journals() []string { return []string{"-wal", "-shm", "-journal"} }

// plainTables lists those that are neither a full-text index nor a part of one, nor SQLite's own.
const plainTables = `SELECT name FROM sqlite_schema t WHERE type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite!_%' ESCAPE '!'
	AND name NOT GLOB 'messages_fts*' AND (name NOT GLOB 'go_words*' OR name = 'go_words_mark')`

// DamagedTables names those that cannot be rebuilt and are not sound. It only reads, so it holds up no other process.
func (db *DB) DamagedTables() (damaged []string, err error) {
	err = db.Read(func(tx *Tx) error {
		for _, table := range tx.Texts(plainTables) {
			probe := &Tx{db: db}
			if probe.Text(`SELECT * FROM pragma_quick_check(?)`, table) != "ok" {
				damaged = append(damaged, table)
			}
		}
		return nil
	})
	return damaged, err
}

// Replace puts another text in place of each of some, in every table, and reports whether there was any.
func (tx *Tx) Replace(texts []string, with string) (found bool) {
	for _, table := range tx.Texts(plainTables) {
		for _, column := range tx.Texts(`SELECT name FROM pragma_table_info(?)`, table) {
			statement := fmt.Sprintf(`UPDATE OR REPLACE %[1]s SET %[2]s = replace(%[2]s, ?1, ?2) WHERE typeof(%[2]s) = 'text' AND instr(%[2]s, ?1)`,
				sqlite3.QuoteIdentifier(table), sqlite3.QuoteIdentifier(column))
			for _, text := range texts {
				found = tx.Exec(statement, text, with) > 0 || found
			}
		}
	}
	return found
}

// Vacuum rewrites the file without what was deleted from it.
func (db *DB) Vacuum() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.explain(db.conn.Exec("VACUUM"))
}
