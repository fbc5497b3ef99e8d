package cloud

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
)

// hangUpGrace is how long a client may stay to pass on the end of its input.
const hangUpGrace = 5 * time.Second

// Client is a program on this machine that reaches sandboxes.
type Client struct {
	Path string // blank if it was not found
	Env  config.Env
}

// FindClient looks for the first of some programs on the PATH of env.
func FindClient(env config.Env, names ...string) Client {
	for _, name := range names {
		for _, dir := range filepath.SplitList(env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
				return Client{path, env}
			}
		}
	}
	return Client{Env: env}
}

func (c Client) start(ctx context.Context, args []string) (host.Process, error) {
	return local.New(c.Env.Pairs()).Start(ctx, host.Command{Args: slices.Concat([]string{c.Path}, args)})
}

// Run returns what the program printed, or what it said when it failed.
func (c Client) Run(ctx context.Context, input string, args ...string) (string, error) {
	process, err := c.start(ctx, args)
	if err != nil {
		return "", err
	}
	output, said, code, err := host.Finish(ctx, process, input)
	if ctx.Err() != nil {
		return "", fmt.Errorf("%s: %w", filepath.Base(c.Path), context.Cause(ctx))
	} else if code != 0 {
		return "", fmt.Errorf("%s: %s", filepath.Base(c.Path), strings.Join(strings.Fields(said[max(0, len(said)-1000):]), " "))
	}
	return strings.TrimSpace(output), err
}

// Exec returns a Sandbox.Exec, given the arguments that make the program run the rest in the
// sandbox, on its own three streams.
func (c Client) Exec(args ...string) func(context.Context, string) (host.Process, error) {
	return func(ctx context.Context, script string) (host.Process, error) {
		client, err := c.start(ctx, slices.Concat(args, framed("client", script)))
		if err != nil {
			return nil, err
		}
		p := &attached{client: client}
		if err := openPipes(&p.stderr); err != nil {
			_ = client.Kill()
			client.Close()
			return nil, err
		}
		p.receiver = newReceiver(map[byte]*os.File{'e': p.stderr.w})
		go func() {
			if !p.read(client.Stderr()) {
				p.lose(nil)
			}
		}()
		return p, nil
	}
}

// attached is a command that a client carries.
type attached struct {
	*receiver
	client host.Process
	stderr pipe
}

func (p *attached) Stdin() io.WriteCloser { return p.client.Stdin() }
func (p *attached) Stdout() io.Reader     { return p.client.Stdout() }
func (p *attached) Stderr() io.Reader     { return p.stderr.r }

func (p *attached) Kill() error {
	p.exit(killedCode, nil)
	return p.client.Kill()
}

func (p *attached) Close() error {
	p.stderr.r.Close()
	time.AfterFunc(hangUpGrace, func() { _ = p.client.Kill() })
	return p.client.Close()
}
