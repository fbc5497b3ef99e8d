package host

import (
	"context"
	"errors"
	"io"
)

// Finish gives a process its whole input, reads all that it prints, and closes it. The end of ctx kills it.
func Finish(ctx context.Context, process Process, input string) (stdout, stderr string, code int, _ error) {
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Kill(); process.Close() })()
	go func() {
		_, _ = io.WriteString(process.Stdin(), input) // the exit code tells if that mattered
		process.Stdin().Close()
	}()
	complaints := make(chan []byte, 1)
	go func() {
		said, _ := io.ReadAll(process.Stderr())
		complaints <- said
	}()
	output, readErr := io.ReadAll(process.Stdout())
	said := <-complaints
	code, err := process.Wait()
	return string(output), string(said), code, errors.Join(err, readErr)
}
