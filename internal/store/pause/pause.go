// Package pause is the one switch that stops unattended work. It is a file, so that it holds for
// every process, across restarts, and with settings that do not load.
package pause

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/config"
)

// ErrPaused marks work that the switch has stopped, or kept from starting.
var ErrPaused = errors.New("unattended work is paused")

// watchEvery is how soon running work sees the switch.
const watchEvery = 100 * time.Millisecond

func file(home config.Home, all bool) string {
	if all {
		return filepath.Join(home.Root, "PAUSED-ALL")
	}
	return home.Path("PAUSED")
}

// Set pauses a profile, or all profiles.
func Set(home config.Home, all bool, by string) error {
	if err := os.MkdirAll(filepath.Dir(file(home, all)), 0o700); err != nil {
		return err
	}
	// An empty file pauses too, so a full disk does not stand in the way.
	err := os.WriteFile(file(home, all), fmt.Appendf(nil, "by %s at %s\n", by, time.Now().Format("2006-01-02 15:04 MST")), 0o600)
	if _, statErr := os.Stat(file(home, all)); statErr == nil {
		return nil
	}
	return err
}

// Lift ends the pause of a profile, or the one of all profiles, which leaves their own.
func Lift(home config.Home, all bool) error {
	if err := os.Remove(file(home, all)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ForAll reports whether the switch for every profile is thrown.
func ForAll(home config.Home) bool {
	_, err := os.Stat(file(home, true))
	return !errors.Is(err, fs.ErrNotExist)
}

// Check returns an ErrPaused that says by whom, or nil. A switch that cannot be read counts as thrown.
func Check(home config.Home) error {
	for _, all := range []bool{true, false} {
		note, err := os.ReadFile(file(home, all))
		switch by := cmp.Or(strings.TrimSpace(fmt.Sprintf(" %.200s", note)), "by the file "+file(home, all)); {
		case errors.Is(err, fs.ErrNotExist):
		case all:
			return fmt.Errorf("%w for all profiles (%s); `hermes resume --all` lifts that", ErrPaused, by)
		default:
			return fmt.Errorf("%w (%s); `hermes -p %s resume` lifts that", ErrPaused, by, home.Profile)
		}
	}
	return nil
}

// Guard returns a context that ends, with Check's error as its cause, when the profile is paused.
func Guard(ctx context.Context, home config.Home) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	check := func() {
		if err := Check(home); err != nil {
			cancel(err)
		}
	}
	check()
	go func() {
		for ticks := time.Tick(watchEvery); ; {
			select {
			case <-ticks:
				check()
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
