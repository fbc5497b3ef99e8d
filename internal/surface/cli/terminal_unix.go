//go:build unix

package cli

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func hideTyping(file *os.File) (restore func(), _ error) {
	before, err := unix.IoctlGetTermios(int(file.Fd()), getTermios)
	if err != nil {
		return nil, err
	}
	hidden := *before
	hidden.Lflag = hidden.Lflag&^unix.ECHO | unix.ECHONL
	return func() { _ = unix.IoctlSetTermios(int(file.Fd()), setTermios, before) }, unix.IoctlSetTermios(int(file.Fd()), setTermios, &hidden)
}

// detached makes a child that outlives Ctrl-C.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
