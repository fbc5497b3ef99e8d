package shellfs_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"hermes/internal/host"
	"hermes/internal/host/hosttest"
	"hermes/internal/host/local"
	"hermes/internal/host/shellfs"
	"hermes/internal/realtest"
)

// shellHost is the local host with its files served by a chosen sh.
type shellHost struct {
	host.Host
	sh    string
	files *shellfs.FS
	last  host.Process // the newest shell for files
}

func (h *shellHost) Files(ctx context.Context) (host.FS, error) { return h.files.With(ctx), nil }

func (h *shellHost) Start(ctx context.Context, command host.Command) (p host.Process, err error) {
	if len(command.Args) > 1 {
		return h.Host.Start(ctx, command)
	}
	command.Args = []string{h.sh}
	if filepath.Base(h.sh) == "busybox" {
		command.Args = append(command.Args, "sh") // which prefers its own utilities
	}
	h.last, err = h.Host.Start(ctx, command)
	return h.last, err
}

func open(t *testing.T, sh string) (*shellHost, string) {
	h := &shellHost{Host: local.New([]string{"PATH=" + os.Getenv("PATH")}), sh: realtest.Program(t, sh)}
	h.files = shellfs.New(h)
	t.Cleanup(func() { h.files.Close() })
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return h, dir
}

func eachShell(t *testing.T, test func(t *testing.T, h *shellHost, dir string)) {
	t.Parallel()
	for _, sh := range []string{"dash", "busybox", "bash"} {
		t.Run(sh, func(t *testing.T) {
			t.Parallel()
			h, dir := open(t, sh)
			test(t, h, dir)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(files host.FS, name string, flag int, perm fs.FileMode, pieces ...[]byte) error {
	file, err := files.OpenFile(name, os.O_WRONLY|flag, perm)
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		_, writeErr := file.Write(piece)
		err = errors.Join(err, writeErr)
	}
	return errors.Join(err, file.Close())
}

func TestConformance(t *testing.T) {
	for _, sh := range []string{"dash", "busybox"} {
		t.Run(sh, func(t *testing.T) {
			hosttest.Run(t, func(t *testing.T) (host.Host, string) { return open(t, sh) })
		})
	}
}

func TestAnyNameAndContentAtOnce(t *testing.T) {
	eachShell(t, func(t *testing.T, h *shellHost, dir string) {
		dir += "/[a] *"
		must(t, h.files.MkdirAll(dir, 0o700))
		sizes := map[string]int{"-n": 0, "a\nb\n": 1, `'"$(x)\`: 300, "*": 128 << 10, "..x": 128<<10 + 1, ".\xff\x81中": 1<<20 + 7, "%s ": 5}
		var all sync.WaitGroup
		for name, size := range sizes {
			all.Go(func() {
				want := make([]byte, size)
				_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(want)
				name = dir + "/" + name
				err := errors.Join(write(h.files, name, os.O_CREATE, 0o600, want), os.Symlink(name, name+"L"))
				stored, _ := os.ReadFile(name)
				got, readErr := host.ReadFile(h.files, name, 2<<20)
				target, linkErr := h.files.Resolve(name + "L")
				if err = errors.Join(err, readErr, linkErr); err != nil || !bytes.Equal(stored, want) || !bytes.Equal(got, want) || target != name {
					t.Errorf("%q: stored %d and read %d of %d bytes, link to %q: %v", name, len(stored), len(got), size, target, err)
				}
			})
		}
		all.Wait()
		got, err := h.files.ReadDir(dir)
		want, _ := os.ReadDir(dir)
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %d entries, want %d: %v", len(got), len(want), err)
		}
		for i := range want {
			a, err := got[i].Info()
			must(t, err)
			if b, _ := want[i].Info(); got[i].Type() != want[i].Type() || fs.FormatFileInfo(a) != fs.FormatFileInfo(b) {
				t.Errorf("got %q, want %q", fs.FormatFileInfo(a), fs.FormatFileInfo(b))
			}
		}
	})
}

func TestWritesInPlace(t *testing.T) {
	eachShell(t, func(t *testing.T, h *shellHost, dir string) {
		name := dir + "/f"
		must(t, write(h.files, name, os.O_CREATE, 0o700, []byte("0123456789")))
		must(t, write(h.files, name, 0, 0, []byte("-bc"), []byte("de")))
		must(t, write(h.files, name, os.O_APPEND, 0, []byte("!")))
		must(t, write(h.files, dir+"/sealed", os.O_CREATE|os.O_EXCL, 0o400, []byte("x")))
		if got, _ := os.ReadFile(name); string(got) != "-bcde56789!" {
			t.Errorf("got %q", got)
		}
		for name, want := range map[string]fs.FileMode{name: 0o700, dir + "/sealed": 0o400} {
			if info, err := os.Stat(name); err != nil || info.Mode() != want {
				t.Errorf("%s: %v, %v", name, info.Mode(), err)
			}
		}
	})
}

func second[T any](_ T, err error) error { return err }

func TestErrors(t *testing.T) {
	eachShell(t, func(t *testing.T, h *shellHost, dir string) {
		f, file, none := h.files, dir+"/x: Permission denied\n", dir+"/y: Permission denied\n"
		must(t, errors.Join(os.WriteFile(file, nil, 0o600), syscall.Mkfifo(dir+"/fifo", 0o600)))
		for i, c := range [][2]error{
			{second(f.Stat(none)), fs.ErrNotExist}, {second(f.ReadDir(none)), fs.ErrNotExist},
			{second(f.OpenFile(none, os.O_RDONLY, 0)), fs.ErrNotExist}, {write(f, none, 0, 0), fs.ErrNotExist},
			{write(f, none+"/a", os.O_CREATE, 0o600), fs.ErrNotExist}, {f.Remove(none), fs.ErrNotExist},
			{f.Rename(none, file), fs.ErrNotExist}, {f.Rename(file, dir), fs.ErrExist},
			{write(f, file, os.O_CREATE|os.O_EXCL, 0o600), fs.ErrExist}, {second(f.ReadDir(file)), syscall.ENOTDIR},
			{f.Remove(dir), syscall.ENOTEMPTY}, {write(f, dir, 0, 0), syscall.EISDIR},
			{second(f.OpenFile(dir+"/fifo", os.O_RDONLY, 0)), host.ErrNotRegular},
			{second(f.Stat("/a\x00b")), syscall.EINVAL}, {second(f.Stat("-a")), syscall.EINVAL},
		} {
			if !errors.Is(c[0], c[1]) {
				t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
			}
		}
	})
}

func TestProcFiles(t *testing.T) {
	eachShell(t, func(t *testing.T, h *shellHost, _ string) {
		want, err := os.ReadFile("/proc/version")
		if err != nil {
			t.Skip(err)
		}
		if got, err := host.ReadFile(h.files, "/proc/version", 1000); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
		// Not even root may read this one.
		if _, err := host.ReadFile(h.files, "/proc/sys/vm/drop_caches", 1000); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCancelRestartAndClose(t *testing.T) {
	eachShell(t, func(t *testing.T, h *shellHost, dir string) {
		name := dir + "/stream"
		must(t, os.WriteFile(name, nil, 0o600))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		file, err := h.files.With(ctx).OpenFile(name, os.O_RDONLY, 0)
		must(t, errors.Join(err, os.Remove(name), syscall.Mkfifo(name, 0o600)))
		go func() {
			silent, _ := os.OpenFile(name, os.O_WRONLY, 0) // returns once the read has begun
			t.Cleanup(func() { silent.Close() })
			cancel()
		}()
		if _, err := io.ReadAll(file); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		must(t, second(h.files.Stat(dir)))
		must(t, h.last.Kill())
		must(t, second(h.files.Stat(dir)))
		h.files.Close()
		if _, err := h.files.Stat(dir); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}
