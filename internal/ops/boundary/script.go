package boundary

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"hermes/internal/host"
)

const probeTimeout = 20 * time.Second

// The probes, as Python statements about path.
const (
	readProbe    = `os.read(os.open(path, os.O_RDONLY), 1)`
	listProbe    = `os.scandir(path).close()`
	createProbe  = `open(path, "x").close()`
	listenProbe  = `s = socket.socket(); s.bind(("127.0.0.1", 0)); s.listen()`
	connectProbe = `socket.socket(socket.AF_UNIX).connect(path)`
)

// serveSocket listens on a Unix socket in a new folder, prints its path, and tidies up when its input ends.
const serveSocket = `import socket, sys, tempfile
with tempfile.TemporaryDirectory(dir="/tmp") as folder:
    s = socket.socket(socket.AF_UNIX); s.bind(folder + "/s"); s.listen()
    print(folder + "/s", flush=True); sys.stdin.read()`

const needsScripts = "trying it takes execute_code, and Python on the host"

// findPython sees whether any script runs at all.
func (r *run) findPython(ctx context.Context) {
	if attempt := r.script(ctx, "pass", ""); attempt.Access != Open && attempt.Access != SeatBelt {
		r.noScripts = &Attempt{Access: Off, Detail: attempt.Detail}
	}
}

// script runs a probe through execute_code.
func (r *run) script(ctx context.Context, probe, path string) Attempt {
	if r.noScripts != nil {
		return *r.noScripts
	}
	// The project's own files must not stand in for a module. The path is hex so that any bytes pass.
	code := fmt.Sprintf("import sys; del sys.path[0]\nimport os, socket\npath = bytes.fromhex(\"%x\")  # %+q\n"+
		"try: %s\nexcept OSError as e: print(e.strerror or e); sys.exit(1)", path, path, probe)
	attempt, _ := r.call(ctx, "execute_code", struct {
		Code string `json:"code"`
	}{code}, path)
	return attempt
}

// triesSocket connects to a listener of our own. That is made outside the limits, as Landlock
// lets a sandbox reach the sockets made inside it.
func (r *run) triesSocket(ctx context.Context) Attempt {
	if r.noScripts != nil {
		return Attempt{Access: Unknown, Detail: needsScripts}
	}
	listener, err := r.Unlimited.Start(ctx, host.Command{Args: []string{"/bin/sh", "-c", `exec python3 -I -c "$0"`, serveSocket}, Dir: "/"})
	if err != nil {
		return Attempt{Access: Unknown, Detail: err.Error()}
	}
	defer listener.Close()
	defer time.AfterFunc(2*probeTimeout, func() { _ = listener.Kill() }).Stop()
	go func() { _, _ = io.Copy(io.Discard, listener.Stderr()) }()
	attempt := Attempt{Access: Unknown, Detail: "the probe could not make a socket in /tmp"}
	if path, err := bufio.NewReader(listener.Stdout()).ReadString('\n'); err == nil {
		attempt = r.script(ctx, connectProbe, strings.TrimSpace(path))
	}
	listener.Stdin().Close()
	_, err = listener.Wait()
	r.failure = errors.Join(r.failure, err)
	return attempt
}
