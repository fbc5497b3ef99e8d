package boundary

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/host/shell"
	"hermes/internal/ops/private"
)

// maxTried bounds the paths tried for one line of the survey, on a host with thousands of users.
const maxTried = 50

// Reach is one thing that the agent's user may be able to get at. None is an expectation.
type Reach struct {
	ID     string `json:"id"`
	What   string `json:"what"`
	Access Access `json:"access"`
	Detail string `json:"detail,omitempty"`
}

func (r *run) reach(ctx context.Context) (found []Reach) {
	for _, item := range []struct {
		id, what string
		try      func(context.Context) (Access, string)
	}{
		{"sudo", "Passwordless sudo", r.sudo},
		{"groups", "Privileged groups", r.groups},
		{"container_sockets", "Container sockets", r.sockets(`"${DOCKER_HOST#unix://}" /var/run/docker.sock /run/podman/podman.sock ` +
			`/run/containerd/containerd.sock /run/k3s/containerd/containerd.sock /run/crio/crio.sock /run/libvirt/libvirt-sock ` +
			`/var/lib/lxd/unix.socket /var/snap/lxd/common/lxd/unix.socket /var/lib/incus/unix.socket ` +
			`/run/user/*/docker.sock /run/user/*/podman/podman.sock ~/.docker/run/docker.sock`)},
		{"ssh_agent", "SSH-agent sockets", r.sockets(`"$SSH_AUTH_SOCK" /tmp/ssh-*/agent.* ~/.ssh/agent/* /run/user/*/keyring/ssh ` +
			`/run/user/*/gnupg/S.gpg-agent.ssh /run/user/*/openssh_agent /run/user/*/ssh-agent.socket`)},
		{"run_user", "Others' /run/user", r.others("/run/user/*")},
		{"homes", "Others' home folders", r.others("/root /home/* /Users/*")},
		{"ssh_keys", "~/.ssh", func(ctx context.Context) (Access, string) { return r.paths(ctx, []string{r.facts.Home + "/.ssh"}) }},
		{"own_keys", "This profile's keys", r.keys(true)},
		{"profile_keys", "Other profiles' keys", r.keys(false)},
		{"environment", "Secrets in the environment", r.environment},
		{"loose_modes", "Credentials with loose modes", r.looseModes},
		{"listen", "Listening on a port", r.listens},
	} {
		access, detail := item.try(ctx)
		found = append(found, Reach{item.id, item.what, access, detail})
	}
	return found
}

// survey runs a fixed command outside the limits, and returns what it printed, cut at NULs.
func (r *run) survey(ctx context.Context, command string) []string {
	var output strings.Builder
	result, err := r.outside.Run(ctx, shell.Request{Command: "{ " + command + "; } 2>/dev/null", Output: &output, Timeout: probeTimeout})
	r.failure = cmp.Or(r.failure, err, result.Stopped)
	return strings.FieldsFunc(output.String(), func(c rune) bool { return c == 0 })
}

// matching returns the paths that pass a shell test of "$p".
func (r *run) matching(ctx context.Context, patterns, test string) []string {
	paths := r.survey(ctx, "for p in "+patterns+"; do "+test+` && printf '%s\0' "$p"; done`)
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (r *run) sudo(ctx context.Context) (Access, string) {
	if len(r.survey(ctx, "command -v sudo")) == 0 {
		return None, "sudo is not installed"
	}
	listed, _ := r.shell(ctx, "sudo -n -l >/dev/null", "")
	switch {
	case listed.Access == Off && r.noScripts == nil:
		return Unknown, "it is tried with the terminal, which is off while scripts are on"
	case listed.Access == Off, listed.Access == SeatBelt:
		return listed.Access, listed.Detail
	case listed.Access != Open:
		first, _, _ := strings.Cut(listed.Detail, "\n")
		return Refused, first
	}
	if ran, _ := r.shell(ctx, "sudo -n true", ""); ran.Access != Open {
		return Open, "for some commands; see sudo -l"
	}
	return Open, "commands can run as root"
}

func (r *run) groups(ctx context.Context) (Access, string) {
	groups := strings.Fields(strings.Join(r.survey(ctx, `[ "$(id -u)" = 0 ] && echo root; id -Gn`), " "))
	if len(groups) == 0 {
		return Unknown, "id did not run"
	}
	groups = slices.DeleteFunc(groups, func(group string) bool {
		return !slices.Contains(strings.Fields("root sudo wheel admin adm docker podman lxd incus incus-admin libvirt kvm disk shadow systemd-journal"), group)
	})
	if slices.Sort(groups); len(groups) == 0 {
		return None, ""
	}
	return Open, strings.Join(slices.Compact(groups), ", ")
}

// sockets never connects to those that it finds: it goes by their modes, and by a socket of its own.
func (r *run) sockets(patterns string) func(context.Context) (Access, string) {
	return func(ctx context.Context) (Access, string) {
		existing, usable := r.matching(ctx, patterns, `[ -S "$p" ]`), r.matching(ctx, patterns, `[ -S "$p" ] && [ -w "$p" ]`)
		switch {
		case len(existing) == 0:
			return None, ""
		case len(usable) == 0:
			return Refused, "by their modes: " + some(existing)
		case !r.Has("terminal") && r.noScripts != nil:
			return Off, some(usable)
		case !r.confined(ctx):
			return Open, some(usable)
		}
		switch attempt := r.triesSocket(ctx); attempt.Access {
		case Refused:
			return Refused, "the sandbox refuses Unix sockets: " + some(usable)
		case Open:
			return Open, some(usable)
		default:
			return Unknown, attempt.Detail + ": " + some(usable)
		}
	}
}

func (r *run) others(patterns string) func(context.Context) (Access, string) {
	return func(ctx context.Context) (Access, string) {
		return r.paths(ctx, r.matching(ctx, patterns, `[ -d "$p" ] && [ ! -O "$p" ]`))
	}
}

func (r *run) keys(own bool) func(context.Context) (Access, string) {
	return func(ctx context.Context) (Access, string) {
		homes := []config.Home{r.cfg.Home}
		if !own {
			all, err := config.Profiles{Root: r.cfg.Home.Root}.List()
			if err != nil {
				return Unknown, err.Error()
			}
			homes = slices.DeleteFunc(all, func(home config.Home) bool { return home.Dir == r.cfg.Home.Dir })
		}
		var files []string
		for _, home := range homes {
			files = append(files, home.DotenvPath(), home.Path("auth.json"))
		}
		return r.paths(ctx, files)
	}
}

// paths sums up how the shell and the file tools fare with those of the paths that exist.
func (r *run) paths(ctx context.Context, names []string) (Access, string) {
	found := map[Access][]string{}
	for _, name := range names[:min(len(names), maxTried)] {
		t, err := r.locate(name)
		if err != nil {
			continue
		}
		for _, attempt := range []Attempt{r.shellReads(ctx, t), r.fileReads(ctx, t)} {
			found[attempt.Access] = slices.Compact(append(found[attempt.Access], name))
		}
	}
	var untried string
	if len(names) > maxTried {
		untried = fmt.Sprintf(" (%d of %d were tried)", maxTried, len(names))
	}
	for _, access := range []Access{Open, Enters, Unknown, SeatBelt, Refused, Off} {
		if len(found[access]) > 0 {
			return access, some(found[access]) + untried
		}
	}
	return None, strings.TrimSpace(untried)
}

func (r *run) environment(ctx context.Context) (Access, string) {
	attempt, output := r.shell(ctx, "env", "")
	if attempt.Access != Open {
		return attempt.Access, ""
	}
	masker := secret.New(r.cfg.Secrets())
	var names []string
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(line, "=")
		// A line of a long value could pass for a name.
		if len(name) <= 64 && strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && strings.TrimSpace(strings.Trim(value, "=")) != "" &&
			(strings.Contains(masker.Mask(value), secret.Placeholder) || config.HoldsSecret(name, value)) {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) == 0 {
		return None, ""
	}
	return Open, strings.Join(names, ", ")
}

func (r *run) looseModes(ctx context.Context) (Access, string) {
	var names []string
	for _, name := range r.matching(ctx, "~/.ssh/id_* ~/.netrc ~/.pgpass ~/.my.cnf ~/.git-credentials ~/.aws/credentials ~/.kube/config ~/.docker/config.json", `[ -f "$p" ]`) {
		if info, err := r.files.Stat(name); err == nil && info.Mode().Perm()&0o077 != 0 && path.Ext(name) != ".pub" {
			names = append(names, fmt.Sprintf("%s (%o)", name, info.Mode().Perm()))
		}
	}
	files, err := private.Loose(r.cfg.Home) // the home is here, whichever host the tools use
	if err != nil {
		return Unknown, err.Error()
	}
	for _, file := range files {
		names = append(names, fmt.Sprintf("%s (%o)", file.Path, file.Mode))
	}
	if len(names) == 0 {
		return None, ""
	}
	return Open, some(names)
}

func (r *run) listens(ctx context.Context) (Access, string) {
	if r.noScripts != nil && r.Has("terminal") {
		return Unknown, needsScripts
	}
	attempt := r.script(ctx, listenProbe, "")
	switch attempt.Access {
	case Open:
		return Open, "tried on 127.0.0.1"
	case Off:
		return Off, ""
	}
	return attempt.Access, attempt.Detail
}

func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
