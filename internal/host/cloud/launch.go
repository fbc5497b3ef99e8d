package cloud

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"hermes/internal/host"
	"hermes/internal/host/warden"
)

// exec is a warden.Exec. The command travels on standard input, so that its size does not matter
// to a service, and its variables are on no command line.
func (c *connection) exec(ctx context.Context, command host.Command) (host.Process, error) {
	script := launchScript(command)
	p, err := c.Exec(ctx, fmt.Sprintf(`eval "$(head -c %d)"`, len(script)))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(c.life, func() { p.Close() })
	go func() { _, _ = io.WriteString(p.Stdin(), script) }() // the warden sees if it failed
	return launched{p, command.PTY, stop}, nil
}

// launchScript is in braces, which keep one that was cut short from running at all.
func launchScript(command host.Command) string {
	var script, run strings.Builder
	script.WriteString("{ cd " + host.Quote(cmp.Or(command.Dir, "/")) + " || exit; unset OLDPWD; ")
	for _, pair := range command.Env {
		script.WriteString("export " + host.Quote(pair) + "; ")
	}
	run.WriteString(warden.Announce + "; exec")
	for _, arg := range command.Args {
		run.WriteString(" " + host.Quote(arg))
	}
	if !command.PTY {
		return script.String() + run.String() + "\n}"
	}
	const need = `command -v script >/dev/null || { echo 'a terminal takes the program script, of util-linux, in the image' >&2; exit 1; }; `
	return script.String() + need + "SHELL=/bin/sh exec script -qec " + host.Quote("stty rows 40 cols 160; "+run.String()) + " /dev/null\n}"
}

type launched struct {
	host.Process
	pty    bool
	forget func() bool
}

func (l launched) Stdin() io.WriteCloser {
	if l.pty {
		return keyboard{l.Process.Stdin()}
	}
	return l.Process.Stdin()
}

func (l launched) Close() error {
	l.forget()
	return l.Process.Close()
}

type keyboard struct{ io.Writer }

// Close types Ctrl-D twice: after an unfinished line, the first one only sends that line.
func (k keyboard) Close() error {
	_, err := io.WriteString(k, "\x04\x04")
	return err
}
