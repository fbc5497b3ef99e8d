//go:build modal

// Command hermes-modal is how hermes reaches Modal; internal/host/cloud/modal describes its use.
// The build tag keeps Modal's SDK out of `go build ./...`, and out of the usual tests and linters.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	sdk "github.com/modal-labs/modal-client/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"hermes/internal/host/cloud/modal"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		if status.Code(err) == codes.Unauthenticated {
			err = fmt.Errorf("check MODAL_TOKEN_ID and MODAL_TOKEN_SECRET: %w", err)
		}
		fmt.Fprintf(os.Stderr, "\n%v\n", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	executes := len(args) > 2 && args[0] == "exec"
	if !executes && (len(args) != 1 || args[0] != "up" && args[0] != "stop") {
		return errors.New("hermes runs this program when terminal.backend is modal; it has no other use")
	}
	client, err := sdk.NewClientWithOptions(&sdk.ClientParams{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if executes {
		return execute(ctx, client, args[1], args[2:])
	}
	var request modal.Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	if args[0] == "stop" {
		return stop(ctx, client, request)
	}
	answer, err := up(ctx, client, request)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(answer)
}

// execute carries a command's streams until its output ends.
func execute(ctx context.Context, client *sdk.Client, id string, args []string) error {
	sandbox, err := client.Sandboxes.FromID(ctx, id, nil)
	if err != nil {
		return err
	}
	process, err := sandbox.Exec(ctx, args, nil)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(process.Stdin, os.Stdin) // the command may have ended
		process.Stdin.Close()
	}()
	ended := make(chan error)
	for to, from := range map[io.Writer]io.Reader{os.Stdout: process.Stdout, os.Stderr: process.Stderr} {
		go func() {
			_, err := io.Copy(to, from)
			ended <- err
		}()
	}
	if err := <-ended; err != nil {
		return err
	}
	return <-ended
}
