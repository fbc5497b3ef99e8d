package service

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

type systemd struct{ Unit }

func (s systemd) file() string { return s.Name + ".service" }

func (s systemd) path() string {
	if s.System {
		return filepath.Join(s.Root, "etc/systemd/system", s.file())
	}
	return filepath.Join(cmp.Or(s.Env["XDG_CONFIG_HOME"], filepath.Join(s.Env["HOME"], ".config")), "systemd/user", s.file())
}

// KillMode=mixed sends SIGTERM to the main process alone, so the commands of draining turns can finish.
// OOMPolicy keeps one command that runs out of memory from ending the rest.
const systemdUnit = `[Unit]
Description=%s
%sStartLimitIntervalSec=0

[Service]
%sExecStart=%s
ExecReload=/bin/sh -c 'kill -USR1 $$MAINPID'
Environment=%s
Environment=%s
WorkingDirectory=-~
Restart=on-failure
RestartForceExitStatus=75
SuccessExitStatus=75
RestartSec=3
KillMode=mixed
OOMPolicy=continue
TimeoutStopSec=%.0f

[Install]
WantedBy=%s
`

func (s systemd) render() string {
	network, user, target := "", "", "default.target"
	if s.System {
		network, user, target = "Wants=network-online.target\nAfter=network-online.target\n", "User="+s.User+"\n", "multi-user.target"
	}
	command := s.Command
	if strings.ContainsAny(command[0], `$"'\`) { // systemd takes these in arguments, but not in a program's name
		command = append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, command...)
	}
	var words []string
	for _, word := range command {
		words = append(words, systemdWord(strings.ReplaceAll(word, "$", "$$")))
	}
	return fmt.Sprintf(systemdUnit, strings.NewReplacer("%", "%%", "\n", " ", `\`, "").Replace(s.Description), network, user, strings.Join(words, " "),
		systemdWord("HERMES_HOME="+s.HermesHome), systemdWord("PATH="+s.searchPath()), s.StopTimeout.Seconds(), target)
}

// systemdWord relies on systemd's escapes being those of Go.
func systemdWord(word string) string {
	word = strings.ReplaceAll(word, "%", "%%")
	if quoted := strconv.Quote(word); quoted != `"`+word+`"` || strings.ContainsAny(word, " ';") {
		return quoted
	}
	return word
}

func (s systemd) systemctl(ctx context.Context, args ...string) (string, error) {
	if !s.System {
		args = append([]string{"--user"}, args...)
	}
	return s.run(ctx, "systemctl", args...)
}

func (s systemd) do(ctx context.Context, args ...string) error {
	_, err := s.systemctl(ctx, args...)
	return err
}

func (s systemd) prepare(ctx context.Context) (advice string, err error) {
	if !s.System { // lingering also starts the user's manager, so it comes first
		uid := strconv.Itoa(s.UID)
		if on, _ := s.run(ctx, "loginctl", "show-user", uid, "--property=Linger"); on != "Linger=yes" {
			if _, err := s.run(ctx, "loginctl", "--no-ask-password", "enable-linger", uid); err != nil {
				advice = "It will stop when you log out and will not start at boot, until you run: sudo loginctl enable-linger " + cmp.Or(s.Env["USER"], uid)
			}
		}
	}
	if err := s.do(ctx, "daemon-reload"); err != nil {
		return "", fmt.Errorf("%w\nsystemd cannot be reached. If it runs here, try sudo and --system; if not, have your own supervisor run: %s",
			err, strings.Join(s.Command, " "))
	}
	return advice, nil
}

func (s systemd) enable(ctx context.Context, _ bool) error {
	if err := s.do(ctx, "daemon-reload"); err != nil {
		return err
	}
	return s.do(ctx, "enable", s.file())
}

func (s systemd) disable(ctx context.Context) error { return s.do(ctx, "disable", "--now", s.file()) }
func (s systemd) forget(ctx context.Context) error  { return s.do(ctx, "daemon-reload") }
func (s systemd) start(ctx context.Context) error   { return s.do(ctx, "start", s.file()) }
func (s systemd) stop(ctx context.Context) error    { return s.do(ctx, "stop", s.file()) }

func (s systemd) restart(ctx context.Context) error {
	return s.do(ctx, "--no-block", "restart", s.file())
}

func (s systemd) active(ctx context.Context) bool {
	state, _ := s.systemctl(ctx, "is-active", s.file()) // it fails for all but "active"
	return state == "active" || state == "activating" || state == "reloading"
}
