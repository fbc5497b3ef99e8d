package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
	"hermes/internal/store/pause"
	"hermes/internal/text/plainjson"
)

// Book is one profile's jobs.
type Book struct{ Home config.Home }

// Path is that of jobs.json.
func (b Book) Path() string { return b.Home.Path("cron", "jobs.json") }

// List reads the jobs. One that cannot be used is Broken, and harms no other.
func (b Book) List() (list []*Job, _ error) {
	data, err := config.ReadRecords(b.Path())
	if err != nil || len(data) == 0 {
		return nil, err
	}
	var file struct {
		Jobs []json.RawMessage `json:"jobs"`
	}
	if data = escapeControls(data); data[0] == '[' {
		err = json.Unmarshal(data, &file.Jobs)
	} else if err = json.Unmarshal(data, &file); err == nil && file.Jobs == nil && !bytes.Equal(data, []byte("{}")) {
		err = errors.New(`it has no list of "jobs"`)
	}
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		err = fmt.Errorf("near line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read, so no job runs until it is mended: %w", b.Path(), err)
	}
	seen := map[string]bool{}
	for _, raw := range file.Jobs {
		job := decode(raw)
		if seen[job.ID] && job.Broken == nil {
			job.Broken = errors.New("an earlier job has the same id")
		}
		seen[job.ID], list = true, append(list, job)
	}
	return list, nil
}

// escapeControls mends the raw line breaks and tabs that people leave inside strings.
func escapeControls(data []byte) []byte {
	mended := make([]byte, 0, len(data))
	var quoted, escaped bool
	for _, c := range data {
		switch {
		case quoted && c == '\r':
		case quoted && c < ' ':
			mended = fmt.Appendf(mended, `\u%04x`, c)
		default:
			mended = append(mended, c)
		}
		quoted, escaped = quoted != (c == '"' && !escaped), quoted && c == '\\' && !escaped
	}
	return mended
}

// Update changes the list under a lock that every process takes. What change did is saved unless it fails.
func (b Book) Update(change func(list *[]*Job) error) error {
	if err := os.MkdirAll(b.Home.Path("cron"), 0o700); err != nil {
		return err
	}
	lock := flock.New(b.Home.Path("cron", ".jobs.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	before, err := b.List()
	list := slices.Clone(before)
	if err == nil {
		err = change(&list)
	}
	if err != nil {
		return err
	}
	changed, entries := !slices.Equal(list, before), []json.RawMessage{}
	for _, job := range list {
		entry, differs := job.encoded()
		changed, entries = changed || differs, append(entries, entry)
	}
	if !changed {
		return nil
	}
	var data bytes.Buffer
	_ = json.Indent(&data, plainjson.Encode(struct { // it has just been encoded
		Jobs    []json.RawMessage `json:"jobs"`
		Updated Stamp             `json:"updated_at"`
	}{entries, Stamp{time.Now()}}), "", "  ")
	path := b.Path()
	if data.Len() >= config.MaxRecordsBytes {
		return fmt.Errorf("nothing was changed: %s would pass its limit of %d MB; remove or shorten some jobs", path, config.MaxRecordsBytes>>20)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // it may be kept in a checkout
		path = target
	}
	return atomicfile.Write(path, append(data.Bytes(), '\n'), 0o600)
}

// Serve tells every process that a scheduler is alive, until the lock is closed.
func (b Book) Serve() (*flock.Flock, error) {
	lock := flock.New(b.Home.Path("cron", ".scheduler.lock"))
	if err := os.MkdirAll(b.Home.Path("cron"), 0o700); err != nil {
		return nil, err
	}
	return lock, lock.RLock()
}

// Ticked records a `hermes cron tick`, which may stand in for a scheduler.
func (b Book) Ticked() error {
	return os.WriteFile(b.Home.Path("cron", ".last_tick"), []byte(time.Now().String()), 0o600)
}

// Served reports whether a scheduler is alive.
func (b Book) Served() bool {
	lock := flock.New(b.Home.Path("cron", ".scheduler.lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}

// Warning says why no job would run now, or returns "".
func (b Book) Warning() string {
	if err := pause.Check(b.Home); err != nil {
		return "No job runs: " + err.Error() + "."
	}
	if info, err := os.Stat(b.Home.Path("cron", ".last_tick")); b.Served() || err == nil && time.Since(info.ModTime()) < 10*time.Minute {
		return ""
	}
	return fmt.Sprintf("No scheduler is alive, so no job runs. Start one with `hermes -p %s gateway`, or `gateway install`.", b.Home.Profile)
}
