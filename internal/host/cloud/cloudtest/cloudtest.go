// Package cloudtest has the suite that every cloud.Driver passes, and stand-ins for the services.
package cloudtest

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/cloud"
	"hermes/internal/host/hosttest"
	"hermes/internal/host/shell"
)

// Backend is a driver with something to run against.
type Backend struct {
	Settings config.Host
	Driver   func(settings config.Host, home config.Home) cloud.Driver
	Running  func(name string) bool
}

// Settings returns a backend's defaults.
func Settings(backend string) config.Host {
	settings := config.Defaults().Terminal.Host
	settings.Backend = backend
	return settings
}

// Home returns an empty one.
func Home(t *testing.T) config.Home { return config.Home{Dir: t.TempDir(), Profile: "default"} }

// Open returns a host that closes with the test.
func (b Backend) Open(t *testing.T, home config.Home) *cloud.Host {
	h := cloud.New(cloud.Options{
		Driver: b.Driver(b.Settings, home), Settings: b.Settings, Home: home, Forward: []string{"FORWARDED=a 'b'"},
		Note: func(what string, err error) {
			if err != nil {
				t.Errorf("%s: %v", what, err)
			}
		},
	})
	t.Cleanup(func() { Must(t, h.Close()) })
	return h
}

// Must ends the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test at a difference.
func Equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// Refused checks that a host does not start, and says why.
func Refused(t *testing.T, h host.Host, words ...string) {
	t.Helper()
	_, err := h.Facts(t.Context())
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

// Sh runs a script in the workspace, and returns all that it printed.
func Sh(t *testing.T, h *cloud.Host, script string) string {
	t.Helper()
	dir, _, err := h.Folders(t.Context())
	Must(t, err)
	p, err := h.Start(t.Context(), host.Command{Args: []string{"/bin/sh", "-c", "exec 2>&1; " + script}, Dir: dir})
	Must(t, err)
	output, _, _, err := host.Finish(t.Context(), p, "")
	Must(t, err)
	return strings.TrimSpace(output)
}

// Name starts a host's sandbox, and returns its name.
func Name(t *testing.T, h host.Host) string {
	t.Helper()
	facts, err := h.Facts(t.Context())
	Must(t, err)
	return facts.Hostname
}

// AwaitStop waits until a sandbox is not running.
func (b Backend) AwaitStop(t *testing.T, name string) {
	t.Helper()
	ctx, cancel := context.WithTimeoutCause(t.Context(), 2*time.Minute, errors.New(name+" is still running"))
	defer cancel()
	Must(t, cloud.Poll(ctx, func() (bool, error) { return !b.Running(name), nil }))
}

// Run tests a backend's processes and files, and its sandbox's life.
func Run(t *testing.T, b Backend) {
	t.Run("conformance", func(t *testing.T) {
		h := b.Open(t, Home(t))
		hosttest.Run(t, func(t *testing.T) (host.Host, string) { return h, Sh(t, h, "mktemp -d") })
	})
	for name, test := range map[string]func(*testing.T){
		"files are kept": b.testKept, "files go": b.testThrowAway, "idle": b.testIdle, "orphan": b.testOrphan, "large file": b.testLargeFile,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (b Backend) testKept(t *testing.T) {
	home := Home(t)
	first, second := b.Open(t, home), b.Open(t, home)
	Equal(t, Sh(t, first, `echo kept >file; echo "$FORWARDED"`), "a 'b'")
	Equal(t, Sh(t, second, "cat file"), "kept")
	name := Name(t, first)
	Must(t, first.Close())
	Equal(t, b.Running(name), true)
	Must(t, second.Close())
	b.AwaitStop(t, name)

	b.Settings.ContainerMemory /= 2
	Equal(t, Sh(t, b.Open(t, home), "cat file"), "kept")
}

func (b Backend) testThrowAway(t *testing.T) {
	b.Settings.ContainerPersistent = false
	home := Home(t)
	h := b.Open(t, home)
	Equal(t, Sh(t, h, ": >file; ls"), "file")
	Must(t, h.Close())
	b.AwaitStop(t, Name(t, h))
	Equal(t, Sh(t, b.Open(t, home), "ls"), "")
}

func (b Backend) testIdle(t *testing.T) {
	b.Settings.Lifetime = 4
	h := b.Open(t, Home(t))
	dir, _, err := h.Folders(t.Context())
	Must(t, err)
	sh := shell.New(h, dir, nil)
	defer sh.Close()
	run := func(command string) string {
		output := shell.NewOutput(1000)
		result, err := sh.Run(t.Context(), shell.Request{Command: command, Output: output})
		Must(t, errors.Join(err, result.Stopped))
		return output.String()
	}
	Equal(t, run("export A=1; sleep 5; echo silent is not idle | tee file"), "silent is not idle")
	b.AwaitStop(t, Name(t, h))
	Equal(t, run("echo $A; cat file"), "1\nsilent is not idle")
}

// crashing leaves what a crash does: a running sandbox that nobody claims.
type crashing struct{ cloud.Driver }

func (crashing) Stop(context.Context, cloud.Box) error { return errors.New("crashed") }

func (b Backend) testOrphan(t *testing.T) {
	home := Home(t)
	stranger := b.Open(t, Home(t))
	crashed := cloud.New(cloud.Options{
		Driver: crashing{b.Driver(b.Settings, home)}, Settings: b.Settings, Home: home, Name: "other", Note: func(string, error) {},
	})
	others, orphan := Name(t, stranger), Name(t, crashed)
	Equal(t, crashed.Close() != nil && b.Running(orphan), true)
	Name(t, b.Open(t, home))
	b.AwaitStop(t, orphan)
	Equal(t, b.Running(others), true)
}

func (b Backend) testLargeFile(t *testing.T) {
	h := b.Open(t, Home(t))
	data := make([]byte, 3<<20)
	rand.Read(data)
	p, err := h.Start(t.Context(), host.Command{Args: []string{"cat"}})
	Must(t, err)
	output, _, code, err := host.Finish(t.Context(), p, string(data))
	Must(t, err)
	Equal(t, code == 0 && output == string(data), true)
}

// RunDropped tests that output is neither lost nor repeated when its connection drops.
func RunDropped(t *testing.T, b Backend, drop func()) {
	p, err := b.Open(t, Home(t)).Start(t.Context(), host.Command{Args: []string{"/bin/sh", "-c", "echo one; cat"}})
	Must(t, err)
	_, err = p.Stdout().Read(make([]byte, 4))
	Must(t, err)
	drop()
	output, _, _, err := host.Finish(t.Context(), p, "two")
	Must(t, err)
	Equal(t, output, "two")
}
