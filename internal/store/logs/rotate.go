package logs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// rotatingFile appends lines to a file that other processes append to and rotate as well.
// Each holds a lock on the file itself while it checks that the file is still the current
// one and writes, so no line lands in a file that was moved away.
type rotatingFile struct {
	path    string
	maxSize int64
	backups int

	mu       sync.Mutex
	file     *os.File
	identity fs.FileInfo
	failure  error
}

func (r *rotatingFile) write(line []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.append(line)
	r.failure = cmp.Or(r.failure, err)
	return err
}

func (r *rotatingFile) append(line []byte) error {
	for {
		if err := r.open(); err != nil {
			return err
		}
		lock(r.file, exclusive)
		current, err := os.Stat(r.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(current, r.identity) {
			r.release()
			continue
		}
		if err == nil && current.Size() > 0 && current.Size()+int64(len(line)) > r.maxSize {
			if err = r.rotate(); err == nil {
				r.release()
				continue
			}
		}
		_, writeErr := r.file.Write(line) // better too long a file than a lost line
		unlock(r.file)
		return errors.Join(err, writeErr)
	}
}

func (r *rotatingFile) open() error {
	if r.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(r.path), 0o700); err != nil {
		return err
	}
	file, err := openMovable(r.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	if r.identity, err = file.Stat(); err != nil {
		return errors.Join(err, file.Close())
	}
	r.file = file
	return nil
}

func (r *rotatingFile) release() {
	if r.file != nil {
		unlock(r.file) // a child between fork and exec shares the lock
		r.failure, r.file = cmp.Or(r.failure, r.file.Close()), nil
	}
}

// generation names the file that is n rotations old.
func generation(path string, n int) string {
	if n == 0 {
		return path
	}
	return path + "." + strconv.Itoa(n)
}

func (r *rotatingFile) rotate() error {
	if r.backups == 0 {
		return os.Remove(r.path)
	}
	oldest := 1
	for ; oldest < r.backups; oldest++ {
		if _, err := os.Lstat(generation(r.path, oldest)); err != nil {
			break
		}
	}
	for n := oldest; n > 0; n-- {
		if err := os.Rename(generation(r.path, n-1), generation(r.path, n)); err != nil {
			return err
		}
	}
	return nil
}

func (r *rotatingFile) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release()
	return r.failure
}
