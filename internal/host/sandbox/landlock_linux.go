package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what we use.
const (
	abiDevices     = 5
	abiScopes      = 6
	abiUnixSockets = 9
)

type access uint64

const (
	accessList   access = unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessRead   access = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	accessDevice access = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	accessSocket access = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// accessWrite leaves out making devices: root could make one for the disk.
	accessWrite = accessRead | accessDevice | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER
)

func landlockABI(most int) (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("the kernel offers no Landlock (%w); it needs Linux 6.2 or later with landlock in its lsm= list", errno)
	}
	abi := int(version)
	if most > 0 {
		abi = min(abi, most)
	}
	if abi < abiTruncate {
		return abi, fmt.Errorf("the kernel's Landlock (ABI %d) cannot stop a file from being emptied; that needs Linux 6.2 or later", abi)
	}
	return abi, nil
}

// ruleset refuses every access that the kernel knows of, except what is added to it.
type ruleset struct {
	fd       uintptr
	handled  access
	writable []string
	err      error // the first rule that the kernel did not take
}

func newRuleset(abi int) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1} // every right up to that one
	if abi >= abiDevices {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("make the Landlock rules: %w", errno)
	}
	return &ruleset{fd: fd, handled: access(attr.Handled_access_fs)}, nil
}

// add opens up a resolved path. One that cannot be found stays closed.
func (r *ruleset) add(name string, allowed access) {
	if file, err := openExact(name, unix.O_PATH, 0); err == nil {
		if r.addFile(file, allowed); allowed&accessWrite == accessWrite {
			r.writable = append(r.writable, name)
		}
		file.Close()
	}
}

func (r *ruleset) addFile(file *os.File, allowed access) {
	info, err := file.Stat()
	if err == nil {
		if info.Mode()&fs.ModeSocket != 0 && allowed == accessWrite { // named by itself, so meant to be used
			allowed |= accessSocket
		}
		if !info.IsDir() {
			allowed &= accessDevice | accessSocket | unix.LANDLOCK_ACCESS_FS_EXECUTE
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: uint64(allowed & r.handled), Parent_fd: int32(file.Fd())}
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			err = errno
		}
	}
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("add a Landlock rule for %s: %w", file.Name(), err)
	}
}

// enforce confines the calling thread.
func (r *ruleset) enforce() error {
	if r.err != nil {
		return r.err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return fmt.Errorf("apply the Landlock rules: %w", errno)
	}
	return nil
}
