// Package statedb opens a profile's state.db and runs short transactions on it.
// The tables belong to the packages that use them.
package statedb

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

const (
	busyTimeout = 30 * time.Second
	maxMemory   = 1 << 30 // address space only; a row is held several times while it is indexed
)

// DB is one connection, shared by taking turns. Other processes may use the file too.
type DB struct {
	path string
	// Adopting, if set, is called with the folder for backups before the first change to another program's database.
	Adopting func(backups string) error
	syncing  sync.WaitGroup

	mu         sync.Mutex
	conn       *sqlite3.Conn
	statements map[string]*sqlite3.Stmt
	queued     []func(*Tx)
	group      *group       // the open transaction, between its members
	waiting    atomic.Int32 // for their turn at a transaction
}

// Open opens the database at path, and creates it if it is missing or empty.
func Open(path string) (*DB, error) {
	db := &DB{path: path, statements: map[string]*sqlite3.Stmt{}}
	if err := db.connect(); err != nil {
		return nil, errors.Join(db.explain(err), db.conn.Close())
	}
	return db, nil
}

func (db *DB) connect() (err error) {
	if err := createPrivate(db.path); err != nil {
		return err
	}
	// modeof gives the journal files the database's own permissions. SQLite reads + as itself.
	if db.conn, err = dial(db.path, "modeof="+strings.ReplaceAll(url.QueryEscape(db.path), "+", "%20")); err != nil {
		return err
	}
	// NORMAL under WAL survives any kill of the process without an fsync in each commit.
	// WAL needs shared memory, which a network file system cannot give.
	pragmas := "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=16777216"
	if onNetwork(filepath.Dir(db.path)) {
		pragmas = "PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL"
	} else {
		_ = createPrivate(db.path + "-shm") // modeof misses this one; SQLite reports any real trouble with it
	}
	if err := fts5.Register(db.conn); err != nil {
		return err
	}
	// SQLite does not wait when two processes change the journal mode of a new file at once.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(2 * time.Millisecond) {
		if err = db.conn.Exec(pragmas); !errors.Is(err, sqlite3.BUSY) || time.Now().After(deadline) {
			return err
		}
	}
}

// createPrivate never opens an existing file: closing it would drop SQLite's locks.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// Path is the database's file.
func (db *DB) Path() string { return db.path }

// Close flushes the log into the database, if no other process has it open.
func (db *DB) Close() error {
	defer db.syncing.Wait()
	flushErr := db.Flush()
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, statement := range db.statements {
		_ = statement.Close() // repeats the statement's last error, which was reported then
	}
	clear(db.statements)
	return errors.Join(flushErr, db.explain(db.conn.Close()))
}

// Read runs fn on one snapshot, in which queued changes have been made.
func (db *DB) Read(fn func(*Tx) error) error { return db.transact("BEGIN", fn) }

// Write runs fn and commits, or changes nothing.
func (db *DB) Write(fn func(*Tx) error) error { return db.transact(beginWrite, fn) }

// Queue makes a change part of the next transaction. It is for a record that belongs with a
// commit which is about to follow, since each commit costs more than its statements.
func (db *DB) Queue(change func(*Tx)) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.queued = append(db.queued, change)
}

// Flush commits what is queued.
func (db *DB) Flush() error { return db.Read(func(*Tx) error { return nil }) }

// explain names the file and the remedy, so that nobody blames the model's provider.
func (db *DB) explain(err error) error {
	var remedy string
	switch {
	case err == nil:
		return nil
	case NoRoom(err):
		remedy = "; the disk is full or failing: free some space and try again"
	case Unreadable(err):
		remedy = "; the file is damaged: salvage it with `hermes sessions repair`, or restore a backup"
	case errors.Is(err, sqlite3.BUSY):
		remedy = "; another program has kept it locked for " + busyTimeout.String()
	case errors.Is(err, sqlite3.READONLY), errors.Is(err, sqlite3.CANTOPEN), errors.Is(err, fs.ErrPermission):
		remedy = "; this user must be able to write to the file and its folder"
	}
	return fmt.Errorf("session database %s: %w%s", db.path, err, remedy)
}
