// Package realtest finds the real parts that tests drive.
package realtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program returns the path of a program that a test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Missing skips a test that lacks a real part, except in CI, where it fails.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Installed returns the path of something that scripts/test-deps.sh puts in its own folder.
func Installed(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("HOME"), ".cache", "hermes-dev", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path+" is not installed; scripts/test-deps.sh installs it")
	}
	return path
}
