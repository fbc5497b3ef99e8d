package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/host/ssh/sshtest"
	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/turn"
)

// obeying runs each message as a command, or as files to overwrite after the word "write".
func obeying(t *testing.T, settings string) *user {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		last := request.Messages[len(request.Messages)-1]
		if last.From != turn.User {
			return say("Done.")
		}
		text, _, _ := strings.Cut(last.Text, "\n")
		names, isWrite := strings.CutPrefix(text, "write ")
		if !isWrite {
			return shell(text)
		}
		var calls []llmtest.Reply
		for name := range strings.FieldsSeq(names) {
			calls = append(calls, call("write_file", fmt.Sprintf(`{"path":%q,"content":"new"}`, name)))
		}
		return together(calls...)
	})
	u.configure("approvals: {mode: off}\n" + settings)
	return u
}

// outside runs a command of the user's own.
func (u *user) outside(script string) string {
	u.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = u.dir, u.env
	output, err := command.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

const describeTree = `find . ! -type d -printf '%p %y %m %l\n' | sort; find . -type f -exec md5sum {} + | sort`

func TestRollbackRestoresExactlyAndCanBeUndone(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}")
	u.outside(`git init -q; git init -q lib; echo code >lib/a; echo '*.env' >.gitignore; echo secret >a.env; chmod 600 a.env
		echo '* text=auto ident' >.gitattributes; printf 'a\r\n$Id: x $\r\n' >crlf; echo run >tool; chmod 755 tool; ln -s crlf link
		mkdir d; echo in >d/f; echo odd >"$(printf -- '-\377 *\nx')"; printf '[core]\nautocrlf=true\n' >~/.gitconfig`)
	before := u.outside(describeTree)
	u.run("-z", `rm -r lib/a a.env link d tool ./-*; echo x >crlf; echo file >d; mkdir tool; echo n >tool/new`)
	after := u.outside(describeTree)
	contains(t, u.run("-c", "-z", "/rollback diff 1").stdout, "deleted: a.env", "added: tool/new", "+x")
	contains(t, u.run("-c", "-z", "/rollback 1").stdout, "Restored", "Undid the turn")
	equal(t, u.outside(describeTree), before)
	equal(t, u.sql(`SELECT count(*) FROM messages WHERE active`), "0")
	u.run("checkpoints", "restore", "1")
	equal(t, u.outside(describeTree), after)
	u.run("checkpoints", "restore", "3", "a.env")
	equal(t, u.read("a.env")+u.read("crlf"), "secret\nx\n")
	contains(t, u.exits(1, "checkpoints", "restore", "9").stderr, "no checkpoint 9")
	contains(t, u.exits(1, "checkpoints", "restore", "1", "../x").stderr, "is not in")
	u.outside(`git --git-dir ~/.hermes/checkpoints/store fsck`)
}

func TestOneSnapshotATurnSavesEveryWrittenFile(t *testing.T) {
	u := obeying(t, "checkpoints: {max_file_size_mb: 1}")
	u.outside(`mkdir node_modules; echo old | tee a node_modules/m ../far; head -c 2000000 /dev/zero >big`)
	u.run("-z", "write off")
	u.run("--checkpoints", "-z", "ls")
	contains(t, u.run("checkpoints").stdout, "no checkpoints")
	contains(t, u.run("--checkpoints", "-z", "write a node_modules/m node_modules/n big ../far").stderr, "big: it is over checkpoints.max_file_size_mb")
	list := u.run("-c", "-z", "/rollback").stdout
	contains(t, list, "1  ", "changing far", "2  ", "changing a")
	lacks(t, list, "  3  ")
	u.run("-c", "-z", "/rollback 1 far")
	u.run("checkpoints", "restore", "1")
	equal(t, u.read("a")+u.read("node_modules/m")+u.read("node_modules/n")+u.read("../far")+u.read("big"), "old\nold\nold\nnew")
}

func TestCheckpointsOfAHomeFolder(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}")
	u.dir = filepath.Dir(u.dir)
	u.outside(`echo old | tee a b other`)
	contains(t, u.run("-z", "sed -i s/old/new/ a").stderr, "never saved whole")
	u.run("-z", "write b")
	u.write("other", "mine")
	u.run("checkpoints", "restore", "2")
	equal(t, u.read("a")+u.read("b")+u.read("other"), "old\nold\nmine")
}

func TestCheckpointsLeaveOutOurOwnState(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}")
	u.outside(`mv ~/.hermes 'st[a]te'`)
	u.env = append(u.env, "HERMES_HOME="+u.path("st[a]te"))
	u.run("-z", "write a")
	equal(t, u.outside(`export GIT_DIR='st[a]te/checkpoints/store'; git ls-tree -r --name-only $(git rev-list --all)`), ".keep")
}

func TestCheckpointQuotas(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true, max_total_size_mb: 1, max_snapshots: 4}")
	fill := func(size int) {
		data := make([]byte, size)
		rand.Read(data)
		u.write("data", string(data))
	}
	for i, size := range []int{300_000, 300_000, 300_000, 300_000, 300_000, 10, 10, 10, 10, 10} {
		fill(size)
		lacks(t, u.run("-z", "touch f"+strconv.Itoa(i)).stderr, "no checkpoint")
		if kb, _ := strconv.Atoi(u.outside(`du -sk ~/.hermes/checkpoints/store | cut -f1`)); kb > 1024 {
			t.Fatalf("the store has %d KB", kb)
		}
	}
	fill(2 << 20)
	contains(t, u.run("-z", "touch ran").stderr, "max_total_size_mb")
	u.outside(`test -f ran; mkdir ~/.hermes/checkpoints/legacy-1; git --git-dir ~/.hermes/checkpoints/store fsck`)
	contains(t, u.run("checkpoints", "status").stdout, "4 snapshot(s)", "clear-legacy")
	u.run("checkpoints", "clear-legacy", "-f")
	gone := u.dir
	u.dir = t.TempDir()
	equal(t, os.RemoveAll(gone), nil)
	contains(t, u.run("checkpoints", "prune", "--keep-orphans").stdout, "Dropped 0 of 1")
	contains(t, u.run("checkpoints", "prune").stdout, "Dropped 1 of 1")
	u.exits(1, "checkpoints", "clear")
	u.run("checkpoints", "clear", "-f")
	equal(t, u.outside(`ls ~/.hermes/checkpoints`), "")
}

func TestCheckpointsStayWithinPathLimits(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}\nterminal: {sandbox: workspace}")
	u.outside(`mkdir d ../out; echo inside >d/f; echo private >../out/f; ln -s ../out/f link`)
	u.run("-z", "rm -r d link; ln -s ../out d")
	u.run("-z", "touch d/f")
	lacks(t, u.run("-z", "/rollback diff 1").stdout, "private")
	contains(t, u.exits(1, "checkpoints", "restore", "2", "d/f").stderr, "is not in")
	u.run("checkpoints", "restore", "2")
	equal(t, u.read("d/f")+u.read("../out/f")+u.outside("readlink link"), "inside\nprivate\n../out/f")
	lacks(t, u.outside(`git --git-dir ~/.hermes/checkpoints/store cat-file --batch-all-objects --batch`), "private\n")
}

func TestTwoProcessesShareTheCheckpointStore(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}")
	var waits []func() result
	for i := range 4 {
		waits = append(waits, u.start(u.command("-z", "touch f"+strconv.Itoa(i))))
	}
	for _, wait := range waits {
		got := wait()
		equal(t, got.code, 0)
		lacks(t, got.stderr, "no checkpoint")
	}
	u.outside(`git --git-dir ~/.hermes/checkpoints/store fsck`)
}

func TestCheckpointsOfAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		realtest.Missing(t, "making another user's files takes root")
	}
	u := obeying(t, "checkpoints: {enabled: true}")
	u.outside(`echo old >a; chown -R 65534 ..; chmod 755 ../..; mkdir -m 700 closed; echo root | tee closed/f unreadable; chmod 600 unreadable`)
	command := u.command("-z", "write a b")
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	lacks(t, u.start(command)().stderr, "no checkpoint")
	// As if killed in the middle of the next snapshot, too.
	u.outside(`chown -R 0 ..; for index in ~/.hermes/checkpoints/store/indexes/*; do touch $index.busy $index.lock; echo torn >$index; done`)
	u.run("checkpoints", "restore", "1")
	equal(t, u.outside("ls; cat a closed/f unreadable"), "a\nclosed\nunreadable\nold\nroot\nroot")
}

func TestCheckpointsAndScriptsUnderLimitsOverSSH(t *testing.T) {
	u := newScripter(t, python("import os; os.remove('link'); os.remove('d/f'); open('new', 'w'); open('../outside')"))
	server := sshtest.New(t)
	u.configure("checkpoints: {enabled: true}\nagent: {workdir: ~/app}\nterminal: {" + sshHost(server, server.Port, server.User) + "}")
	u.outside("cd " + server.Home + "; mkdir -p app/d; echo x | tee outside app/d/f; chmod +x app/d/f; ln -s d/f app/link")
	describe := "cd " + server.Home + "/app; " + describeTree
	before := u.outside(describe)
	u.run("--yolo", "-z", "go")
	contains(t, u.results()[0], "PermissionError")
	contains(t, u.run("checkpoints", "restore", "1").stdout, "Restored 3 file(s)")
	equal(t, u.outside(describe), before)
	contains(t, u.run("checkpoints").stdout, server.Home+"/.cache/hermes/checkpoints/default")
	equal(t, u.outside("ls ~/.hermes/checkpoints"), "")
}

func TestCheckpointsSaySoWithoutGit(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}")
	if exec.Command("unshare", "-m", "test", "-f", "/usr/bin/git").Run() != nil {
		realtest.Missing(t, "hiding /usr/bin/git takes a mount namespace")
	}
	without := func(args string) string {
		return u.outside(`unshare -m sh -c 'mount --bind /dev/null /usr/bin/git; PATH=/usr/bin ` + binary + " " + args + ` 2>&1' || true`)
	}
	contains(t, without(`-z "write a"`), "checkpoints are off: git is not installed on host local")
	equal(t, u.read("a"), "new")
	contains(t, without("doctor"), "nothing is saved: git is not installed")
}

func TestAScriptOnANamedHostIsRolledBackThere(t *testing.T) {
	db1 := sshtest.New(t)
	u := newScripter(t, call("execute_code", `{"host":"db1","code":"from hermes_tools import *\nopen('a','w').write('new')\nwrite_file('b','new')"}`))
	u.write("a", "local")
	u.write(db1.Home+"/app/a", "old")
	u.configure(fmt.Sprintf("checkpoints: {enabled: true}\nterminal: {hosts: {db1: {%s, cwd: ~/app}}}", sshHost(db1, db1.Port, db1.User)))
	all := func() string {
		return u.read("a") + u.read("b") + "," + u.read(db1.Home+"/app/a") + u.read(db1.Home+"/app/b")
	}
	u.run("--yolo", "-z", "go")
	equal(t, all(), "local,newnew")
	contains(t, u.run("-c", "-z", "/rollback").stdout, "db1")
	u.run("-c", "-z", "/rollback 1")
	equal(t, all(), "local,old")
}

func TestCheckpointRetention(t *testing.T) {
	u := obeying(t, "checkpoints: {enabled: true}")
	u.write("a", "old")
	u.run("-z", "write a")
	u.run("checkpoints", "prune")
	contains(t, u.run("checkpoints").stdout, u.dir, "before changing a")
	u.outside(`sed -i -E 's/("last_touch": ?)[0-9.e+]+/\11000000000/' ../.hermes/checkpoints/store/projects/*.json`)
	u.run("checkpoints", "prune", "--retention-days", "0")
	contains(t, u.run("checkpoints").stdout, "before changing a")
	u.run("checkpoints", "prune")
	lacks(t, u.run("checkpoints").stdout, "before changing a")
	equal(t, u.outside("find ../.hermes/checkpoints/store/objects -type f"), "")
}
