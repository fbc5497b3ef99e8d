// Package claim lets the processes of one home share containers and sandboxes, and tell which of
// them nobody uses. A claim is a file lock, which the kernel drops when its process dies.
package claim

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Setup is the name to be Alone under for work on the whole folder.
const Setup = "setup"

const (
	claimSuffix = ".claim"
	retryDelay  = 10 * time.Millisecond
)

// Dir is a folder of claims.
type Dir string

// Claim says that something is in use, until it is closed.
type Claim struct {
	Name string
	*flock.Flock
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Alone keeps out all others who ask for that name, until the lock is closed. Claim and Retire need it.
// It tries once even if ctx has ended.
func (d Dir) Alone(ctx context.Context, name string) (*flock.Flock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(d.path(name + ".lock"))
		free, err := lock.TryLock()
		if !free && err == nil {
			_, err = lock.TryLockContext(ctx, retryDelay)
		}
		if err != nil {
			return nil, err
		}
		held, err := lock.Stat()
		if named, missing := os.Stat(lock.Path()); err != nil || missing == nil && os.SameFile(held, named) {
			return lock, err
		}
		lock.Close() // its last holder removed the file
	}
}

// Owner tells this home from any other, even one at the same path on another machine, or a copy
// at another path. It needs Setup.
func (d Dir) Owner() (string, error) {
	name := d.path("owner")
	id, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		id = []byte(rand.Text())
		err = os.WriteFile(name, id, 0o600)
	}
	if err != nil {
		return "", err
	}
	name, err = filepath.EvalSymlinks(name)
	return Digest(string(id), name), err
}

// Claim adds a claim to those that name has.
func (d Dir) Claim(name string) (*Claim, error) {
	lock := flock.New(d.path(name + claimSuffix))
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	return &Claim{name, lock}, nil
}

// Names lists all that was claimed and has not been retired.
func (d Dir) Names() (names []string) {
	entries, _ := os.ReadDir(string(d)) // no folder, no claims
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), claimSuffix); found {
			names = append(names, name)
		}
	}
	return names
}

// Retire calls end if nobody claims name, and forgets the name if that went well.
func (d Dir) Retire(name string, end func() error) (retired bool, _ error) {
	lock := flock.New(d.path(name + claimSuffix))
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	if err := end(); err != nil {
		return false, err
	}
	return true, os.Remove(lock.Path())
}

// Digest is a short name for a list of texts.
func Digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))[:20]
}
