// Package local is the host that this program runs on.
package local

import (
	"context"
	"errors"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strings"
	"sync"

	"hermes/internal/host"
)

// ErrWindows is why nothing runs on a Windows machine itself.
var ErrWindows = errors.New("on Windows, Hermes runs no tools or programs on its own machine; " +
	"give the tools a host with `terminal.backend: ssh`, or run Hermes in WSL")

// Host runs processes and opens files as this program's own user.
type Host struct {
	env   []string
	facts func() host.Facts
}

// New returns the local host. Its processes get env (NAME=value) and inherit nothing else.
func New(env []string) *Host {
	h := &Host{env: slices.Clone(env)}
	h.facts = sync.OnceValue(h.readFacts)
	return h
}

// Name implements host.Host.
func (*Host) Name() string { return "local" }

// Facts implements host.Host.
func (h *Host) Facts(context.Context) (host.Facts, error) { return h.facts(), nil }

// Files implements host.Host.
func (*Host) Files(context.Context) (host.FS, error) { return files{}, nil }

// Close implements host.Host.
func (*Host) Close() error { return nil }

func (h *Host) readFacts() host.Facts {
	facts := host.Facts{OS: runtime.GOOS, Arch: runtime.GOARCH, User: lookup(h.env, "USER"), Home: lookup(h.env, "HOME")}
	facts.Hostname, _ = os.Hostname()
	if account, err := user.Current(); err == nil {
		facts.User = account.Username
		if facts.Home == "" {
			facts.Home = account.HomeDir
		}
	}
	if release, err := os.ReadFile("/etc/os-release"); err == nil {
		facts.Release = strings.Trim(lookup(strings.Split(string(release), "\n"), "PRETTY_NAME"), `"'`)
	}
	return facts
}

// lookup returns the last value that a list of NAME=value gives to name.
func lookup(pairs []string, name string) string {
	for _, pair := range slices.Backward(pairs) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// Find returns where a program is, given by its path or on a PATH, or "" if it is not there.
func Find(program, path string) string {
	found, _ := find(program, path) // blank if it fails
	if _, err := os.Stat(found); err != nil {
		return ""
	}
	return found
}
