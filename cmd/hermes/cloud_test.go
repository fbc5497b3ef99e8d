package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/host/cloud/cloudtest"
)

func (u *user) useDaytona(more string) *cloudtest.Daytona {
	service := cloudtest.NewDaytona(u.t)
	u.write(u.home+"/.env", "DAYTONA_API_KEY="+cloudtest.Token+"\nDAYTONA_API_URL="+service.URL+"\nGIVEN=given\n")
	u.configure("terminal: {backend: daytona, env_passthrough: [GIVEN, DAYTONA_API_KEY]}\n" + more)
	return service
}

func TestToolsWorkInACloudSandboxThatStopsAtExit(t *testing.T) {
	u := newUser(t, shell(`pwd; echo "$GIVEN ${DAYTONA_API_KEY-withheld}"`), call("write_file", `{"path":"a/b","content":"one"}`),
		call("patch", `{"path":"a/b","old_string":"one","new_string":"two"}`), call("search_files", `{"pattern":"two"}`),
		call("execute_code", `{"code":"print(6*7)"}`), shell("cp a/b kept; rm -r a; ls"), say("Done."),
		call("read_file", `{"path":"kept"}`), say("Done."))
	service := u.useDaytona("")
	u.run("-z", "go")
	results := u.results()
	contains(t, results[0], "/workspace", "given withheld")
	contains(t, results[3], "a/b", "two")
	contains(t, results[4], "42")
	lacks(t, results[5], "approval")
	equal(t, u.read("kept"), "")
	equal(t, service.Running(""), false)

	u.run("-z", "again")
	contains(t, u.results()[0], "two")
}

func TestACloudSandboxStopsAtASignalAndAfterACrash(t *testing.T) {
	u := newUserOf(t, obey)
	service := u.useDaytona("")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		mark := u.path(signal.String()) // the stand-in's machines see our files
		command := u.command("-z", "run touch "+mark+"; sleep 300")
		wait := u.start(command)
		eventually(t, "the command ran", func() bool { _, err := os.Stat(mark); return err == nil })
		equal(t, command.Process.Signal(signal), nil)
		wait()
		equal(t, service.Running(""), signal == syscall.SIGKILL)
	}
	u.configure("terminal: {backend: daytona, daytona_image: another}")
	contains(t, u.run("doctor").stdout, "daytona starts")
	equal(t, service.Running(""), false)
}

func TestABackendThatCannotStartNamesAllThatItLacks(t *testing.T) {
	u := newUserOf(t, obey)
	u.env = append(u.env, "PATH=/nowhere")
	for backend, lacking := range map[string][]string{
		"singularity": {"apptainer or singularity"}, "kubernetes": {"kubectl", "KUBECONFIG"}, "daytona": {"DAYTONA_API_KEY"},
		"modal": {"hermes-modal", "MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET"}, "vercel_sandbox": {"VERCEL_TOKEN", "VERCEL_TEAM_ID", "VERCEL_PROJECT_ID"},
	} {
		u.configure("terminal: {backend: " + backend + "}")
		contains(t, u.exits(1, "-z", "run echo x >"+u.path("ran")).stderr, lacking...)
		contains(t, u.exits(1, "doctor").stdout, lacking...)
	}
	equal(t, u.read("ran"), "")
	u.configure("terminal: {hosts: {lab: {backend: daytona}}}")
	contains(t, u.start(u.command("doctor"))().stdout, "host lab cannot start", "DAYTONA_API_KEY")
}

// usePods needs the cluster of scripts/cluster.sh.
func (u *user) usePods(terminal, more string) (namespace string) {
	namespace = cloudtest.Namespace(u.t)
	u.write(u.home+"/.env", "KUBECONFIG="+os.Getenv("KUBECONFIG"))
	u.configure("terminal: {backend: kubernetes, container_cpu: 0.1, container_memory: 512, kubernetes_image: '" + cloudtest.ClusterImage +
		"', kubernetes_namespace: " + namespace + terminal + "}\n" + more)
	return namespace
}

func TestClusterGivesEachTaskAPod(t *testing.T) {
	u := newUserOf(t, worker)
	namespace := u.usePods(", kubernetes_scope: task, container_persistent: false", "")
	pods := func(text string) int {
		return len(slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`in hermes-[0-9a-f-]+`).FindAllString(text, -1)))))
	}
	const where = "run echo in $(hostname)"
	equal(t, pods(u.run("-z", `use delegate_task {"tasks":[{"goal":"`+where+`; echo"},{"goal":"`+where+`; echo"}]}`).stdout), 2)

	first, second := u.addTask(where+" > done", "default"), u.addTask(where+" > done", "default")
	u.run("kanban", "dispatch")
	equal(t, pods(u.run("kanban", "show", first).stdout+u.run("kanban", "show", second).stdout), 2)
	eventually(t, "the pods went", func() bool { return !strings.Contains(cloudtest.Kubectl(namespace, "", "get", "pods"), "hermes-") })
}

func TestClusterKeepsToThePathLimits(t *testing.T) {
	u := newUser(t, shell("echo inside | tee note"), shell("cat /etc/passwd"), say("Done."))
	u.usePods("", "agent: {workdir: /workspace}")
	if output, err := staticBinary(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	u.program = binary + "-static"
	u.run("-z", "go")
	contains(t, u.results()[0], "inside")
	lacks(t, u.results()[1], "root:x")
}
