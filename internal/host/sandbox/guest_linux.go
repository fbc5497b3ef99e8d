package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Landlock does not cover a file's mode, owner, times or attributes. A guest is kept from those by
// seeing every mount but their own folders as read-only, which takes a mount namespace.

// apartSuffix ends the mode of a launcher that has one.
const apartSuffix = "-apart"

// launchApart runs the launcher again in namespaces of its own, if the kernel gives it any.
func launchApart(mode, policy string, args, env []string) (code int, started bool) {
	cmd := exec.Command(Self, slices.Concat([]string{launcherWord, mode + apartSuffix, policy}, args)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWIPC, Pdeathsig: unix.SIGKILL}
	if attr, uid, gid := cmd.SysProcAttr, os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN} // until dropPrivileges
	}
	if cmd.Start() != nil {
		return 0, false
	}
	// What a terminal sends is for the command. Ignoring it only now leaves the command's own handling alone.
	signal.Ignore(unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	return exitCodeOf(cmd), true
}

// freezeMounts makes every mount read-only, except at the writable folders.
func freezeMounts(writable []string) error {
	dir, err := unix.Getwd()
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	if err != nil {
		return errors.Join(errors.ErrUnsupported, err)
	}
	for _, name := range writable {
		err = errors.Join(err, unix.Mount(name, name, "", unix.MS_BIND, ""),
			unix.MountSetattr(unix.AT_FDCWD, name, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}))
	}
	return errors.Join(err, unix.Chdir(dir)) // it may be under a new mount
}

// confineGuest keeps a guest from the metadata of others' files. Without a namespace, that takes
// refusing every change of metadata, also in their own folder.
func confineGuest(apart bool, writable []string) error {
	err := errors.ErrUnsupported
	if apart {
		err = freezeMounts(writable)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return refuseMetadata()
	}
	return err
}
