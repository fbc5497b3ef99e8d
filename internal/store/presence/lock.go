// Package presence is how the long-running processes make themselves known to the others: a lock that
// names its holder, and what a gateway says of itself.
package presence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Holder is the process that has a lock, as it describes itself in the lock's file.
type Holder struct {
	PID      int      `json:"pid"`
	Kind     string   `json:"kind"`
	Profiles []string `json:"profiles"`
	Home     string   `json:"home"`
	Address  string   `json:"address,omitempty"` // of a dashboard
}

func (h Holder) String() string {
	return fmt.Sprintf("profile %s (%s, process %d)", strings.Join(h.Profiles, ", "), h.Home, h.PID)
}

// HolderOf returns who has the lock at path, if anyone. The kernel lifts a lock whose holder dies.
func HolderOf(path string) (holder Holder, held bool) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return holder, false
	}
	// It writes its name a moment after it takes the lock.
	for tries := 0; holder.PID == 0 && tries < 20; tries++ {
		if data, _ := os.ReadFile(path + recordSuffix); json.Unmarshal(data, &holder) != nil {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return holder, true
}

// Claim takes the lock at path, or else returns who has it.
func Claim(path string, self Holder) (*flock.Flock, Holder, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, Holder{}, err
	}
	for lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR)); ; time.Sleep(time.Millisecond) {
		if got, err := lock.TryLock(); err != nil {
			return nil, Holder{}, err
		} else if got {
			self.PID, self.Kind = os.Getpid(), cmp.Or(self.Kind, "hermes-gateway")
			data, _ := json.Marshal(self)                    // only strings and a number
			_ = os.WriteFile(path+recordSuffix, data, 0o600) // on a full disk the lock holds even so
			return lock, self, nil
		}
		if holder, held := HolderOf(path); held { // or else somebody was only looking
			return nil, holder, nil
		}
	}
}

// Release gives a lock up.
func Release(lock *flock.Flock) {
	_ = os.Truncate(lock.Path()+recordSuffix, 0) // a name without a lock misleads nobody
	_ = lock.Close()
}
