package tool

import (
	"context"

	"hermes/internal/host"
)

// Locate returns the effect of reading a file on the caller's host, for a tool that is not one of the file tools.
func (e *Env) Locate(ctx context.Context, name string) (Effect, error) {
	if !e.tools.Has("file") && !e.tools.Has("terminal") && !e.tools.Has("code_execution") {
		return Effect{}, Blocked{Rule: "toolset-off", Reason: "no tool that reads files is switched on here"}
	}
	facts, err := e.Shell.Host().Facts(ctx)
	if err != nil {
		return Effect{}, err
	}
	files, err := e.Shell.Host().Files(ctx)
	if err != nil {
		return Effect{}, err
	}
	target, err := files.Resolve(host.Join(facts, e.Shell.Dir(), name))
	return Effect{Kind: Read, Target: target}, err
}

// ReadFile reads what Locate found, once the gate has admitted that.
func (e *Env) ReadFile(ctx context.Context, located Effect, limit int64) ([]byte, error) {
	files, err := e.Shell.Host().Files(ctx)
	if err != nil {
		return nil, err
	}
	return host.ReadFile(files, located.Target, limit)
}
