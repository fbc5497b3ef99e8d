//go:build unix

package local

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"hermes/internal/host"
)

func (files) OpenFile(name string, flag int, perm fs.FileMode) (host.File, error) {
	file, err := os.OpenFile(name, flag|unix.O_NONBLOCK|unix.O_NOCTTY, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (files) Trace(name string) (resolved string, links []string, _ error) {
	return host.Trace(name, func(next, _ string) (string, error) {
		target, err := os.Readlink(next)
		if err == nil || errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrNotExist) {
			return target, nil
		}
		return "", &fs.PathError{Op: "resolve", Path: name, Err: errors.Unwrap(err)}
	})
}

func (files) Inode(name string) (host.Inode, error) {
	var stat unix.Stat_t
	if err := unix.Stat(name, &stat); err != nil {
		return host.Inode{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return host.Inode{UID: int(stat.Uid), GID: int(stat.Gid), Irreplaceable: stat.Nlink > 1 || hasAttributes(name)}, nil
}

// hasAttributes overlooks the labels that the system gives to every new file.
func hasAttributes(name string) bool {
	list := make([]byte, 1024)
	n, err := unix.Listxattr(name, list)
	if err != nil {
		return err == unix.ERANGE
	}
	for attribute := range strings.SplitSeq(string(list[:n]), "\x00") {
		if attribute != "" && attribute != "security.selinux" && attribute != "com.apple.provenance" {
			return true
		}
	}
	return false
}
