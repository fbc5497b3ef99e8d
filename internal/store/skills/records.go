package skills

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/atomicfile"
)

// Record is what is known of a skill's use: its entry in .usage.json.
type Record struct {
	Uses        int    `json:"use_count"`
	Views       int    `json:"view_count"`
	Patches     int    `json:"patch_count"`
	LastUsed    string `json:"last_used_at,omitempty"`
	LastViewed  string `json:"last_viewed_at,omitempty"`
	LastPatched string `json:"last_patched_at,omitempty"`
	Created     string `json:"created_at,omitempty"`
	State       string `json:"state,omitempty"`
	Pinned      bool   `json:"pinned"`
	// CreatedBy is ByAgent for a skill that is under the curator. Older files say AgentCreated.
	CreatedBy    string `json:"created_by"`
	AgentCreated bool   `json:"agent_created"`
	Archived     string `json:"archived_at,omitempty"`
	ArchivedFrom string `json:"archived_from,omitempty"` // within the skills folder
	Restored     string `json:"restored_at,omitempty"`
	// Consented lists the variables that an admin has let the skill have.
	Consented []string `json:"consented_variables"`
}

// The values of Record.State, and of Record.CreatedBy.
const (
	Active   = "active"
	Stale    = "stale"
	Archived = "archived"
	ByAgent  = "agent"
)

// Now is the time as a Record spells it.
func Now() string { return time.Now().UTC().Format("2006-01-02T15:04:05+00:00") }

func (l Library) recordsPath() string { return filepath.Join(l.Dir, ".usage.json") }

// Records returns the record of each skill that has one.
func (l Library) Records() (records map[string]Record, err error) {
	err = l.readRecords(&records)
	return records, err
}

func (l Library) readRecords(into any) error {
	text, err := ReadText(os.DirFS(l.Dir), filepath.Base(l.recordsPath()))
	if errors.Is(err, fs.ErrNotExist) || err == nil && text == "" {
		return nil
	} else if err == nil {
		err = json.Unmarshal([]byte(text), into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; repair it, or move it aside", l.recordsPath(), err)
	}
	return nil
}

// Note changes a skill's record, and keeps the fields that other programs have put there.
func (l Library) Note(name string, change func(*Record)) error {
	unlock, err := l.lock(".usage.json.lock")
	if err != nil {
		return err
	}
	defer unlock()
	all := map[string]map[string]json.RawMessage{}
	if err := l.readRecords(&all); err != nil {
		return err
	}
	record, fields := Record{Created: Now()}, map[string]json.RawMessage{}
	maps.Copy(fields, all[name])
	if err := convert(fields, &record); err != nil {
		return fmt.Errorf("%s: %w", l.recordsPath(), err)
	}
	change(&record)
	if err := convert(record, &fields); err != nil {
		return err
	}
	if all == nil { // the file holds null
		all = map[string]map[string]json.RawMessage{}
	}
	all[name] = fields
	data, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(l.recordsPath(), data, 0o600)
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (l Library) lock(name string) (unlock func(), err error) {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(l.Dir, name))
	return func() { _ = lock.Close() }, lock.Lock()
}
