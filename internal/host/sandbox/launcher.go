package sandbox

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// launcherWord is the first argument of a launcher. The second is one of the modes.
const launcherWord = "__sandbox"

const (
	modeCheck = "check" // POLICY: confine, answer and exit
	modeRun   = "run"   // POLICY ARGS: confine, answer and become ARGS
	modeKeep  = "keep"  // POLICY: confine, answer and become the keeper
	modeServe = "serve" // LISTENER: the keeper, once confined
	modeJoin  = "join"  // ADDRESS NAMES ARGS: have the keeper run ARGS on our streams, with the variables NAMES
)

// abiTruncate is the oldest Landlock that will do, that of Linux 6.2.
const abiTruncate = 3

const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// policy is what a launcher is told.
type policy struct {
	Limits
	Home string // the user's real one
}

// answer is the launcher's word on its standard output, before anything runs.
type answer struct {
	Enforcement
	Address string `json:"address,omitempty"` // the keeper's
}

func (a answer) send() {
	encoded, _ := json.Marshal(a) // only strings and numbers
	fmt.Fprintf(os.Stdout, "\x00%s %s\x00", launcherWord, encoded)
}

// readAnswer skips what a login prints first.
func readAnswer(stdout *bufio.Reader) (a answer, err error) {
	for {
		text, err := stdout.ReadString(0)
		if err != nil {
			return a, err
		}
		if encoded, ours := strings.CutPrefix(text[:len(text)-1], launcherWord); ours {
			return a, json.Unmarshal([]byte(encoded), &a)
		}
	}
}

// Main comes first in main. In a launcher it does not return. In any other process it hides
// the environment and memory from the user's other processes, such as a plain shell.
func Main(args, env []string) {
	if len(args) >= 3 && args[0] == launcherWord {
		os.Exit(launch(args[1], args[2], args[3:], env))
	}
	hideProcess()
}
