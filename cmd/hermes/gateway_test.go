package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/discord/discordtest"
	"hermes/internal/surface/gateway/feishu/feishutest"
	"hermes/internal/surface/gateway/platform/platformtest"
	"hermes/internal/surface/gateway/slack/slacktest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

// risky asks for approval, and leaves a trace.
const risky = "run mkdir -p scratch/x; rm -rf scratch/x; echo $((6*7))"

func standIns() map[string]func(*testing.T) platformtest.Service {
	return map[string]func(*testing.T) platformtest.Service{
		"telegram": func(t *testing.T) platformtest.Service { return telegramtest.New(t) },
		"discord":  func(t *testing.T) platformtest.Service { return discordtest.New(t) },
		"slack":    func(t *testing.T) platformtest.Service { return closing(t, slacktest.New()) },
		"feishu":   func(t *testing.T) platformtest.Service { return closing(t, feishutest.New()) },
	}
}

func closing(t *testing.T, service platformtest.Service) platformtest.Service {
	t.Cleanup(service.Close)
	return service
}

func TestEveryPlatformCarriesAWholeConversation(t *testing.T) {
	for name, standIn := range standIns() {
		t.Run(name, func(t *testing.T) {
			b := newBotOn(newUserOf(t, obey), name, standIn(t))
			b.settle("display: {tool_progress: all, busy_input_mode: queue}", strings.ToUpper(name)+"_REQUIRE_MENTION=true")
			b.launch()
			b.awaitStatus("connected")
			chat := b.direct(owner)

			b.asks(owner, "run echo $((20+22))", "Result", "42")
			b.hears(chat, "✓ terminal echo")
			b.asks(owner, "/whoami", b.service.UserID(owner), "admin")
			b.asks(owner, `say | a | b |\n|---|---|\n| 磁盘 | 2 |`, "磁盘")
			b.asks(guest, "hello", "pairing approve "+name)

			b.asks(owner, risky, "Approval needed", "rm -rf scratch/x; echo $((6*7))", "/approve")
			b.service.Click(owner, chat, "Allow once")
			b.hears(chat, "Result", "42")
			equal(t, len(b.hears(chat, "Allowed by").Buttons), 0)

			b.service.Say(platformtest.Said{User: owner, Text: "look", FileName: "a b.txt", FileData: []byte("sent to the bot")})
			path := regexp.MustCompile(`saved as (\S+)]`).FindStringSubmatch(b.hears(chat, "Attached file").Text)[1]
			equal(t, b.read(path), "sent to the bot")
			b.tell(owner, `say Here.\nMEDIA:`+path)
			equal(t, string(b.hears(chat, "_a_b.txt").FileData), "sent to the bot")

			b.service.Say(platformtest.Said{User: owner, Group: team, Text: "say not for the bot"})
			b.service.Say(platformtest.Said{User: guest, Group: team, Text: "say from a stranger", Mention: true})
			b.service.Say(platformtest.Said{User: owner, Group: team, Text: "say for the bot", Mention: true})
			b.hears(b.group(), "for the bot")
			lacks(t, b.transcript(b.group()), "not for", "stranger", "pairing")

			var long strings.Builder
			for i := range 4000 {
				fmt.Fprintf(&long, "line %d 😀\n", i)
			}
			b.write("long.txt", long.String())
			b.service.Throttle(1, time.Second)
			b.run("send", "--to", name+":"+chat, "--file", "long.txt")
			for _, line := range []string{"line 0 ", "line 2000 ", "line 3999 "} {
				equal(t, strings.Count(b.transcript(chat), line), 1)
			}
			equal(t, b.stop(syscall.SIGTERM).code, 0)
			for _, line := range b.service.Env() {
				if variable, value, _ := strings.Cut(line, "="); strings.HasSuffix(variable, "TOKEN") || strings.HasSuffix(variable, "SECRET") {
					lacks(t, b.read(b.home+"/logs/gateway.log"), value)
				}
			}
		})
	}
}

func TestPairing(t *testing.T) {
	b := newBot(t, "", "TELEGRAM_ALLOWED_USERS=")
	code := func(user string) string {
		return regexp.MustCompile(`[A-HJ-NP-Z2-9]{8}`).FindString(b.asks(user, "hello", "pairing approve telegram"))
	}
	first, second := code(owner), code(guest)
	contains(t, b.run("pairing", "list").stdout, owner, "(waiting)")
	contains(t, b.exits(1, "pairing", "approve", "telegram", "WRONG234").stderr, "no request")
	contains(t, b.run("pairing", "approve", "Telegram", strings.ToLower(first)).stdout, "role admin", "its first")
	contains(t, b.run("pairing", "approve", "telegram", second).stdout, "role member")
	b.hears(b.direct(guest), "You are paired")
	b.asks(guest, "/whoami", "member")
	b.run("pairing", "approve", "telegram", guest, "--role", "admin")
	b.asks(guest, "/whoami", "admin")

	b.asks(guest, "/sethome", "home channel")
	b.run("send", "while it is home")
	b.run("pairing", "revoke", "telegram", guest)
	contains(t, b.exits(1, "send", "a report").stderr, "no home channel")
	b.tell(guest, "say still here")
	b.asks(owner, "say after", "after")
	lacks(t, b.transcript(b.direct(guest)), "still here")
	equal(t, len(b.model.Requests()), 1)
}

func TestApprovalsInChat(t *testing.T) {
	b := newBot(t, "", "TELEGRAM_ALLOW_ALL_USERS=true")
	for answer, outcome := range map[string]string{"Yes.": "42", "否": "denied", "/approve": "42", "/deny": "denied"} {
		b.asks(owner, risky, "Approval needed")
		b.asks(owner, answer, "Result", outcome)
	}
	b.asks(owner, "/approve", "Nothing waits")
	b.asks(owner, "yes", "Heard")

	b.asks(guest, risky, "needs an admin's approval")
	prompt := b.hears(b.direct(owner), "Approval needed", "For the member")
	equal(t, fmt.Sprint(prompt.Buttons), "[Allow once Deny]")
	id := regexp.MustCompile(`/approve (\w+)`).FindStringSubmatch(prompt.Text)[1]
	b.asks(guest, "/approve "+id, "Only an admin")
	b.service.Click(guest, b.direct(owner), "Allow once")
	b.asks(owner, "/deny "+id, "Denied by")
	b.hears(b.direct(guest), "Result", "denied")

	b.asks(guest, risky, "needs an admin's approval")
	b.hears(b.direct(owner), "Approval needed", "For the member")
	b.asks(guest, "yes", "Only an admin")
	b.tell(guest, "/stop")
	b.hears(b.direct(owner), "Withdrawn")

	b.asks(owner, risky, "Approval needed")
	b.asks(owner, "/approve session", "Result", "42")
	b.asks(owner, risky, "Result", "42")
	contains(t, b.sql("SELECT group_concat(DISTINCT decided_by) FROM go_audit"), owner+"@telegram", "session grant")

	b.asks(owner, `use clarify {"question":"Which disk?","choices":["sda","sdb"]}`, "Which disk?")
	b.service.Click(owner, b.direct(owner), "2. sdb")
	b.hears(b.direct(owner), "Result", "sdb")

	b.settle("approvals: {gateway_timeout: 0.1}")
	b.asks(owner, "/new", "Started")
	b.asks(owner, risky, "expired")
	b.hears(b.direct(owner), "Not answered in time")
}

func TestABusyChatInterruptsQueuesOrSteers(t *testing.T) {
	b := newBot(t, "streaming: {enabled: true, edit_interval: 0.05}")
	chat := b.direct(owner)
	b.asks(owner, "hang", "Thinking it")
	b.asks(owner, "/status", "working")
	b.asks(owner, "say instead", "instead")

	b.asks(owner, "hang", "Thinking it")
	b.tell(owner, "/queue say dropped")
	b.asks(owner, "/stop", "dropped 1 queued")

	b.asks(owner, "run mkfifo "+b.path("gate"), "Result")
	for mode, wanted := range map[string]string{"steer": "Heard", "queue": "Result"} {
		b.settle("display: {busy_input_mode: " + mode + ", tool_progress: all}")
		b.asks(owner, "run cat "+b.path("gate")+" # "+mode, "… terminal")
		b.tell(owner, "and "+mode)
		b.asks(owner, "/status", "working")
		b.write("gate", "through")
		b.hears(chat, wanted)
		eventually(t, "the second message is answered", func() bool { return strings.Contains(b.transcript(chat), "and "+mode) })
	}
	equal(t, b.sql("SELECT content FROM messages WHERE finish_reason = 'aside'"), "and steer")
	lacks(t, b.sql("SELECT content FROM messages"), "dropped")
}

func TestEditsApplyWithoutARestart(t *testing.T) {
	b := newBot(t, "")
	b.write("outside", "open to all")
	b.write("inside/.keep", "")
	b.asks(owner, "/sethome", "home channel")
	b.asks(owner, "run export KEPT=kept; cat "+b.path("outside"), "open to all")

	b.write(b.home+"/SOUL.md", "You are a lighthouse keeper.")
	b.configure("display: {language: zh-CN}")
	b.asks(owner, "/whoami", "角色")
	b.asks(owner, "run echo $KEPT", "Result", "kept")
	lacks(t, b.lastRequest().System, "lighthouse")
	b.asks(owner, "/new", "Started")
	b.asks(owner, "say hi", "hi")
	contains(t, b.lastRequest().System, "lighthouse")

	b.configure("agent: {workdir: " + b.path("inside") + "}")
	b.asks(owner, "run cat "+b.path("outside"), "Permission denied")
	for _, bad := range []string{"terminal: {backed: ssh}", ""} {
		b.write(b.home+"/config.yaml", bad)
		b.hears(b.direct(owner), "last good settings")
		b.asks(owner, "run cat "+b.path("outside"), "Permission denied")
	}
	b.stop(syscall.SIGTERM)
	b.launch()
	b.awaitStatus("the last good ones are in force")
	b.asks(owner, "run cat "+b.path("outside"), "Permission denied")
}

func TestALimitOrARoleThatChangesInMidTurnHoldsForItsNextCall(t *testing.T) {
	meanwhile := make(chan func(), 1)
	b := newBotOn(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		select {
		case change := <-meanwhile:
			change()
		default:
		}
		return obey(request)
	}), "telegram", telegramtest.New(t))
	b.settle("")
	b.write("inside/.keep", "")
	b.launch()
	meanwhile <- func() { b.configure("agent: {workdir: " + b.path("inside") + "}") }
	b.asks(owner, "run touch "+b.path("ran"), "its limits were changed")
	contains(t, b.lastRequest().System, "commands reach only")
	meanwhile <- func() { b.configure("team: {admins: [" + other + "]}") }
	b.asks(owner, "run touch "+b.path("ran"), "rights were taken away")
	if _, err := os.Stat(b.path("ran")); err == nil {
		t.Error("the command ran")
	}
}

func TestOneProcessServesEveryProfileApart(t *testing.T) {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle("")
	b.env = append(b.env, "INHERITED_TOKEN=for-default-only", "GATEWAY_ALLOW_ALL_USERS=true", "TERMINAL_CWD=/usr")
	profile := func(name string, service platformtest.Service) *bot {
		u := *b.user
		u.home += "/profiles/" + name
		other := newBotOn(&u, "telegram", service)
		other.settle("")
		return other
	}
	second := telegramtest.New(t)
	dba, twin := profile("dba", second), profile("twin", b.service)
	b.write(b.home+"/profiles/broken/config.yaml", "terminal: {backed: ssh}")
	b.launch("--all")

	b.asks(owner, "run pwd; echo $HERMES_HOME.", "/usr", ".hermes.")
	lacks(t, dba.asks(owner, "run pwd; echo $HERMES_HOME.", "profiles/dba."), `"/usr`)
	b.asks(guest, "/whoami", "member")
	dba.asks(guest, "/whoami", "pairing approve")
	b.awaitStatus("in use by profile default", "-p", "twin")
	b.awaitStatus("did you mean terminal.backend", "-p", "broken")
	contains(t, b.run("gateway", "list").stdout, "telegram refused")
	contains(t, b.exits(1, "gateway", "dba").stderr, "already served by process")
	contains(t, b.exits(1, "profile", "delete", "dba", "--yes").stderr, "stop it first")

	third := telegramtest.New(t)
	twin.service = third
	twin.settle("")
	twin.asks(owner, "/profile", "twin")
	profile("broken", telegramtest.New(t)).asks(owner, "/profile", "broken")
	profile("later", telegramtest.New(t)).asks(owner, "/profile", "later")

	elsewhere := *b.user
	elsewhere.home += "-elsewhere"
	elsewhere.env = append(b.env[:len(b.env):len(b.env)], "HERMES_HOME="+elsewhere.home)
	newBotOn(&elsewhere, "telegram", second).settle("")
	contains(t, elsewhere.exits(1, "gateway").stderr, "in use by profile dba", fmt.Sprint("process ", b.process.Process.Pid))
}

func TestStoppingDrainsAndARestartGoesOn(t *testing.T) {
	b := newBot(t, "display: {tool_progress: all}")
	chat := b.direct(owner)
	b.asks(owner, "run mkfifo "+b.path("gate"), "Result")
	b.asks(owner, "run cat "+b.path("gate"), "… terminal cat")
	_ = b.process.Process.Signal(syscall.SIGUSR1)
	eventually(t, "it drains", func() bool { return strings.Contains(b.read(b.home+"/logs/gateway.log"), "stopping once") })
	b.tell(owner, "/queue say sent meanwhile")
	b.write("gate", "the turn ended")
	b.hears(chat, "Result", "the turn ended")
	b.hears(chat, "sent meanwhile")

	b.settle("agent: {restart_drain_timeout: 0}")
	b.tell(owner, "run echo once >>"+b.path("count")+"; cat "+b.path("gate"))
	eventually(t, "the command runs", func() bool { return b.read("count") != "" })
	equal(t, b.stop(syscall.SIGTERM).code, 0)
	b.exits(3, "gateway", "status")
	b.launch()
	b.hears(chat, "Heard", "was restarted")
	equal(t, b.read("count"), "once\n")
	b.asks(owner, "/restart", "Restarting")
	b.asks(owner, "say back again", "back again")
}

func TestASessionIsResetWhenItHasBeenIdle(t *testing.T) {
	b := newBot(t, "session_reset: {mode: idle, idle_minutes: 5}")
	b.asks(owner, "say first", "first")
	b.asks(owner, "say second", "second")
	equal(t, b.sql("SELECT key FROM go_chats"), "agent:main:telegram:dm:"+b.direct(owner))
	b.awaitStatus("0 turns running, 0 messages unanswered")
	b.sql("UPDATE go_chats SET active = active - 301")
	b.asks(owner, "say third", "third", "new session")
	equal(t, len(b.lastRequest().Messages), 1)
	equal(t, b.sql("SELECT message_count, end_reason FROM sessions ORDER BY started_at"), "4|session_reset\n2|")
}

func TestSendingToAnotherChat(t *testing.T) {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle("", "PASSWORD=correct-horse-battery")
	contains(t, b.exits(1, "send", "hi").stderr, "/sethome")
	b.settle("", "PASSWORD=correct-horse-battery", "TELEGRAM_HOME_CHANNEL="+b.group())
	b.service.Say(platformtest.Said{User: other, Group: team, Text: "a stranger's chatter"})
	b.write("report.csv", "a,b")
	b.run("send", "--subject", "Nightly", "it is correct-horse-battery\nMEDIA:report.csv")
	lacks(t, b.hears(b.group(), "Nightly", "it is").Text, "horse")
	equal(t, string(b.hears(b.group(), "report.csv").FileData), "a,b")
	piped := b.command("send", "--json")
	piped.Stdin = strings.NewReader("MEDIA:" + b.home + "/.env")
	contains(t, b.start(piped)().stdout, `"success":true`)
	equal(t, b.hears(b.group(), "MEDIA:").FileName, "")

	b.launch()
	b.asks(owner, `use send_message {"target":"telegram","message":"from the agent"}`, `"sent"`)
	b.hears(b.group(), "from the agent")
	b.asks(owner, `use send_message {"action":"list"}`, "telegram:"+b.group())
	b.asks(owner, `use send_message {"message":"MEDIA:`+b.home+`/.env"}`, "credentials")
	b.asks(owner, "say MEDIA:"+b.home+"/.env", "was not sent", "credentials")
	b.tell(owner, "/queue say [SILENT]")
	b.asks(owner, "/queue say spoken", "spoken")
	lacks(t, b.transcript(b.direct(owner)), "SILENT")
	b.asks(owner, "my password is correct-horse-battery", "Heard", "hidden from the model")
	lacks(t, b.sql(".dump"), "horse")
}

func TestStoppingAGatewayNamesAllItsProfiles(t *testing.T) {
	b := newBotOn(newUser(t), "telegram", telegramtest.New(t))
	b.run("profile", "create", "dba", "--clone")
	b.launch("--all")
	b.awaitStatus("Started", "-p", "dba")
	contains(t, b.run("-p", "dba", "gateway", "stop").stdout, "default, dba")
}
