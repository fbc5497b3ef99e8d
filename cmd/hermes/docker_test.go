package main

import (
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

	"hermes/internal/host/container/containertest"
	"hermes/internal/llm/llmtest"
)

// engine is the one dockerd of these tests. TestMain stops it.
var engine containertest.Engine

// staticBinary can run in an image with no C library, unlike one built with -race.
var staticBinary = sync.OnceValues(func() ([]byte, error) {
	command := exec.Command("go", "build", "-o", binary+"-static")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	return command.CombinedOutput()
})

const image = "docker_image: " + containertest.Image

// newDockerUser is a user of the private engine, with the static program.
func newDockerUser(t *testing.T, replies ...llmtest.Reply) *user {
	u := newUser(t, replies...)
	engine.Need(t)
	if output, err := staticBinary(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	u.program, u.env = binary+"-static", append(u.env, engine.Variable())
	return u
}

func TestTheCarefulDeployersLimitsHoldInAContainer(t *testing.T) {
	u := newDockerUser(t, shell("ls; pwd; echo $GIVEN >note; ln -s /etc/passwd link"),
		shell("cat /etc/passwd"), shell("cat link"), call("read_file", `{"path":"/etc/passwd"}`), call("read_file", `{"path":"link"}`),
		call("write_file", `{"path":"/root/a","content":"x"}`), shell("touch /workspace/a"),
		shell("ip -o link"), call("write_file", `{"path":"a/b","content":"one"}`), call("patch", `{"path":"a/b","old_string":"one","new_string":"two"}`),
		call("search_files", `{"pattern":"two"}`), shell("rm -r a"), say("Done."))
	u.write("report.txt", "")
	u.configure(`agent: {workdir: ~/work}
tools: {terminal: {allowed_paths: [` + u.dir + `]}, file: {allowed_paths: [~/work/]}}
terminal: {` + image + `, docker_env: {GIVEN: given}}
container: {backend: docker, cpu: 1, memory: 5g, disk: 10g, network: none, extra_args: [--no-new-privileges]}`)
	got := u.start(u.command("-z", "go"))()
	results := u.results()
	contains(t, results[0], "report.txt", u.dir)
	for _, result := range results[1:7] {
		contains(t, result, "allowed_paths")
		lacks(t, result, "root:x")
	}
	contains(t, results[7], "lo: ")
	lacks(t, results[7], "eth")
	contains(t, results[10], "a/b", "two")
	contains(t, results[11], "needs approval") // the user's files are mounted
	equal(t, u.read("note")+u.read("a/b"), "given\ntwo")

	id, err := engine.Docker("ps", "--quiet", "--filter", "volume="+u.dir)
	equal(t, err, nil)
	made, _ := engine.Docker("inspect", "-f", "{{.HostConfig.NetworkMode}} {{.HostConfig.NanoCpus}} {{.HostConfig.Memory}} {{.Driver}} {{json .HostConfig}}", id)
	contains(t, made, "none 1000000000 5368709120")
	equal(t, strings.Contains(got.stderr, "container_disk is not enforced"), !strings.Contains(made, " overlay2 ") || !strings.Contains(made, `"size":`))

	report := u.run("boundary", "--allow", u.dir, "--deny", "/etc/passwd", "--deny", "link", "--deny", "/workspace").stdout
	contains(t, strings.Join(strings.Fields(report), " "), "docker", "deny refused refused")
	u.exits(1, "boundary", "--deny", "note")
	contains(t, u.run("doctor").stdout, "docker (linux), as root")
}

func TestPathLimitsInAContainerNeverOpenAMountedHermesHome(t *testing.T) {
	u := newDockerUser(t)
	u.configure("terminal: {backend: docker, docker_volumes: ['~:/data'], " + image + "}\ntools: {terminal: {allowed_paths: [/data]}}")
	contains(t, u.start(u.command("-z", "go"))().stderr, "would open /data, which holds the Hermes home")
}

func TestApprovalsAreSkippedOnlyInAnIsolatedContainer(t *testing.T) {
	u := newDockerUser(t, shell("mkdir a; rm -r a && echo removed"), say("Done."), shell("rm -r a"), shell("cat a/file"), say("Done."))
	u.scratch("a")
	u.configure("terminal: {backend: docker, " + image + "}")
	u.run("-z", "go")
	contains(t, u.results()[0], "removed")
	contains(t, u.decisions(), "isolation")

	u.configure("terminal: {backend: docker, docker_mount_cwd_to_workspace: true, " + image + "}")
	u.start(u.command("-z", "go"))()
	contains(t, u.results()[0], "approval")
	contains(t, u.results()[1], "kept")
	u.run("boundary", "--allow", "/workspace/a/file")
}

func TestOnlyForwardedVariablesEnterAContainer(t *testing.T) {
	u := newDockerUser(t, shell("echo ${#DB_PASSWORD},$SET,$FORWARDED,$PASSED,$KEPT,$LOCAL,${TELEGRAM_BOT_TOKEN:+bot},${COPY:+copy},$HERMES_HOME,$DOCKER_HOST."),
		call("write_file", `{"path":"a","content":"x"}`), say("Done."))
	const token = "123456:a-token-of-this-profile"
	u.write(u.home+"/.env", "FORWARDED=forwarded\nPASSED=passed\nKEPT=kept\nTELEGRAM_BOT_TOKEN="+token+"\n"+engine.Variable()+"\n")
	u.env = append(slices.DeleteFunc(u.env, func(pair string) bool { return pair == engine.Variable() }), "LOCAL=local", "DOCKER_HOST=unix://"+u.dir+"/none")
	u.configure("terminal: {backend: docker, " + image + ", container_persistent: false, env_passthrough: [PASSED],\n" +
		"  docker_forward_env: [FORWARDED, TELEGRAM_BOT_TOKEN], docker_env: {SET: set, DB_PASSWORD: for-the-container, COPY: '${TELEGRAM_BOT_TOKEN}'}}")
	got := u.run("--checkpoints", "-z", "go")
	contains(t, u.results()[0], "17,set,forwarded,passed,,,,,,.")
	contains(t, got.stderr, "TELEGRAM_BOT_TOKEN stays out", "COPY stays out", "checkpoints are off: git is not installed on host docker")
}

func TestAContainerRunsAsTheUserWhoStartedHermes(t *testing.T) {
	const uid = 54321
	u := newDockerUser(t, shell("id -u; echo x >note; cat /etc/passwd"), call("write_file", `{"path":"a/b","content":"x"}`), say("Done."))
	u.configure("agent: {workdir: .}\nterminal: {backend: docker, docker_run_as_host_user: true, " + image + "}")
	root := filepath.Dir(u.dir)
	u.outside(fmt.Sprintf("chown -R %d:%[1]d %s; chmod 711 %s %s", uid, root, filepath.Dir(root), filepath.Dir(engine.Socket())))
	socket, err := os.Stat(engine.Socket())
	if err != nil {
		t.Fatal(err)
	}
	command := u.command("-z", "go")
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: []uint32{socket.Sys().(*syscall.Stat_t).Gid}}}
	if got := u.start(command)(); got.code != 0 {
		t.Fatal(got)
	}
	contains(t, u.results()[0], "54321", "allowed_paths")
	equal(t, u.outside("stat -c %u:%g note a/b"), "54321:54321\n54321:54321")
}

func TestNothingRunsOnInAContainerWhenHermesIsKilled(t *testing.T) {
	for name, mount := range map[string]string{"plain": ", docker_mount_cwd_to_workspace: true}", "sandboxed": "}\nagent: {workdir: .}"} {
		t.Run(name, func(t *testing.T) {
			const hold = "trap '' HUP TERM; exec 3>line; echo >&3; sleep 300"
			u := newDockerUser(t, call("terminal", `{"command":"`+hold+`","background":true}`), shell(hold), say("Done."))
			u.configure("terminal: {backend: docker, " + image + mount)
			u.outside("mkfifo line")
			// With a writer of our own, reading waits for the commands.
			own, err := os.OpenFile(u.path("line"), os.O_RDWR, 0)
			equal(t, err, nil)
			defer own.Close()
			line, err := os.Open(u.path("line"))
			equal(t, err, nil)
			defer line.Close()
			command := u.command("--yolo", "-z", "go")
			wait := u.start(command)
			_ = line.SetReadDeadline(time.Now().Add(time.Minute)) // only turns a hang into a failure
			for range 2 {
				if _, err := line.Read(make([]byte, 1)); err != nil {
					t.Fatal(err, wait())
				}
			}
			own.Close()
			equal(t, command.Process.Kill(), nil)
			wait()
			_, err = line.Read(make([]byte, 1))
			equal(t, fmt.Sprint(err), "EOF")
		})
	}
}
