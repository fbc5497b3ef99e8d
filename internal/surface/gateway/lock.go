package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/config"
	"hermes/internal/surface/gateway/platform"
)

// ErrNotRunning says that no gateway serves a profile.
var ErrNotRunning = errors.New("no gateway is running for this profile")

// Holder is the process that has a lock, as it describes itself in the lock's file.
type Holder struct {
	PID      int      `json:"pid"`
	Kind     string   `json:"kind"`
	Profiles []string `json:"profiles"`
	Home     string   `json:"home"`
}

func (h Holder) String() string {
	return fmt.Sprintf("profile %s (%s, process %d)", strings.Join(h.Profiles, ", "), h.Home, h.PID)
}

func pidFile(home config.Home) string { return home.Path("gateway.pid") }

// holderOf returns who has the lock at path, if anyone. The kernel lifts a lock whose holder dies.
func holderOf(path string) (holder Holder, held bool) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return holder, false
	}
	// It writes its name a moment after it takes the lock.
	for tries := 0; holder.PID == 0 && tries < 20; tries++ {
		if data, _ := os.ReadFile(path); json.Unmarshal(data, &holder) != nil {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return holder, true
}

// claim takes the lock at path, or else returns who has it.
func claim(path string, self Holder) (*flock.Flock, Holder, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, Holder{}, err
	}
	for lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR)); ; time.Sleep(time.Millisecond) {
		if got, err := lock.TryLock(); err != nil {
			return nil, Holder{}, err
		} else if got {
			self.PID, self.Kind = os.Getpid(), "hermes-gateway"
			data, _ := json.Marshal(self)       // only strings and a number
			_ = os.WriteFile(path, data, 0o600) // on a full disk the lock holds even so
			return lock, self, nil
		}
		if holder, held := holderOf(path); held { // or else somebody was only looking
			return nil, holder, nil
		}
	}
}

func release(lock *flock.Flock) {
	_ = os.Truncate(lock.Path(), 0) // a name without a lock misleads nobody
	_ = lock.Close()
}

func (t *tenant) claimProfile(replace bool) (err error) {
	for t.lock == nil {
		var holder Holder
		if t.lock, holder, err = claim(pidFile(t.home), Holder{Profiles: t.neighbours, Home: t.home.Dir}); err != nil || t.lock != nil {
			return err
		}
		if slices.ContainsFunc(holder.Profiles, func(name string) bool { return !slices.Contains(t.neighbours, name) }) {
			return fmt.Errorf("it is already served by process %d, which serves %s; stop that one first", holder.PID, strings.Join(holder.Profiles, ", "))
		}
		if !replace {
			return fmt.Errorf("it is already served by process %d; stop that with `hermes gateway stop`, or add --replace", holder.PID)
		}
		if _, err := Signal(t.home, syscall.SIGTERM, true); err != nil && !errors.Is(err, ErrNotRunning) {
			return err
		}
		replace = false
	}
	return nil
}

func (t *tenant) releaseProfile() {
	if t.lock != nil {
		_ = os.Remove(statusFile(t.home)) // it is read only while the lock is held
		release(t.lock)
	}
}

// claimTokens keeps every other profile and process of this user from a platform's bots.
func (t *tenant) claimTokens(paths []string) error {
	for _, path := range paths {
		if t.tokens[path] != nil {
			continue
		}
		lock, holder, err := claim(path, Holder{Profiles: []string{t.home.Profile}, Home: t.home.Dir})
		if err != nil {
			return fmt.Errorf("cannot make sure that nobody else uses this bot: %w; set XDG_STATE_HOME to a folder that can be written", err)
		} else if lock == nil {
			return fmt.Errorf("this bot's token is in use by %s; give each profile a bot of its own", holder)
		}
		t.tokens[path] = lock
	}
	return nil
}

// bots names a platform's bots without showing their tokens.
func bots(cfg *config.Config, platform string) (names []string) {
	_, identities := cfg.Platforms.Chat(platform)
	for _, identity := range identities {
		names = append(names, fmt.Sprintf("%s-%.8x", platform, sha256.Sum256([]byte(identity))))
	}
	return names
}

func (t *tenant) tokenLocks(cfg *config.Config, platform string) (paths []string) {
	state := filepath.Join(cmp.Or(t.env["HOME"], t.home.Root), ".local", "state")
	for _, bot := range bots(cfg, platform) {
		paths = append(paths, filepath.Join(cmp.Or(t.env["XDG_STATE_HOME"], state), "hermes", "gateway-locks", bot+".flock"))
	}
	return paths
}

func (t *tenant) releaseTokens(keep []string) {
	for path, lock := range t.tokens {
		if !slices.Contains(keep, path) {
			release(lock)
			delete(t.tokens, path)
		}
	}
}

// Running returns the gateway that serves a profile, if one does.
func Running(home config.Home) (Holder, bool) { return holderOf(pidFile(home)) }

// Signal signals the gateway that serves a profile, and may wait until it has let the profile go.
func Signal(home config.Home, signal syscall.Signal, wait bool) (pid int, err error) {
	holder, held := Running(home)
	if !held {
		return 0, ErrNotRunning
	} else if holder.PID <= 0 {
		return 0, fmt.Errorf("%s is locked but names no process; find that with `fuser %[1]s`", pidFile(home))
	}
	if err := syscall.Kill(holder.PID, signal); err != nil {
		return holder.PID, fmt.Errorf("signal process %d: %w", holder.PID, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	for wait && platform.Pause(ctx, 10*time.Millisecond) {
		now, held := Running(home)
		wait = held && now.PID == holder.PID
	}
	if wait {
		return holder.PID, fmt.Errorf("process %d has not stopped; a second SIGTERM ends it at once", holder.PID)
	}
	return holder.PID, nil
}
