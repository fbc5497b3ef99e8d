package presence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/gofrs/flock"

	"hermes/internal/config"
)

// PythonGateway returns an error if the Python Hermes's gateway serves a profile. Beside ours, it
// would take the bots' messages, and run each job a second time.
func PythonGateway(home config.Home) error {
	var record struct {
		PID  int
		Argv []string // ours has none
	}
	if data, _ := os.ReadFile(GatewayLock(home)); json.Unmarshal(data, &record) != nil || record.Argv == nil {
		return nil
	}
	lock := flock.New(home.Path("gateway.lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, noLock := lock.TryRLock()
	if noLock != nil { // its first releases had only the process id
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", record.PID))
		free = !bytes.Contains(command, []byte("python")) || !bytes.Contains(command, []byte("gateway"))
	}
	if free {
		return nil
	}
	return fmt.Errorf("the Python Hermes's gateway serves profile %s, as process %d; stop that first (`hermes migrate` replaces its service)", home.Profile, record.PID)
}
