package session

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"hermes/internal/store/statedb"
)

const (
	maxTitle       = 100 // upstream's limit, in characters
	suggestedTitle = 60
)

// Title returns a session's title, or "".
func (s *Store) Title(id string) (string, error) {
	return s.text(`SELECT title FROM sessions WHERE id = ?`, id)
}

// Rename gives a session the title that a person chose.
func (s *Store) Rename(id, title string) error {
	title = oneLine(title)
	if title == "" || utf8.RuneCountInString(title) > maxTitle {
		return fmt.Errorf("a title takes 1 to %d characters", maxTitle)
	}
	return s.db.Write(func(tx *statedb.Tx) error {
		if owner := titleOwner(tx, title); owner != "" && owner != id {
			return fmt.Errorf("session %s already has the title %q: choose another", owner, title)
		}
		tx.Exec(setTitle, title, id)
		return nil
	})
}

// SuggestTitle titles a session after the start of text.
func (s *Store) SuggestTitle(id, text string) error {
	return s.db.Write(func(tx *statedb.Tx) error {
		suggestTitle(tx, id, text)
		return nil
	})
}

const setTitle = `UPDATE sessions SET title = ? WHERE id = ?`

func suggestTitle(tx *statedb.Tx, id, text string) {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = strings.ToValidUTF8(line[:min(len(line), 16*suggestedTitle)], "")
	// Upstream reads "NAME #2" as the continuation of NAME.
	title := oneLine(strings.ReplaceAll(oneLine(line), " #", " "))
	if runes := []rune(title); len(runes) > suggestedTitle {
		title = strings.TrimSpace(string(runes[:suggestedTitle-1])) + "…"
	}
	if title == "" {
		return
	}
	for _, candidate := range []string{title, title + " (" + id[max(0, len(id)-6):] + ")", title + " (" + id + ")"} {
		if owner := titleOwner(tx, candidate); owner == "" || owner == id {
			tx.Exec(setTitle, candidate, id)
			return
		}
	}
}

func titleOwner(tx *statedb.Tx, title string) string {
	return tx.Text(`SELECT id FROM sessions WHERE title = ?`, title)
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}
