package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/shell"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/host/sandbox"
)

const (
	hookTimeout = time.Minute
	maxAnswer   = 1 << 20
	// lastWords is how long output is awaited once a program has ended: something that it started may hold the pipe.
	lastWords = 500 * time.Millisecond
)

// Shell is a hook from config.yaml.
type Shell struct {
	config.EventHook
	cfg     *config.Config
	dir     string
	pattern *regexp.Regexp
}

// Shells lists a profile's, which will start in dir.
func Shells(cfg *config.Config, dir string) (hooks []Shell) {
	for _, settings := range cfg.Hooks.All() {
		pattern, _ := settings.Pattern() // the settings were checked
		hooks = append(hooks, Shell{settings, cfg, dir, pattern})
	}
	return hooks
}

func (h Shell) String() string { return fmt.Sprintf("the %s hook `%s`", h.Event, h.Command) }

// environment is the safe variables, and those that are passed through or named.
func environment(cfg *config.Config, names ...string) config.Env {
	env := config.ParseEnv(sandbox.Environment(cfg.Inherited.Pairs(), nil))
	for _, name := range append(names, cfg.Terminal.EnvPassthrough...) {
		if value, err := cfg.Passable(name); err == nil {
			env[name] = value
		}
	}
	env["HERMES_HOME"] = cfg.Home.Dir
	return env
}

// words splits the command. A relative program is in the home, not where the tools write.
func (h Shell) words(env config.Env) ([]string, error) {
	words, err := shell.Fields(h.Command, func(name string) string { return env[name] })
	if err != nil || len(words) == 0 {
		return nil, fmt.Errorf("it runs without a shell, so it must be a program and its arguments; put the rest in a script (%w)", cmp.Or(err, errors.New("it is blank")))
	}
	if strings.Contains(words[0], "/") && !filepath.IsAbs(words[0]) {
		words[0] = h.cfg.Home.Path(words[0])
	}
	return words, nil
}

// Check says why the hook would not run.
func (h Shell) Check() error {
	words, err := h.words(environment(h.cfg))
	if err == nil {
		_, err = exec.LookPath(words[0])
	}
	return cmp.Or(err, h.Consent())
}

// Matches reports whether the hook is for a tool, or for "" in an event that has none.
func (h Shell) Matches(tool string) bool { return tool == "" || h.pattern.MatchString(tool) }

func (h Shell) fire(ctx context.Context, payload json.RawMessage) (Answer, error) {
	input, tool, err := Envelope(h.Event, payload)
	if err != nil || !h.Matches(tool) {
		return Answer{}, err
	}
	answer, err := h.Run(ctx, input)
	if err != nil {
		return Answer{}, fmt.Errorf("%s: %w", h, err)
	}
	return answer, nil
}

// Envelope turns a payload into a shell hook's input.
func Envelope(event string, payload json.RawMessage) (input []byte, tool string, _ error) {
	var extra map[string]json.RawMessage
	if err := json.Unmarshal(payload, &extra); err != nil {
		return nil, "", err
	}
	take := func(key, otherwise string) json.RawMessage {
		defer delete(extra, key)
		return json.RawMessage(cmp.Or(string(extra[key]), otherwise))
	}
	name := take("tool_name", "null")
	delete(extra, "arguments")
	input, err := json.Marshal(struct {
		Event   string                     `json:"hook_event_name"`
		Tool    json.RawMessage            `json:"tool_name"`
		Input   json.RawMessage            `json:"tool_input"`
		Session json.RawMessage            `json:"session_id"`
		Cwd     json.RawMessage            `json:"cwd"`
		Extra   map[string]json.RawMessage `json:"extra"`
	}{event, name, take("args", "null"), take("session_id", `""`), take("cwd", `""`), extra})
	return append(input, '\n'), tool, cmp.Or(err, json.Unmarshal(name, &tool))
}

// Run gives the hook its input, if it has the user's consent.
func (h Shell) Run(ctx context.Context, input []byte) (Answer, error) {
	env := environment(h.cfg)
	words, err := h.words(env)
	if err = cmp.Or(err, h.Consent()); err != nil {
		return Answer{}, err
	}
	limit := cmp.Or(h.Timeout.Duration(), hookTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it ran over its timeout of %s", limit))
	defer cancel()
	process, err := local.New(env.Pairs()).Start(ctx, host.Command{Args: words, Dir: h.dir})
	if err != nil {
		return Answer{}, err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })() // Wait tells
	go func() {
		_, _ = process.Stdin().Write(input) // it need not read
		process.Stdin().Close()
	}()
	var stdout, stderr bytes.Buffer
	var reading sync.WaitGroup
	reading.Go(func() { keepStart(&stdout, process.Stdout(), maxAnswer) })
	reading.Go(func() { keepStart(&stderr, process.Stderr(), 1000) })
	code, err := process.Wait()
	defer time.AfterFunc(lastWords, func() { process.Close() }).Stop()
	reading.Wait()

	said := bytes.TrimSpace(stdout.Bytes())
	answer, unreadable := readAnswer(h.String(), said)
	switch {
	case answer.Action == "block": // a refusal counts, however the program went on to end
		return answer, nil
	case ctx.Err() != nil || err != nil:
		return Answer{}, cmp.Or(context.Cause(ctx), err)
	case code != 0:
		return Answer{}, errors.New(strings.TrimSuffix(fmt.Sprintf("it exited with %d: %s", code, bytes.TrimSpace(stderr.Bytes())), ": "))
	case len(said) > 0 && unreadable != nil:
		return Answer{}, fmt.Errorf("its output is not one JSON object of up to 1 MB: %w", unreadable)
	}
	return answer, nil
}

func keepStart(kept *bytes.Buffer, stream io.Reader, limit int64) {
	_, _ = io.CopyN(kept, stream, limit) // it ends with the program
	_, _ = io.Copy(io.Discard, stream)
}
