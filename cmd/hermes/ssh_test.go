package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/host/ssh/sshtest"
	"hermes/internal/llm/llmtest"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

// sshHost returns the settings of a host, for inside YAML's braces.
func sshHost(server *sshtest.Server, port int, name string) string {
	return fmt.Sprintf("backend: ssh, ssh_host: 127.0.0.1, ssh_port: %d, ssh_user: %s, ssh_key: %s", port, name, server.Key)
}

func TestATeamsToolsCannotReadTheOwnersFiles(t *testing.T) {
	var script func(llmtest.Request) llmtest.Reply
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply { return script(request) })
	server := sshtest.New(t)
	name, home := server.AddUser(t, "bash")
	owners := server.Home + "/diary"
	u.write(owners, "the owner's words")
	u.write(u.home+"/.env", "PASSED=passed\nKEPT=kept\n")
	u.env = append(u.env, "LOCAL=local")
	if err := os.WriteFile(home+"/AGENTS.md", []byte("Rules of the remote folder."), 0o644); err != nil {
		t.Fatal(err)
	}
	u.configure("terminal: {" + sshHost(server, server.Port, name) + ", env_passthrough: [PASSED]}")
	script = llmtest.Script(
		shell("echo $(id -un) $PWD $PASSED$KEPT$LOCAL$HERMES_HOME.; ln -s "+owners+" link"),
		shell("cat "+owners), shell("cat link"), call("read_file", `{"path":"`+owners+`"}`), call("read_file", `{"path":"link"}`),
		call("write_file", `{"path":"link","content":"x"}`), call("search_files", `{"pattern":"words","path":"`+server.Home+`"}`),
		call("write_file", `{"path":"~/a/note","content":"one\n"}`), call("patch", `{"path":"a/note","old_string":"one","new_string":"two"}`), say("Done."))
	if err := os.WriteFile(home+"/dot.png", []byte("\x89PNG\r\n\x1a\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	u.run("-z", "go", "--image", "dot.png")
	equal(t, len(u.lastRequest().Messages[0].Images), 1)
	results := u.results()
	contains(t, results[0], name+" "+home+" passed.")
	for _, result := range results[1:7] {
		contains(t, strings.ToLower(result), "permission denied")
	}
	contains(t, string(u.lastRequest().Body), "Rules of the remote folder.")
	lacks(t, string(u.lastRequest().Body), "the owner's words")
	equal(t, u.read(owners)+u.read(home+"/a/note"), "the owner's wordstwo\n")

	report := u.run("boundary", "--allow", "~", "--deny", owners, "--deny", "link", "--deny", server.Home, "--deny", u.home+"/.env").stdout
	contains(t, strings.Join(strings.Fields(report), " "), fmt.Sprintf("%s@127.0.0.1:%d", name, server.Port), "deny refused refused refused link")
	u.exits(1, "boundary", "--deny", "a/note")
	contains(t, u.start(u.command("doctor"))().stdout, name+"@127.0.0.1")
	if _, err := os.Stat(home + "/.cache"); err == nil {
		t.Error("something was copied to the host, though no sandbox is called for")
	}
}

func TestPathLimitsHoldOverSSH(t *testing.T) {
	sshtest.NeedTerminals(t)
	u := newUser(t, shell("echo inside >note; cat note; ln -s ../outside link"), shell("cat link"), call("read_file", `{"path":"link"}`),
		shell("for f in $HERMES_REAL_HOME/.cache/hermes/bin/new $HERMES_REAL_HOME/.bashrc; do touch $f; done"),
		call("terminal", `{"command":"cat note ../outside","pty":true}`),
		call("write_file", `{"path":"a/b","content":"one"}`), call("patch", `{"path":"a/b","old_string":"one","new_string":"two"}`),
		call("search_files", `{"pattern":"two"}`), say("Done."))
	server := sshtest.New(t)
	u.write(server.Home+"/app/.keep", "")
	u.write(server.Home+"/outside", "hidden words")
	terminal := "terminal: {" + sshHost(server, server.Port, server.User) + "}\n"
	u.configure(terminal + "agent: {workdir: ~/app}")
	u.run("--yolo", "-z", "go")
	results := u.results()
	contains(t, results[0], "inside")
	contains(t, results[7], "a/b", "two")
	for _, result := range results[1:5] {
		contains(t, result, "allowed_paths")
		lacks(t, result, "hidden words")
	}
	copies, _ := filepath.Glob(server.Home + "/.cache/hermes/bin/*")
	equal(t, len(copies), 1)
	u.run("boundary", "--allow", "~/app", "--deny", "~/outside")

	u.configure(terminal + "agent: {workdir: ~/.cache}")
	contains(t, u.start(u.command("-z", "go"))().stderr, "would open "+server.Home+"/.cache")
}

func TestApprovalsAndTheAuditNameTheHost(t *testing.T) {
	on := func(host, command string) llmtest.Reply {
		return call("terminal", fmt.Sprintf(`{"host":%q,"command":%q}`, host, command))
	}
	u := newUser(t, on("db1", "rm -r a"), on("db2", "rm -r a"), call("read_file", `{"host":"db2","path":"a/file"}`), shell("pwd"), say("Done."))
	db1, db2 := sshtest.New(t), sshtest.New(t)
	u.scratch("a", db1.Home+"/a", db2.Home+"/a")
	u.configure(fmt.Sprintf("terminal:\n  hosts:\n    db1: {%s}\n    db2: {%s}", sshHost(db1, db1.Port, db1.User), sshHost(db2, db2.Port, db2.User)))
	first, second := fmt.Sprintf("db1 (%s@127.0.0.1:%d)", db1.User, db1.Port), fmt.Sprintf("db2 (%s@127.0.0.1:%d)", db2.User, db2.Port)
	term := u.attend("-z", "go")
	term.answer(approvalPrompt, "s")
	term.answer(approvalPrompt, "d") // the grant is for db1 alone
	equal(t, term.wait(), 0)
	contains(t, term.screen, "host "+first+", in "+db1.Home, "host "+second+", in "+db2.Home)
	equal(t, u.read("a/file")+","+u.read(db1.Home+"/a/file")+","+u.read(db2.Home+"/a/file"), "kept,,kept")
	contains(t, u.results()[2], "kept")
	var hosts []string
	for _, entry := range u.audit() {
		hosts = append(hosts, entry.Host)
	}
	equal(t, strings.Join(hosts, ";"), first+";"+second+";"+second+";local")
}

func TestNothingRunsOnOverSSHWhenHermesEnds(t *testing.T) {
	sshtest.NeedTerminals(t)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			const hold = "trap '' HUP TERM; exec 3>line; echo >&3; sleep 300"
			u := newUser(t, call("terminal", `{"command":"`+hold+`","background":true}`),
				call("terminal", `{"command":"`+hold+`","background":true,"pty":true}`), shell(hold), say("Done."))
			server := sshtest.New(t)
			u.configure("terminal: {" + sshHost(server, server.Port, server.User) + "}")
			if err := syscall.Mkfifo(server.Home+"/line", 0o600); err != nil {
				t.Fatal(err)
			}
			command := u.command("--yolo", "-z", "go")
			wait := u.start(command)
			line, err := os.Open(server.Home + "/line")
			if err != nil {
				t.Fatal(err)
			}
			defer line.Close()
			_ = line.SetReadDeadline(time.Now().Add(time.Minute)) // only turns a hang into a failure
			for range 3 {
				if _, err := line.Read(make([]byte, 1)); err != nil {
					t.Fatal(err)
				}
			}
			equal(t, command.Process.Signal(signal), nil)
			wait()
			_, err = line.Read(make([]byte, 1))
			equal(t, err.Error(), "EOF")
		})
	}
}

func TestRoundTripsOverSSH(t *testing.T) {
	// A stall can only split a trip in two, so the best round tells, and each call is tried until one is good.
	const tries = 100
	for name, limits := range map[string]string{"plain": "", "sandboxed": "agent: {workdir: app}"} {
		t.Run(name, func(t *testing.T) {
			var proxy *sshtest.Proxy
			var trips []int
			allowed, before := []int{4, 2}, 0 // a read, and then a command
			u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
				took := proxy.Trips() - before
				if before += took; len(request.Messages) > 1 {
					if trips = append(trips, took); took > 0 && took <= allowed[0] {
						allowed = allowed[1:]
					}
				}
				switch {
				case len(allowed) == 0 || len(trips) == tries:
					return say(fmt.Sprint("Left: ", allowed, " after ", trips))
				case len(allowed) == 1:
					return shell(fmt.Sprint("echo done ", len(trips)))
				}
				return call("read_file", fmt.Sprintf(`{"path":"%d"}`, len(trips)))
			})
			server := sshtest.New(t)
			proxy = server.Proxy(t, 40*time.Millisecond) // so that requests sent together are seen together
			for i := range tries {
				u.write(fmt.Sprint(server.Home, "/app/", i), strings.Repeat("a line that is read, and done with\n", 200))
			}
			u.configure("terminal: {" + sshHost(server, proxy.Port, server.User) + ", cwd: app}\ncompression: {enabled: false}\n" + limits)
			contains(t, u.run("--max-turns", "200", "-z", "go").stdout, "Left: [] ")
			for _, result := range u.results() {
				contains(t, result, "done")
			}
		})
	}
}

func TestTwelveProfilesKeepToTheirHosts(t *testing.T) {
	const profiles, commands = 12, 1000
	u := newUser(t)
	server := sshtest.New(t)
	env := config.ParseEnv(u.env)
	var work sync.WaitGroup
	defer work.Wait()
	ready := make(chan struct{})
	defer close(ready)
	for i := range profiles {
		name, remoteHome := server.AddUser(t, "bash")
		proxy := server.Proxy(t, 0)
		home := config.Home{Root: u.home, Profile: fmt.Sprint("p", i), Dir: filepath.Join(u.home, "profiles", fmt.Sprint("p", i))}
		u.write(home.Path("config.yaml"), "terminal: {"+sshHost(server, proxy.Port, name)+"}")
		cfg, err := config.Load(home, env)
		if err != nil {
			t.Fatal(err)
		}
		p, err := profile.Open(cfg, profile.Overrides{NoModel: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { p.Close() })
		probe, err := p.Probe(t.Context(), profile.Opening{Surface: "cli", Dir: u.dir}, turn.Caller{Role: turn.Admin})
		if err != nil {
			t.Fatal(err)
		}
		work.Go(func() {
			defer probe.Close()
			<-ready
			random, confirmed, drops := rand.New(rand.NewPCG(4, uint64(i))), []string{}, 0
			for n := i; n < commands; n += profiles {
				if random.IntN(25) == 0 {
					drops++
					time.AfterFunc(time.Duration(random.IntN(20_000))*time.Microsecond, proxy.Drop)
				}
				mark := fmt.Sprint(name, ":", n)
				trial, err := probe.Call(t.Context(), "terminal", map[string]string{"command": "echo " + mark + " >>log; echo $USER"})
				var result struct{ Output string }
				if err != nil || json.Unmarshal([]byte(trial.Result), &result) != nil {
					t.Errorf("%s: %v: %s", mark, err, trial.Result)
				} else if trial.Failure == "" {
					equal(t, result.Output, name)
					confirmed = append(confirmed, mark)
				}
			}
			ran := strings.Fields(u.read(remoteHome + "/log"))
			for at, mark := range ran {
				if !strings.HasPrefix(mark, name+":") || slices.Index(ran, mark) != at {
					t.Errorf("%s ran twice, or strayed to %s", mark, name)
				}
			}
			if slices.ContainsFunc(confirmed, func(mark string) bool { return !slices.Contains(ran, mark) }) || len(confirmed) < commands/profiles-2*drops {
				t.Errorf("%s confirmed %d commands and ran %d, with %d drops", name, len(confirmed), len(ran), drops)
			}
		})
	}
	t.Cleanup(func() {
		equal(t, u.read("log"), "")
		if server.Connections() < 2*profiles {
			t.Errorf("only %d connections were made", server.Connections())
		}
	})
}
