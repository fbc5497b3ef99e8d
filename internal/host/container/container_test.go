package container_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/container"
	"hermes/internal/host/container/containertest"
	"hermes/internal/host/hosttest"
)

var engine containertest.Engine

func TestMain(m *testing.M) {
	code := m.Run()
	if err := engine.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func options(t *testing.T) container.Options {
	engine.Need(t)
	t.Parallel()
	dir := t.TempDir()
	settings := config.Defaults().Terminal.Host
	settings.Backend, settings.DockerImage, settings.ContainerDisk = "docker", containertest.Image, 0
	return container.Options{
		Settings: settings, Home: config.Home{Dir: dir + "/.hermes", Profile: "default"}, Siblings: []string{""}, LaunchDir: dir,
		Engine: "docker", EngineEnv: []string{engine.Variable(), "PATH=" + os.Getenv("PATH"), "HOME=" + dir},
	}
}

func open(t *testing.T, o container.Options) *container.Host {
	h := container.New(o)
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func run(t *testing.T, h host.Host, script string) string {
	t.Helper()
	p, err := h.Start(t.Context(), host.Command{Args: []string{"/bin/sh", "-c", "exec 2>&1; " + script}})
	must(t, err)
	defer p.Close()
	output, err := io.ReadAll(p.Stdout())
	must(t, err)
	return strings.TrimSpace(string(output))
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	output, err := engine.Docker(args...)
	must(t, err)
	return output
}

// id is the container's, which is also its host name.
func id(t *testing.T, h host.Host) string {
	t.Helper()
	facts, err := h.Facts(t.Context())
	must(t, err)
	return facts.Hostname
}

func exists(t *testing.T, id string) bool { return docker(t, "ps", "-aq", "--filter", "id="+id) != "" }

func TestConformance(t *testing.T) {
	h := open(t, options(t))
	hosttest.Run(t, func(t *testing.T) (host.Host, string) { return h, run(t, h, "mktemp -d") })
}

func TestHardeningAndVariables(t *testing.T) {
	o := options(t)
	must(t, os.Mkdir(o.LaunchDir+"/.docker", 0o700))
	must(t, os.WriteFile(o.LaunchDir+"/.docker/config.json", []byte(`{"proxies":{"default":{"httpProxy":"http://u:p@proxy.invalid"}}}`), 0o600))
	o.EngineEnv, o.Forward = append(o.EngineEnv, "OUTSIDE=1"), []string{"GIVEN=a 'b'"}
	o.Settings.ContainerCPU, o.Settings.ContainerMemory, o.Settings.ContainerDisk = 0.5, 64, 100
	h := open(t, o)
	equal(t, run(t, h, "env | grep -Ev '^(PATH|HOME|HOSTNAME|PWD|SHLVL)='"), "GIVEN=a 'b'")
	equal(t, run(t, h, "echo $(grep -E 'CapBnd|NoNewPrivs' /proc/self/status)"), "CapBnd: 000000000000000b NoNewPrivs: 1")
	equal(t, run(t, h, "echo $(df -m /tmp /var/tmp /run | awk 'NR>1 {print $2}')"), "512 256 64")
	equal(t, docker(t, "inspect", "-f", "{{.HostConfig.NanoCpus}} {{.HostConfig.Memory}} {{.HostConfig.PidsLimit}}", id(t, h)), "500000000 67108864 256")
	notices, err := h.Notices(t.Context())
	must(t, err)
	hasQuota := strings.Contains(docker(t, "inspect", "-f", "{{.Driver}} {{.HostConfig.StorageOpt}}", id(t, h)), "overlay2 map[size")
	equal(t, strings.Contains(fmt.Sprint(notices), "container_disk is not enforced"), !hasQuota)
}

func TestSharingAndRecreating(t *testing.T) {
	o := options(t)
	o.Settings.DockerImage = "changing"
	docker(t, "tag", containertest.Image, "changing")
	first, second := open(t, o), open(t, o)
	var both sync.WaitGroup
	both.Go(func() { _, _ = second.Facts(t.Context()) })
	run(t, first, "echo kept >/workspace/a; echo too >/root/b; : >/c")
	both.Wait()
	old := id(t, first)
	equal(t, id(t, second), old)
	must(t, second.Close())

	o.Settings.ContainerMemory = 100
	changed := open(t, o)
	equal(t, run(t, changed, "cat /workspace/a /root/b; test -e /c || echo new"), "kept\ntoo\nnew")
	equal(t, run(t, first, "ls /c"), "/c") // still in use
	newer := id(t, changed)
	must(t, first.Close())
	must(t, changed.Close())

	must(t, engine.Import("changing", "USER 1000"))
	equal(t, run(t, open(t, o), "id -u; touch /workspace/mine"), "1000")
	equal(t, exists(t, old) || exists(t, newer), false)
}

func TestThrowAwayAndOrphans(t *testing.T) {
	o := options(t)
	named, stranger := o, o
	named.Name, stranger.Home.Dir = "dropped", t.TempDir()
	var left []string
	for _, o := range []container.Options{named, stranger} {
		h := open(t, o)
		left = append(left, id(t, h))
		must(t, h.Close())
	}
	o.Settings.ContainerPersistent, o.Settings.DockerOrphanReaper = false, false
	first := open(t, o)
	own := id(t, first)
	equal(t, exists(t, left[0]), true)
	o.Settings.DockerOrphanReaper = true
	second := open(t, o)
	run(t, second, "echo x >/workspace/a")
	equal(t, exists(t, left[0]), false)
	equal(t, exists(t, left[1]), true)
	must(t, second.Close())
	equal(t, run(t, first, "cat /workspace/a"), "x")
	must(t, first.Close())
	equal(t, exists(t, own), false)
	kept, _ := filepath.Glob(o.Home.Path("sandboxes", "docker", "*", "workspace", "a"))
	equal(t, len(kept), 0)
}

func TestComesBack(t *testing.T) {
	h := open(t, options(t))
	files, _ := h.Files(t.Context())
	for _, loss := range [][]string{{"kill"}, {"rm", "--force"}} {
		p, err := h.Start(t.Context(), host.Command{Args: []string{"sleep", "300"}})
		must(t, err)
		docker(t, append(loss, id(t, h))...)
		if code, err := p.Wait(); err == nil {
			t.Errorf("a lost command gave the exit code %d", code)
		}
		p.Close()
		equal(t, run(t, h, "echo back"), "back")
		_, err = files.Stat("/workspace")
		must(t, err)
	}
}

func TestIsolationFollowsTheEngine(t *testing.T) {
	o := options(t)
	data := o.LaunchDir + "/a,\"b"
	must(t, os.Mkdir(data, 0o700))
	for _, c := range []struct {
		volume, extra string
		want          bool
	}{
		{data + ":/data:ro", "--no-new-privileges", true},
		{data + ":/data", "", false},
		{"", "--volume=" + engine.Socket() + ":/s:ro", false},
		{"", "--cap-add=KILL", false},
	} {
		o.Settings.DockerVolumes, o.Settings.DockerExtraArgs = strings.Fields(c.volume), strings.Fields(c.extra)
		h := open(t, o)
		facts, err := h.Facts(t.Context())
		if must(t, err); facts.Isolated != c.want {
			t.Errorf("%+v: got %v", c, facts.Isolated)
		}
		must(t, h.Close())
	}
}

func TestErrorsNameTheRemedy(t *testing.T) {
	base := options(t)
	for want, change := range map[string]func(*container.Options){
		"install Docker or Podman": func(o *container.Options) { o.Engine = "no-such-engine" },
		"start it": func(o *container.Options) {
			o.EngineEnv = append(o.EngineEnv[1:], "DOCKER_HOST=unix://"+o.LaunchDir+"/none")
		},
		"to mount is missing":            func(o *container.Options) { o.Settings.DockerVolumes = []string{"./none:/data"} },
		"source path does not exist":     func(o *container.Options) { o.Settings.DockerExtraArgs = []string{"-v", o.LaunchDir + "/none:/data"} },
		"create it":                      func(o *container.Options) { o.Settings.DockerExtraArgs = []string{"--volume=./none:/data:z"} },
		"change agent.workdir":           func(o *container.Options) { o.Workdir = "~/none" },
		"SOURCE:/TARGET":                 func(o *container.Options) { o.Settings.DockerVolumes = []string{"/data"} },
		"did not apply container_memory": func(o *container.Options) { o.Settings.DockerExtraArgs = []string{"--memory=0"} },
		"not a static program":           func(o *container.Options) { o.Program = "/bin/ls" },
	} {
		o := base
		change(&o)
		if _, err := open(t, o).Program(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(base.LaunchDir + "/none"); err == nil {
		t.Error("a missing source was created")
	}
}
