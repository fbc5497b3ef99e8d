package session

import (
	"context"
	"strconv"
	"time"

	"hermes/internal/store/statedb"
)

const (
	// indexBatch is small, since a turn may have to wait for one at each of its commits.
	indexBatch = 250
	// LargeBacklog is more than a search should have to wait for.
	LargeBacklog = 2000
)

// Backlog is about how many messages are not indexed yet, and how many there are.
func (s *Store) Backlog() (waiting, total int, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		total, _ = strconv.Atoi(tx.Text(`SELECT max(id) FROM messages`))
		done, _ := strconv.Atoi(tx.Text(`SELECT message_id FROM go_words_mark`))
		waiting = max(0, total-done)
		return nil
	})
	return waiting, total, err
}

// IndexSome indexes one batch if that many messages are waiting, so that no search finds much to do.
func (s *Store) IndexSome() error {
	if waiting, _, err := s.Backlog(); err != nil || waiting < indexBatch {
		return err
	}
	return s.indexBatch()
}

// IndexAll works through the backlog. Each batch is a commit, so a kill loses none of the work.
// If progress is set, it is told of each, and other writers are given room between them.
func (s *Store) IndexAll(ctx context.Context, progress func(waiting, total int)) error {
	for ctx.Err() == nil {
		waiting, total, err := s.Backlog()
		if err != nil || waiting == 0 {
			return err
		}
		began := time.Now()
		if err := s.indexBatch(); err != nil {
			return err
		}
		if progress != nil {
			progress(waiting, total)
			select {
			case <-time.After(time.Since(began) / 2):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func (s *Store) indexBatch() error {
	return s.db.Write(func(tx *statedb.Tx) error {
		var last int64
		for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages WHERE id > (SELECT message_id FROM go_words_mark) ORDER BY id LIMIT ?`, indexBatch) {
			message := scanMessage(row)
			if last = message.ID; message.ToolName != searchTool {
				tx.Exec(`INSERT INTO go_words (rowid, text) VALUES (?, ?)`, last, words(Readable(message)))
			}
		}
		tx.Exec(`UPDATE go_words_mark SET message_id = max(message_id, ?)`, last)
		return nil
	})
}
