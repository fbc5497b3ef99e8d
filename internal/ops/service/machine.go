package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/config"
)

// Machine is where units go, and whom they run as.
type Machine struct {
	Launchd bool
	System  bool   // started at boot by the system's manager, not by the user's
	User    string // whom a system unit runs as
	UID     int    // of this process
	// Env is this process's, except that HOME is that of the unit's user.
	Env     config.Env
	Program string // the hermes that units start
	Root    string // holds etc/ and Library/
}

// Here describes this machine. A system unit runs as runAs, else as the user who called sudo, else as the caller.
func Here(env config.Env, system bool, runAs string) (Machine, error) {
	m := Machine{Launchd: runtime.GOOS == "darwin", System: system, UID: os.Geteuid(), Env: maps.Clone(env), Root: "/"}
	var err error
	if m.Program, err = program(); err != nil || !system {
		return m, err
	}
	account, err := user.LookupId(strconv.Itoa(m.UID))
	if name := cmp.Or(runAs, env["SUDO_USER"]); name != "" {
		account, err = user.Lookup(name)
	}
	if err != nil {
		return m, fmt.Errorf("find the user to run as: %w; name one from /etc/passwd with --run-as-user", err)
	}
	if m.User = account.Username; account.Uid != strconv.Itoa(m.UID) {
		m.Env["HOME"] = account.HomeDir
	} else if runAs == "" && m.UID == 0 {
		m.User = "" // root must be named
	}
	return m, nil
}

// program prefers the name on PATH, as a package manager's link outlives the version it points at.
func program() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if onPath, err := exec.LookPath("hermes"); err == nil && filepath.IsAbs(onPath) {
		found, _ := os.Stat(onPath)
		if running, _ := os.Stat(path); os.SameFile(found, running) {
			return onPath, nil
		}
	}
	return path, nil
}

// mayInstall refuses a system unit that would fail halfway, or give the agent root by accident.
func (m Machine) mayInstall() error {
	switch {
	case runtime.GOOS == "windows":
		return errors.New("a service needs systemd or launchd, which Windows lacks; run the command in a terminal or from Task Scheduler, or run Hermes in WSL")
	case m.System && m.UID != 0:
		return errors.New("a system service needs root; run this with sudo")
	case m.System && m.User == "":
		return errors.New("the agent's commands would run as root; name a user with --run-as-user, which may be root")
	}
	return nil
}

// searchPath is PATH without what depends on the working directory.
func (m Machine) searchPath() string {
	dirs := slices.DeleteFunc(filepath.SplitList(m.Env["PATH"]), func(dir string) bool { return !filepath.IsAbs(dir) })
	return cmp.Or(strings.Join(dirs, ":"), "/usr/local/bin:/usr/bin:/bin")
}

func (m Machine) run(ctx context.Context, name string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, name, args...)
	// su and sudo leave out the variable by which systemctl finds the user's manager.
	command.Env = append([]string{"XDG_RUNTIME_DIR=/run/user/" + strconv.Itoa(m.UID)}, m.Env.Pairs()...)
	output, err := command.CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		return text, fmt.Errorf("%s %s: %s", name, strings.Join(args, " "), cmp.Or(text, err.Error()))
	}
	return text, nil
}
