package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hermes/internal/host"
	"hermes/internal/host/local"
)

// Self is the launcher on the local host. It stays this very program when the file is replaced.
const Self = "/proc/self/exe"

// Host is another host, held to limits. Each conversation has its own.
type Host struct {
	inner    host.Host
	launcher string
	limits   Limits
	resolved atomic.Pointer[resolved]
	remote   *fileShell // nil on the local host, and while commands or files have no limit

	mu      sync.Mutex
	keeper  *keeper
	scripts *Host
}

// Wrap holds inner to limits. The launcher is the path of this program on that host.
func Wrap(inner host.Host, limits Limits, launcher string) *Host {
	h := &Host{inner: inner, launcher: launcher, limits: limits}
	if _, isRemote := inner.(host.Remote); isRemote && limits.Terminal.Limited() && limits.File.Limited() {
		h.remote = newFileShell(inner, limits, launcher)
	}
	return h
}

// ForScripts returns the host whose processes are held to Limits.Code. It closes with h.
func (h *Host) ForScripts() *Host {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.scripts == nil {
		limits := h.limits
		limits.Terminal, limits.Code = limits.Code, limits.Terminal
		limits.Accounts = limits.Accounts && slices.Equal(limits.Terminal.Allowed, limits.Code.Allowed)
		h.scripts = Wrap(h.inner, limits, h.launcher)
	}
	return h.scripts
}

// Name implements host.Host.
func (h *Host) Name() string { return h.inner.Name() }

// Close lets the keeper go. It leaves the inner host open.
func (h *Host) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keeper != nil {
		h.keeper.process.Stdin().Close()
		h.keeper = nil
	}
	if h.scripts != nil {
		_ = h.scripts.Close() // it has no files open
	}
	if h.remote != nil {
		return h.remote.files.Close()
	}
	return nil
}

// Limits returns the limits with their paths resolved, or says which setting cannot stand.
func (h *Host) Limits(ctx context.Context) (Limits, error) {
	r, err := h.resolve(ctx)
	if err != nil {
		return Limits{}, err
	}
	return r.Limits, nil
}

func (h *Host) resolve(ctx context.Context) (*resolved, error) {
	if r := h.resolved.Load(); r != nil {
		return r, nil
	}
	facts, err := h.inner.Facts(ctx)
	if err != nil {
		return nil, err
	}
	files, err := h.inner.Files(ctx)
	if err != nil {
		return nil, err
	}
	r, err := resolve(h.limits, files, facts.Home)
	if err == nil {
		h.resolved.Store(r)
	}
	return r, err
}

// Facts implements host.Host.
func (h *Host) Facts(ctx context.Context) (host.Facts, error) {
	r, err := h.resolve(ctx)
	if err != nil {
		return host.Facts{}, err
	}
	facts, err := h.inner.Facts(ctx)
	facts.Limits = r.summary()
	return facts, err
}

func (r *resolved) summary() string {
	reach := func(scope Scope) string {
		if len(scope.ReadOnly) == 0 {
			return pathsOf(scope.Allowed)
		}
		return pathsOf(scope.Allowed) + " (read-only: " + pathsOf(scope.ReadOnly) + ")"
	}
	var parts []string
	if r.Terminal.Limited() {
		parts = append(parts, "commands reach only "+reach(r.Terminal)+" and a private $HOME and $TMPDIR")
	}
	if r.Guest {
		parts = append(parts, "commands and scripts have no network")
	}
	if reach(r.Code) != reach(r.Terminal) && r.Code.Limited() {
		parts = append(parts, "scripts reach only "+reach(r.Code))
	}
	if r.File.Limited() {
		parts = append(parts, "file tools reach only "+reach(r.File))
	}
	if len(r.Writes) > 0 {
		parts = append(parts, "file tools write only in "+pathsOf(r.Writes))
	}
	return strings.Join(parts, "; ")
}

// Files implements host.Host.
func (h *Host) Files(ctx context.Context) (host.FS, error) {
	r, err := h.resolve(ctx)
	if err != nil {
		return nil, err
	}
	inner, err := h.inner.Files(ctx)
	if err == nil && h.remote != nil {
		inner, err = h.remote.guard(ctx, inner)
	}
	_, isLocal := h.inner.(*local.Host)
	return files{inner: inner, limits: r, local: isLocal}, err
}

// Enters tells whether dir is a folder that commands may work in.
func (h *Host) Enters(ctx context.Context, dir string) (bool, error) {
	r, err := h.resolve(ctx)
	if err != nil || !r.Terminal.Limited() {
		return err == nil, err
	}
	facts, err := h.inner.Facts(ctx)
	if err != nil {
		return false, err
	}
	files, err := h.inner.Files(ctx)
	if err != nil {
		return false, err
	}
	dir, err = files.Resolve(host.Abs(facts, facts.Home, dir))
	return err == nil && holds(r.Terminal.Allowed, dir) && host.IsDir(files, dir), nil
}

// Explain implements host.Explainer. The kernel does not say who refused, so it goes by
// the words that programs use.
func (h *Host) Explain(output string) (cause, hint string) {
	r := h.resolved.Load()
	if r == nil || !r.Terminal.Limited() {
		return "", ""
	}
	for line := range strings.Lines(strings.ToLower(output)) {
		says := func(words ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
		}
		switch {
		case says("permission denied (publickey", "permission denied (password", "permission denied, please", "permission denied for "): // a server's
		case r.Guest && says("could not resolve", "couldn't connect", "name resolution", "socket: permission denied", "network is unreachable"):
			return "no network", "A member's commands have no network (team.member_sandbox)."
		case r.Guest && says("read-only file system"), says("permission denied", "eacces", "权限不够", "权限被拒绝", "拒绝访问"):
			return "path not in allowed_paths", "Probably path not in allowed_paths (" + describe(r.Terminal.Allowed) +
				"). Use $TMPDIR for temporary files. Only the user can open more; for reading, with " + r.Terminal.readOnlySetting() + "."
		case says("no user exists for uid", "cannot find name for user id", "getpwuid") && !r.Accounts:
			return "path not in allowed_paths", "This program reads /etc/passwd, a path not in allowed_paths. " +
				"The user can add it to " + r.Terminal.readOnlySetting() + "."
		}
	}
	return "", ""
}

// Enforcement is how well the host's kernel confines commands.
type Enforcement struct {
	ABI int `json:"landlock_abi"` // 0 without Landlock
	// Problem is why commands are refused; blank if the limits are enforced.
	Problem string `json:"problem,omitempty"`
}

// Enforcement confines a launcher that runs nothing, to see whether that works.
func (h *Host) Enforcement(ctx context.Context) Enforcement {
	process, answer, err := h.launch(ctx, modeCheck, host.Command{Dir: "/", Idle: func() bool { return true }})
	if err != nil {
		return Enforcement{ABI: answer.ABI, Problem: err.Error()}
	}
	_, _ = process.Wait()
	process.Close()
	return answer.Enforcement
}

// Start implements host.Host.
func (h *Host) Start(ctx context.Context, command host.Command) (host.Process, error) {
	switch {
	case !h.limits.Terminal.Limited():
		return h.inner.Start(ctx, command)
	case command.PTY: // it needs a rule for its own terminal, which the keeper's cannot gain
		process, _, err := h.launch(ctx, modeRun, command)
		return process, h.refusal(err)
	}
	address, err := h.keeperAddress(ctx)
	if err != nil {
		return nil, h.refusal(err)
	}
	command.Args = slices.Concat([]string{h.launcher, launcherWord, modeJoin, address, strings.Join(namesOf(command.Env), "=")}, command.Args)
	return h.inner.Start(ctx, command)
}

func (h *Host) refusal(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s cannot be enforced, so no command runs: %w", h.limits.Terminal.Allowed[0].Setting, err)
}

func namesOf(env []string) (names []string) {
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	return names
}

// keeper is the confined process that starts commands. It stays until its input ends.
type keeper struct {
	process host.Process
	address string
	gone    atomic.Bool
}

func (h *Host) keeperAddress(ctx context.Context) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keeper == nil || h.keeper.gone.Load() {
		process, answer, err := h.launch(ctx, modeKeep, host.Command{Dir: "/"})
		if err != nil {
			return "", err
		}
		k := &keeper{process: process, address: answer.Address}
		go func() {
			_, _ = process.Wait()
			k.gone.Store(true)
			process.Close()
		}()
		h.keeper = k
	}
	return h.keeper.address, nil
}

// launch starts a launcher, and waits for its word that the limits are in force.
func (h *Host) launch(ctx context.Context, mode string, command host.Command) (_ host.Process, a answer, err error) {
	facts, err := h.inner.Facts(ctx)
	if err != nil {
		return nil, a, err
	}
	if facts.OS != "linux" {
		return nil, a, fmt.Errorf("that needs Linux, and host %s runs %s", h.Name(), facts.OS)
	}
	p := policy{Limits: h.limits, Home: facts.Home}
	p.KeepEnv = slices.Concat(p.KeepEnv, namesOf(command.Env))
	encoded, _ := json.Marshal(p) // only strings and numbers
	command.Args = slices.Concat([]string{h.launcher, launcherWord, mode, string(encoded)}, command.Args)
	process, err := h.inner.Start(ctx, command)
	if err != nil {
		return nil, a, err
	}
	stop := context.AfterFunc(ctx, func() { _ = process.Kill() })
	stdout := bufio.NewReader(process.Stdout())
	if a, err = readAnswer(stdout); !stop() {
		err = context.Cause(ctx)
	} else if err != nil {
		said, _ := io.ReadAll(io.LimitReader(process.Stderr(), 500))
		err = fmt.Errorf("the launcher %s gave no answer: %w %s", h.launcher, err, said)
	} else if a.Problem != "" {
		err = errors.New(a.Problem)
	}
	if err != nil {
		_ = process.Kill()
		process.Close()
		return nil, a, err
	}
	return launched{process, stdout}, a, nil
}

// launched is a process whose output goes on after the launcher's answer.
type launched struct {
	host.Process
	stdout io.Reader
}

func (l launched) Stdout() io.Reader { return l.stdout }
