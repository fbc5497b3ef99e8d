package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPipedBytes = 4 << 20 // about a million tokens

// withPipedInput attaches standard input to the task, unless it is a terminal.
func (a *app) withPipedInput(task string) (text, attached string, err error) {
	var piped []byte
	if !isTerminal(a.stdin) {
		reminder := time.AfterFunc(3*time.Second, func() {
			fmt.Fprintln(a.stderr, "hermes: waiting for standard input to end; add </dev/null if there is none")
		})
		piped, err = readText(a.stdin, maxPipedBytes)
		reminder.Stop()
		if err != nil {
			return "", "", fmt.Errorf("standard input: %w; save it to a file and name that in the task", err)
		}
	}
	task, attached = strings.TrimSpace(task), strings.TrimRight(string(piped), "\r\n")
	switch blank := strings.TrimSpace(attached) == ""; {
	case task == "" && blank:
		return "", "", usageErrorf("the task is empty")
	case blank:
		return task, "", nil
	case task == "" || task == "-":
		return "", attached, nil
	}
	return task, "<stdin>\n" + attached + "\n</stdin>", nil
}

func readText(r io.Reader, limit int) ([]byte, error) {
	return readAtMost(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), limit)
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	return data, err
}
