package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrBusy says that a turn is already running in a session.
var ErrBusy = errors.New("a turn is already running in this session")

// Lock keeps other turns, in any process, out of a session. The kernel lifts it if we die.
func (s *Store) Lock(id string) (unlock func(), err error) {
	dir := filepath.Join(filepath.Dir(s.db.Path()), "sessions", ".locks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(filepath.Join(dir, digest(id)))
		if held, err := lock.TryLock(); err != nil {
			return nil, fmt.Errorf("lock session %s: %w", id, err)
		} else if !held {
			return nil, fmt.Errorf("%w (%s): wait for it to end, or stop it", ErrBusy, id)
		}
		// The last holder removes the file, and a lock on a removed file keeps nobody out.
		locked, _ := lock.Stat()
		if current, err := os.Stat(lock.Path()); err == nil && os.SameFile(locked, current) {
			return func() {
				_ = os.Remove(lock.Path())
				_ = lock.Close()
			}, nil
		}
		_ = lock.Close()
	}
}
