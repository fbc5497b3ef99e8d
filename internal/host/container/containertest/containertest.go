// Package containertest runs a private Docker engine with one image, for tests and benchmarks.
package containertest

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hermes/internal/realtest"
)

// Image holds busybox and nothing else.
const Image = "hermes-test-busybox"

// Engine is a dockerd that shares nothing with the machine's own. Its zero value is ready,
// and starts when it is first needed.
type Engine struct {
	once   sync.Once
	err    error
	dir    string
	daemon *exec.Cmd
	exited chan struct{}
}

// Need starts the engine, or skips a test on a machine that cannot run one.
func (e *Engine) Need(t testing.TB) {
	t.Helper()
	if err := e.Start(); err != nil {
		realtest.Missing(t, "no Docker engine can run here: "+err.Error())
	}
}

// Start starts the engine once. Call Stop whatever it returns.
func (e *Engine) Start() error {
	e.once.Do(func() { e.err = e.start() })
	return e.err
}

// Variable is the NAME=value that leads a docker program to this engine.
func (e *Engine) Variable() string { return "DOCKER_HOST=unix://" + e.dir + "/docker.sock" }

// Socket is the path of the engine's socket.
func (e *Engine) Socket() string { return e.dir + "/docker.sock" }

func (e *Engine) start() (err error) {
	if os.Geteuid() != 0 {
		return errors.New("dockerd needs root")
	}
	for _, program := range []string{"dockerd", "docker", "busybox"} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	if e.dir, err = os.MkdirTemp("/tmp", "hermes-docker-"); err != nil { // a socket's path must be short
		return err
	}
	settings := fmt.Sprintf(`{"deprecated-key-path": %q}`, e.dir+"/key.json")
	if exec.Command("dockerd", "--validate", "--config-file=/dev/null").Run() == nil { // newer engines keep no key
		settings = "{}"
	}
	log, err := os.Create(e.dir + "/log")
	if err = errors.Join(err, os.WriteFile(e.dir+"/daemon.json", []byte(settings), 0o600)); err != nil {
		return err
	}
	defer log.Close()
	daemon := exec.Command("dockerd", "--host=unix://"+e.Socket(), "--data-root="+e.dir+"/data", "--exec-root="+e.dir+"/exec",
		"--pidfile="+e.dir+"/pid", "--config-file="+e.dir+"/daemon.json", "--containerd-namespace="+filepath.Base(e.dir),
		"--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false", "--shutdown-timeout=2")
	daemon.Stdout, daemon.Stderr, daemon.SysProcAttr = log, log, daemonAttributes()
	if err := daemon.Start(); err != nil {
		return err
	}
	e.daemon, e.exited = daemon, make(chan struct{})
	go func() {
		_ = daemon.Wait()
		close(e.exited)
	}()
	for deadline := time.Now().Add(time.Minute); ; {
		if _, err := e.Docker("ps"); err == nil {
			return e.Import(Image)
		}
		select {
		case <-time.After(100 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-e.exited:
		}
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("dockerd did not start: %s", said[max(0, len(said)-1000):])
	}
}

// Docker runs the docker program on this engine, and returns what it printed.
func (e *Engine) Docker(args ...string) (string, error) { return e.run(nil, args...) }

func (e *Engine) run(input []byte, args ...string) (string, error) {
	command := exec.Command("docker", args...)
	command.Env, command.Stdin = []string{e.Variable(), "HOME=" + e.dir}, bytes.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("docker %s: %w: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// Import makes a new busybox image, with Dockerfile instructions such as "USER 1000" applied.
func (e *Engine) Import(name string, changes ...string) error {
	path, _ := exec.LookPath("busybox")
	busybox, err := os.ReadFile(path)
	applets, listErr := exec.Command(path, "--list").Output()
	if err = errors.Join(err, listErr); err != nil {
		return err
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	add := func(header tar.Header, content []byte) {
		header.Mode, header.Size = 0o755, int64(len(content))
		err = errors.Join(err, files.WriteHeader(&header))
		_, _ = files.Write(content) // Close reports it
	}
	add(tar.Header{Name: "bin/busybox"}, busybox)
	add(tar.Header{Name: "etc/passwd"}, []byte("root:x:0:0:root:/root:/bin/sh\n"))
	add(tar.Header{Name: "bin/nohup"}, []byte("#!/bin/sh\ntrap '' HUP\nexec \"$@\"\n")) // Debian's busybox has none
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" && applet != "nohup" {
			add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, nil)
		}
	}
	if err = errors.Join(err, files.Close()); err != nil {
		return err
	}
	args := []string{"import"}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	_, err = e.run(archive.Bytes(), append(args, "-", name)...)
	return err
}

// Stop ends the engine and its containers, and removes all that it left.
func (e *Engine) Stop() (err error) {
	if e.daemon != nil {
		if ids, err := e.Docker("ps", "--all", "--quiet"); err == nil && ids != "" {
			_, _ = e.Docker(append([]string{"rm", "--force"}, strings.Fields(ids)...)...) // the engine stops them too, more slowly
		}
		_ = e.daemon.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(30*time.Second, func() { _ = syscall.Kill(-e.daemon.Process.Pid, syscall.SIGKILL) }).Stop()
		<-e.exited
	}
	if e.dir == "" {
		return nil
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	for _, line := range slices.Backward(strings.Split(string(mounts), "\n")) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], e.dir+"/") {
			err = errors.Join(err, syscall.Unmount(fields[1], detach))
		}
	}
	if err != nil { // a mount that stayed may hold someone's files
		return err
	}
	return os.RemoveAll(e.dir)
}
