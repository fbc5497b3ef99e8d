package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardTypeahead(terminal *os.File) {
	_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}

const getTermios, setTermios = unix.TCGETS, unix.TCSETS
