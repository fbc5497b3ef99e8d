// Package kanban keeps the task boards that all profiles share. People and models use one through
// a Desk, which applies who may see and change what. A dispatcher takes work from it as a Lease.
package kanban

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/atomicfile"
	"hermes/internal/store/statedb"
)

// DefaultBoard is the one in the root's kanban.db.
const DefaultBoard = "default"

//go:embed schema.sql
var schema string

// laterColumns are those that older boards lack.
const laterColumns = `tasks branch_name TEXT,tasks project_id TEXT,tasks tenant TEXT,tasks result TEXT,tasks idempotency_key TEXT,
	tasks consecutive_failures INTEGER NOT NULL DEFAULT 0,tasks worker_pid INTEGER,tasks last_failure_error TEXT,
	tasks max_runtime_seconds INTEGER,tasks last_heartbeat_at INTEGER,tasks current_run_id INTEGER,tasks workflow_template_id TEXT,
	tasks current_step_key TEXT,tasks skills TEXT,tasks model_override TEXT,tasks provider_override TEXT,tasks max_retries INTEGER,
	tasks goal_mode INTEGER NOT NULL DEFAULT 0,tasks goal_max_turns INTEGER,tasks session_id TEXT,tasks block_kind TEXT,
	tasks block_recurrences INTEGER NOT NULL DEFAULT 0,task_events run_id INTEGER,kanban_notify_subs notifier_profile TEXT`

func prepare(tx *statedb.Tx) {
	tx.Script(schema)
	for column := range strings.SplitSeq(laterColumns, ",") {
		if words := strings.Fields(column); tx.Text(`SELECT name FROM pragma_table_info(?) WHERE name = ?`, words[0], words[1]) == "" {
			tx.Script("ALTER TABLE " + words[0] + " ADD COLUMN " + strings.Join(words[1:], " "))
		}
	}
	tx.Script(`CREATE INDEX IF NOT EXISTS idx_tasks_idempotency ON tasks (idempotency_key)`)
	settle(tx, tx.Texts(`SELECT id FROM tasks WHERE status = 'todo'`)...)
}

// Boards are those under the root of a home.
type Boards struct{ Root string }

// Path is a board's database.
func (s Boards) Path(slug string) string {
	if slug == DefaultBoard {
		return filepath.Join(s.Root, "kanban.db")
	}
	return filepath.Join(s.Root, "kanban", "boards", slug, "kanban.db")
}

func (s Boards) exists(slug string) bool {
	_, err := os.Stat(s.Path(slug))
	return !errors.Is(err, fs.ErrNotExist)
}

// List names the boards that have a database. It opens none.
func (s Boards) List() []string {
	slugs := []string{DefaultBoard}
	entries, _ := os.ReadDir(filepath.Join(s.Root, "kanban", "boards")) // mostly there are none
	for _, entry := range entries {
		if entry.Name() != DefaultBoard && checkSlug(entry.Name()) == nil {
			slugs = append(slugs, entry.Name())
		}
	}
	return slices.DeleteFunc(slugs, func(slug string) bool { return !s.exists(slug) })
}

func checkSlug(slug string) error {
	if slug == "" || len(slug) > 64 || slug[0] == '_' || slug[0] == '-' || strings.Trim(slug, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return fmt.Errorf("%q is not a board's name: use up to 64 letters, digits, _ and -, starting with a letter or digit", slug)
	}
	return nil
}

func fold(name string) string { return strings.ToLower(strings.Trim(name, " \t\r\n\ufeff")) }

// Current names the board that is used when none is named.
func (s Boards) Current() string {
	data, _ := os.ReadFile(filepath.Join(s.Root, "kanban", "current")) // without it, the default
	return cmp.Or(fold(string(data)), DefaultBoard)
}

// Switch makes a board the current one.
func (s Boards) Switch(slug string) error {
	b, err := s.Open(slug)
	if err != nil {
		return err
	}
	dir := filepath.Join(s.Root, "kanban")
	return cmp.Or(b.Close(), os.MkdirAll(dir, 0o700), atomicfile.Write(filepath.Join(dir, "current"), []byte(b.Slug+"\n"), 0o600))
}

// Board is an open board. It is safe for concurrent use, also by several processes.
type Board struct {
	Slug string
	root string
	db   *statedb.DB
}

// Open opens a board, or the current one for a blank. Only the default board is made by being opened.
func (s Boards) Open(slug string) (*Board, error) {
	if slug = cmp.Or(fold(slug), s.Current()); slug != DefaultBoard && checkSlug(slug) == nil && !s.exists(slug) {
		return nil, fmt.Errorf("there is no board %q; see `hermes kanban boards list`, and make or switch to one there", slug)
	}
	return s.Create(slug)
}

// Create opens a board, and makes it if need be.
func (s Boards) Create(slug string) (*Board, error) {
	slug = fold(slug)
	if err := checkSlug(slug); err != nil {
		return nil, err
	}
	db, err := statedb.Open(s.Path(slug))
	if err != nil {
		return nil, err
	}
	if err := db.Migrate("kanban", prepare); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Board{Slug: slug, root: s.Root, db: db}, nil
}

// Close closes the database.
func (b *Board) Close() error { return b.db.Close() }
