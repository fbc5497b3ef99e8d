package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"hermes/internal/config"
)

const previous = ".previous"

// Copy is the path of an installed hermes, with no link in it.
type Copy string

// This returns the copy that is running.
func This() (Copy, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return Copy(path), err
}

// Origin says how the copy was installed and how to upgrade it. If something else manages it, we must not.
func (c Copy) Origin(env config.Env) (advice string, managed bool) {
	path := string(c)
	dir := filepath.Dir(path)
	exists := func(name string) bool { _, err := os.Stat(name); return err == nil }
	switch {
	case dir == "/usr/bin":
		return path + " is from a system package. Install a newer .deb with apt, or a newer .rpm with dnf.", true
	case strings.HasPrefix(path, "/nix/store/") || strings.Contains(path, "/Cellar/"):
		return path + " is from Nix or Homebrew. Upgrade it with that.", true
	case dir == "/usr/local/bin" && (exists("/.dockerenv") || exists("/run/.containerenv")):
		return path + " is a part of a container image. Build or pull a newer image.", true
	case dir == cmp.Or(env["GOBIN"], filepath.Join(cmp.Or(env["GOPATH"], filepath.Join(env["HOME"], "go")), "bin")):
		return path + " was built by Go. In its checkout, run `git pull && make install`.", false
	case exists(filepath.Join(dir, "..", "go.mod")):
		return path + " was built in its checkout. Run `git pull && make build` there.", false
	}
	return path + " is from an archive or install.sh. Run install.sh again, or put a newer file in its place.", false
}

// files maps the names in an archive to where they are installed.
func (c Copy) files() (names, paths []string) {
	ending := map[bool]string{true: ".exe"}[runtime.GOOS == "windows"]
	names, paths = []string{"hermes" + ending}, []string{string(c)}
	helper := filepath.Join(filepath.Dir(string(c)), "hermes-modal"+ending)
	if _, err := os.Stat(helper); err == nil {
		names, paths = append(names, filepath.Base(helper)), append(paths, helper)
	}
	return names, paths
}

// Install puts a release in the copy's place, once that has shown that it runs here. The old one is kept.
func (c Copy) Install(ctx context.Context, release Release) error {
	names, paths := c.files()
	programs, err := release.programs(ctx, names)
	if err != nil {
		return err
	} else if programs[names[0]] == nil {
		return fmt.Errorf("%s holds no %s", release.file, names[0])
	}
	scratch, err := os.MkdirTemp(filepath.Dir(string(c)), ".hermes-update-")
	if err != nil {
		return fmt.Errorf("run this as a user who may replace %s: %w", c, err)
	}
	defer os.RemoveAll(scratch)
	for name, content := range programs {
		if err := writeProgram(filepath.Join(scratch, name), content); err != nil {
			return err
		}
	}
	trial, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if said, err := exec.CommandContext(trial, filepath.Join(scratch, names[0]), "--version").CombinedOutput(); err != nil {
		return fmt.Errorf("release %s does not run on this machine, so nothing was installed: %w: %.500s", release.Version, err, said)
	}
	for i, name := range names {
		if programs[name] != nil {
			err = errors.Join(err, swap(paths[i], filepath.Join(scratch, name)))
		}
	}
	return err
}

func writeProgram(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(0o755), file.Sync(), file.Close())
}

// RollBack trades the copy for the one before it.
func (c Copy) RollBack() error {
	if _, err := os.Stat(string(c) + previous); err != nil {
		return fmt.Errorf("no earlier version was kept: %w", err)
	}
	_, paths := c.files()
	for _, path := range paths {
		if err := swap(path, path+previous); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// swap moves with into path's place in one step, and keeps what was there.
func swap(path, with string) error {
	aside := path + ".aside"
	_ = os.Remove(aside) // of a run that was killed
	keep := os.Link
	if runtime.GOOS == "windows" { // a running program can be renamed there, but not replaced
		keep = os.Rename
	}
	if err := keep(path, aside); err != nil {
		return err
	}
	if err := os.Rename(with, path); err != nil {
		_, _ = os.Rename(aside, path), os.Remove(aside) // one of the two undoes keep
		return err
	}
	return os.Rename(aside, path+previous)
}
