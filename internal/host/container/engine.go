package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/host"
	"hermes/internal/host/local"
)

// engine is the docker or podman program.
type engine struct {
	program string
	machine host.Host
}

func newEngine(program string, env []string) engine {
	return engine{program, local.New(append(slices.Clone(env), "DOCKER_CLI_HINTS=false"))}
}

func (e engine) isPodman() bool { return strings.Contains(filepath.Base(e.program), "podman") }

func (e engine) start(ctx context.Context, command host.Command) (host.Process, error) {
	command.Args = slices.Concat([]string{e.program}, command.Args)
	process, err := e.machine.Start(ctx, command)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("cannot run %s: %w; install Docker or Podman, or name its program in HERMES_DOCKER_BINARY", e.program, err)
	}
	return process, err
}

// refusal is what the program said when it failed.
type refusal string

func (r refusal) Error() string { return string(r) }

// says tells whether err is a refusal with one of some lower-case phrases in it.
func says(err error, phrases ...string) bool {
	said, ok := errors.AsType[refusal](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(string(said)), phrase) })
}

// run returns what a command printed.
func (e engine) run(ctx context.Context, args ...string) (string, error) {
	process, err := e.start(ctx, host.Command{Args: args})
	if err != nil {
		return "", err
	}
	output, said, code, err := host.Finish(ctx, process, "")
	if ctx.Err() != nil {
		return "", fmt.Errorf("%s %s: %w", e.program, args[0], context.Cause(ctx))
	} else if code != 0 {
		return "", refusal(e.program + " " + args[0] + ": " + strings.Join(strings.Fields(said), " "))
	}
	return strings.TrimSpace(output), err
}

// inspect describes one image or container.
func inspect[T any](ctx context.Context, e engine, kind, name string) (report T, _ error) {
	output, err := e.run(ctx, kind, "inspect", "--", name)
	if err != nil {
		return report, err
	}
	var reports []T
	if err := json.Unmarshal([]byte(output), &reports); err != nil || len(reports) != 1 {
		return report, errors.Join(fmt.Errorf("%s gave no description of the %s %s", e.program, kind, name), err)
	}
	return reports[0], nil
}

type image struct {
	ID, OS, Architecture string
	Config               struct{ User string }
}

// image pulls an image that the engine lacks. It is the first contact with the engine.
func (e engine) image(ctx context.Context, name string) (image, error) {
	quick, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	found, err := inspect[image](quick, e, "image", name)
	if says(err, "no such image", "image not known") {
		if _, err := e.run(ctx, "pull", "--quiet", "--", name); err != nil {
			return found, fmt.Errorf("the image %s is missing and cannot be pulled; check docker_image: %w", name, err)
		}
		return inspect[image](ctx, e, "image", name)
	}
	if says(err, "reference format") {
		err = fmt.Errorf("check docker_image: %w", err)
	} else if says(err, "") || errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the container engine does not answer; start it, and check DOCKER_HOST and that this user can run `%s info`: %w", e.program, err)
	}
	return found, err
}
