package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
)

// pythonIndexes are the Python Hermes's two, each with its own copy of the text: its largest layout.
const pythonIndexes = `CREATE VIRTUAL TABLE messages_fts USING fts5(content);
	CREATE VIRTUAL TABLE messages_fts_trigram USING fts5(content, tokenize='trigram');
	INSERT INTO messages_fts(rowid, content) SELECT id, content FROM messages;
	INSERT INTO messages_fts_trigram(rowid, content) SELECT id, content FROM messages;
	CREATE TRIGGER messages_fts_insert AFTER INSERT ON messages BEGIN
		INSERT INTO messages_fts(rowid, content) VALUES (new.id, new.content);
		INSERT INTO messages_fts_trigram(rowid, content) VALUES (new.id, new.content);
	END`

// adoption times the first start in a large home of the Python Hermes, which includes its backup:
// until that process ends, or until the one that it leaves behind has indexed everything.
func adoption(untilIndexed bool) func(program, setup) (float64, error) {
	return func(p program, _ setup) (float64, error) {
		var path string
		in, err := install(p, func(in *installation) error {
			path = filepath.Join(in.home, ".hermes", "state.db")
			db, err := statedb.Open(path)
			if err != nil {
				return err
			}
			run := func(script string) error {
				return db.Write(func(tx *statedb.Tx) error { tx.Script(script); return nil })
			}
			return errors.Join(run(session.PythonTables), (&history{sessions: 10_000}).fill(db), run(pythonIndexes), db.Close(), exec.Command("sync").Run())
		})
		if err != nil {
			return 0, err
		}
		defer in.remove()
		start := time.Now()
		took, _, err := in.question()
		if err == nil {
			err = awaitIndex(path)
		}
		if untilIndexed {
			took = time.Since(start)
		}
		return medianMillis([]time.Duration{took}), err
	}
}

func awaitIndex(path string) error {
	db, err := statedb.Inspect(path)
	if err != nil {
		return err
	}
	defer db.Close()
	for indexed, deadline := 0, time.Now().Add(3*time.Minute); indexed < 100_000 && err == nil; time.Sleep(50 * time.Millisecond) {
		err = db.Read(func(tx *statedb.Tx) error {
			if indexed, _ = strconv.Atoi(tx.Text(`SELECT message_id FROM go_words_mark`)); time.Now().After(deadline) {
				return errors.New("the index was never finished")
			}
			return nil
		})
	}
	return err
}
