package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/statedb"
)

func (e *exam) database(context.Context) []Finding {
	if _, err := os.Stat(e.Home.Path("state.db")); errors.Is(err, fs.ErrNotExist) {
		e.storeWell = true
		return one(OK, "nothing is stored yet", "")
	}
	var finding Finding
	err := e.withStores(func(stores *profile.Stores) (err error) {
		finding, err = e.examine(stores.DB)
		return err
	})
	if err != nil {
		text, remedy, explained := strings.Cut(err.Error(), "; ")
		if !explained {
			remedy = "do as it says, or move state.db aside to start with an empty one"
		}
		return one(Blocker, text, remedy)
	}
	e.storeWell = finding.Status != Blocker
	return []Finding{finding}
}

func (e *exam) withStores(use func(*profile.Stores) error) error {
	stores, err := profile.OpenStores(e.Home, config.Audit{})
	if err != nil {
		return err
	}
	return errors.Join(use(stores), stores.Close())
}

// examine only reads, so that a long check holds up no other process.
func (e *exam) examine(db *statedb.DB) (Finding, error) {
	var sound bool
	var sessions, messages string
	err := db.Read(func(tx *statedb.Tx) error {
		sessions, messages = tx.Text(`SELECT count(*) FROM sessions`), tx.Text(`SELECT count(*) FROM messages`)
		sound = tx.Text(`PRAGMA quick_check`) == "ok" && tx.Has("messages_fts") && tx.Text(`SELECT count(*) FROM messages_fts_docsize`) == messages
		return nil
	})
	if err == nil && sound {
		return Finding{Status: OK, Text: fmt.Sprintf("state.db and its search index are sound (sessions: %s, messages: %s)", sessions, messages)}, nil
	} else if err != nil && !statedb.Damaged(err) {
		return Finding{}, err
	}
	damaged, err := db.DamagedTables()
	if damaged != nil {
		return Finding{Status: Blocker, Text: db.Path() + " is damaged, in " + strings.Join(damaged, ", "),
			Fix: "salvage it with `hermes sessions repair`, or restore a backup"}, nil
	}
	return Finding{Status: Warning, Text: "the search index is damaged or incomplete; the messages are whole", Fix: "hermes sessions repair",
		repair: func() error {
			return e.withStores(func(stores *profile.Stores) error { return stores.Sessions.RebuildIndex() })
		}}, err
}
