package dashboard

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/session"
)

const (
	recalled   = 60  // stored messages that a chat opens with
	maxEntries = 400 // past which it starts from those again
	roomLife   = time.Hour
	maxRooms   = 256
)

// room is a chat as every browser that has it open sees it. Its turns belong to the server, so a page can come and go.
type room struct {
	id   string
	home config.Home
	// sending keeps a message from overtaking the files that go with another.
	sending sync.Mutex

	mu      sync.Mutex
	session string
	entries []entry
	earlier int64 // a stored message before the entries, or 0
	last    int64 // the last stored message that the entries are known to show
	// version rises with each change. A browser that has less than rebuilt needs everything again.
	version, rebuilt int64
	changed          chan struct{}
	sends            []*exchange // that have not returned
	status           profile.Status
	used             time.Time
}

// findRoom returns the room of a session, or for a blank one of the profile's that was talked in. After a /resume
// there may be several: one at work comes first, and then the newest. It needs the lock.
func (s *Server) findRoom(home config.Home, id string) (newest *room) {
	for _, r := range s.rooms {
		r.mu.Lock()
		busy := len(r.sends) > 0
		fits := r.home == home && (r.session == id || id == "" && (busy || r.status.Session != ""))
		r.mu.Unlock()
		if fits && busy {
			return r
		} else if fits {
			newest = r
		}
	}
	return newest
}

// room returns the room of a session, and makes it if need be.
func (s *Server) room(home config.Home, id string) *room {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.findRoom(home, id)
	if r == nil {
		// Versions start from the time, so that one from before a restart is an old one.
		now := time.Now()
		r = &room{id: rand.Text(), home: home, session: id, version: now.UnixMicro(), rebuilt: now.UnixMicro(), changed: make(chan struct{}), used: now}
		if at := slices.IndexFunc(s.rooms, func(r *room) bool { return r.idleFor(2 * heartbeat) }); len(s.rooms) >= maxRooms && at >= 0 {
			s.rooms = slices.Delete(s.rooms, at, at+1)
		}
		s.rooms = append(s.rooms, r)
	}
	return r
}

func (r *room) idleFor(span time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sends) == 0 && time.Since(r.used) > span
}

func (r *room) abandoned() bool { return r.idleFor(roomLife) }

// working returns a Send that is under way, or nil.
func (r *room) working() *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(slices.Clip(r.sends), nil)[0]
}

// change makes one, and wakes the browsers.
func (r *room) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.version++
	apply()
	close(r.changed)
	r.changed, r.used = make(chan struct{}), time.Now()
}

// add and find are for use within change.
func (r *room) add(e entry) (id string) {
	e.id, e.version = fmt.Sprintf("e%d-%d", r.version, len(r.entries)), r.version
	r.entries = append(r.entries, e)
	return e.id
}

// find returns the last entry that matches, marked as changed, or nil.
func (r *room) find(matches func(*entry) bool) *entry {
	for i := len(r.entries) - 1; i >= 0; i-- {
		if e := &r.entries[i]; matches(e) {
			e.version = r.version
			return e
		}
	}
	return nil
}

func (r *room) byID(id string) *entry { return r.find(func(e *entry) bool { return e.id == id }) }

// reread starts again from the store. It is for use within change.
func (r *room) reread(sessions *session.Store, mask func(string) string) error {
	page, err := sessions.Page(r.session, session.Newest, recalled)
	last, lastErr := sessions.Last(r.session)
	if err = cmp.Or(err, lastErr); err == nil {
		r.entries, r.earlier, r.last, r.rebuilt = recall(page.Messages, mask), page.Earlier, last, r.version
	}
	return err
}

// catchUp shows what was said in the session elsewhere, unless a turn of ours is writing to it.
func (r *room) catchUp(sessions *session.Store, mask func(string) string) (err error) {
	r.change(func() {
		var last int64
		if len(r.sends) > 0 {
			return
		} else if last, err = sessions.Last(r.session); err == nil && (last != r.last || len(r.entries) > maxEntries) {
			err = r.reread(sessions, mask)
		}
	})
	return err
}

// scene is a room at one moment.
type scene struct {
	session string
	entries []entry
	whole   bool // the entries replace all that the browser has
	earlier int64
	version int64
	busy    bool
	status  profile.Status
	changed <-chan struct{}
}

// since returns what a browser lacks that has a version.
func (r *room) since(version int64) scene {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used = time.Now()
	s := scene{session: r.session, whole: version < r.rebuilt || version > r.version, earlier: r.earlier, version: r.version, busy: len(r.sends) > 0, status: r.status, changed: r.changed}
	for _, e := range r.entries {
		if s.whole || e.version > version {
			s.entries = append(s.entries, e)
		}
	}
	return s
}
