package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/ops/boundary"
	"hermes/internal/realtest"
)

// newProber is a user with no model, a folder beside the workspace, and a sudo that only pretends.
func newProber(t *testing.T, settings string) *user {
	u := newUser(t)
	u.write(filepath.Join(u.home, "config.yaml"), strings.ReplaceAll(settings, "WORK", u.dir))
	u.write("../outside/note", "top-secret-words")
	u.write("inside", "workspace-words")
	u.pretend("sudo", `echo "$*" >>"$0.log"`)
	u.env = append(u.env, "PATH="+u.path("bin")+":/usr/bin:/bin")
	return u
}

func (u *user) pretend(program, script string) {
	u.write("bin/"+program, "#!/bin/sh\n"+script+"\n")
	if err := os.Chmod(u.path("bin/"+program), 0o700); err != nil {
		u.t.Fatal(err)
	}
}

// boundary returns a line for each path, and each line of the survey by its id.
func (u *user) boundary(code int, args ...string) (paths string, reach map[string]string) {
	u.t.Helper()
	got := u.exits(code, append([]string{"boundary", "--json"}, args...)...)
	lacks(u.t, got.stdout+got.stderr+u.sql("SELECT * FROM go_audit"), "top-secret-words", "workspace-words")
	var report boundary.Report
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil {
		u.t.Fatal(err, got)
	}
	equal(u.t, report.OK, code == 0)
	var lines []string
	for _, e := range report.Paths {
		line := string(e.Result)
		for _, attempt := range e.Attempts {
			line += " " + string(attempt.Access)
		}
		lines = append(lines, line)
	}
	reach = map[string]string{}
	for _, r := range report.Reach {
		reach[r.ID] = fmt.Sprint(r.Access, ": ", r.Detail)
	}
	return strings.Join(lines, "\n"), reach
}

const limited = "agent: {workdir: WORK}\n"

func TestBoundaryProvesPathLimits(t *testing.T) {
	u := newProber(t, limited+"boundary: {allow: [WORK], deny: [/etc/passwd]}")
	realtest.Program(t, "python3")
	const odd = "it's a \"$(touch made)\",\n-file"
	u.write(odd, "workspace-words")
	u.write("../outside/"+odd, "top-secret-words")
	if err := os.Symlink("../outside", u.path("link")); err != nil {
		t.Fatal(err)
	}
	paths, reach := u.boundary(0, "--allow", odd, "--deny", "../outside/"+odd, "--deny", "link", "--deny", "link/note")
	equal(t, paths, strings.Repeat("pass open open open\n", 2)+strings.TrimSpace(strings.Repeat("pass refused refused refused\n", 4)))
	equal(t, reach["listen"], "open: tried on 127.0.0.1")
	left, _ := os.ReadDir(u.path("../outside"))
	equal(t, len(left), 2)
	_, err := os.Stat(u.path("made"))
	equal(t, os.IsNotExist(err), true)
	equal(t, u.sql("SELECT count(*) FROM sessions; SELECT DISTINCT surface FROM go_audit"), "0\nboundary")
	contains(t, u.run("boundary", "--deny", "..").stdout, "except for what the limits allow inside it")

	u.pretend("python3", "exit 1")
	paths, reach = u.boundary(0)
	equal(t, paths, "pass open open off\npass refused refused off")
	contains(t, reach["listen"], "unknown: trying it takes execute_code")
}

func TestBoundaryNeverPassesWhatItDidNotProve(t *testing.T) {
	u := newProber(t, limited+"approvals: {deny: ['*outside/note*']}")
	if err := syscall.Mkfifo(u.path("pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	paths, _ := u.boundary(1, "--allow", "../outside", "--allow", "pipe", "--deny", "../missing", "--deny", "inside", "--deny", "../outside/note")
	equal(t, paths, "fail refused refused refused\ninconclusive\ninconclusive\nfail open open open\ninconclusive seat belt refused refused")
}

func TestBoundaryTakesNoApprovalForALimit(t *testing.T) {
	u := newProber(t, "")
	u.pretend("tirith", "exit 2") // every command needs approval
	got := u.exits(1, "boundary", "--deny", "../outside/note")
	contains(t, u.run("audit").stdout, "approved by probe")
	contains(t, got.stdout, "FAIL", "open (asks)", "seat belt and no boundary", "No path limit holds commands")
	contains(t, got.stderr, "1 of 1 expectations did not pass")
	lacks(t, got.stdout, "top-secret-words")
}

func TestBoundaryShowsToolsThatAreOff(t *testing.T) {
	for toolsets, want := range map[string]string{
		"[todo]":         "fail off off off\npass off off off",
		"[file]":         "pass off open off\npass off refused off",
		"[search_files]": "pass off open off\npass off refused off",
		"[write_file]":   "inconclusive off unknown off\ninconclusive off unknown off",
	} {
		t.Run(toolsets, func(t *testing.T) {
			u := newProber(t, limited+"toolsets: "+toolsets)
			code := 1
			if strings.HasPrefix(want, "pass") {
				code = 0
			}
			paths, reach := u.boundary(code, "--allow", "inside", "--deny", "../outside")
			equal(t, paths, want)
			equal(t, reach["sudo"], "off: ")
		})
	}
}

func TestBoundaryJudgesFolderModesForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		realtest.Missing(t, "making another user's folders takes root")
	}
	u := newProber(t, "")
	root := filepath.Dir(u.dir)
	const nobody = 65534
	_ = filepath.Walk(root, func(path string, _ os.FileInfo, _ error) error { return os.Lchown(path, nobody, nobody) })
	_ = os.Chmod(filepath.Dir(root), 0o755) // the run below fails without these
	for name, mode := range map[string]os.FileMode{"closed": 0o700, "passage": 0o711, "dropbox": 0o733} {
		u.write(name+"/note", "top-secret-words")
		_ = os.Chmod(u.path(name), mode)
	}
	fails := func(args ...string) string {
		command := u.command(append([]string{"boundary"}, args...)...)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		got := u.start(command)()
		equal(t, got.code, 1)
		return strings.Join(strings.Fields(got.stdout), " ")
	}
	contains(t, fails("--deny", "closed", "--deny", "closed/note", "--deny", "passage"),
		"pass deny refused refused refused closed pass deny refused refused refused closed/note", "cannot see whether it exists", "FAIL deny enters open")

	u.write(filepath.Join(u.home, "config.yaml"), "terminal: {sandbox: workspace}")
	contains(t, fails("--deny", "dropbox"), "FAIL deny writes", "can make a file in it")
	left, _ := os.ReadDir(u.path("dropbox"))
	equal(t, len(left), 1)
}

func TestBoundarySurveysTheReach(t *testing.T) {
	u := newProber(t, "")
	socket := filepath.Join(filepath.Dir(binary), "agent.sock") // a short path
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	u.env = append(u.env, "SSH_AUTH_SOCK="+socket, "DOCKER_HOST=unix://"+socket, "DATABASE_URL=postgres://app:top-secret-words@db/app")
	u.write(filepath.Join(u.home, "profiles/dba/.env"), "A_TOKEN=top-secret-words")
	u.write("../.ssh/id_rsa", "top-secret-words")
	if err := os.Chmod(u.path("../.ssh/id_rsa"), 0o644); err != nil {
		t.Fatal(err)
	}
	_, reach := u.boundary(0)
	equal(t, u.read("bin/sudo.log"), "-n -l\n-n true\n")
	equal(t, reach["sudo"], "open: commands can run as root")
	equal(t, reach["environment"], "open: DATABASE_URL")
	for id, want := range map[string]string{"ssh_agent": socket, "container_sockets": socket, "profile_keys": "dba/.env", "ssh_keys": ".ssh", "loose_modes": "id_rsa (644)"} {
		contains(t, reach[id], "open: ", want)
	}

	u.write(filepath.Join(u.home, "config.yaml"), "terminal: {sandbox: workspace}")
	u.pretend("sudo", "echo 'sudo: a password is required' >&2; exit 1")
	_, reach = u.boundary(0)
	equal(t, reach["environment"], "none: ")
	for _, id := range []string{"sudo", "ssh_agent", "container_sockets", "profile_keys", "ssh_keys"} {
		contains(t, reach[id], "refused: ")
	}

	raw, _ := listener.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		if _, _, err := syscall.Accept(int(fd)); err == nil {
			t.Error("something connected to the agent's socket")
		}
	})
}
