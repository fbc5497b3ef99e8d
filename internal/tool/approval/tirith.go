package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/risk"
	"hermes/internal/tool"
)

const tirithRule = "tirith"

// Tirith is a second opinion on each command, from the scanner of that name. We never install it.
type Tirith struct {
	Settings config.Security
	Env      func() []string
	// Program returns the scanner's path, or "" if it is not installed.
	Program func() string

	warned sync.Once
}

// scan treats both of the scanner's verdicts, block and warn, as reasons to ask.
func (t *Tirith) scan(ctx context.Context, env *tool.Env, command string) risk.Verdict {
	found, err := t.run(ctx, command)
	switch {
	case err != nil && !t.Settings.TirithFailOpen:
		found = "tirith did not check it and security.tirith_fail_open is false: " + err.Error()
	case err != nil && (!errors.Is(err, exec.ErrNotFound) || t.Settings.TirithPath != config.Defaults().Security.TirithPath):
		t.warned.Do(func() { env.Notice("commands run without tirith's check (security.tirith_fail_open): " + err.Error()) })
	}
	if found == "" {
		return nil
	}
	return risk.Verdict{{Level: risk.Ask, Rule: tirithRule, Reason: found}}
}

func (t *Tirith) run(ctx context.Context, command string) (found string, err error) {
	if t.Program() == "" {
		return "", fmt.Errorf("%s: %w", t.Settings.TirithPath, exec.ErrNotFound)
	}
	ctx, cancel := context.WithTimeout(ctx, t.Settings.TirithTimeout.Duration())
	defer cancel()
	scanner := exec.CommandContext(ctx, t.Program(), "check", "--json", "--non-interactive", "--shell", "posix", "--", command)
	scanner.Env, scanner.WaitDelay = t.Env(), 100*time.Millisecond
	output, err := scanner.Output()
	if ctx.Err() != nil {
		return "", errors.New("it did not answer within security.tirith_timeout")
	}
	if code := scanner.ProcessState.ExitCode(); code != 1 && code != 2 {
		return "", err
	}
	var report struct{ Findings []struct{ Title string } }
	_ = json.Unmarshal(output, &report) // the exit code is the verdict; this only explains it
	titles := []string{"tirith flagged it"}
	for _, finding := range report.Findings {
		titles = append(titles, finding.Title)
	}
	return fmt.Sprintf("%.500s", strings.Join(titles, ": ")), nil
}
