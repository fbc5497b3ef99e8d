package session

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermes/internal/store/statedb"
)

// ErrNotFound says that no session answers to a name.
var ErrNotFound = errors.New("no such session")

// Find resolves an id, a title or the unique start of an id.
func (s *Store) Find(name string) (id string, err error) {
	name = strings.TrimSpace(name)
	err = s.db.Read(func(tx *statedb.Tx) error {
		if id = tx.Text(`SELECT id FROM sessions WHERE id = ?`, name); id != "" {
			return nil
		}
		if id = titleOwner(tx, name); id != "" {
			id = newestPart(tx, id)
			return nil
		}
		ids := tx.Texts(`SELECT id FROM sessions s WHERE id > ?1 AND id < ?1 || x'ff' AND NOT `+isSubAgent+` ORDER BY id DESC LIMIT 4`, name)
		if len(ids) == 0 {
			ids = tx.Texts(`SELECT id FROM sessions WHERE title = ? COLLATE NOCASE LIMIT 4`, name)
		}
		switch len(ids) {
		case 0:
			return fmt.Errorf("%w: %q is not an id or a title; `hermes sessions list` shows them", ErrNotFound, name)
		case 1:
			id = ids[0]
			return nil
		}
		return fmt.Errorf("%q matches several sessions, among them %s: give more of the id", name, strings.Join(ids, ", "))
	})
	return id, err
}

// Resumable is Find for carrying on: where upstream compressed a session into a new one, it returns that.
func (s *Store) Resumable(name string) (string, error) {
	id, err := s.Find(name)
	if err != nil {
		return "", err
	}
	err = s.db.Read(func(tx *statedb.Tx) error {
		id = newestPart(tx, id)
		return nil
	})
	return id, err
}

// Latest returns the session from source that was last written to.
func (s *Store) Latest(source string) (string, error) {
	id, err := s.text(`SELECT s.id FROM messages m CROSS JOIN sessions s ON s.id = m.session_id
		WHERE s.source = ? AND `+isConversation+` ORDER BY m.id DESC LIMIT 1`, source)
	if err == nil && id == "" {
		err = fmt.Errorf("%w: there is none to continue yet; leave out -c to start one", ErrNotFound)
	}
	return id, err
}

// continues holds when the session "child" took over from "parent" at a compression.
const continues = `child.parent_session_id = parent.id AND parent.end_reason = 'compression'
	AND child.started_at >= coalesce(parent.ended_at, 0)
	AND coalesce(child.model_config, '') NOT GLOB '*_delegate_from*' AND coalesce(child.model_config, '') NOT GLOB '*_branched_from*'`

// isSubAgent holds when the session "s" has a parent, and is marked as one or has it for no other known
// reason. The mark alone proves nothing: an upgrade of upstream puts it on ordinary one-shot sessions.
const isSubAgent = `(s.parent_session_id IS NOT NULL AND (coalesce(s.model_config, '') GLOB '*_delegate_from*'
	OR coalesce(s.model_config, '') NOT GLOB '*_branched_from*' AND coalesce(s.model_config, '') NOT GLOB '*_reset_from*'
	AND NOT EXISTS (SELECT 1 FROM sessions p WHERE p.id = s.parent_session_id
		AND p.end_reason IN ('compression', 'branched') AND s.started_at >= coalesce(p.ended_at, 0))))`

// isConversation holds when the session "s" is the newest part of a conversation that someone had.
const isConversation = `NOT ` + isSubAgent + `
	AND NOT EXISTS (SELECT 1 FROM sessions parent, sessions child WHERE parent.id = s.id AND ` + continues + `)`

func newestPart(tx *statedb.Tx, id string) string {
	return tx.Text(`WITH RECURSIVE parts(id, started_at) AS (SELECT ?, 0 UNION
			SELECT child.id, child.started_at FROM parts, sessions parent, sessions child WHERE parent.id = parts.id AND `+continues+`)
		SELECT id FROM parts ORDER BY started_at DESC LIMIT 1`, id)
}

// Summary is a session in a list.
type Summary struct {
	ID         string    `json:"id"`
	Source     string    `json:"source"`
	Title      string    `json:"title"`
	Model      string    `json:"model"`
	Messages   int       `json:"message_count"`
	LastActive time.Time `json:"last_active"`
}

// List returns the newest conversations, from one source or from all but "tool".
// One that has no title is shown by its first message.
func (s *Store) List(scope Scope, source string, limit int) ([]Summary, error) {
	return s.ListFrom(scope, source, 0, limit)
}

// ListFrom is List less the first so many.
func (s *Store) ListFrom(scope Scope, source string, skip, limit int) ([]Summary, error) {
	return s.summaries(inScope+` AND coalesce(source = ?4, source != 'tool') AND `+isConversation+`
		ORDER BY started_at DESC LIMIT coalesce(nullif(?5, 0), -1) OFFSET ?6`, scope.Limited, scope.Source, scope.UserID, source, limit, skip)
}

// Summarise returns the session with an id, or ErrNotFound.
func (s *Store) Summarise(id string) (Summary, error) {
	found, err := s.summaries(`id = ?`, id)
	if len(found) == 0 {
		return Summary{}, cmp.Or(err, fmt.Errorf("%w: %.100q", ErrNotFound, id))
	}
	return found[0], err
}

func (s *Store) summaries(where string, args ...any) (sessions []Summary, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT id, source, model, message_count,
				coalesce((SELECT max(timestamp) FROM messages WHERE session_id = s.id), started_at),
				coalesce(title, (SELECT content FROM messages WHERE session_id = s.id AND role = 'user' ORDER BY timestamp LIMIT 1))
			FROM sessions s WHERE `+where, args...) {
			text, _ := decodeContent(row.ColumnText(5))
			sessions = append(sessions, Summary{
				ID: row.ColumnText(0), Source: row.ColumnText(1), Model: row.ColumnText(2), Messages: row.ColumnInt(3),
				LastActive: row.Time(4), Title: fmt.Sprintf("%.*s", maxTitle, oneLine(text)),
			})
		}
		return nil
	})
	return sessions, err
}

// Totals sums the sessions of one source.
type Totals struct {
	Source                        string
	Sessions, Messages, ToolCalls int
	InputTokens, OutputTokens     int
}

// Stats returns the totals of each source, and the size of the database in bytes.
func (s *Store) Stats() (totals []Totals, size int64, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT source, count(*), sum(message_count), sum(tool_call_count),
				sum(input_tokens + cache_read_tokens + cache_write_tokens), sum(output_tokens)
			FROM sessions GROUP BY source ORDER BY 2 DESC, 1`) {
			totals = append(totals, Totals{row.ColumnText(0), row.ColumnInt(1), row.ColumnInt(2), row.ColumnInt(3), row.ColumnInt(4), row.ColumnInt(5)})
		}
		for row := range tx.Rows(`SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`) {
			size = row.ColumnInt64(0)
		}
		return nil
	})
	return totals, size, err
}

// LastSaid is when a person last wrote, or zero. The prompts of jobs and their sub-agents do not count.
func (s *Store) LastSaid() (last time.Time, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT m.timestamp FROM messages m CROSS JOIN sessions s ON s.id = m.session_id
			WHERE m.role = 'user' AND s.source NOT IN ('cron', 'kanban', 'webhook') AND NOT (` + isSubAgent + `) ORDER BY m.id DESC LIMIT 1`) {
			last = row.Time(0)
		}
		return nil
	})
	return last, err
}
