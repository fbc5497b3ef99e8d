package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func hideProcess() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

func launch(mode, argument string, args, env []string) int {
	switch {
	case mode == modeServe:
		return serve(argument, env)
	case mode == modeJoin && len(args) >= 2:
		return join(argument, args[0], args[1:], env)
	}
	// Only this thread is confined, and exec leaves no other.
	runtime.LockOSThread()
	var p policy
	var a answer
	err := json.Unmarshal([]byte(argument), &p)
	if err == nil && p.Guest && !p.NoNamespaces && !strings.HasSuffix(mode, apartSuffix) {
		if code, started := launchApart(mode, argument, args, env); started {
			return code
		}
	}
	mode, apart := strings.CutSuffix(mode, apartSuffix)
	if err == nil {
		args, env, err = prepare(mode, apart, p, args, env, &a)
	}
	if err != nil {
		a.Problem = err.Error()
	}
	if a.send(); err != nil {
		return exitCannotRun
	}
	if mode == modeCheck {
		return 0
	}
	program, err := exec.LookPath(args[0])
	if err == nil {
		err = unix.Exec(program, args, env)
	}
	return cannotRun(os.Stderr, err)
}

// prepare confines the thread, and returns what it is to run.
func prepare(mode string, apart bool, p policy, args, env []string, a *answer) (_, _ []string, err error) {
	if a.ABI, err = landlockABI(p.MaxABI); err != nil {
		return nil, nil, err
	}
	// A descriptor that Hermes itself inherited would be a way out.
	if err := unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, nil, fmt.Errorf("close inherited files: %w", err)
	}
	switch {
	case mode == modeKeep:
		var listener int
		if listener, a.Address, err = listen(); err != nil {
			return nil, nil, err
		}
		args = []string{Self, launcherWord, modeServe, strconv.Itoa(listener)}
	case mode != modeCheck && (mode != modeRun || len(args) == 0):
		return nil, nil, fmt.Errorf("the launcher has no mode %q with %d arguments", mode, len(args))
	}
	rules, err := newRuleset(a.ABI)
	if err != nil {
		return nil, nil, err
	}
	if env, err = grant(rules, p, env); err != nil {
		return nil, nil, err
	}
	if p.Guest {
		if err := confineGuest(apart, rules.writable); err != nil {
			return nil, nil, err
		}
	}
	if err := dropPrivileges(); err != nil {
		return nil, nil, err
	}
	if a.ABI < abiUnixSockets || p.Guest {
		if err := refuseSockets(p.Guest); err != nil {
			return nil, nil, err
		}
	}
	return args, env, rules.enforce()
}

// dropPrivileges leaves root its say over files, users and low ports, all still under Landlock.
// The rest would undo the limits: modules, raw memory and disks, mounts, others' processes.
func dropPrivileges() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
		1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE
	// With this set, exec gives back no capability, not even to root.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var had, left [2]unix.CapUserData
	err := unix.Capget(&header, &had[0])
	if err == nil {
		left[0] = unix.CapUserData{Effective: had[0].Effective & kept, Permitted: had[0].Permitted & kept}
		err = unix.Capset(&header, &left[0])
	}
	if err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

// cannotRun reports a program that did not start, as a shell would.
func cannotRun(stderr *os.File, err error) int {
	fmt.Fprintln(stderr, "hermes sandbox:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}

// openExact opens a resolved path, and fails if any part of it has since become a symlink.
func openExact(name string, flag int, perm fs.FileMode) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	if flag&os.O_CREATE != 0 {
		how.Mode = uint64(perm.Perm())
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &how)
	if errors.Is(err, unix.ENOSYS) { // before Linux 5.6, where no confined command runs that could swap a part
		fd, err = unix.Open(name, flag|unix.O_CLOEXEC|unix.O_NOFOLLOW, uint32(how.Mode))
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
