package session

import (
	"strings"

	"github.com/ncruces/go-sqlite3"

	"hermes/internal/store/statedb"
)

// writeMessages commits a change to the messages table. Triggers keep the text index in step;
// if that is what fails, the change is made without them, since only the index can be rebuilt.
func (s *Store) writeMessages(change func(*statedb.Tx)) error {
	err := s.db.Write(func(tx *statedb.Tx) error {
		change(tx)
		return nil
	})
	if !statedb.Damaged(err) {
		return err
	}
	err = s.db.Write(func(tx *statedb.Tx) error {
		tx.WithoutTriggers(func() { change(tx) })
		return nil
	})
	if err == nil {
		s.indexDamaged.Store(true)
	}
	return err
}

// IndexDamaged reports whether a message had to be saved without being indexed.
func (s *Store) IndexDamaged() bool { return s.indexDamaged.Load() }

// RebuildIndex makes each full-text table anew from the messages, in the layout that it had.
func (s *Store) RebuildIndex() error {
	return s.db.Write(func(tx *statedb.Tx) error {
		if tx.Has("go_versions") { // or else adopting it will make ours
			dropIndex(tx, "go_words")
			tx.Script(wordIndex) // the next search fills it
		}
		if !tx.Has("messages_fts") {
			dropIndex(tx, "messages_fts")
			tx.Script(textIndex)
		}
		for _, table := range []string{"messages_fts", "messages_fts_trigram"} {
			definition := tx.Text(`SELECT sql FROM sqlite_schema WHERE name = ?`, table)
			if definition == "" {
				continue
			}
			dropIndex(tx, table)
			tx.Script(definition)
			if strings.Contains(definition, "content_rowid") {
				tx.Script(`INSERT INTO ` + table + `(` + table + `) VALUES ('rebuild')`)
			} else {
				tx.Script(`INSERT INTO ` + table + `(rowid, content) SELECT id,
					coalesce(content, '') || ' ' || coalesce(tool_name, '') || ' ' || coalesce(tool_calls, '') FROM messages`)
			}
		}
		return nil
	})
}

// dropIndex goes through the schema, because DROP TABLE must first open the damaged table.
func dropIndex(tx *statedb.Tx, table string) {
	tx.Script(`PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name = ` + sqlite3.Quote(table) + `; PRAGMA writable_schema = RESET`)
	for _, part := range []string{"data", "idx", "content", "docsize", "config"} {
		tx.Script(`DROP TABLE IF EXISTS ` + table + `_` + part)
	}
}
