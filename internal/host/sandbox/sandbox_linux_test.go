package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"hermes/internal/host"
	"hermes/internal/host/hosttest"
	"hermes/internal/host/local"
	"hermes/internal/host/sandbox"
	"hermes/internal/host/shell"
	"hermes/internal/realtest"
)

func TestMain(m *testing.M) {
	sandbox.Main(os.Args[1:], os.Environ())
	m.Run()
}

// site is a user's home, with a Hermes home, a workspace and a secret in it.
type site struct {
	*testing.T
	home, ws, path string
	limits         sandbox.Limits
	wrap           func(host.Host) host.Host
}

func newSite(t *testing.T) *site {
	home, err := filepath.EvalSymlinks(t.TempDir())
	s := &site{T: t, home: home, ws: home + "/ws", path: "/usr/bin:/bin", wrap: func(h host.Host) host.Host { return h }}
	s.must(errors.Join(err, os.Mkdir(s.ws, 0o700)))
	s.write("secret", "SECRET")
	s.write(".hermes/.env", "SECRET")
	s.limits = sandbox.Limits{
		Terminal: scope("terminal", "~/ws/"), File: scope("file", "~/ws"),
		Homes: []string{"~/.hermes"}, Private: "~/.hermes/sandboxes/local",
	}
	return s
}

func scope(tool string, paths ...string) sandbox.Scope {
	return sandbox.Scope{Tool: tool, Allowed: entries("tools."+tool+".allowed_paths", paths...)}
}

func entries(setting string, paths ...string) (list []sandbox.Entry) {
	for _, path := range paths {
		list = append(list, sandbox.Entry{Path: path, Setting: setting})
	}
	return list
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, content string) {
	s.Helper()
	name = filepath.Join(s.home, name)
	s.must(errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o700)))
}

func (s *site) link(name, target string) {
	s.Helper()
	name = filepath.Join(s.home, name)
	s.must(errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.Symlink(filepath.Join(s.home, target), name)))
}

func (s *site) host() *sandbox.Host {
	env := []string{"HOME=" + s.home, "PATH=" + s.path, "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0"}
	h := sandbox.Wrap(s.wrap(local.New(env)), s.limits, sandbox.Self)
	s.Cleanup(func() { h.Close() })
	return h
}

func (s *site) files() host.FS {
	files, err := s.host().Files(s.Context())
	s.must(err)
	return files
}

// needABI skips on a kernel older than the test is about.
func (s *site) needABI(abi int) {
	if e := s.host().Enforcement(s.Context()); e.ABI == 0 {
		realtest.Missing(s, e.Problem)
	} else if e.ABI < abi {
		s.Skipf("the kernel has Landlock ABI %d, not %d", e.ABI, abi)
	}
}

func (s *site) shell() *shell.Shell {
	s.needABI(3)
	sh := shell.New(s.host(), s.ws, []string{"REAL=" + s.home})
	s.Cleanup(func() { sh.Close() })
	return sh
}

func (s *site) expect(sh *shell.Shell, command, want string) {
	s.Helper()
	output := shell.NewOutput(10_000)
	_, err := sh.Run(s.Context(), shell.Request{Command: command, Output: output})
	s.must(err)
	if got := output.String(); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
		s.Errorf("%s: got %q, want %q", command, got, want)
	}
}

func (s *site) fails(err error, want string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("got the error %v, want %q", err, want)
	}
}

const denied = "Permission denied"

// remote hides that a host is the local one.
type remote struct{ host.Host }

func TestConformance(t *testing.T) {
	t.Parallel()
	newSite(t).needABI(3)
	for name, change := range map[string]func(*site){
		"newest":                  func(*site) {},
		"oldest, on another host": func(s *site) { s.limits.MaxABI, s.wrap = 3, func(h host.Host) host.Host { return remote{h} } },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosttest.Run(t, func(t *testing.T) (host.Host, string) {
				s := newSite(t)
				s.limits.File.ReadOnly = entries("tools.file.read_only_paths", "/dev/zero")
				change(s)
				return s.host(), s.ws
			})
		})
	}
}

func TestOldKernelRunsNothing(t *testing.T) {
	s := newSite(t)
	s.needABI(3)
	s.limits.MaxABI = 2
	for _, pty := range []bool{false, true} {
		_, err := s.host().Start(t.Context(), host.Command{Args: []string{"touch", s.ws + "/ran"}, PTY: pty})
		s.fails(err, "tools.terminal.allowed_paths cannot be enforced, so no command runs: the kernel's Landlock (ABI 2)")
	}
	if e := s.host().Enforcement(t.Context()); e.ABI != 2 || e.Problem == "" {
		t.Errorf("got %+v", e)
	}
	if _, err := os.Stat(s.ws + "/ran"); err == nil {
		t.Error("the command ran")
	}
}

func python(code string) string { return "python3 -c 'import socket as s, ctypes\n" + code + "'" }

func TestUnixSockets(t *testing.T) {
	t.Parallel()
	realtest.Program(t, "/usr/bin/python3")
	for _, abi := range []int{3, 8, 9} {
		t.Run(fmt.Sprint(abi), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.needABI(abi)
			s.limits.MaxABI = abi
			s.limits.Terminal = scope("terminal", "~/ws", "~/named")
			abstract := "hermes-test" + s.home
			for _, address := range []string{s.home + "/outside", s.ws + "/inside", s.home + "/named", "@" + abstract} {
				listener, err := net.Listen("unix", address)
				s.must(err)
				defer listener.Close()
			}
			datagrams, err := net.ListenPacket("unixgram", s.home+"/datagrams")
			s.must(err)
			defer datagrams.Close()

			sh := s.shell()
			connect := func(address string) string {
				return python(`s.socket(s.AF_UNIX).connect("` + address + `"); print(6*7)`)
			}
			for _, address := range []string{"../outside", "inside", `\0` + abstract} {
				s.expect(sh, connect(address), "PermissionError")
			}
			for _, kind := range []string{"s.SOCK_DGRAM", "s.SOCK_RAW"} {
				s.expect(sh, python(`s.socketpair(type=`+kind+`)[0].sendto(b"x", "../datagrams")`), "PermissionError")
			}
			s.expect(sh, python(`a, b = s.socketpair(); a.send(b"pair"); print(b.recv(4).upper())`), "PAIR")
			s.expect(sh, python(`s.socket().bind(("127.0.0.1", 0)); print(6*7)`), "42")
			if abi >= 9 {
				s.expect(sh, connect("../named"), "42")
				s.expect(sh, python(`l = s.socket(s.AF_UNIX); l.bind("own"); l.listen(); s.socket(s.AF_UNIX).connect("own"); print(6*7)`), "42")
				return
			}
			call := func(number int) string {
				return python(fmt.Sprintf(`print(ctypes.CDLL(None, use_errno=True).syscall(%d, 1, 0), ctypes.get_errno())`, number))
			}
			s.expect(sh, call(unix.SYS_IO_URING_SETUP), fmt.Sprint("-1 ", int(unix.ENOSYS)))
			if runtime.GOARCH == "amd64" { // getpid, through the 32-bit table
				s.expect(sh, python(`import mmap
m = mmap.mmap(-1, 8, prot=7); m.write(b"\xb8\x14\0\0\0\xcd\x80\xc3")
ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(m)))()`)+`; [ $? -gt 128 ] && echo stopped`, "stopped")
			}
		})
	}
}

func TestSignalsStayInTheConversation(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.needABI(6)
	outsider := exec.Command("sleep", "300")
	outsider.Env = []string{"KEY=SECRET"}
	s.must(outsider.Start())
	defer func() { _ = outsider.Process.Kill(); _ = outsider.Wait() }()
	sh, other := s.shell(), s.shell()
	job, err := sh.Start(t.Context(), shell.Request{Command: "sleep 300"})
	s.must(err)

	s.expect(sh, fmt.Sprint("kill -0 ", outsider.Process.Pid), "not permitted")
	s.expect(sh, fmt.Sprintf("cat /proc/%d/environ", outsider.Process.Pid), denied)
	s.expect(other, fmt.Sprint("kill -0 ", job.PID), "not permitted")
	s.expect(sh, fmt.Sprint("kill ", job.PID, " && echo sent"), "sent")
	if code, _ := job.Wait(); code != 143 {
		t.Errorf("the job ended with %d", code)
	}
}

func TestRootKeepsNoWayOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	sh := s.shell()
	s.expect(sh, "grep NoNewPrivs /proc/self/status", "1")
	s.expect(sh, "mknod null c 1 3 || echo refused", "refused")
	s.expect(sh, "mkdir m; mount -t tmpfs none m || echo refused", "refused")
	s.expect(sh, "exec 3>>/proc/self/comm", denied)
	if os.Geteuid() == 0 {
		s.expect(sh, "grep CapPrm /proc/self/status", "00000000000004fb")
		s.expect(sh, "touch f; chown 1:1 f && echo x >f && echo changed", "changed")
	}
}

func TestTerminalCanBeReopened(t *testing.T) {
	t.Parallel()
	s, output := newSite(t), shell.NewOutput(1000)
	_, err := s.shell().Run(t.Context(), shell.Request{Command: "echo hi >/dev/stderr; cat ../secret; ls /dev/pts", PTY: true, Output: output})
	s.must(err)
	if got := output.String(); !strings.HasPrefix(got, "hi") || strings.Count(got, denied) != 2 {
		t.Errorf("got %q", got)
	}
}

func TestOnlyRefusalsOfPathsAreExplained(t *testing.T) {
	h := newSite(t).host()
	if _, err := h.Limits(t.Context()); err != nil {
		t.Fatal(err)
	}
	for output, want := range map[string]string{
		"ok\ncat: /etc/passwd: Permission denied":    "tools.terminal.read_only_paths",
		"cat: /etc/passwd: 权限不够":                     "tools.terminal.allowed_paths",
		"No user exists for uid 1000":                "/etc/passwd",
		"u@h: Permission denied (publickey).":        "",
		"ERROR:  permission denied for table orders": "",
	} {
		if _, hint := h.Explain(output); !strings.Contains(hint, want) || want == "" && hint != "" {
			t.Errorf("%q gave %q", output, hint)
		}
	}
}

func TestProgramsOnPath(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	script := func(name, body string) { s.write(name, "#!/bin/sh\n"+body+"\n") }
	script(".pyenv/shims/shimmed", `exec "$REAL/.pyenv/versions/1/bin/real"`)
	script(".pyenv/versions/1/bin/real", "echo shimmed ran")
	script(".nvm/versions/node/v1/lib/node_modules/m/cli.js", `cat "$REAL/.nvm/versions/node/v1/lib/node_modules/m/data"`)
	s.write(".nvm/versions/node/v1/lib/node_modules/m/data", "module ran")
	s.link(".nvm/versions/node/v1/bin/module", ".nvm/versions/node/v1/lib/node_modules/m/cli.js")
	script(".cargo/bin/rustup", `cat "$RUSTUP_HOME/settings.toml"`)
	s.write(".rustup/settings.toml", "rustup ran")
	script(".local/share/pipx/venvs/p/bin/piped", `cat "$REAL/.local/share/pipx/venvs/p/lib/data"`)
	s.write(".local/share/pipx/venvs/p/lib/data", "piped ran")
	s.link(".local/bin/piped", ".local/share/pipx/venvs/p/bin/piped")
	script("bin/own", "echo own ran")
	script("app/loose", "echo loose ran")
	s.link("ws/bin", "planted/bin")
	s.link("ws/sbin/planted", "planted/bin/tool")
	secrets := []string{".cargo/credentials.toml", ".local/share/keyrings/k", ".ssh/id", "app/.env", "planted/bin/tool", ".hermes/bin/tool", ".hermes/.env", "secret"}
	for _, name := range secrets {
		s.write(name, "SECRET")
		if !strings.HasSuffix(name, "tool") {
			s.must(os.Chmod(s.home+"/"+name, 0o600))
		}
	}
	for dir := range strings.FieldsSeq(".pyenv/shims .nvm/versions/node/v1/bin .cargo/bin .local/bin bin app . .hermes .hermes/bin ws/bin ws/sbin") {
		s.path += ":" + s.home + "/" + dir
	}
	sh := s.shell()
	for program := range strings.FieldsSeq("shimmed module rustup piped own loose") {
		s.expect(sh, program, program+" ran")
	}
	for _, name := range secrets {
		s.expect(sh, "cat $REAL/"+name, denied)
	}
}

func TestHomeInsideASystemFolderStaysClosed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.limits.Homes = append(s.limits.Homes, "/usr/share/doc") // stands in for one; it is only read
	sh := s.shell()
	s.expect(sh, "ls /usr/share/doc", denied)
	s.expect(sh, "ls /usr/bin/env /usr/lib/ >/dev/null && echo listed", "listed")
}

func TestListsThatCannotStand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(".hermes/workspace/a", "")
	s.write(".hermes/channel_directory.json", "")
	s.write("git/config.yaml", "")
	s.write("moved/.env", "")
	s.link(".hermes/config.yaml", "git/config.yaml")
	s.link(".hermes/profiles/b", "moved")
	s.link("alias", ".hermes")
	s.link("ws/swapped", "secret")
	s.link("indirect", "ws/swapped")
	for path, want := range map[string]string{
		"~": "Hermes home", "/": "Hermes home", "~/alias/": "Hermes home", "~/ws/..": "Hermes home", "~/git": "Hermes home",
		"~/moved": "Hermes home", "~/.hermes/.env": "Hermes home", "~/.hermes/profiles": "Hermes home", "/proc": "memory",
		"~/.hermes/logs": "own state", "~/.hermes/skills/x": "own state", "~/.hermes/channel_directory.json": "own state",
		"~/moved/memories": "own state", "~/ws/swapped": "through the link", "~/indirect": "through the link",
		"~/.hermes/workspace": "", "~/.hermes-other": "",
	} {
		s.limits.File = scope("file", path)
		if _, err := s.host().Limits(t.Context()); want == "" {
			s.must(err)
		} else {
			s.fails(err, want)
			s.fails(err, "tools.file.allowed_paths")
		}
	}
	s.limits.File = scope("file", "~/ws")
	s.limits.File.ReadOnly = entries("tools.file.read_only_paths", "~/ws/docs")
	_, err := s.host().Limits(t.Context())
	s.fails(err, "cannot make "+s.ws+"/docs read-only")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	for _, isLocal := range []bool{true, false} {
		s := newSite(t)
		if !isLocal {
			s.wrap = func(h host.Host) host.Host { return remote{h} }
		}
		for _, name := range []string{"ws/a", "ws-other/a", "second/a", "docs/a", "one"} {
			s.write(name, name)
		}
		s.link("ws/out", "secret")
		s.link("ws/dangling", "missing")
		s.link("ws/docs", "docs")
		s.limits.File = scope("file", "~/ws", "~/second", "~/one")
		s.limits.File.ReadOnly = entries("tools.file.read_only_paths", "~/docs")
		files := s.files()
		open := func(name string, flag int) error {
			file, err := files.OpenFile(s.home+"/"+name, flag, 0o600)
			if err == nil {
				file.Close()
			}
			return err
		}
		const outside = "path outside allowed_paths"
		for name := range strings.FieldsSeq("secret missing ws/out ws/dangling ws/../secret ws-other/a secret/below .hermes/.env") {
			s.fails(open(name, os.O_RDONLY), outside)
			s.fails(open(name, os.O_WRONLY|os.O_CREATE), "tools.file.allowed_paths")
		}
		s.must(errors.Join(open("ws/docs/a", os.O_RDONLY), open("one", os.O_RDWR), files.Rename(s.ws+"/a", s.home+"/second/b")))
		for _, err := range []error{
			open("ws/docs/a", os.O_WRONLY), files.Remove(s.ws + "/docs/a"), files.MkdirAll(s.ws+"/docs/new", 0o700), files.Remove(s.home + "/one"),
			files.Rename(s.home+"/second/a", s.home+"/moved"), files.Rename(s.home+"/docs/a", s.ws+"/moved"),
		} {
			if s.fails(err, outside); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("%v is no fs.ErrPermission", err)
			}
		}
		s.must(files.Remove(s.ws + "/out")) // the link, not the secret
		_, err := os.Stat(s.home + "/secret")
		s.must(err)
	}
}

func TestSwappingInALinkGainsNothing(t *testing.T) {
	t.Parallel()
	for _, listed := range []string{"~/ws", "~/ws/dir"} {
		s := newSite(t)
		s.write("ws/dir/secret", "plain")
		s.link("ws/link", ".")
		s.limits.File = scope("file", listed)
		files := s.files()
		var stop atomic.Bool
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			for !stop.Load() {
				_ = unix.Renameat2(unix.AT_FDCWD, s.ws+"/dir", unix.AT_FDCWD, s.ws+"/link", unix.RENAME_EXCHANGE)
			}
		}()
		for read := 0; read < 1000; {
			if file, err := files.OpenFile(s.ws+"/dir/secret", os.O_RDONLY, 0); err == nil {
				data, _ := io.ReadAll(file)
				file.Close()
				if read++; string(data) != "plain" {
					t.Errorf("with %s, read %q", listed, data)
					break
				}
			}
		}
		stop.Store(true)
		<-stopped
	}
}
