package inbox

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
)

// A reply may be to so many reports, which are this recent. A longer one is cut.
const (
	maxReports  = 3
	reportLife  = 3 * 24 * time.Hour
	reportChars = 8000
)

// Report posts letters that no turn in their chats has written. The next turn there is told what they said.
func Report(tx *statedb.Tx, letters ...*outbox.Letter) {
	outbox.Add(tx, letters...)
	for _, l := range letters {
		if l.Text != "" {
			tx.Exec(`INSERT INTO go_reports VALUES (NULL, ?, ?, ?, ?, ?)`, l.Time, l.Platform, l.Chat, l.Thread, fmt.Sprintf("%.*s", reportChars, l.Text))
			tx.Exec(`DELETE FROM go_reports WHERE id IN (SELECT id FROM go_reports WHERE platform = ? AND chat = ? AND thread IS ? ORDER BY id DESC LIMIT -1 OFFSET ?)`,
				l.Platform, l.Chat, l.Thread, maxReports)
		}
	}
}

// Reports returns those in a chat that its session key has not been told of, and a change that marks them as told.
func (in *Inbox) Reports(key string, at outbox.Address) (texts []string, told func(*statedb.Tx), err error) {
	var newest int64
	bookmark := "reports " + key
	err = in.db.Read(func(tx *statedb.Tx) error {
		seen, _ := strconv.ParseInt(tx.Text(`SELECT value FROM go_bookmarks WHERE name = ?`, bookmark), 10, 64) // 0 at first
		for row := range tx.Rows(`SELECT id, text FROM go_reports WHERE platform = ? AND chat = ? AND (thread IS NULL OR thread = ?) AND id > ? AND time > ?
			ORDER BY id DESC LIMIT ?`, at.Platform, at.Chat, at.Thread, seen, time.Now().Add(-reportLife), maxReports) {
			newest, texts = max(newest, row.ColumnInt64(0)), append(texts, row.ColumnText(1))
		}
		return nil
	})
	slices.Reverse(texts)
	return texts, func(tx *statedb.Tx) {
		if newest > 0 {
			tx.Exec(`REPLACE INTO go_bookmarks VALUES (?, ?)`, bookmark, newest)
		}
	}, err
}
