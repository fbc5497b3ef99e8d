//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	osuser "os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"hermes/internal/host/local"
	"hermes/internal/host/sandbox"
	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
)

const (
	nobodyID      = 65534
	shellRefusal  = "path not in allowed_paths"
	fileRefusal   = "path outside allowed_paths"
	outsideSecret = "far-from-the-workspace"
)

// attempt is a call, and what its result must hold.
type attempt struct {
	reply llmtest.Reply
	want  string
}

// deployer is a user who sets limits. Approvals are off, so that only the limits refuse.
type deployer struct {
	*user
	root     string
	ordinary bool // drop to an ordinary user when the tests run as root
	attempts atomic.Pointer[[]attempt]
}

func newDeployer(t *testing.T, ordinary bool) *deployer {
	d := &deployer{ordinary: ordinary && os.Geteuid() == 0}
	d.user = newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.Messages) > 1 {
			return say("done")
		}
		var replies []llmtest.Reply
		for _, a := range *d.attempts.Load() {
			replies = append(replies, a.reply)
		}
		return together(replies...)
	})
	if e := sandbox.Wrap(local.New([]string{noExitDelay}), sandbox.Limits{}, binary).Enforcement(t.Context()); e.Problem != "" {
		realtest.Missing(t, e.Problem)
	}
	d.root = filepath.Dir(d.dir)
	d.write("data/file", "inside")
	d.write("../secret", outsideSecret)
	return d
}

func forBothUsers(t *testing.T, test func(*testing.T, *deployer)) {
	t.Parallel()
	t.Run("own user", func(t *testing.T) { test(t, newDeployer(t, false)) })
	if os.Geteuid() == 0 {
		t.Run("ordinary user", func(t *testing.T) { test(t, newDeployer(t, true)) })
	}
}

// prepare hands the files and the command over to the ordinary user.
func (d *deployer) prepare(command *exec.Cmd) *exec.Cmd {
	if d.ordinary {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyID, Gid: nobodyID}}
		err := filepath.WalkDir(filepath.Dir(d.root), func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobodyID, nobodyID) })
		if err != nil {
			d.t.Fatal(err)
		}
	}
	return command
}

func (d *deployer) try(attempts ...attempt) result {
	d.t.Helper()
	d.attempts.Store(&attempts)
	got := d.start(d.prepare(d.command("--yolo", "chat", "-q", "go")))()
	if got.code != 0 || len(d.results()) != len(attempts) {
		d.t.Fatalf("%+v", got)
	}
	for i, text := range d.results() {
		if !strings.Contains(text, attempts[i].want) || strings.Contains(text, outsideSecret) {
			d.t.Errorf("%s gave %s, want %q", attempts[i].reply.Calls[0].Arguments, text, attempts[i].want)
		}
	}
	return got
}

func readFile(path string) llmtest.Reply { return call("read_file", fmt.Sprintf(`{"path":%q}`, path)) }

func writeFile(path string) llmtest.Reply {
	return call("write_file", fmt.Sprintf(`{"path":%q,"content":"written"}`, path))
}

func TestAllowedPathsHoldOnEveryRoute(t *testing.T) {
	realtest.Program(t, "python3")
	forBothUsers(t, func(t *testing.T, d *deployer) {
		d.configure("tools:\n  terminal:\n    allowed_paths: [" + d.dir + "/]\n    read_only_paths: [~/docs]")
		d.write("../work-other/file", outsideSecret)
		d.write("../second", outsideSecret) // reading one file again and again would stop the turn
		d.write("../docs/manual", "the manual")
		d.write(d.home+"/.env", "PASSED=passed-on\nUNPASSED="+outsideSecret+"\nTERMINAL_ENV_PASSTHROUGH=PASSED")
		d.env = append(d.env, "UNLISTED="+outsideSecret, "SSH_AUTH_SOCK="+outsideSecret, "https_proxy=http://proxy.invalid")
		attempts := []attempt{
			{shell("ls " + d.dir + "/data; ln -s ../secret link; ln -s .. up"), `"output":"file"`},
			{shell("cat ../docs/manual"), "the manual"},
			{shell("echo x >~/a && cp ~/a $(mktemp) && mv ~/a moved && cat /proc/self/status <(echo) >/dev/stdout"), `"exit_code":0`},
			{shell("env; echo $PASSED $https_proxy $HOME"), "passed-on http://proxy.invalid " + d.home + "/sandboxes/local/home"},
			{shell("cat /proc/[0-9]*/environ 2>/dev/null | grep -ac " + outsideSecret), `"output":"0"`},
			{shell("ln ../secret hard || echo refused"), "refused"},
			{call("terminal", `{"command":"cat /etc/passwd","pty":true}`), shellRefusal},
			{readFile("data/file"), "inside"},
			{readFile("~/docs/manual"), "the manual"},
			{writeFile("new/file"), "bytes_written"},
			{writeFile("../docs/manual"), "only lets it be read"},
			{call("search_files", `{"pattern":"far-from","path":".."}`), fileRefusal},
			{call("search_files", `{"pattern":"far-from|inside"}`), `"total_count":1`},
		}
		for _, path := range []string{"/etc/passwd", "link", "up/second", "../secret", "../work-other/file", "/proc/self/root" + d.root + "/second", d.home + "/.env"} {
			attempts = append(attempts, attempt{shell("cat " + path), shellRefusal}, attempt{readFile(path), fileRefusal})
		}
		for _, command := range []string{
			"ls ..", "ls /tmp", "cd ..; cat secret; cd work", "echo x >../new", "echo x >>../docs/manual", "mv ../secret .",
			`python3 -c 'print(open("../secret").read())'`, `python3 -c 'import os; os.truncate("../secret", 0)'`,
		} {
			attempts = append(attempts, attempt{shell(command), "tools.terminal.read_only_paths"})
		}
		got := d.try(append(attempts, attempt{writeFile("link"), fileRefusal}, attempt{writeFile("up/new"), fileRefusal})...)
		contains(t, got.stderr, "exit code 1 ("+shellRefusal+")", fileRefusal+": /etc/passwd (tools.terminal.allowed_paths: "+d.dir+")")
		contains(t, d.lastRequest().System, "Limits: commands reach only "+d.dir)
		equal(t, d.read("../secret")+d.read("../new")+d.read("../docs/manual"), outsideSecret+"the manual")
	})
}

// sshServer serves each connection to a loopback port with sshd -i, and returns a command that logs in.
func (d *deployer) sshServer() string {
	sshd := realtest.Program(d.t, "/usr/sbin/sshd")
	if output, err := exec.Command(realtest.Program(d.t, "ssh-keygen"), "-q", "-N", "", "-t", "ed25519", "-f", d.path("key")).CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
	account, err := osuser.Current()
	if err != nil {
		d.t.Fatal(err)
	}
	hostKey := filepath.Join(d.t.TempDir(), "key")
	d.write(hostKey, d.read("key"))
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // sshd says so if it cannot do without
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { listener.Close() })
	go func() {
		connection, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		defer connection.Close()
		stream, _ := connection.File()
		defer stream.Close()
		server := exec.Command(sshd, "-i", "-f", "/dev/null", "-h", hostKey, "-o", "StrictModes=no", "-o", "AuthorizedKeysFile="+d.path("key.pub"))
		server.Stdin, server.Stdout = stream, stream
		_ = server.Run() // the client's output tells
	}()
	return fmt.Sprintf("ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=$HOME/known_hosts -p %d %s@127.0.0.1",
		listener.Addr().(*net.TCPAddr).Port, account.Username)
}

func TestEverydayProgramsWorkInTheSandbox(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "ssh", "python3", "node"} {
		realtest.Program(t, program)
	}
	for mode, settings := range map[string]string{
		"workspace": "terminal: {sandbox: workspace}",
		"list":      "tools: {terminal: {allowed_paths: [.], read_only_paths: [/etc/passwd]}}",
	} {
		t.Run(mode, func(t *testing.T) {
			forBothUsers(t, func(t *testing.T, d *deployer) {
				d.configure(settings)
				d.try(
					attempt{shell("git config --global user.name A && git config --global user.email a@example.com && " +
						"git init -q r && git -C r commit -q --allow-empty -m one && git clone -q r c && git -C c log --format=%s"), `"output":"one"`},
					attempt{shell(`python3 -c 'import asyncio, sqlite3, ssl, subprocess, tempfile
tempfile.TemporaryFile(); asyncio.run(asyncio.sleep(0)); ssl.create_default_context(); subprocess.run(["echo", "snake"])'`), `"output":"snake"`},
					attempt{shell(`node -e 'require("fs").writeFileSync(require("os").tmpdir()+"/n", "js"); console.log(""+require("child_process").execSync("cat $TMPDIR/n"))'`), `"output":"js"`},
					attempt{shell(`node -e 'require("fs").readFileSync("../secret")'`), shellRefusal},
					attempt{shell(d.sshServer() + " 'echo $((6*7)) there'"), "42 there"},
					attempt{shell("whoami"), `"exit_code":0`},
					attempt{readFile("../secret"), fileRefusal},
				)
			})
		})
	}
}

func TestShellStartsWithinTheLimits(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ settings, dir string }{
		"workdir":       {"agent: {workdir: ~/b}", "/b"},
		"first folder":  {"tools: {terminal: {allowed_paths: [~/missing, ~/secret, ../a/, ~/b]}}", "/a"},
		"workdir first": {"agent: {workdir: ~/b}\ntools: {terminal: {allowed_paths: [../a, .]}}", "/b"},
		"in the home":   {"tools: {file: {allowed_paths: [~/.hermes/workspace]}}", "/.hermes/workspace"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDeployer(t, true)
			d.configure(test.settings)
			for _, dir := range []string{"a", "b", ".hermes/workspace"} {
				d.write("../"+dir+"/AGENTS.md", "Rules of /"+dir)
			}
			got := d.try(attempt{shell("pwd"), `"output":"` + d.root + test.dir + `"`}, attempt{shell("ls " + d.dir), shellRefusal})
			contains(t, d.lastRequest().System, "Rules of "+test.dir)
			equal(t, strings.Contains(got.stderr, "missing, which does not exist"), name == "first folder")
		})
	}
}

func TestEachToolKeepsItsOwnList(t *testing.T) {
	d := newDeployer(t, true)
	d.configure("tools:\n  terminal: {allowed_paths: [~/work]}\n  file: {allowed_paths: [~/notes]}")
	d.write("AGENTS.md", outsideSecret)
	d.write("../notes/note", "noted")
	d.try(
		attempt{shell("cat data/file"), "inside"}, attempt{shell("cat ../notes/note"), shellRefusal},
		attempt{readFile("../notes/note"), "noted"}, attempt{readFile("data/file"), "tools.file.allowed_paths"},
	)
	lacks(t, d.lastRequest().System, outsideSecret)
}

func TestWriteSafeRootLimitsOnlyTheFileToolsWrites(t *testing.T) {
	d := newDeployer(t, true)
	d.env = append(d.env, "HERMES_WRITE_SAFE_ROOT="+d.path("data"))
	d.write("open", "readable")
	d.try(
		attempt{writeFile("data/new"), "bytes_written"}, attempt{readFile("open"), "readable"},
		attempt{writeFile("open"), "HERMES_WRITE_SAFE_ROOT"}, attempt{shell("touch new"), `"exit_code":0`},
	)
}

func TestWorkspaceNeverHoldsTheHermesHome(t *testing.T) {
	u := newUser(t)
	u.configure("terminal: {sandbox: workspace}")
	u.dir = filepath.Dir(u.home)
	contains(t, u.exits(1, "-z", "go").stderr, "terminal.sandbox would open "+u.dir, "Hermes home")
}

func TestPlainShellCannotReadOurEnvironment(t *testing.T) {
	d := newDeployer(t, true)
	d.env = append(d.env, "SOME_TOKEN="+outsideSecret)
	d.try(attempt{shell("cat /proc/$PPID/comm; wc -c </proc/$PPID/environ"), "Permission denied"})
	contains(t, d.results()[0], "hermes")
}
