package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// auditArch is 0 for the processors that have socketcall, whose arguments a filter cannot
// see, or that are big-endian.
func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	case "arm":
		return unix.AUDIT_ARCH_ARM
	case "riscv64":
		return unix.AUDIT_ARCH_RISCV64
	case "loong64":
		return unix.AUDIT_ARCH_LOONGARCH64
	}
	return 0
}

// refuseSockets refuses all sockets, or else the Unix ones, where Landlock cannot keep a command from
// Docker's. Connected pairs stay, except of datagrams, which can be sent to any address.
func refuseSockets(all bool) error {
	if auditArch() == 0 {
		return fmt.Errorf("on %s, seccomp cannot refuse sockets, and Landlock refuses only Unix ones, from ABI %d", runtime.GOARCH, abiUnixSockets)
	}
	const (
		number, arch, family, kind = 0, 4, 16, 24 // offsets in seccomp_data
		x32Calls                   = 0x40000000
		kindMask                   = 0xf
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skipIf := func(value uint32, equal, other uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: equal, Jf: other}
	}
	var (
		allow   = unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
		refuse  = unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
		unknown = unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
		kill    = unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_KILL_PROCESS}
	)
	otherSockets := allow
	if all {
		otherSockets = refuse
	}
	filter := []unix.SockFilter{
		// The 32-bit tables number their calls otherwise.
		load(arch), skipIf(auditArch(), 1, 0), kill,
		load(number), {Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: x32Calls, Jf: 1}, unknown,
		// A ring makes sockets without a system call. Programs do without one.
		skipIf(unix.SYS_IO_URING_SETUP, 0, 1), unknown,
		skipIf(unix.SYS_SOCKET, 0, 4), load(family), skipIf(unix.AF_UNIX, 0, 1), refuse, otherSockets,
		skipIf(unix.SYS_SOCKETPAIR, 0, 5), load(kind), {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: kindMask},
		skipIf(unix.SOCK_STREAM, 2, 0), skipIf(unix.SOCK_SEQPACKET, 1, 0), refuse,
		allow,
	}
	return install(filter)
}

// refuseMetadata refuses to change the mode, owner, times or attributes of any file. It relies on
// refuseSockets for io_uring and the 32-bit tables.
func refuseMetadata() error {
	calls, known := olderMetadataCalls()
	if !known {
		return fmt.Errorf("on %s, a member's sandbox needs user namespaces", runtime.GOARCH)
	}
	const fileSetattr = 469 // the same on every processor
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range append(calls, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR,
		unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT, fileSetattr) {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	return install(append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}))
}

func install(filter []unix.SockFilter) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without the flag, older kernels slow the process down to guard it against speculation.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return nil
}
