package presence

import (
	"fmt"
	"syscall"
)

// RestartSignal never arrives on Windows.
const RestartSignal = syscall.Signal(30)

// A locked file cannot be read here, so a holder describes itself beside it.
const recordSuffix = ".json"

// Signal refuses: Windows could only kill the holder, with its turns unfinished.
func (h Holder) Signal(syscall.Signal) error {
	return fmt.Errorf("on Windows, process %d cannot be told to stop or restart; press Ctrl-C where it runs, or run Hermes in WSL", h.PID)
}
