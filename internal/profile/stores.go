package profile

import (
	"errors"

	"hermes/internal/config"
	"hermes/internal/store/audit"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
	"hermes/internal/store/usage"
)

// Stores is what a profile keeps in state.db. Reading it needs no working config.
type Stores struct {
	DB       *statedb.DB
	Sessions *session.Store
	Audit    *audit.Log
	Usage    *usage.Ledger
}

// OpenStores opens a home's state.db. With zero settings, nothing expires.
func OpenStores(home config.Home, settings config.Audit) (*Stores, error) {
	db, err := statedb.Open(home.Path("state.db"))
	if err != nil {
		return nil, err
	}
	db.Adopting = home.CopyEssentials
	s, err := storesOn(db, settings)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func storesOn(db *statedb.DB, settings config.Audit) (s *Stores, err error) {
	s = &Stores{DB: db}
	if s.Sessions, err = session.Open(db); err == nil {
		s.Audit, err = audit.Open(db, settings.RetentionDays)
	}
	if err == nil {
		s.Usage, err = usage.Open(db)
	}
	return s, err
}

// Mail opens the tables of chat messages, which most runs have no use for.
func (s *Stores) Mail() (*inbox.Inbox, *outbox.Outbox, error) {
	in, inErr := inbox.Open(s.DB)
	out, outErr := outbox.Open(s.DB)
	return in, out, errors.Join(inErr, outErr)
}

// Close closes the database.
func (s *Stores) Close() error { return s.DB.Close() }
