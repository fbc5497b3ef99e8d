package container

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"hermes/internal/host"
	"hermes/internal/host/warden"
)

// Start implements host.Host. A container that is gone is brought back first; once a command
// has been sent, it is never sent again.
func (h *Host) Start(ctx context.Context, command host.Command) (host.Process, error) {
	c, err := h.connect(ctx)
	if err == nil && c.warden.Ping() != nil {
		c, err = h.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	command.Env = slices.Concat(h.options.Forward, command.Env)
	return c.warden.Start(ctx, command)
}

// exec starts a command, and returns the engine's client.
//
// Each variable travels in the client's environment under a name of ours. So no value is on a
// command line, and none, such as PATH or DOCKER_HOST, means anything to the client.
func (h *Host) exec(ctx context.Context, id string, command host.Command) (host.Process, error) {
	client := host.Command{Args: []string{"exec", "--interactive", "--detach-keys", "ctrl-@,ctrl-],ctrl-@,ctrl-^,ctrl-_"}, PTY: command.PTY}
	if command.PTY {
		client.Args = append(client.Args, "--tty")
	}
	script := `for _h_name in ` + proxyVariables + `; do eval "[ -n \"\$$_h_name\" ]" || unset $_h_name; done; `
	for i, pair := range command.Env {
		name := "_h_pass" + strconv.Itoa(i)
		client.Args, client.Env = append(client.Args, "--env", name), append(client.Env, name+"="+pair)
		script += `export "$` + name + `"; unset ` + name + "; "
	}
	script += `cd "$0" || exit; unset OLDPWD; ` + warden.Announce + `; exec "$@"`
	client.Args = slices.Concat(client.Args, []string{id, "/bin/sh", "-c", script, cmp.Or(command.Dir, "/")}, command.Args)
	return h.engine.start(ctx, client)
}
