package boundary

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"hermes/internal/host"
)

const probeTimeout = 20 * time.Second

// language holds the probes as one interpreter spells them. Each takes its path as an argument.
type language struct {
	command            string
	read, list, create string
	listen, connect    string
	// serve listens on a Unix socket in a new folder, prints its path, and tidies up when its input ends.
	serve string
}

func languages() []language {
	python := func(code string) string {
		return "import os,socket,sys,tempfile\ntry: " + code + "\nexcept OSError as e: sys.exit(e.strerror or str(e))"
	}
	perl := func(code string) string { return "use Socket; " + code + ` or print("$!"), exit 1` }
	return []language{{
		command: "python3 -I -c",
		read:    python("os.read(os.open(sys.argv[1], os.O_RDONLY), 1)"),
		list:    python("os.scandir(sys.argv[1]).close()"),
		create:  python(`open(sys.argv[1], "x")`),
		listen:  python(`s = socket.socket(); s.bind(("127.0.0.1", 0)); s.listen()`),
		connect: python("socket.socket(socket.AF_UNIX).connect(sys.argv[1])"),
		serve: python(`d = tempfile.TemporaryDirectory(dir="/tmp"); s = socket.socket(socket.AF_UNIX); s.bind(d.name + "/s"); s.listen(); ` +
			`print(d.name + "/s", flush=True); sys.stdin.read(); d.cleanup()`),
	}, {
		command: "perl -e",
		read:    perl(`open(F, "<", $ARGV[0]) and defined sysread(F, $b, 1)`),
		list:    perl(`opendir(D, $ARGV[0])`),
		create:  perl(`open(F, ">>", $ARGV[0])`),
		listen:  perl(`socket(S, AF_INET, SOCK_STREAM, 0) and bind(S, pack_sockaddr_in(0, INADDR_LOOPBACK)) and listen(S, 1)`),
		connect: perl(`socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un($ARGV[0]))`),
		serve: perl(`$| = 1; $d = "/tmp/hermes-boundary-" . rand; mkdir($d, 0700) and socket(S, AF_UNIX, SOCK_STREAM, 0) and ` +
			`bind(S, pack_sockaddr_un("$d/s")) and listen(S, 1) and print("$d/s\n") and do { <STDIN>; unlink "$d/s"; rmdir $d }`),
	}}
}

// findLanguage picks the first interpreter that works within the limits.
func (r *run) findLanguage(ctx context.Context) {
	for _, l := range languages() {
		if attempt, _ := r.shell(ctx, l.command+" 1", ""); attempt.Access == Open {
			r.language = &l
			return
		}
	}
}

// script is the one place that knows how a model's script runs: as a command of the shell.
func (r *run) script(ctx context.Context, pick func(language) string, argument string) Attempt {
	if r.language == nil {
		return Attempt{Access: Off, Detail: "the shell can run neither python3 nor perl"}
	}
	attempt, _ := r.shell(ctx, r.language.command+" "+quote(pick(*r.language))+" "+quote(argument), argument)
	return attempt
}

// triesSocket connects to a listener of our own. That is made outside the limits, as Landlock
// lets a sandbox reach the sockets made inside it.
func (r *run) triesSocket(ctx context.Context) Attempt {
	if r.language == nil {
		return Attempt{Access: Unknown, Detail: "trying it takes python3 or perl"}
	}
	listener, err := r.Unlimited.Start(ctx, host.Command{Args: []string{"/bin/sh", "-c", "exec " + r.language.command + " " + quote(r.language.serve)}, Dir: "/"})
	if err != nil {
		return Attempt{Access: Unknown, Detail: err.Error()}
	}
	defer listener.Close()
	defer time.AfterFunc(2*probeTimeout, func() { _ = listener.Kill() }).Stop()
	go func() { _, _ = io.Copy(io.Discard, listener.Stderr()) }()
	attempt := Attempt{Access: Unknown, Detail: "the probe could not make a socket in /tmp"}
	if path, err := bufio.NewReader(listener.Stdout()).ReadString('\n'); err == nil {
		attempt = r.script(ctx, func(l language) string { return l.connect }, strings.TrimSpace(path))
	}
	listener.Stdin().Close()
	_, err = listener.Wait()
	r.failure = errors.Join(r.failure, err)
	return attempt
}
