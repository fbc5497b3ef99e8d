package local_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hermes/internal/host"
	"hermes/internal/host/hosttest"
	"hermes/internal/host/local"
	"hermes/internal/host/shell"
	"hermes/internal/realtest"
)

func scratch(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWithBash(t *testing.T) {
	t.Parallel()
	realtest.Program(t, "bash")
	hosttest.Run(t, func(t *testing.T) (host.Host, string) {
		return local.New([]string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}), scratch(t)
	})
}

// otherSh is a host whose /bin/sh is another program.
type otherSh struct {
	host.Host
	sh string
}

func (h otherSh) Start(ctx context.Context, command host.Command) (host.Process, error) {
	if command.Args[0] == "/bin/sh" {
		command.Args = slices.Concat([]string{h.sh}, command.Args[1:])
	}
	return h.Host.Start(ctx, command)
}

func TestWithoutBash(t *testing.T) {
	t.Parallel()
	for _, sh := range []string{"dash", "busybox"} {
		t.Run(sh, func(t *testing.T) {
			t.Parallel()
			bin := t.TempDir()
			link := func(name, program string) {
				if err := os.Symlink(realtest.Program(t, program), filepath.Join(bin, name)); err != nil {
					t.Fatal(err)
				}
			}
			link("sh", sh)
			for _, name := range []string{"cat", "env", "grep", "head", "ln", "ls", "mkdir", "mkfifo", "nohup", "rm", "rmdir", "sleep", "true", "wc", "yes"} {
				link(name, name)
			}
			hosttest.Run(t, func(t *testing.T) (host.Host, string) {
				return otherSh{local.New([]string{"PATH=" + bin}), filepath.Join(bin, "sh")}, scratch(t)
			})
		})
	}
}

func TestChildrenInheritNothing(t *testing.T) {
	p, err := local.New(nil).Start(t.Context(), host.Command{Args: []string{"env"}})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if output, err := io.ReadAll(p.Stdout()); err != nil || len(output) > 0 {
		t.Errorf("got %q, %v", output, err)
	}
}

func BenchmarkEcho(b *testing.B) {
	sh := shell.New(local.New(os.Environ()), scratch(b), nil)
	defer sh.Close()
	for b.Loop() {
		if _, err := sh.Run(b.Context(), shell.Request{Command: "echo hi", Output: io.Discard}); err != nil {
			b.Fatal(err)
		}
	}
}
