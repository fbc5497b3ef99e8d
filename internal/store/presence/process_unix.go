//go:build unix

package presence

import (
	"fmt"
	"syscall"
)

// RestartSignal has a holder drain and start again.
const RestartSignal = syscall.SIGUSR1

// A holder describes itself in the lock's own file.
const recordSuffix = ""

// Signal sends the holder SIGTERM or RestartSignal.
func (h Holder) Signal(signal syscall.Signal) error {
	if err := syscall.Kill(h.PID, signal); err != nil {
		return fmt.Errorf("signal process %d: %w", h.PID, err)
	}
	return nil
}
