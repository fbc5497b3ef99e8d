package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/presence"
	"hermes/internal/surface/gateway/platform"
)

func (t *tenant) claimProfile(replace bool) (err error) {
	for t.lock == nil {
		if err := presence.PythonGateway(t.home); err != nil {
			return err
		}
		var holder presence.Holder
		if t.lock, holder, err = presence.Claim(presence.GatewayLock(t.home), presence.Holder{Profiles: t.neighbours, Home: t.home.Dir}); err != nil || t.lock != nil {
			return err
		}
		if slices.ContainsFunc(holder.Profiles, func(name string) bool { return !slices.Contains(t.neighbours, name) }) {
			return fmt.Errorf("it is already served by process %d, which serves %s; stop that one first", holder.PID, strings.Join(holder.Profiles, ", "))
		}
		if !replace {
			return fmt.Errorf("it is already served by process %d; stop that with `hermes gateway stop`, or add --replace", holder.PID)
		}
		if _, err := Signal(t.home, syscall.SIGTERM, true); err != nil && !errors.Is(err, presence.ErrNotRunning) {
			return err
		}
		replace = false
	}
	return nil
}

func (t *tenant) releaseProfile() {
	if t.lock != nil {
		_ = os.Remove(presence.StatusFile(t.home)) // it is read only while the lock is held
		presence.Release(t.lock)
	}
}

// claimTokens keeps every other profile and process of this user from a platform's bots.
func (t *tenant) claimTokens(paths []string) error {
	for _, path := range paths {
		if t.tokens[path] != nil {
			continue
		}
		lock, holder, err := presence.Claim(path, presence.Holder{Profiles: []string{t.home.Profile}, Home: t.home.Dir})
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
			presence.Release(lock)
			delete(t.tokens, path)
		}
	}
}

// Signal signals the gateway that serves a profile, and may wait until it has let the profile go.
func Signal(home config.Home, signal syscall.Signal, wait bool) (pid int, err error) {
	holder, held := presence.Gateway(home)
	if !held {
		return 0, presence.ErrNotRunning
	} else if holder.PID <= 0 {
		return 0, fmt.Errorf("%s is locked but names no process; find that with `fuser %[1]s`", presence.GatewayLock(home))
	}
	if err := holder.Signal(signal); err != nil {
		return holder.PID, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	for wait && platform.Pause(ctx, 10*time.Millisecond) {
		now, held := presence.Gateway(home)
		wait = held && now.PID == holder.PID
	}
	if wait {
		return holder.PID, fmt.Errorf("process %d has not stopped; a second SIGTERM ends it at once", holder.PID)
	}
	return holder.PID, nil
}
