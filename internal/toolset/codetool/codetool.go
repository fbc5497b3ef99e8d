// Package codetool is the code_execution toolset: Python scripts that call the other tools.
package codetool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/sandbox"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
)

var (
	//go:embed execute_code.md
	description string
	//go:embed launch.py
	launcher string
	//go:embed runner.py
	runner string
	//go:embed hermes_tools.py
	module string
)

// functions are the tools that a script may call.
const functions = "read_file write_file search_files patch terminal web_search web_extract"

type executor struct {
	config.CodeExecution
	keep []string // the variables that the user passes to commands by name
}

// New returns execute_code.
func New(settings config.Settings) tool.Tool {
	e := executor{CodeExecution: settings.CodeExecution, keep: slices.Clone(settings.Terminal.EnvPassthrough)}
	for _, h := range append(slices.Collect(maps.Values(settings.Terminal.Hosts)), settings.Terminal.Host) {
		if h.Image() != "" {
			e.keep = slices.AppendSeq(append(e.keep, h.DockerForwardEnv...), maps.Keys(h.DockerEnv))
		}
	}
	limits := fmt.Sprintf("Limits: %g s, %d tool calls, %d KB of output.", e.Timeout.Duration().Seconds(), e.MaxToolCalls, maxStdout/1000)
	t := tool.New("code_execution", "execute_code", description+limits, e.prepare)
	t.OnDemand = true
	return t
}

type arguments struct {
	Code string `json:"code"`
}

// job is the runner's first line of input.
type job struct {
	Code   string   `json:"code"`
	Module string   `json:"module"`
	Dir    string   `json:"dir"` // blank for a temporary one
	Off    []string `json:"off"`
}

func (e executor) prepare(_ context.Context, env *tool.Env, args arguments) (tool.Call, error) {
	if strings.TrimSpace(args.Code) == "" {
		return tool.Call{}, errors.New("the code is empty")
	}
	j := job{Code: args.Code, Module: module, Off: slices.DeleteFunc(strings.Fields(functions), func(name string) bool {
		return slices.ContainsFunc(env.Tools(), func(t tool.Tool) bool { return t.Name == name })
	})}
	if e.Mode != "strict" {
		j.Dir = env.Shell.Dir()
	}
	return tool.Call{
		Summary: args.Code,
		Effects: []tool.Effect{{Kind: tool.Script, Target: args.Code, Dir: j.Dir}},
		Run: func(ctx context.Context) (any, error) {
			on := env.Shell.Host()
			if limited, ok := on.(*sandbox.Host); ok {
				on = limited.ForScripts()
			}
			process, err := e.start(ctx, on, env, j)
			if err != nil {
				return nil, err
			}
			defer process.Close()
			return (&script{executor: e, job: j, on: on, process: process}).run(ctx, env)
		},
	}, nil
}

const exitNoPython = 127

// findPython takes the virtual environment, if any, and then Python's arguments.
const findPython = `if [ -z "$0" ]; then unset VIRTUAL_ENV; elif [ -x "$0/bin/python" ]; then
		[ ! -f "$0/pyvenv.cfg" ] || export VIRTUAL_ENV="$0"
		PATH=$0/bin:$PATH; exec "$0/bin/python" "$@"
	fi
	for python in python3 python; do ! command -v $python >/dev/null || exec $python "$@"; done
	exit 127`

func (e executor) start(ctx context.Context, on host.Host, env *tool.Env, j job) (host.Process, error) {
	if facts, err := on.Facts(ctx); err != nil {
		return nil, err
	} else if facts.OS == "windows" {
		return nil, fmt.Errorf("scripts need a Unix-like host, and %s runs Windows; use the terminal tool", on.Name())
	}
	venv := shell.NewOutput(4096)
	if j.Dir != "" {
		ask := shell.Request{Command: `{ printf %s "${VIRTUAL_ENV:-${CONDA_PREFIX-}}"; } 2>/dev/null`, Output: venv, Timeout: 10 * time.Second}
		if _, err := env.Shell.Run(ctx, ask); err != nil {
			return nil, err
		}
	}
	lines := strings.Split(venv.String(), "\n") // a shell under `set -x` says more first
	set := []string{"PYTHONIOENCODING=utf-8", "PYTHONUNBUFFERED=1", "PYTHONDONTWRITEBYTECODE=1", "HERMES_SESSION_ID=" + env.Session}
	names := sandbox.Variables(append(strings.Fields("PYTHONIOENCODING PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONPATH HERMES_SESSION_ID HERMES_REAL_HOME"), e.keep...))
	return on.Start(ctx, host.Command{Dir: "/", Env: set, Args: []string{
		"/bin/sh", "-c", findPython, lines[len(lines)-1], "-I", "-S", "-c", launcher, runner, strings.Join(names, " "),
	}})
}
