package profile

import (
	"cmp"
	"context"
	"errors"

	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
	"hermes/internal/toolset/sendtool"
)

// While adds a condition that must hold before each round of the errand's calls.
func (e *Errand) While(holds func() error) {
	admitted := e.input.Admitted
	e.input.Admitted = func() error { return cmp.Or(admitted(), holds()) }
}

// Once makes the next Ask one that a kill cannot repeat. If it has begun before, Ask goes on from where
// that was cut off. Otherwise mark runs in the commit of its message.
func (e *Errand) Once(begun bool, mark func(*statedb.Tx)) {
	e.input.Resume, e.input.Stored = begun, mark
}

// ErrandPlace is where an admin's errand starts.
func (p *Profile) ErrandPlace(ctx context.Context) (Place, error) {
	return p.Place(ctx, p.overrides.Dir)
}

// Report posts letters that the next turn in their chats is told of.
func (p *Profile) Report(letters ...*outbox.Letter) error {
	if _, _, err := p.Mail(); err != nil {
		return err
	}
	return p.DB.Write(func(tx *statedb.Tx) error {
		inbox.Report(tx, letters...)
		return nil
	})
}

// Alert reports text to the home channels, or else to the admins.
func (p *Profile) Alert(text string) error {
	in, _, err := p.Mail()
	if err != nil {
		return err
	}
	chats, err := sendtool.Directory{Config: p.Config, Inbox: in}.Alerts()
	for _, to := range chats {
		err = errors.Join(err, p.Report(&outbox.Letter{Address: to, Text: p.Mask(text)}))
	}
	return err
}
