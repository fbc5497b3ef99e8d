package curation

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/atomicfile"
	"hermes/internal/store/skills"
)

// State is skills/.curator_state.
type State struct {
	// LastRun is at first when a gateway first served the profile.
	LastRun string `json:"last_run_at"`
	Summary string `json:"last_run_summary"`
	Report  string `json:"last_report_path"`
	Paused  bool   `json:"paused"`
	Runs    int    `json:"run_count"`
	// Requested is a pass that waits for the gateway.
	Requested *Options `json:"requested,omitempty"`
}

// StatePath is where it is kept.
func (c Curator) StatePath() string { return c.Config.Home.Path("skills", ".curator_state") }

// State reads it.
func (c Curator) State() (state State, _ error) {
	text, err := skills.ReadText(os.DirFS(filepath.Dir(c.StatePath())), filepath.Base(c.StatePath()))
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(text) == "" {
		return state, nil
	} else if err == nil {
		err = json.Unmarshal([]byte(text), &state)
	}
	if err != nil {
		return state, fmt.Errorf("%s: %w; repair it, or move it aside", c.StatePath(), err)
	}
	return state, nil
}

// Update changes it.
func (c Curator) Update(change func(*State)) error {
	lock, err := c.lockFile(".curator_state.lock")
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	state, err := c.State()
	if err != nil {
		return err
	}
	change(&state)
	data, _ := json.MarshalIndent(state, "", "  ") // it is only plain values
	return atomicfile.Write(c.StatePath(), data, 0o600)
}

func (c Curator) lockFile(name string) (*flock.Flock, error) {
	return flock.New(c.Config.Home.Path("skills", name)), os.MkdirAll(c.Config.Home.Path("skills"), 0o700)
}

// Next is when a pass is due, or zero before the first interval has begun.
func (c Curator) Next(state State) time.Time {
	last := parseTime(state.LastRun)
	if last.IsZero() {
		return last
	}
	return last.Add(time.Duration(c.Config.Curator.IntervalHours * float64(time.Hour)))
}
