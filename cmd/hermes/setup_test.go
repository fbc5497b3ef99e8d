package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hermes/internal/host/ssh/sshtest"
	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
)

// newcomer has a model server, and no settings.
func newcomer(t *testing.T) *user {
	u := newUserOf(t, obey)
	if err := os.RemoveAll(u.home); err != nil {
		t.Fatal(err)
	}
	return u
}

func (u *user) pipes(input string, args ...string) result {
	command := u.command(args...)
	command.Stdin = strings.NewReader(input)
	return u.start(command)()
}

func TestAFirstRunSetsUpAndGoesOn(t *testing.T) {
	u := newcomer(t)
	plainEnv := u.env
	u.env = append(u.env, "RELAY_API_KEY=the-relays-own-key", "RELAY_BASE_URL="+u.model.URL)
	term := u.attend("-z", "run pwd")
	term.answer("with your RELAY_API_KEY", "")
	term.answer("Which model?", "scripted")
	term.answer("Where should commands run?", "sandbox")
	term.answer("The folder", "")
	term.answer("/rollback?", "y")
	term.answer("chat app?", "")
	equal(t, term.wait(), 0)
	contains(t, term.screen, "it answers", "/hermes-work")
	lacks(t, term.screen+u.read(u.home+"/config.yaml"), "own-key")

	u.env = plainEnv
	contains(t, u.run("-z", "run pwd; ls ..").stdout, "/hermes-work", "Permission denied")
	equal(t, u.lastRequest().Header.Get("Authorization"), "Bearer the-relays-own-key")
	contains(t, u.run("status").stdout, "scripted", "confined to", "5 model calls")

	before := u.read(u.home+"/config.yaml") + u.read(u.home+"/.env")
	term = u.attend("setup")
	for _, question := range []string{"Which provider?", "Which model?", "Where should", "/rollback?", "chat app?"} {
		term.answer(question, "")
	}
	equal(t, term.wait(), 0)
	equal(t, u.read(u.home+"/config.yaml")+u.read(u.home+"/.env"), before)
}

func TestSetupByFlags(t *testing.T) {
	u := newcomer(t)
	contains(t, u.exits(2, "setup").stderr, "--provider or --base-url")
	contains(t, u.exits(2, "setup", "--provider", "deepseek", "--model", "m").stderr, "DEEPSEEK_API_KEY")
	refusing := llmtest.NewServer(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Status: 401} })
	defer refusing.Close()
	contains(t, u.exits(1, "setup", "--base-url", refusing.URL, "--model", "m").stderr, "Nothing was saved")
	equal(t, u.read(u.home+"/config.yaml"), "")

	u.write(u.home+"/config.yaml", "# mine\nagent: {max_turns: 7}\n")
	equal(t, u.pipes("the-first-servers-key\n", "setup", "--base-url", u.model.URL, "--api-key-stdin", "--model", "first", "--checkpoints").code, 0)
	contains(t, u.read(u.home+"/config.yaml"), "# mine", "max_turns: 7", "enabled: true")
	equal(t, u.lastRequest().Header.Get("Authorization"), "Bearer the-first-servers-key")

	second := llmtest.NewServer(obey)
	defer second.Close()
	u.run("fallback", "add", "--base-url", second.URL, "--model", "spare")
	u.run("fallback", "add", "--model", "smaller")
	u.run("model", "compression", "--base-url", second.URL, "--model", "short")
	contains(t, u.run("model").stdout, "first", "spare ("+second.URL+"), smaller", "short")
	u.run("fallback", "remove", "1")
	equal(t, u.run("fallback").stdout, "1  smaller\n")
	u.run("model", "--base-url", second.URL, "--model", "second")
	u.run("-z", "hi")
	for _, request := range second.Requests() {
		equal(t, request.Header.Get("Authorization"), "")
	}
	equal(t, len(second.Requests()), 4)
	lacks(t, u.read(u.home+"/.env"), "first-servers")
}

func TestSwitchingToolsets(t *testing.T) {
	u := newUserOf(t, obey)
	offered := func() string {
		u.run("-z", "hi")
		return fmt.Sprint(u.lastRequest().Tools)
	}
	u.run("tools", "disable", "terminal", "memory")
	lacks(t, offered(), "terminal", "memory")
	u.run("tools", "enable", "terminal")
	u.run("tools", "disable", "file", "--platform", "cli")
	contains(t, offered(), "terminal")
	lacks(t, offered(), "read_file", "memory")
	contains(t, u.run("tools", "list", "--platform", "telegram").stdout, "on   read_file", "off  memory")
	u.run("tools", "enable", "file", "memory")
	contains(t, offered(), "read_file", "memory")
	contains(t, u.exits(2, "tools", "disable", "termnal").stderr, "the toolsets are")
}

func TestKeyPoolCommands(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if request.Header.Get("Authorization") != "Bearer the-key-that-still-works" {
			return llmtest.Reply{Status: 402}
		}
		return say("Fine.")
	})
	u.write(u.home+"/auth.json", `{"version": 1, "providers": {"nous": {"refresh_token": "theirs"}}}`)
	equal(t, u.pipes("the-key-that-is-spent\n", "auth", "add", "custom").code, 0)
	u.run("auth", "add", "Custom", "--api-key", "the-key-that-still-works", "--label", "spare")
	listing := u.run("auth", "list").stdout
	contains(t, listing, "spare", "orks")
	lacks(t, listing, "still")
	equal(t, u.run("-z", "hi").stdout, "Fine.\n")
	u.run("auth", "remove", "custom", "2")
	u.exits(1, "-z", "hi")
	contains(t, u.read(u.home+"/auth.json"), "theirs", "is-spent")
	contains(t, u.exits(1, "auth", "add", "nobody", "--api-key", "x").stderr, "unknown provider")
}

func TestAWorktreeIsRemovedOnlyIfItHoldsNoWork(t *testing.T) {
	u := newUserOf(t, obey)
	git := func(args ...string) string {
		command := exec.Command(realtest.Program(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
		command.Dir, command.Env = u.dir, u.env
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	contains(t, u.exits(1, "-w", "-z", "hi").stderr, "needs a git repository")
	u.write(".gitignore", "*.local\n")
	u.write(".worktreeinclude", "settings.local\r\n")
	u.write("settings.local", "copied")
	git("init")
	git("add", ".")
	git("commit", "-m", "first")
	contains(t, u.run("-w", "-z", "run pwd; cat settings.local").stdout, "/.worktrees/hermes-", "copied")
	lacks(t, git("worktree", "list")+git("branch"), "hermes")
	for i, work := range []string{"touch new.local", "echo more >>settings.local", "echo more >>.keep", "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m x"} {
		contains(t, u.run("-w", "-z", "run "+work).stderr, "The work is kept")
		equal(t, strings.Count(git("branch"), "hermes/"), i+1)
	}
	equal(t, git("status", "--porcelain"), "")
}

func TestASudoPasswordNeverReachesTheModel(t *testing.T) {
	const password = `p'a$s w0rd`
	u := newUserOf(t, obey)
	server := sshtest.New(t)
	name, _ := server.AddUser(t, "bash")
	realtest.Program(t, "sudo")
	rule := filepath.Join("/etc/sudoers.d", name)
	t.Cleanup(func() { os.Remove(rule) })
	setPassword := exec.Command(realtest.Program(t, "chpasswd"))
	setPassword.Stdin = strings.NewReader(name + ":" + password)
	if output, err := setPassword.CombinedOutput(); err != nil || os.WriteFile(rule, []byte(name+" ALL=(root) /usr/bin/id\n"), 0o440) != nil {
		t.Fatalf("%v: %s", err, output)
	}
	u.configure("terminal: {" + sshHost(server, server.Port, name) + "}")
	const task = "run sudo id -un; echo | sudo id -u; set | grep w0r[d]; cat /proc/$$/cmdline /proc/$$/environ | grep w0r[d]"
	contains(t, u.run("--yolo", "-z", task).stdout, "Never ask for it in chat")

	term := u.attend("--yolo", "-z", task)
	term.answer("sudo password on host", "wrong")
	term.answer("That was not it", password)
	equal(t, term.wait(), 0)
	contains(t, u.results()[0], `root\n0"`)
	lacks(t, term.screen+string(u.lastRequest().Body)+u.sql(".dump"), "w0rd")

	u.run("config", "set", "SUDO_PASSWORD", password)
	contains(t, u.run("--yolo", "-z", task).stdout, `root\n0"`)
}
