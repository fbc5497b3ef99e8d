package session

import (
	_ "embed"
	"slices"

	"hermes/internal/store/statedb"
)

var (
	// PythonTables are those that every release of the Python Hermes has.
	//
	//go:embed upstream.sql
	PythonTables string
	//go:embed index.sql
	textIndex string
	//go:embed ours.sql
	ourTables string
)

// adopt makes a new database, or adds what we need to one that upstream wrote. Upstream adds
// columns without raising its version, so each one is probed.
func adopt(tx *statedb.Tx) {
	tx.Script(PythonTables)
	if !tx.Has("messages_fts") {
		tx.Script(textIndex)
	}
	for _, column := range []struct{ table, name, definition string }{
		{"sessions", "api_call_count", "INTEGER DEFAULT 0"},
		{"messages", "reasoning_content", "TEXT"},
		{"messages", "active", "INTEGER NOT NULL DEFAULT 1"},
		{"messages", "compacted", "INTEGER NOT NULL DEFAULT 0"},
		{"messages", "go_model", "TEXT"},
		{"messages", "go_context", "INTEGER"},
	} {
		if !slices.Contains(tx.Texts(`SELECT name FROM pragma_table_info(?)`, column.table), column.name) {
			tx.Script("ALTER TABLE " + column.table + " ADD COLUMN " + column.name + " " + column.definition)
		}
	}
	tx.Script(ourTables)
}
