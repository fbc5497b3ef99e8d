package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/hosttest"
	"hermes/internal/host/shell"
	"hermes/internal/host/ssh/sshtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o644)))
}

func read(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

func says(t *testing.T, err error, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func settingsFor(t *testing.T, server *sshtest.Server) Settings {
	return Settings{Host: "127.0.0.1", Port: server.Port, User: server.User, Key: server.Key, Local: config.Env{"HOME": t.TempDir(), "PATH": os.Getenv("PATH")}}
}

func open(t *testing.T, settings Settings) *Host {
	h := New(settings)
	t.Cleanup(func() { h.Close() })
	return h
}

func connects(t *testing.T, settings Settings) error {
	_, err := open(t, settings).Facts(t.Context())
	return err
}

func expect(t *testing.T, h host.Host, command, want string) {
	t.Helper()
	sh := shell.New(h, "/", nil)
	defer sh.Close()
	output := shell.NewOutput(1000)
	result, err := sh.Run(t.Context(), shell.Request{Command: command, Output: output})
	if got := output.String(); got != want || err != nil || result.Stopped != nil {
		t.Errorf("%s: got %q, %+v, %v; want %q", command, got, result, err, want)
	}
}

func TestConformance(t *testing.T) {
	sshtest.NeedTerminals(t)
	t.Parallel()
	for name, setting := range map[string]string{"sftp": "", "shell": "Subsystem other /bin/false"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sshtest.New(t, setting)
			write(t, server.Home+"/.bashrc", "echo banner; echo warning >&2\n")
			h := open(t, settingsFor(t, server))
			files, err := h.Files(t.Context())
			must(t, err)
			if got := fmt.Sprintf("%T", files); strings.Contains(got, "shellfs") != (name == "shell") {
				t.Fatalf("the files are a %s", got)
			}
			hosttest.Run(t, func(t *testing.T) (host.Host, string) {
				dir, err := filepath.EvalSymlinks(t.TempDir())
				must(t, err)
				return h, dir
			})
		})
	}
}

func TestLoginEnvironment(t *testing.T) {
	t.Parallel()
	const bourne = "echo Welcome; export PATH=/nix/%s:$PATH ODD=\"a'b\nc\"\n"
	for program, profile := range map[string][2]string{
		"bash": {".profile", bourne},
		"dash": {".profile", bourne},
		"tcsh": {".login", "echo Welcome\nsetenv PATH /nix/%s:$PATH\nsetenv ODD \"a'b\\\nc\"\n"},
		"fish": {".config/fish/config.fish", "echo Welcome\nif status is-login; set -x PATH /nix/%s $PATH; set -x ODD \"a'b\nc\"; end\n"},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			server := sshtest.New(t)
			settings := settingsFor(t, server)
			var home string
			settings.User, home = server.AddUser(t, program)
			settings.Local["LOCAL"], settings.Pass = "local", []string{"PASSED=passed"}
			h := open(t, settings)
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, profile[0])), 0o755))
			for _, version := range []string{"old", "new"} {
				write(t, filepath.Join(home, profile[0]), fmt.Sprintf(profile[1], version))
				_, _, err := h.Folders(t.Context())
				must(t, err)
				expect(t, h, `echo "${PATH%%:*} $ODD $LOCAL$SSH_AUTH_SOCK$PASSED $(id -un)"`, "/nix/"+version+" a'b\nc passed "+settings.User)
			}
		})
	}
}

func TestAProfileThatExitsLeavesThePlainEnvironment(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t)
	write(t, server.Home+"/.profile", "exit\n")
	h := open(t, settingsFor(t, server))
	expect(t, h, "echo $HOME", server.Home)
	if cause, _ := h.Explain("nix: command not found"); cause == "" {
		t.Error("nothing explains a missing program")
	}
}

func TestValuesStayOutOfArguments(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t)
	write(t, server.Home+"/.bashrc", `echo "$BASH_EXECUTION_STRING" >>~/sent`)
	settings := settingsFor(t, server)
	settings.Pass = []string{"TOKEN=s3cret"}
	expect(t, open(t, settings), `echo $TOKEN; tr '\0' ' ' </proc/$$/cmdline | grep -c "$TOKEN"`, "s3cret\n0")
	if rest := strings.ReplaceAll(read(server.Home+"/sent"), bootstrap+"\n", ""); rest != "" {
		t.Errorf("the default shell was also sent %q", rest)
	}
}

func TestWhatCannotStart(t *testing.T) {
	sshtest.NeedTerminals(t)
	t.Parallel()
	h := open(t, settingsFor(t, sshtest.New(t)))
	for want, command := range map[string]host.Command{
		"no such program":   {Args: []string{"no-such-program"}},
		"cannot be entered": {Args: []string{"true"}, Dir: "/no/such/dir", PTY: true},
		"name of a":         {Args: []string{"true"}, Env: []string{"a;b=c"}},
	} {
		_, err := h.Start(t.Context(), command)
		says(t, err, want)
	}
	says(t, connects(t, settingsFor(t, sshtest.New(t, "ForceCommand echo no shell here"))), "did not start /bin/sh", "no shell here")
	says(t, connects(t, settingsFor(t, sshtest.New(t, "VersionAddendum for_Windows"))), "runs Windows", "powershell.exe did not start")
	_, err := open(t, settingsFor(t, sshtest.New(t, "MaxSessions 1"))).Files(t.Context())
	says(t, err, "MaxSessions")
}

func TestMoreConnectionsPastMaxSessions(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t, "MaxSessions 3")
	h := open(t, settingsFor(t, server))
	for range 6 {
		_, err := h.Start(t.Context(), host.Command{Args: []string{"cat"}})
		must(t, err)
	}
	if got := server.Connections(); got < 3 || got > 4 {
		t.Errorf("six processes took %d connections", got)
	}
}

func TestALostConnection(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*sshtest.Proxy){"dropped": (*sshtest.Proxy).Drop, "silent": (*sshtest.Proxy).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sshtest.New(t)
			proxy, settings, line := server.Proxy(t, 0), settingsFor(t, server), server.Home+"/line"
			settings.Port = proxy.Port
			write(t, settings.Local["HOME"]+"/.ssh/config", "ServerAliveInterval 1\nServerAliveCountMax 2\n")
			h := open(t, settings)
			files, err := h.Files(t.Context())
			must(t, errors.Join(err, syscall.Mkfifo(line, 0o600)))
			p, err := h.Start(t.Context(), host.Command{Args: []string{"sh", "-c", "trap '' HUP; exec 3>~/line; sleep 300 & sleep 300"}})
			must(t, err)
			held, err := os.Open(line)
			must(t, err)
			defer held.Close()

			sh := shell.New(h, server.Home, nil)
			defer sh.Close()
			result, err := sh.Run(t.Context(), shell.Request{Command: "echo ran >>count; echo ready; sleep 300", Output: writer(func() { lose(proxy) })})
			must(t, err)
			says(t, result.Stopped, "outcome is unknown")
			says(t, result.Stopped, "the connection was lost")
			_, err = p.Wait()
			says(t, err, "lost")
			_, err = io.ReadAll(held) // ends when the processes have
			must(t, err)
			data, err := host.ReadFile(files, server.Home+"/count", 100)
			if must(t, err); string(data) != "ran\n" {
				t.Errorf("the command left %q", data)
			}
			expect(t, h, "echo back", "back")
		})
	}
}

type writer func()

func (w writer) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w()
	}
	return len(data), nil
}

func TestAServerThatSaysNothing(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	settings := settingsFor(t, sshtest.New(t))
	settings.Port = listener.Addr().(*net.TCPAddr).Port
	write(t, settings.Local["HOME"]+"/.ssh/config", "ConnectTimeout 1\n")
	says(t, connects(t, settings), "no answer within 1s")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	files, err := open(t, settingsFor(t, server)).Files(ctx)
	must(t, err)
	for _, size := range []int{0, 1, packetSize, packetSize + 1, 3 * packetSize, 3<<20 + 7} {
		name, want := fmt.Sprint(server.Home, "/a/", size), strings.Repeat("0123456", size/7+1)[:size]
		must(t, files.MkdirAll(server.Home+"/a", 0o700))
		file, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		must(t, err)
		_, err = io.WriteString(file, want)
		must(t, errors.Join(err, file.Close()))
		got, err := host.ReadFile(files, name, 4<<20)
		if must(t, err); string(got) != want {
			t.Errorf("%d bytes came back as %d", size, len(got))
		}
	}
	for name, want := range map[string]fs.FileMode{"/a": fs.ModeDir | 0o700, "/a/1": 0o600} {
		if info, err := os.Stat(server.Home + name); err != nil || info.Mode() != want {
			t.Errorf("%s is %v, %v", name, info, err)
		}
	}
	must(t, syscall.Mkfifo(server.Home+"/fifo", 0o600))
	_, err = files.OpenFile(server.Home+"/fifo", os.O_RDONLY, 0)
	says(t, err, "named pipe")
	cancel()
	if _, err := files.ReadDir(server.Home); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context ended: %v", err)
	}
}

func TestALostConnectionIsNotTheEndOfAFile(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t)
	proxy, settings := server.Proxy(t, 0), settingsFor(t, server)
	settings.Port = proxy.Port
	write(t, server.Home+"/file", "content")
	files, err := open(t, settings).Files(t.Context())
	must(t, err)
	file, err := files.OpenFile(server.Home+"/file", os.O_RDONLY, 0)
	must(t, err)
	defer file.Close()
	proxy.Drop()
	for range 2 {
		_, err = io.ReadAll(file)
		says(t, err, "lost")
	}
	// It reports no size, and comes a page at a time.
	if data, err := host.ReadFile(files, "/proc/self/smaps", 10<<20); err != nil || len(data) <= packetSize || !strings.HasSuffix(string(data), "\n") {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}

func TestOutputOfBashrcThatBreaksSFTP(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t, "Subsystem sftp /usr/lib/openssh/sftp-server")
	write(t, server.Home+"/.bashrc", "echo banner\n")
	files, err := open(t, settingsFor(t, server)).Files(t.Context())
	must(t, err)
	data, err := host.ReadFile(files, server.Home+"/.bashrc", 100)
	if must(t, err); string(data) != "echo banner\n" {
		t.Errorf("got %q", data)
	}
}

func TestProgram(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t)
	h := open(t, settingsFor(t, server))
	old := server.Home + "/.cache/hermes/bin/hermes-old"
	write(t, old, "old")
	must(t, syscall.Utimes(old, make([]syscall.Timeval, 2)))
	install := func() (string, fs.FileInfo) {
		name, err := h.Program(t.Context())
		must(t, err)
		info, err := os.Stat(name)
		if must(t, err); read(name) != read("/proc/self/exe") {
			t.Fatal("the copy differs")
		}
		return name, info
	}
	name, first := install()
	if _, second := install(); !os.SameFile(first, second) {
		t.Error("a good copy was replaced")
	}
	must(t, errors.Join(os.Chmod(name, 0o700), os.WriteFile(name, []byte("damaged"), 0o700)))
	install()
	if left, _ := os.ReadDir(filepath.Dir(name)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
	h.facts.Store(&host.Facts{OS: "freebsd", Arch: "riscv64"})
	_, err := h.Program(t.Context())
	says(t, err, "freebsd/riscv64")
}
