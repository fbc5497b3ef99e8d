package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardTypeahead(terminal *os.File) {
	_ = unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}

const getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA
