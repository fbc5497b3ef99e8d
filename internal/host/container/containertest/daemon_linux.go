package containertest

import "syscall"

const detach = syscall.MNT_DETACH

// daemonAttributes also stop the engine when a test panics or times out.
func daemonAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
