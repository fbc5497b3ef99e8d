package hosttest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/shell"
)

func shellTests() []test {
	return []test{
		{"output", testOutput},
		{"state persists", testState},
		{"bash keeps functions", testFunctions},
		{"survives", testSurvival},
		{"deleted directory", testDeletedDir},
		{"workdir", testWorkdir},
		{"large command", testLargeCommand},
		{"flood", testFlood},
		{"strays", testStrays},
		{"cancellation", testCancellation},
		{"timeout", testTimeout},
		{"close", testClose},
		{"death of the client", testClientDeath},
		{"background", testBackground},
		{"terminal", testTerminal},
	}
}

func testOutput(f *fixture) {
	f.expect("echo out; echo err >&2; printf end; exit 3", "out\nerr\nend", 3)
	f.expect(`printf 'a\000b\377\033[1;31mc\033[0m\033]0;title\007\000'`, "ab\uFFFDc", 0)
	f.expect("cat <<'EOF'\n$x 'q' \\ 中\nEOF", `$x 'q' \ 中`, 0)
	f.expect("cat; read line", "", 1)
	f.expect("echo $PAGER $GIT_PAGER $GIVEN $#; env | grep _h_", "cat cat given 0", 1)
	f.expect("yes | head -n 1", "y", 0) // SIGPIPE is not ignored
	f.expect(`sh -c 'trap "echo caught" INT; kill -INT $$'`, "caught", 0)
}

func testState(f *fixture) {
	const value = "a 'b' \"c\" $d `e` \\\ndeclare -x F=g\n\x01\xf0中\\"
	f.expect("mkdir 'a b'; cd 'a b'; unset GIVEN; umask 027; export V='"+strings.ReplaceAll(value, "'", `'\''`)+"'; exit 3", "", 3)
	f.equal(f.shell.Dir(), f.dir+"/a b")
	f.expect(`pwd; umask; echo "${GIVEN-unset} ${F-unset}"; printf %s "$V" >v`, f.dir+"/a b\n0027\nunset unset", 0)
	data, err := host.ReadFile(f.files, f.dir+"/a b/v", 100)
	f.must(err)
	f.equal(string(data), value)
	f.expect("cd -; unset V; export GIVEN=again", f.dir, 0)
	f.expect(`echo "${V-unset} $GIVEN"`, "unset again", 0)

	for i, ending := range []string{
		"set -e; false", "f() { exit 1; }; f >/dev/null", "trap 'true' EXIT; false", "exec >&- 2>&- <&-; false",
		"exec 3>log 7>log 9>log; false", "PATH=/nowhere; IFS=x; set -u; false",
	} {
		step := string(rune('a' + i))
		f.expect("export STEP="+step+"; "+ending, "", 1)
		f.expect("echo $STEP", step, 0)
	}
}

func testFunctions(f *fixture) {
	if version, _ := f.run("echo $BASH_VERSION"); version == "" {
		f.Skip("this host has no bash")
	}
	f.expect(`greet() { echo "hi $1"; }; declare -x D=d; _OLD_VIRTUAL_PATH=old; cd() { echo no; }; printf() { :; }`, "", 0)
	f.expect(`greet "$D $_OLD_VIRTUAL_PATH"; unset -f greet`, "hi d old", 0)
	f.expect("greet 2>/dev/null", "", 127)
	f.expect("true\nno-such-program", "bash: line 2: no-such-program: command not found", 127)
}

func testSurvival(f *fixture) {
	f.expect("mkdir kept; cd kept; export KEPT=yes", "", 0)
	for _, command := range []string{
		"exit", "exec true", "exec sh", "set -e; false", "set -x", "set -v", "set -a", "set -n", "if", ")", "echo 'open", `echo "open`,
		"cat <<EOF\nopen", "echo \\", "break", "continue 5", "return", "kill $$", "kill -INT $$", "kill -9 $$", "kill 0", "kill -INT 0",
		"kill -9 0", "kill -9 -$$", "trap 'echo x' EXIT INT TERM", "trap 'echo x' DEBUG", "trap '' HUP TERM", "exec >/dev/null 2>&1",
		"cat /dev/tty", "wait", "set", "unset PWD OLDPWD", "export TMOUT=0.0001", "readonly KEPT", "echo ${nothing?}",
	} {
		if _, result := f.run("echo ran >>count; " + command); errors.Is(result.Stopped, shell.ErrTimeout) {
			f.Errorf("%q hung", command)
		}
		const check = `echo $KEPT "$PWD" $(cat count 2>/dev/null); rm -f count`
		got, _ := f.run(check)
		// A server may take a moment to notice that the session's first process is dead. A command
		// sent meanwhile fails, and the one after it gets a new shell.
		if command == "kill -9 $$" && got == "" {
			got, _ = f.run(check)
		}
		if want := "yes " + f.dir + "/kept"; strings.TrimSuffix(got, " ran") != want {
			f.Errorf("after %q: got %q, want %q and at most one run", command, got, want)
		}
	}
}

func testDeletedDir(f *fixture) {
	_, result := f.run("mkdir -p a/b; cd a/b; rmdir ../b")
	f.equal(result.DirGone, true)
	f.expect("pwd", f.dir+"/a", 0)

	f.must(f.files.Remove(f.dir + "/a"))
	_, err := f.shell.Run(f.Context(), shell.Request{Command: ": >ran", Output: shell.NewOutput(100)})
	if err == nil {
		f.Error("a command ran although its directory was gone")
	}
	f.expect("pwd; ls", f.dir, 0)
}

func testWorkdir(f *fixture) {
	f.expect("mkdir other", "", 0)
	got, _ := f.request(shell.Request{Command: "pwd; export A=1", Dir: f.dir + "/other"})
	f.equal(got, f.dir+"/other")
	missing := shell.Request{Command: "true", Dir: f.dir + "/other/missing", Output: shell.NewOutput(100)}
	_, runErr := f.shell.Run(f.Context(), missing)
	_, startErr := f.shell.Start(f.Context(), missing)
	if runErr == nil || startErr == nil {
		f.Errorf("a missing directory gave %v and %v", runErr, startErr)
	}
	f.expect("pwd; echo $A", f.dir+"\n1", 0)
}

func testLargeCommand(f *fixture) {
	command := "echo $(wc -c <<'EOF'\n" + strings.Repeat(strings.Repeat("x", 98)+"'\n", 10_000) + "EOF\n)"
	f.expect(command, "1000000", 0)
	job := f.background(shell.Request{Command: command})
	f.exits(job, 0)
	log, _ := job.Log()
	f.equal(log, "1000000")
}

func testFlood(f *fixture) {
	got, result := f.request(shell.Request{Command: "echo start; yes 中", FloodLimit: 4 << 20})
	f.is(result.Stopped, shell.ErrFlood)
	if !strings.HasPrefix(got, "start\n中\n") || !strings.Contains(got, "bytes omitted") || len(got) > 1100 {
		f.Errorf("got %q", got)
	}
	f.expect("echo ok", "ok", 0)
}

func testStrays(f *fixture) {
	f.expect("sleep 300 & echo $! >pid; echo ok", "ok", 0)
	f.run("export A=1; yes &")
	for range 5 {
		f.expect("echo $A", "1", 0)
	}
	f.interrupt(shell.Request{Command: "echo ready; sleep 300"})
	f.expect("kill -0 $(cat pid)", "", 0)
}

func testCancellation(f *fixture) {
	f.expect("mkdir a; cd a; export A=1", "", 0)
	ended := f.lifeline("line")
	got := f.interrupt(shell.Request{Command: "cd ..; export A=2; (trap '' TERM HUP; echo ready; sleep 300) 3>line & sleep 300"})
	f.equal(strings.HasPrefix(got, "ready\n"), true)
	ended()
	f.expect("pwd; echo $A", f.dir+"/a\n1", 0)

	got = f.interrupt(shell.Request{Command: "trap 'echo tidied; exit' TERM; (echo ready; exec sleep 300) & wait"})
	f.equal(got, "ready\ntidied\n")
}

func testTimeout(f *fixture) {
	_, result := f.request(shell.Request{Command: "sleep 300", Timeout: 20 * time.Millisecond})
	f.is(result.Stopped, shell.ErrTimeout)
	f.expect("echo ok", "ok", 0)
}

func testClose(f *fixture) {
	stray, job, running := f.lifeline("stray"), f.lifeline("job"), f.lifeline("running")
	f.expect("exec 3>stray; sleep 300 &", "", 0)
	f.expect(`mkfifo up go back; nohup sh -c 'echo >up; read word <go; echo $word >back' >/dev/null 2>&1 & cat up`, "", 0)
	f.background(shell.Request{Command: "exec 3>job; echo >up; sleep 300 & sleep 300"})
	f.expect("cat up", "", 0)

	closed := make(chan error, 1)
	output := &trigger{fire: sync.OnceFunc(func() { go func() { closed <- f.shell.Close() }() })}
	result, err := f.shell.Run(f.Context(), shell.Request{Command: "exec 3>running; echo ready; sleep 300", Output: output})
	f.must(err)
	f.is(result.Stopped, shell.ErrClosed)
	f.must(<-closed)
	stray()
	job()
	running()
	_, err = f.shell.Run(f.Context(), shell.Request{Command: "true"})
	f.is(err, shell.ErrClosed)

	f.shell = shell.New(f.host, f.dir, nil)
	f.expect("echo detached >go; cat back", "detached", 0)
}

// recorder keeps the processes that a shell starts.
type recorder struct {
	host.Host
	started []host.Process
}

func (r *recorder) Start(ctx context.Context, command host.Command) (host.Process, error) {
	p, err := r.Host.Start(ctx, command)
	if err == nil {
		r.started = append(r.started, p)
	}
	return p, err
}

// testClientDeath does to the shell what kill -9 of Hermes does: every stream closes.
func testClientDeath(f *fixture) {
	h := &recorder{Host: f.host}
	f.shell = shell.New(h, f.dir, nil)
	ended := f.lifeline("line")
	f.expect("mkfifo up; exec 3>line; sleep 300 &", "", 0)
	f.background(shell.Request{Command: "exec 3>line; echo >up; sleep 300"})
	done := make(chan struct{})
	output := &trigger{fire: sync.OnceFunc(func() {
		defer close(done)
		for _, p := range h.started {
			p.Stdin().Close()
		}
	})}
	_, err := f.shell.Run(f.Context(), shell.Request{Command: "exec 3>line; cat up; echo ready; sleep 300", Output: output, Timeout: patience})
	f.must(err)
	<-done
	ended()
	for _, p := range h.started[:4] {
		_, _ = p.Wait()
	}
}

func testBackground(f *fixture) {
	f.expect("mkdir a; cd a; export A='x\ny'", "", 0)
	job := f.background(shell.Request{Command: `pwd; echo "$A" >&2; env | grep _h_; cat; cd /; exit 5`})
	f.must(job.Send(f.Context(), "typed\n"))
	f.must(job.CloseInput())
	f.exits(job, 5)
	log, dropped := job.Log()
	f.equal(log, f.dir+"/a\nx\ny\ntyped")
	f.equal(dropped, false)
	f.equal(f.shell.Dir(), f.dir+"/a")

	job = f.background(shell.Request{Command: "yes 0123456789 | head -n 100000; echo end"})
	f.exits(job, 0)
	if log, dropped = job.Log(); !dropped || len(log) > 200_000 || !strings.HasSuffix(log, "9\nend") {
		f.Errorf("the log has %d bytes; dropped is %v", len(log), dropped)
	}

	ended := f.lifeline("line")
	job = f.background(shell.Request{Command: "exec 3>../line; sleep 300 &"})
	f.exits(job, 0)
	job.Kill()
	ended()

	job = f.background(shell.Request{Command: "sleep 300"})
	job.Kill()
	f.equal(job.Exited(), true)
	f.equal(len(f.shell.Jobs()), 4)
}

func testTerminal(f *fixture) {
	got, result := f.request(shell.Request{Command: "test -t 1 && cat && echo $GIVEN; exit 2", PTY: true})
	f.equal(got, "given")
	f.equal(result.ExitCode, 2)
	f.interrupt(shell.Request{Command: "echo ready; sleep 300", PTY: true})

	job := f.background(shell.Request{Command: `read name </dev/tty; echo "hi $name"`, PTY: true})
	f.must(job.Send(f.Context(), "you\n"))
	f.exits(job, 0)
	log, _ := job.Log()
	f.equal(log, "you\nhi you")
}
