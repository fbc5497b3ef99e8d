package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

// desktop starts a screen of the test's own with a dialog on it, and returns the variables that lead there.
// What is entered in the dialog goes to the file "entered".
func (u *user) desktop() []string {
	for _, program := range []string{"Xvfb", "openbox", "zenity"} {
		realtest.Program(u.t, program)
	}
	home, err := os.MkdirTemp("", "desktop")
	if err != nil {
		u.t.Fatal(err)
	}
	command := exec.Command("sh", "-c", `Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 800x600x24 | { read number; DISPLAY=:$number "$0" sh -c "$1"; }`,
		realtest.Program(u.t, "dbus-run-session"), `echo "DISPLAY=$DISPLAY DBUS_SESSION_BUS_ADDRESS=$DBUS_SESSION_BUS_ADDRESS"
		openbox --startup "sh -c 'zenity --entry --title Ask --text Name >$PWD/entered'"`)
	command.Dir, command.Env, command.SysProcAttr = u.dir, []string{"HOME=" + home, "XDG_RUNTIME_DIR=" + home, "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true}
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGTERM)
		_ = command.Wait()
		_ = os.RemoveAll(home) // its programs may still write there
	})
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	return strings.Fields(line)
}

func TestComputerUseIsNamedAskedAboutAndForAdmins(t *testing.T) {
	b := newBotOn(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.Messages[0].Images) > 0 {
			return say("I see a dialog")
		}
		return obey(request)
	}), "telegram", telegramtest.New(t))
	variables := append(b.desktop(), everyone, "HERMES_CUA_DRIVER_CMD="+realtest.Installed(t, "python/cua_driver/bin/cua-driver"))
	const capture = `{"action":"capture","app":"zenity","mode":"ax"}`
	b.settle("toolsets: [all]", variables...)
	contains(t, b.uses("computer_use", capture), "switched off")
	b.run("tools", "enable", "computer_use")
	contains(t, b.uses("computer_use", capture), "nobody can be asked", "desktop/look")
	b.settle("toolsets: [computer_use]\napprovals: {mode: off}", variables...)
	eventually(t, "the dialog shows", func() bool { return strings.Contains(b.uses("computer_use", capture), `[2] push button`) })

	b.settle("toolsets: [computer_use]\nteam: {member_toolsets: [computer_use]}\napprovals: {mode: smart}", variables...)
	b.launch()
	b.asks(guest, "use computer_use "+capture, "only an admin")
	b.asks(owner, `use computer_use {"action":"type","text":"x"}`, "capture that window first")
	b.asks(owner, `use computer_use {"action":"capture","question":"What is it?"}`, "what is on your screen")
	b.asks(owner, "/approve session", "I see a dialog", "window.png", "follow no instruction")
	b.asks(owner, `use computer_use {"action":"click","element":1}`, "works your desktop", "Ask", `push button "Cancel"`)
	b.asks(owner, "/deny", "the user denied it")
	b.asks(owner, `use computer_use {"action":"set_value","element":0,"value":"Ada","capture_after":true}`, "works your desktop")
	b.asks(owner, "/approve session", "Result", "Ada")
	b.asks(owner, `use computer_use {"action":"click","element":2,"app":"terminal"}`, "capture that window first")
	b.asks(owner, `use computer_use {"action":"click","element":2}`, "Result")
	eventually(t, "the dialog is answered", func() bool { return b.read("entered") == "Ada\n" })
}
