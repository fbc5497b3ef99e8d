package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// wordIndex is our own index. Upstream's takes a Chinese sentence, or "\nerror" in JSON, for one
// word. It is filled in Go and apart from the commits of messages, so it slows no turn and any
// program can still write to the database.
const wordIndex = `CREATE VIRTUAL TABLE go_words USING fts5(text, content='', columnsize=0);
	CREATE TABLE IF NOT EXISTS go_words_mark (message_id INTEGER NOT NULL);
	DELETE FROM go_words_mark;
	INSERT INTO go_words_mark VALUES (0)`

// unindex takes the messages of sessions out of the index, which keeps no text and so needs it again.
func unindex(tx *statedb.Tx, sessions json.RawMessage) {
	for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages
		WHERE session_id IN (SELECT value FROM json_each(?)) AND +id <= (SELECT message_id FROM go_words_mark)`, sessions) {
		if message := scanMessage(row); message.ToolName != searchTool {
			tx.Exec(`INSERT INTO go_words (go_words, rowid, text) VALUES ('delete', ?, ?)`, message.ID, words(Readable(message)))
		}
	}
}

// Scope limits what may be read to one person's sessions. The zero Scope is all of them.
type Scope struct {
	Limited        bool
	Source, UserID string
}

// inScope takes a Scope's three fields as its first arguments, and tests the session "s".
const inScope = `(NOT ?1 OR s.source = ?2 AND s.user_id = ?3)`

// Search says what to look for.
type Search struct {
	Scope
	Query   string
	Session string         // only in this one, if set
	From    []turn.Speaker // only their messages, if set
	Oldest  bool           // oldest first
}

// Hit is a message that matches.
type Hit struct {
	Session string       `json:"session_id"`
	Title   string       `json:"title"`
	Source  string       `json:"source"`
	Message int64        `json:"match_message_id"`
	From    turn.Speaker `json:"role"`
	When    time.Time    `json:"when"`
	Snippet string       `json:"snippet"`
}

// Search returns up to limit matches, or all if that is 0, newest first. If keep is set, only
// those that it accepts count; their snippets are not made yet.
func (s *Store) Search(ctx context.Context, search Search, limit int, keep func(Hit) bool) (hits []Hit, err error) {
	q := parseQuery(search.Query)
	if q.match == "" {
		return nil, nil
	}
	defer func() {
		if statedb.Damaged(err) {
			// Without the database's own remedy, which is for the loss of more than an index.
			err = fmt.Errorf("the search index cannot be used, and `hermes sessions repair` rebuilds it: %w", cmp.Or(errors.Unwrap(err), err))
		}
	}()
	if err := s.IndexAll(ctx, nil); err != nil {
		return nil, err
	}
	order := "DESC"
	if search.Oldest {
		order = "ASC"
	}
	err = s.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT s.id, s.title, s.source, m.id, m.role, m.timestamp
			FROM go_words w CROSS JOIN messages m ON m.id = w.rowid CROSS JOIN sessions s ON s.id = m.session_id
			WHERE `+inScope+` AND go_words MATCH ?4 AND coalesce(s.id = ?5, 1) AND `+isKept+` ORDER BY w.rowid `+order,
			search.Limited, search.Source, search.UserID, q.match, search.Session) {
			hit := Hit{row.ColumnText(0), oneLine(row.ColumnText(1)), row.ColumnText(2), row.ColumnInt64(3), turn.Speaker(row.ColumnText(4)), row.Time(5).Truncate(time.Second), ""}
			if (search.From == nil || slices.Contains(search.From, hit.From)) && (keep == nil || keep(hit)) {
				if hits = append(hits, hit); len(hits) == limit {
					break
				}
			}
		}
		for i, hit := range hits {
			for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages WHERE id = ?`, hit.Message) {
				hits[i].Snippet = q.snippet(Readable(scanMessage(row)))
			}
		}
		return nil
	})
	return hits, err
}

// isKept holds for a message that someone said and nobody undid.
const isKept = `role IN ('user', 'assistant', 'tool') AND (active IS NOT 0 OR compacted)`

// Around returns a message, with up to window messages on either side of it. With no message
// it starts at the beginning of session.
func (s *Store) Around(scope Scope, session string, message int64, window int) (id string, messages []turn.Message, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		if message != 0 {
			session = tx.Text(`SELECT session_id FROM messages WHERE id = ?`, message)
		}
		if id = tx.Text(`SELECT id FROM sessions s WHERE `+inScope+` AND id = ?4`, scope.Limited, scope.Source, scope.UserID, session); id == "" {
			return fmt.Errorf("%w, or no such message", ErrNotFound)
		}
		const near = `SELECT id FROM messages WHERE session_id = ?1 AND +id `
		for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages WHERE `+isKept+` AND id IN (
			SELECT * FROM (`+near+`< ?2 ORDER BY +id DESC LIMIT ?3) UNION SELECT * FROM (`+near+`>= ?2 ORDER BY +id LIMIT ?3 + 1)) ORDER BY id`, id, message, window) {
			messages = append(messages, scanMessage(row))
		}
		return nil
	})
	return id, messages, err
}
