package shelltool

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

const (
	passwordLife  = 15 * time.Minute // as sudo's own
	passwordWait  = 2 * time.Minute
	passwordTries = 3
)

// sudo gets an admin's commands past sudo's password. Just before a command, its own shell signs in
// with `sudo -v`, so the password is in no argument, variable or input that the command could show.
type sudo struct {
	configured string   // SUDO_PASSWORD, which is for the profile's own host
	typed      sync.Map // by shell
}

// callsSudo reports whether a command runs sudo in a way that could ask for a password.
func callsSudo(command string) (calls bool) {
	if !strings.Contains(command, "sudo") {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 1 && path.Base(call.Args[0].Lit()) == "sudo" {
			calls = calls || call.Args[1].Lit() != "-n"
		}
		return true
	})
	return calls
}

func signIn(password string) string {
	return `\command printf '%s\n' ` + host.Quote(password) + ` | \command sudo -S -v >/dev/null 2>&1`
}

// prelude returns what to run before a command: nothing, unless sudo wants a password and somebody has it.
func (s *sudo) prelude(ctx context.Context, env *tool.Env, command string) (string, error) {
	asker, canAsk := env.Asker.(turn.PasswordAsker)
	configured := s.configured != "" && !env.Elsewhere
	if env.Caller.Role != turn.Admin || !canAsk && !configured || !callsSudo(command) {
		return "", nil
	}
	if facts, err := env.Shell.Host().Facts(ctx); err != nil || facts.Windows() {
		return "", err
	}
	if known, ok := s.typed.Load(env.Shell); ok {
		return known.(string), nil
	}
	probe := shell.NewOutput(1000)
	if _, err := env.Shell.Run(ctx, shell.Request{Command: `LC_ALL=C \command sudo -n -v`, Output: probe, Timeout: passwordWait}); err != nil ||
		!strings.Contains(probe.String(), "password is required") && !strings.Contains(probe.String(), "authentication is required") {
		return "", err
	}
	if configured {
		return signIn(s.configured), nil
	}
	prompt := "The sudo password on host " + env.Shell.Host().Name() + " (blank to go on without)"
	for range passwordTries {
		waiting, cancel := context.WithTimeout(ctx, passwordWait)
		password, err := asker.Password(waiting, prompt)
		if cancel(); err != nil {
			return "", errors.New("not run: sudo wants a password, and none was given")
		} else if password == "" {
			return "", nil
		}
		request := shell.Request{Prelude: signIn(password), Command: `\command sudo -n -v`, Output: io.Discard, Timeout: passwordWait}
		if result, err := env.Shell.Run(ctx, request); err != nil {
			return "", err
		} else if sh := env.Shell; result.ExitCode == 0 && result.Stopped == nil {
			s.typed.Store(sh, request.Prelude)
			time.AfterFunc(passwordLife, func() { s.typed.Delete(sh) })
			return request.Prelude, nil
		}
		prompt = "That was not it. " + strings.TrimPrefix(prompt, "That was not it. ")
	}
	return "", errors.New("not run: sudo did not accept the password")
}

// sudoHint explains the failure of a sudo that had no password.
func sudoHint(output string) string {
	if !strings.Contains(output, "sudo: a terminal is required") && !strings.Contains(output, "sudo: a password is required") {
		return ""
	}
	return "sudo wants a password. Never ask for it in chat. At a terminal the user is asked for it when sudo stands at the top level " +
		"of a foreground command, not in a subshell or a script; elsewhere they can set SUDO_PASSWORD."
}
