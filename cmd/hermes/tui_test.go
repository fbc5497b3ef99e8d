package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

const (
	armed  = "press a key"
	priced = "  context_length: 100000\npricing: {scripted: {input: 3, output: 15}}\n"
)

// gated is a command that runs until the test makes the file "go".
const gated = "echo begun; while [ ! -e go ]; do sleep 0.05; done"

func metered(reply llmtest.Reply) llmtest.Reply {
	reply.Usage = turn.Usage{Input: 30_000, Output: 1000}
	return reply
}

// said returns what the user said in the last request, without the time that is added to it.
func (u *user) said() (texts []string) {
	for _, message := range u.lastRequest().Messages {
		if text, _, _ := strings.Cut(message.Text, "\n\n["); message.From == turn.User {
			texts = append(texts, text)
		}
	}
	return texts
}

func TestTheMainScreens(t *testing.T) {
	const english = "## Rotated\n\nIt was **31 GB**.\n\n| Path | Size |\n|---|--:|\n| /var/log | 1 GB |\n\n```sh\ndf -h\n```"
	const chinese = "## 已轮转\n\n它已经增长到**31 GB**，占了整个分区的大半。现在 `logrotate` 每天轮转一次，只保留一周，并且会压缩旧文件。\n\n| 路径 | 大小 |\n|---|--:|\n| /var/log 日志 | 1 GB |"
	for _, c := range []struct {
		name, flags, language, question, reply string
		width, height                          int
	}{
		{"inline-80", "", "en", "fix the logs", english, 80, 24},
		{"full-160", "--tui", "en", "fix the logs", english, 160, 50},
		{"inline-160-zh", "", "zh", "请修复日志", chinese, 160, 50},
		{"full-80-zh", "--tui", "zh", "请修复日志", chinese, 80, 24},
	} {
		t.Run(c.name, func(t *testing.T) {
			first := together(call("patch", `{"path":"rotate.conf","old_string":"monthly","new_string":"daily"}`), shell("seq 7; exit 3"), shell("rm -rf old"))
			first.Reasoning = "Look at the rotation first."
			u := newUser(t, metered(first), metered(say(c.reply)))
			u.configure(priced + "approvals: {timeout: 600}\ndisplay: {language: " + c.language + "}")
			u.write("rotate.conf", "monthly\nrotate 7\n")
			u.scratch("old")
			p := u.tmux(c.width, c.height, "hermes "+c.flags)
			p.wait("◆ Hermes")
			p.golden(c.name + "-start")
			p.enter(c.question)
			p.wait("❯ d")
			p.golden(c.name + "-approval")
			p.write("o")
			p.wait("$0.21")
			p.golden(c.name + "-reply")
			equal(t, u.read("old/file"), "")
		})
	}
}

func TestALongReplyReachesTheScrollbackOnceAndInOrder(t *testing.T) {
	var reply, want strings.Builder
	for i := range 600 {
		fmt.Fprintf(&reply, []string{"item-%d\n\n", "- item-%d\n\n", "```\nitem-%d\n```\n"}[i%3], i)
		fmt.Fprintf(&want, "%d ", i)
	}
	p := newUser(t, say(reply.String())).tmux(80, 24, "hermes")
	p.wait(ready)
	p.enter("go")
	p.idle("item-599")
	p.keys("C-d")
	p.wait("Carry on with: hermes -r ", shellReady)
	var got strings.Builder
	for line := range strings.Lines(p.scrollback()) {
		if _, n, found := strings.Cut(line, "item-"); found {
			got.WriteString(strings.TrimSpace(n) + " ")
		}
	}
	equal(t, got.String(), want.String())
	lacks(t, p.scrollback(), ready, "esc stops", "─────")
}

func TestEscapeSequencesNeverReachTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;OWNED\a\x1b]52;c;T1dORUQ=\a\x1b[2J\x1b[?1049h\u009b5m"
	first := shell(`printf 'a\033]0;OWNED\007\033[?1049hb\n' # ` + hostile)
	first.Text, first.Reasoning = "one"+hostile+"two &#27;]0;OWNED&#7;", hostile+"hm"
	u := newUser(t, first, call("write_file", `{"path":"f","content":"\u001b]0;OWNED\u0007x"}`), say("Done."))
	p := u.tmux(80, 40, "hermes --yolo")
	p.wait(ready, "⚠ YOLO  Risky actions run without asking", " ⚠ YOLO  default")
	p.enter("go")
	p.idle("one5mtwo", "│ ab", "+ x", "Done.")
	p.keys("C-o")
	p.wait("ctrl+o closes", "5mhm")
	p.keys("C-o")
	p.wait("Done.\n", "─\n")
	p.enter("/yolo")
	p.until("no warning", func(screen string) bool { return strings.Contains(screen, "─\ndefault") })
	lacks(t, p.format("#{pane_title} #{buffer_sample} alternate=#{alternate_on}"), "OWNED", "alternate=1")
}

func TestTypingDuringATurn(t *testing.T) {
	for mode, want := range map[string]string{"interrupt": "interrupted", "queue": "begun", "steer": "begun"} {
		t.Run(mode, func(t *testing.T) {
			u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
				if len(request.Messages) == 1 {
					return shell(gated)
				}
				return say("Heard " + request.Messages[len(request.Messages)-1].Text)
			})
			p := u.tmux(80, 40, "hermes")
			p.wait(ready)
			p.enter("/busy " + mode)
			p.enter("first")
			p.wait("│ begun")
			p.enter("second")
			if mode != "interrupt" {
				p.wait("↳", ": second")
				p.enter("/status")
				p.wait("State:     working")
				u.write("go", "")
			}
			p.idle("❯ second", "Heard second")
			contains(t, u.results()[0], want)
			equal(t, len(u.model.Requests()), map[string]int{"interrupt": 2, "queue": 3, "steer": 2}[mode])
		})
	}
}

func TestCtrlCStopsTheTurnAndTwiceQuits(t *testing.T) {
	u := newUser(t, llmtest.Reply{Text: "Half a reply \n\n", Hang: true})
	p := u.tmux(80, 24, "hermes; echo exit $?")
	p.wait(ready)
	p.enter("go")
	p.wait("Half a reply")
	p.enter("/queue afterwards")
	p.wait("next: afterwards")
	p.keys("C-c")
	p.wait("■ Interrupted", "❯ afterwards")
	p.keys("C-e", "C-c", "C-c")
	p.wait("exit 0")
	equal(t, len(u.model.Requests()), 1)
	equal(t, u.sql("SELECT end_reason FROM sessions"), "cli_close")
}

func TestApprovalsTakeOnlyKeysMeantForThem(t *testing.T) {
	u := newUser(t, shell(gated), shell("rm -rf a"), shell("rm -rf b"), shell("rm -rf c"), shell("rm -rf d"), say("Done."))
	u.configure("approvals: {timeout: 600}")
	u.scratch("a", "b", "c", "d")
	p := u.tmux(80, 24, "hermes")
	p.wait(ready)
	p.enter("go")
	p.wait("│ begun")
	p.write("also")
	p.wait("❯ also")
	u.write("go", "")
	p.wait("rm -rf a\n", armed, "s left")
	p.paste("o")
	p.keys("Enter")
	p.wait("rm -rf b\n", armed)
	p.write("a")
	p.wait("rm -rf c\n", armed)
	p.write("s")
	p.wait("Done.", "❯ alsoo")
	equal(t, u.read("a/file")+u.read("b/file")+u.read("c/file")+u.read("d/file"), "kept")
	contains(t, u.read(u.home+"/config.yaml"), "rm -rf b")
}

func TestAnApprovalRunsOut(t *testing.T) {
	u := newUser(t, shell("rm -rf a"))
	u.configure("approvals: {timeout: 1}")
	u.scratch("a")
	p := u.tmux(80, 24, "hermes")
	p.wait(ready)
	p.enter("go")
	lacks(t, p.idle("✗ terminal rm -rf a"), "Allow once")
	equal(t, u.read("a/file"), "kept")
}

func TestQuestionsAndPasswords(t *testing.T) {
	question := func(text string) llmtest.Reply {
		return call("clarify", `{"question":"`+text+`","choices":["db1","web1"]}`)
	}
	u := newUser(t, question("Which?"), question("And then?"), shell("sudo id"), say("Done."))
	u.write("bin/sudo", "#!/bin/sh\ncase $1 in\n-n) [ -e $0.ok ] || { echo a password is required; exit 1; };;\n-S) read -r p; [ \"$p\" = 'pass w0rd' ] && touch $0.ok;;\n*) echo as root;;\nesac\n")
	if err := os.Chmod(u.path("bin/sudo"), 0o700); err != nil {
		t.Fatal(err)
	}
	p := u.tmux(80, 40, "PATH=$PWD/bin:$PATH hermes --yolo")
	p.wait(ready)
	p.enter("go")
	p.wait("Which?", "❯ 1  db1", "2  web1")
	p.enter("2")
	p.wait("And then?", "❯ 1  db1")
	p.enter("2 号机")
	p.wait("sudo password on host local")
	p.enter("pass w0rd")
	p.idle("as root", "Done.")
	contains(t, u.results()[0], `"user_response":"web1"`)
	contains(t, u.results()[1], `"user_response":"2 号机"`)
	lacks(t, p.scrollback()+string(u.lastRequest().Body)+u.sql(".dump")+u.read(u.home+"/.hermes_history")+u.read(u.home+"/logs/agent.log"), "w0rd")
}

func TestWritingAMessage(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		return say(fmt.Sprint("Reply ", len(request.Messages)/2+1))
	})
	u.write(u.home+"/.env", "DB_PASSWORD=correct-horse-battery\n")
	u.write(u.home+"/.hermes_history", "\n# 2026-01-01 10:00:00.000000\n+from the old\n+program\n")
	u.write("dot.png", "\x89PNG\r\n\x1a\n")
	p := u.tmux(80, 24, `EDITOR='sed -i s/draft/edited/' hermes`)
	p.wait(ready)

	p.write("你好 world")
	p.keys("C-j")
	p.write("第二行")
	p.keys("Left")
	p.wait("❯ 你好 world\n  第二行")
	eventually(t, "the cursor before the last wide character", func() bool { return p.format("#{cursor_x}") == "6" })
	p.keys("Enter")
	p.idle("Reply 1")

	pasted := strings.Repeat("a\tb\n", 30) + "end"
	p.paste(pasted)
	p.wait("[#1: 31 lines")
	p.keys("Enter")
	p.idle("Reply 2")

	p.write("a draft")
	p.keys("C-g")
	p.wait("❯ a edited")
	p.enter(" correct-horse-battery")
	p.idle("Reply 3")

	p.enter("/image dot.png")
	p.wait("[pictures: 1]")
	p.keys("C-r")
	p.write("OLD")
	p.wait("History › OLD", "1/1")
	p.keys("Enter", "Enter")
	p.idle("Reply 4")
	p.keys("Up", "Up")
	p.wait("❯ /image dot.png\n─")

	equal(t, strings.Join(u.said(), "|"), "你好 world\n第二行|"+pasted+"|a edited [secret hidden by hermes]|from the old\nprogram")
	equal(t, len(u.lastRequest().Messages[6].Images), 1)
	lacks(t, u.read(u.home+"/.hermes_history")+p.scrollback(), "correct-horse")
	if info, err := os.Stat(u.home + "/.hermes_history"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history is not private: %v %v", info, err)
	}
}

func TestCompletion(t *testing.T) {
	u := newUser(t, say("Done."))
	u.write(u.home+"/skills/rotate-logs/SKILL.md", "---\nname: rotate-logs\ndescription: Rotate the logs\n---\nUse logrotate.\n")
	u.write("conf/my site.conf", "listen 8080")
	u.write("../outside/hidden", "")
	p := u.tmux(80, 24, "hermes")
	p.wait(ready)
	p.write("/ro")
	p.wait("/rotate-logs")
	p.golden("commands")
	p.keys("Down", "Tab")
	p.write("@co")
	p.wait("❯ conf/")
	p.keys("Tab")
	p.wait("❯ conf/my site.conf")
	p.keys("Tab")
	p.wait(`❯ /rotate-logs @file:"conf/my site.conf"`)
	p.keys("Enter")
	p.idle("Done.")
	contains(t, u.lastRequest().Messages[0].Text, "Use logrotate.", "listen 8080")
	p.enter("/copy")
	eventually(t, "the reply in the clipboard", func() bool { return p.format("#{buffer_sample}") == "Done." })
}

func TestPickers(t *testing.T) {
	u := newUser(t, say("An old answer."), call("write_file", `{"path":"note","content":"after\n"}`), say("Written."))
	u.configure("model_aliases: {small: {model: tiny}}")
	u.write("note", "before\n")
	u.run("-z", "an old question")
	p := u.tmux(80, 24, "hermes --checkpoints")
	p.wait(ready)
	p.enter("/resume")
	p.wait("❯ an old question")
	p.golden("sessions")
	p.keys("Enter")
	p.idle("An old answer.", "Resumed session")

	p.enter("/model")
	p.write("sma")
	p.wait("❯ small")
	p.keys("Enter")
	p.idle("· tiny")
	p.enter("write it")
	p.idle("Written.")
	equal(t, u.lastRequest().Model, "tiny")
	equal(t, u.said()[0], "an old question")

	p.enter("/rollback")
	p.wait("Checkpoints ›", "1/1")
	p.keys("Tab")
	p.wait("+after")
	p.keys("Enter")
	p.idle("Restored 1 file")
	equal(t, u.read("note"), "before\n")

	p.enter("/clear")
	lacks(t, p.idle("Started session"), "Restored")
}

func TestChangingProfile(t *testing.T) {
	u := newUser(t, shell("echo $$ >shell"), say("One."), say("Two."))
	u.env = append(u.env, "OPENAI_API_KEY=sk-for-the-first-profile-only")
	p := u.tmux(80, 40, "hermes --yolo")
	p.wait(ready)
	p.enter("go")
	p.idle("One.")
	p.enter("/profile create dba --clone default")
	p.idle("Created profile dba")
	p.enter("/profile use nobody")
	p.idle("✗")
	p.enter("/profile use dba")
	p.enter("/profile list")
	p.idle("* dba", "─\ndba · @local")
	eventually(t, "the end of the old shell", func() bool { return exec.Command("ps", "-p", strings.TrimSpace(u.read("shell"))).Run() != nil })
	p.enter("again")
	p.idle("Two.")
	equal(t, strings.Join(u.said(), "|"), "again")
	lacks(t, u.lastRequest().Header.Get("Authorization"), "first-profile")
	contains(t, u.run("-p", "dba", "sessions", "list").stdout, "again")
	p.enter("/quit")
	p.wait("hermes -p dba -r ")
}

func TestTheTerminalIsGivenBack(t *testing.T) {
	for _, way := range []string{"TERM", "HUP", "ctrl-z"} {
		t.Run(way, func(t *testing.T) {
			u := newUser(t, shell(gated))
			p := u.tmux(80, 24, "stty -g >before; HERMES_TUI=1 hermes; echo exit $?")
			p.wait(ready, "Sessions")
			p.enter("go")
			p.wait("│ begun")
			if way == "ctrl-z" {
				p.keys("C-z")
				p.wait("exit 148")
			} else if err := exec.Command("/bin/sh", "-c", "kill -"+way+" "+p.hermes()).Run(); err != nil {
				t.Fatal(err)
			} else {
				p.wait("exit 130", "Carry on with")
			}
			equal(t, p.format("#{alternate_on} #{mouse_any_flag} #{cursor_flag}"), "0 0 1")
			p.enter("stty -g >after; echo saved $?")
			p.wait("saved 0")
			equal(t, u.read("after"), u.read("before"))
			if way == "ctrl-z" {
				p.enter("fg")
				p.wait("│ begun", "Sessions")
				p.write("back")
				p.wait("❯ back")
			}
		})
	}
}

func TestResizing(t *testing.T) {
	for _, flags := range []string{"--cli", "--tui"} {
		t.Run(flags, func(t *testing.T) {
			p := newUser(t, say("The first reply."), say(strings.Repeat("word ", 30)+"end")).tmux(120, 30, "hermes "+flags)
			p.wait(ready)
			p.enter("one")
			p.idle("The first reply.")
			p.do("resize-window", "-x", "60", "-y", "20")
			p.wait("\n" + strings.Repeat("─", 59) + "\ndefault")
			p.enter("two")
			p.idle("\n  "+strings.Repeat("word ", 10)+"word\n", "end\n")
			equal(t, strings.Count(p.scrollback(), ready), 1)
			equal(t, strings.Count(p.scrollback(), "@local"), 1)
			contains(t, p.scrollback(), "The first reply.")
		})
	}
}

func TestColours(t *testing.T) {
	for name, c := range map[string]struct{ env, theme, want string }{
		"NO_COLOR": {"NO_COLOR=1", "dark", ""}, "dark": {"", "dark", "38;5;176m"}, "light": {"", "light", "38;5;127m"}, "16 colours": {"TERM=linux", "dark", "35m"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, say("```sql\nSELECT 1\n```"))
			u.configure("display: {theme: " + c.theme + "}")
			p := u.tmux(80, 24, "env -u TMUX "+c.env+" hermes")
			p.wait(ready)
			p.enter("go")
			p.idle("SELECT 1")
			if screen := p.do("capture-pane", "-p", "-e"); c.want == "" {
				lacks(t, strings.NewReplacer("[39m", "", "[49m", "").Replace(screen), "\x1b[3", "\x1b[4", "\x1b[9")
			} else {
				contains(t, screen, c.want+"SELECT")
			}
		})
	}
}

func TestADumbTerminalGetsLines(t *testing.T) {
	u := newUser(t, say("**Plain**"))
	u.env = append(u.env, "TERM=dumb")
	term := u.attend("--tui")
	term.answer("> ", "go")
	term.answer("> ", "/quit")
	equal(t, term.wait(), 0)
	contains(t, term.screen, "**Plain**")
	lacks(t, term.screen, "\x1b")
}

func TestResumingShowsTheEndAndCtrlOTheRest(t *testing.T) {
	var calls []llmtest.Reply
	for i := range 50 {
		calls = append(calls, shell(fmt.Sprint("echo call-", i)))
	}
	u := newUser(t, together(calls...), say("The **last** reply."))
	u.run("-z", "the first question")
	p := u.tmux(80, 24, "hermes -c")
	p.idle("│ call-49", "The last reply.")
	contains(t, p.scrollback(), "Earlier messages are under ctrl+o")
	lacks(t, p.scrollback(), "the first question")
	p.keys("C-o", "Home")
	p.wait("❯ the first question", "│ call-0")
	p.keys("Escape")
	p.idle("The last reply.")
	p.keys("C-l")
	var all string
	for _, typed := range []string{"t", "ty", "typ"} { // each takes a frame, so the last comes after the redrawing
		p.write(typed[len(typed)-1:])
		p.until("the reply again", func(string) bool {
			all = p.scrollback()
			return strings.Contains(all, "The last reply.\n\n❯ "+typed+"\n─")
		})
	}
	equal(t, strings.Count(all, "The last reply."), 1)
}

func TestAGoalGoesOnWithNoKeyUntilItIsStopped(t *testing.T) {
	turns := 0
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.Tools) == 0 {
			return say("CONTINUE: there is more to do")
		}
		turns++
		return llmtest.Reply{Text: fmt.Sprintf("Step %d.\n\n", turns), Hang: turns == 3}
	})
	p := u.tmux(80, 40, "hermes")
	p.wait(ready)
	p.enter("/goal tidy up")
	p.wait("Step 1.", "Step 2.", "Step 3.")
	p.keys("Escape")
	p.idle("■ Interrupted")
	p.enter("/goal")
	p.idle("Goal (paused")
}
