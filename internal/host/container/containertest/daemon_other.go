//go:build !linux

package containertest

import "syscall"

const detach = 0

func daemonAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
