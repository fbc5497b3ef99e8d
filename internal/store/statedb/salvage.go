package statedb

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// maxGap is how many row ids in a row are tried, to find the far side of a damaged stretch.
const maxGap = 200_000

// Salvaged is what could be read of one table.
type Salvaged struct {
	Table string
	Rows  int
	Whole bool
}

// Salvage copies all that can be read of a damaged database into a new one. Its full-text tables are left empty.
func Salvage(path, target string) (tables []Salvaged, err error) {
	from, err := Inspect(path)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	_ = from.conn.Exec("PRAGMA writable_schema=ON") // with it, SQLite opens a file that has been cut short
	source := &Tx{db: from}
	names := source.Texts(plainTables)
	definitions := source.Texts(`SELECT sql FROM sqlite_schema WHERE name IN (` + plainTables + `)`)
	others := source.Texts(`SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND (type != 'table' OR rootpage = 0) ORDER BY type = 'trigger', type != 'view'`)
	if source.err != nil {
		return nil, fmt.Errorf("not even the list of tables in %s can be read (%w): restore a backup with `hermes import`, or try `sqlite3 FILE .recover`. To go on with an empty history, move the file away", path, source.err)
	}
	to, err := Open(target)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if err := to.conn.Exec("PRAGMA foreign_keys=OFF"); err != nil { // a row may have lost its parent
		return nil, err
	}
	err = to.Write(func(tx *Tx) error {
		tx.Script(strings.Join(definitions, ";\n"))
		for _, definition := range others {
			if strings.HasPrefix(definition, "CREATE UNIQUE") { // so that a row which the damage doubled is taken once
				tx.Script(definition)
			}
		}
		for _, name := range names {
			tables = append(tables, copyTable(from, tx, name))
		}
		tx.Script(strings.Join(slices.DeleteFunc(others, func(definition string) bool { return strings.HasPrefix(definition, "CREATE UNIQUE") }), ";\n"))
		return nil
	})
	return tables, err
}

func copyTable(from *DB, to *Tx, name string) Salvaged {
	table := sqlite3.QuoteIdentifier(name)
	columns := len(to.Texts(`SELECT name FROM pragma_table_info(?)`, name))
	insert := `INSERT OR IGNORE INTO ` + table + ` VALUES (?` + strings.Repeat(", ?", max(0, columns-1)) + `)`
	result, next := Salvaged{Table: name}, int64(math.MinInt64)
	// read reports whether it got to the end.
	read := func(query string, args ...any) bool {
		source := &Tx{db: from}
		for row := range source.Rows(query, args...) {
			values := make([]any, columns)
			for i := range values {
				values[i] = cell{row, i}
			}
			result.Rows += to.Exec(insert, values...)
			next = max(next, row.ColumnInt64(columns)+1)
		}
		return source.err == nil
	}
	if to.Text(`SELECT wr FROM pragma_table_list(?)`, name) == "1" {
		result.Whole = read(`SELECT *, 0 FROM ` + table)
		return result
	}
	query := `SELECT *, rowid FROM ` + table + ` WHERE rowid >= ? ORDER BY rowid`
	result.Whole = read(query, next)
	for gap, done := 0, result.Whole; !done && gap < maxGap && to.err == nil; gap++ {
		next = max(next+1, 1)
		start := next
		if done = read(query, next); next != start {
			gap = 0
		}
	}
	return result
}

// cell is a column of another database's current row, to bind as it is.
type cell struct {
	Row
	column int
}

func (c cell) bind(statement *sqlite3.Stmt, index int) error {
	switch c.ColumnType(c.column) {
	case sqlite3.INTEGER:
		return statement.BindInt64(index, c.ColumnInt64(c.column))
	case sqlite3.FLOAT:
		return statement.BindFloat(index, c.ColumnFloat(c.column))
	case sqlite3.TEXT:
		return statement.BindText(index, c.ColumnText(c.column))
	case sqlite3.BLOB:
		return statement.BindBlob(index, c.ColumnBlob(c.column, []byte{}))
	}
	return statement.BindNull(index)
}
