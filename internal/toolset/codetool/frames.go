package codetool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"hermes/internal/host/shell"
)

const maxFrame = 64 << 20

// readFrames follows the runner's output until it gives the script's exit code.
func readFrames(output io.Reader, stdout, stderr io.Writer, call func([]byte)) (int, error) {
	in := bufio.NewReaderSize(output, 64<<10)
	for line := ""; line != "hermes-script 0\n"; { // past what a login prints
		var err error
		if line, err = in.ReadString('\n'); err != nil {
			return 0, err
		}
	}
	for total := 0; total < shell.DefaultFloodLimit; {
		header, err := in.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		kind, number, _ := strings.Cut(strings.TrimSpace(string(header)), " ")
		size, err := strconv.Atoi(number)
		if err != nil || size < 0 || size > maxFrame {
			return 0, fmt.Errorf("it sent a call that is malformed or over %d MiB", maxFrame>>20)
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(in, data); err != nil {
			return 0, err
		}
		switch total += size; kind {
		case "out":
			_, _ = stdout.Write(data)
		case "err":
			_, _ = stderr.Write(data)
		case "call":
			call(data)
		case "exit":
			return strconv.Atoi(string(data))
		}
	}
	return 0, errors.New("it printed over 1 GiB")
}
