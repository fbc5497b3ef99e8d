package sandbox

import "golang.org/x/sys/unix"

func olderMetadataCalls() ([]uint32, bool) {
	return []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}, true
}
