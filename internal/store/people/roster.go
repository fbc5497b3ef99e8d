package people

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"hermes/internal/config"
	"hermes/internal/turn"
)

// Entry is someone who is paired, or waits to be.
type Entry struct {
	Platform, ID, Name string
	Role               turn.Role // the one in force
	Since              time.Time
	Waiting            bool
}

// Roster lists them, platform by platform.
func Roster(cfg *config.Config, now time.Time) (entries []Entry, _ error) {
	book := Book{Home: cfg.Home}
	for _, name := range config.ChatPlatforms() {
		approved, approvedErr := book.Approved(name)
		pending, pendingErr := book.Pending(name, now)
		door, doorErr := DoorOf(cfg, name)
		if err := cmp.Or(approvedErr, pendingErr, doorErr); err != nil {
			return nil, err
		}
		for _, id := range slices.Sorted(maps.Keys(approved)) {
			entries = append(entries, Entry{Platform: name, ID: id, Name: approved[id].Name, Role: door.role(id, false), Since: approved[id].Approved.Time()})
		}
		for _, key := range slices.Sorted(maps.Keys(pending)) {
			entries = append(entries, Entry{Platform: name, ID: pending[key].User, Name: pending[key].Name, Since: pending[key].Created.Time(), Waiting: true})
		}
	}
	return entries, nil
}
