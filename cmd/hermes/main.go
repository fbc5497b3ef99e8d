// Command hermes is a self-hosted AI agent for people who run servers.
package main

import (
	"context"
	"os"
	"path/filepath"

	"hermes/internal/host/sandbox"
	"hermes/internal/surface/cli"
	"hermes/internal/tool/fetch/extract"
)

func main() {
	sandbox.Main(os.Args[1:], os.Environ())
	args := os.Args[1:]
	extract.Main(args)
	switch filepath.Base(os.Args[0]) {
	case "hermes-acp":
		args = append([]string{"acp"}, args...)
	case "hermes-webui":
		if len(args) == 0 || args[0] != "dashboard" { // as its service and a restart spell it
			args = append([]string{"dashboard"}, args...)
		}
	}
	os.Exit(cli.Main(context.Background(), cli.Process{
		Args: args, Env: posixNames(os.Environ()), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}
