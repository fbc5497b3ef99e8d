package migrate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
	"hermes/internal/ops/service"
)

// Launcher is a file that starts the Python Hermes.
type Launcher struct {
	Path string
	// Replace has it start this program, and says what it did. It is nil where that takes a Step by hand.
	Replace func(context.Context) (string, error)
	Step    string
}

// Launchers finds the service units, the profiles' wrappers, and the hermes command itself.
func Launchers(ctx context.Context, homes []config.Home, env config.Env) (found []Launcher, _ error) {
	user, err := service.Here(env, false, "")
	if err != nil {
		return nil, err
	}
	system := user
	system.System = true
	for _, home := range homes {
		drain := config.Defaults().Agent.RestartDrainTimeout
		if cfg, err := config.Load(home, env); err == nil {
			drain = cfg.Agent.RestartDrainTimeout
		}
		unit := user.Gateway(home, drain.Duration())
		if state, _ := unit.State(ctx); state.Python {
			found = append(found, Launcher{Path: unit.Path(), Replace: func(ctx context.Context) (string, error) { return replaceUnit(ctx, unit, state.Active) }})
		}
		if state, _ := system.Gateway(home, 0).State(ctx); state.Python {
			found = append(found, Launcher{Path: system.Gateway(home, 0).Path(),
				Step: fmt.Sprintf("run `sudo %s -p %s gateway install --system`, then the same with restart", user.Program, home.Profile)})
		}
	}
	bin := filepath.Join(env["HOME"], ".local", "bin")
	entries, _ := os.ReadDir(bin) // there may be none
	wrapper := regexp.MustCompile(`^#!/bin/sh\nexec '?(/[^\n']*)'? -p ([a-z0-9_-]+) "\$@"\s*$`)
	command := filepath.Join(bin, "hermes")
	for _, entry := range entries {
		path := filepath.Join(bin, entry.Name())
		if parts := wrapper.FindSubmatch(script(path)); parts != nil && filepath.Ext(path) != ".bak" && startsPython(string(parts[1])) {
			found = append(found, Launcher{Path: path, Replace: func(context.Context) (string, error) { return replaceWrapper(path, user.Program, string(parts[2])) }})
		}
	}
	if startsPython(command) {
		found = append(found, Launcher{Path: command, Replace: func(context.Context) (string, error) { return replaceCommand(command, user.Program) }})
	}
	return found, nil
}

func script(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 8192 {
		return nil
	}
	data, _ := os.ReadFile(path) // one that cannot be read is left alone
	return data
}

func startsPython(path string) bool {
	text := script(path)
	return bytes.HasPrefix(text, []byte("#!")) && (bytes.Contains(text, []byte("hermes_cli")) || bytes.Contains(text, []byte("venv/bin/")))
}

func replaceUnit(ctx context.Context, unit service.Unit, active bool) (string, error) {
	done, err := unit.Install(ctx, false)
	said := "Replaced. If you had added variables to it, move them from " + done.Backup + " to .env."
	if err == nil && active {
		said, err = said+" The gateway is restarting.", unit.Restart(ctx)
	}
	return strings.TrimSpace(said + " " + done.Advice), err
}

func replaceWrapper(path, program, profile string) (string, error) {
	quoted, err := syntax.Quote(program, syntax.LangPOSIX)
	if err = cmp.Or(err, os.WriteFile(path+".bak", script(path), 0o600)); err != nil {
		return "", err
	}
	return "Replaced. The old file is " + path + ".bak.", atomicfile.Write(path, fmt.Appendf(nil, "#!/bin/sh\nexec %s -p %s \"$@\"\n", quoted, profile), 0o755)
}

func replaceCommand(path, program string) (string, error) {
	if err := os.Rename(path, path+"-python"); err != nil {
		return "", err
	}
	return "It is now a link to this program. The Python Hermes is `hermes-python`.", os.Symlink(program, path)
}
