package ssh

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"hermes/internal/host"
)

const loginTimeout = 10 * time.Second

// loginScript gives the login shell its command as input, since csh takes no -c beside -l.
// What sh prints with export -p, the same sh can read back.
const loginScript = `echo "exec /bin/sh -c 'unset SHLVL TERM; echo \$0; export -p; echo \$0' $0" | "${SHELL:-/bin/sh}" -l 2>/dev/null`

const loginMark = "hermes-login-environment"

// captureLogin returns shell text that sets the user's login environment, or none if the
// login shell does not get as far as showing it.
func (h *Host) captureLogin() (string, error) {
	if facts, err := h.Facts(h.life); err != nil || facts.Windows() { // whose sshd gives the login environment
		return "", err
	}
	p, err := h.start(h.life, host.Command{Args: []string{"/bin/sh", "-c", loginScript, loginMark}}, "")
	if err != nil {
		return "", err
	}
	defer p.Close()
	ctx, cancel := context.WithTimeout(h.life, loginTimeout)
	defer cancel()
	script, err := await(ctx, func() (string, error) {
		// Not to the end: a daemon that the profile starts may hold the stream open.
		var output []byte
		for buffer := make([]byte, 32<<10); len(output) < 4<<20; {
			n, err := p.stdout.Read(buffer)
			output = append(output, buffer[:n]...)
			if parts := strings.Split(string(output), loginMark+"\n"); len(parts) > 2 {
				return parts[len(parts)-2], nil
			} else if err != nil {
				_, err = p.Wait()
				return "", err
			}
		}
		return "", io.ErrShortBuffer
	}, nil)
	if errors.Is(err, errLost) {
		return "", err
	} else if err != nil {
		_ = p.Kill()
	}
	h.loginFailed.Store(script == "")
	return script, nil
}

// Explain implements host.Explainer.
func (h *Host) Explain(output string) (cause, hint string) {
	if h.windows() && (strings.Contains(output, "is not recognized") || strings.Contains(output, "parameter cannot be found")) {
		return "", "This host runs Windows, and its commands are PowerShell." // the prompt does not say so of a named host
	}
	if !h.loginFailed.Load() || !strings.Contains(output, "not found") {
		return "", ""
	}
	return "no login environment", "The user's login shell failed or took over " + loginTimeout.String() +
		", so commands lack the PATH that its profile sets. Use full paths, and tell the user."
}
