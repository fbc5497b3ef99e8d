// Command hermes is a self-hosted AI agent for people who run servers.
package main

import (
	"context"
	"os"

	"hermes/internal/host/sandbox"
	"hermes/internal/surface/cli"
)

func main() {
	sandbox.Main(os.Args[1:], os.Environ())
	os.Exit(cli.Main(context.Background(), cli.Process{
		Args: os.Args[1:], Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}
