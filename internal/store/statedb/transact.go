package statedb

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

const beginWrite = "BEGIN IMMEDIATE"

// groupLife bounds how long others may join a write, and so keep its caller and other processes waiting.
const groupLife = 10 * time.Millisecond

// group is one commit for several callers who came at once. A commit writes each page that it touched,
// and theirs are mostly the same. Each has a savepoint, and none returns before the commit: not even
// a reader, who may have seen what the others wrote.
type group struct {
	began  time.Time
	queued []func(*Tx) // that it has made
	done   chan struct{}
	err    error
}

func (db *DB) transact(begin string, fn func(*Tx) error) error {
	joined, err := db.takeTurn(begin, fn)
	if joined != nil {
		<-joined.done
		err = cmp.Or(joined.err, err)
	}
	return err
}

func (db *DB) takeTurn(begin string, fn func(*Tx) error) (*group, error) {
	db.waiting.Add(1)
	db.mu.Lock()
	defer db.mu.Unlock()
	alone := db.waiting.Add(-1) == 0
	if len(db.queued) > 0 {
		begin = beginWrite
	}
	if db.group == nil {
		tx := &Tx{db: db}
		if tx.Exec(begin); tx.err != nil {
			return nil, db.explain(tx.err)
		}
		if alone || begin != beginWrite {
			defer db.rollBack()
			return nil, db.run(tx, fn, "COMMIT")
		}
		db.group = &group{began: time.Now(), done: make(chan struct{})}
	}
	joined := db.group
	return joined, db.join(joined, fn)
}

// run makes the queued changes and fn's, and ends with the given statements.
func (db *DB) run(tx *Tx, fn func(*Tx) error, end ...string) error {
	for i, change := range db.queued {
		if change(tx); tx.err != nil {
			db.queued = slices.Delete(db.queued, i, i+1) // or it would fail every later transaction too
			return db.explain(tx.err)
		}
	}
	// A failed statement is the cause of whatever fn then made of its missing rows.
	if err := fn(tx); tx.err == nil && err != nil {
		return err
	}
	for _, statement := range end {
		tx.Exec(statement)
	}
	if tx.err == nil {
		db.queued = nil
	}
	return db.explain(tx.err)
}

func (db *DB) join(g *group, fn func(*Tx) error) (err error) {
	tx, queued, kept := &Tx{db: db}, db.queued, false
	defer func() { // also after a panic, since the others wait
		if !kept && db.conn.Exec("ROLLBACK TO member; RELEASE member") != nil {
			db.end(g, cmp.Or(err, db.explain(errors.New("a transaction was rolled back")))) // as SQLite does when the disk is full
		} else if db.waiting.Load() == 0 || time.Since(g.began) > groupLife {
			commit := &Tx{db: db}
			commit.Exec("COMMIT")
			db.end(g, db.explain(commit.err))
		}
	}()
	if tx.Exec("SAVEPOINT member"); tx.err != nil {
		return db.explain(tx.err)
	}
	// A savepoint makes the text index write what it holds, so that a fault in it is this member's alone.
	if err = db.run(tx, fn, "SAVEPOINT flushed", "RELEASE member"); err == nil {
		kept, g.queued = true, append(g.queued, queued...)
	}
	return err
}

func (db *DB) end(g *group, err error) {
	if g.err = err; err != nil {
		db.rollBack()
		db.queued = append(g.queued, db.queued...)
	}
	db.group = nil
	close(g.done)
}

func (db *DB) rollBack() {
	if !db.conn.GetAutocommit() {
		_ = db.conn.Exec("ROLLBACK") // the error that led here is the one to report
	}
}
