package statedb

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// Tx is an open transaction. Its first error sticks: later statements do nothing, and
// Read or Write returns that error.
type Tx struct {
	db  *DB
	err error
}

// Row is the current row of a query. NULL reads as a zero value.
type Row struct{ *sqlite3.Stmt }

// Time reads a column of epoch seconds.
func (r Row) Time(column int) time.Time {
	if r.ColumnType(column) == sqlite3.NULL {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(r.ColumnFloat(column) * 1e6)))
}

// Rows runs a query. An empty string or zero time is bound as NULL, other times as epoch seconds.
func (tx *Tx) Rows(query string, args ...any) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		statement := tx.prepare(query, args)
		if statement == nil {
			return
		}
		for statement.Step() && yield(Row{statement}) && tx.err == nil {
		}
		tx.fail(statement.Err())
		tx.fail(statement.Reset())
		tx.fail(statement.ClearBindings())
	}
}

// Exec runs one statement and returns how many rows it changed.
func (tx *Tx) Exec(statement string, args ...any) int {
	for range tx.Rows(statement, args...) {
	}
	return int(tx.db.conn.Changes())
}

// LastID is the row id of the last insert.
func (tx *Tx) LastID() int64 { return tx.db.conn.LastInsertRowID() }

// Text returns the first column of a query's first row, or "" if there is none.
func (tx *Tx) Text(query string, args ...any) string {
	for row := range tx.Rows(query, args...) {
		return row.ColumnText(0)
	}
	return ""
}

// Texts returns the first column of every row.
func (tx *Tx) Texts(query string, args ...any) (texts []string) {
	for row := range tx.Rows(query, args...) {
		texts = append(texts, row.ColumnText(0))
	}
	return texts
}

// Script runs statements that take no arguments.
func (tx *Tx) Script(statements string) {
	if tx.err == nil {
		tx.fail(tx.db.conn.Exec(statements))
	}
}

// WithoutTriggers runs fn with the database's triggers off.
func (tx *Tx) WithoutTriggers(fn func()) {
	_, err := tx.db.conn.Config(sqlite3.DBCONFIG_ENABLE_TRIGGER, false)
	tx.fail(err)
	fn()
	_, err = tx.db.conn.Config(sqlite3.DBCONFIG_ENABLE_TRIGGER, true)
	tx.fail(err)
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

func (tx *Tx) prepare(query string, args []any) *sqlite3.Stmt {
	if tx.err != nil {
		return nil
	}
	statement, cached := tx.db.statements[query]
	if !cached {
		if statement, _, tx.err = tx.db.conn.Prepare(query); tx.err != nil {
			return nil
		}
		tx.db.statements[query] = statement
	}
	for i, arg := range args {
		if tx.err = bind(statement, i+1, arg); tx.err != nil {
			return nil
		}
	}
	return statement
}

func bind(statement *sqlite3.Stmt, index int, arg any) error {
	switch value := arg.(type) {
	case string:
		if value != "" {
			return statement.BindText(index, value)
		}
	case json.RawMessage:
		if len(value) > 0 {
			return statement.BindRawText(index, value)
		}
	case []byte:
		if len(value) > 0 {
			return statement.BindBlob(index, value)
		}
	case time.Time:
		if !value.IsZero() {
			return statement.BindFloat(index, float64(value.UnixMicro())/1e6)
		}
	case cell:
		return value.bind(statement, index)
	case int:
		return statement.BindInt(index, value)
	case int64:
		return statement.BindInt64(index, value)
	case float64:
		return statement.BindFloat(index, value)
	case bool:
		return statement.BindBool(index, value)
	default:
		return fmt.Errorf("cannot bind a %T", arg)
	}
	return statement.BindNull(index)
}

// Damaged reports whether err says that some table is corrupt or has lost a part.
func Damaged(err error) bool {
	return errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.ERROR)
}
