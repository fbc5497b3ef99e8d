package main

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/platform/platformtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
	"hermes/internal/turn"
)

// The people of these tests. The owner is named in *_ALLOWED_USERS, and the others are not.
const owner, guest, other, team = "101", "202", "303", "909"

// obey is a model that does as the last message says: "run COMMAND", "use TOOL ARGUMENTS", "say TEXT"
// or "hang". It reports what a tool returned, and echoes anything else.
func obey(request llmtest.Request) llmtest.Reply {
	last := request.Messages[len(request.Messages)-1]
	if last.From == turn.Tool {
		return say("Result:\n```\n" + last.Text + "\n```")
	}
	// Messages that got no reply reach the model as one, each with its time.
	parts := slices.DeleteFunc(strings.Split(last.Text, "\n\n"), func(part string) bool { return strings.HasPrefix(part, "[") })
	switch verb, rest, _ := strings.Cut(append([]string{""}, parts...)[len(parts)], " "); verb {
	case "run":
		return shell(rest)
	case "use":
		name, arguments, _ := strings.Cut(rest, " ")
		return call(name, arguments)
	case "say":
		return say(strings.ReplaceAll(rest, `\n`, "\n"))
	case "hang":
		return llmtest.Reply{Text: "Thinking it over", Hang: true}
	}
	return say("Heard:\n```\n" + last.Text + "\n```")
}

// bot is a user whose gateway is connected to a stand-in of a chat platform.
type bot struct {
	*user
	platform string
	service  platformtest.Service
	process  *exec.Cmd
	wait     func() result
	seen     map[string][]string // by chat, the text of the messages that a test has matched
}

func newBot(t *testing.T, settings string, variables ...string) *bot {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle(settings, variables...)
	b.launch()
	return b
}

func newBotOn(u *user, platform string, service platformtest.Service) *bot {
	b := &bot{user: u, platform: platform, service: service, seen: map[string][]string{}}
	u.t.Cleanup(func() {
		if b.process != nil {
			if got := b.stop(syscall.SIGKILL); u.t.Failed() || strings.Contains(got.stderr, "DATA RACE") || strings.Contains(got.stderr, "panic") {
				u.t.Errorf("the gateway said:\n%s", got.stderr)
			}
		}
	})
	return b
}

// settle writes the profile's files. Later variables beat earlier ones.
func (b *bot) settle(settings string, variables ...string) {
	b.configure(settings)
	lines := append(b.service.Env(), strings.ToUpper(b.platform)+"_ALLOWED_USERS="+b.service.UserID(owner))
	b.write(b.home+"/.env", strings.Join(append(lines, variables...), "\n")+"\n")
}

func (b *bot) launch(args ...string) {
	b.process = b.command(append([]string{"gateway"}, args...)...)
	b.wait = b.start(b.process)
}

func (b *bot) stop(signal syscall.Signal) result {
	_ = b.process.Process.Signal(signal) // it may have ended by itself
	b.process = nil
	return b.wait()
}

func (b *bot) awaitStatus(wanted string, args ...string) {
	b.t.Helper()
	eventually(b.t, "the status "+wanted, func() bool {
		return strings.Contains(b.start(b.command(append(args, "gateway", "status")...))().stdout, wanted)
	})
}

// hears waits for a message in a chat that holds each of wanted, and that no earlier call has matched.
func (b *bot) hears(chat string, wanted ...string) platformtest.Shown {
	b.t.Helper()
	for tick, deadline := time.Tick(5*time.Millisecond), time.After(time.Minute); ; {
		shown := b.service.Shown(chat)
		b.seen[chat] = append(b.seen[chat], make([]string, max(0, len(shown)-len(b.seen[chat])))...)
		for i, message := range shown {
			text := message.Text + message.FileName
			if b.seen[chat][i] != text && !slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(text, want) }) {
				b.seen[chat][i] = text
				return message
			}
		}
		select {
		case <-tick:
		case <-deadline:
			b.t.Fatalf("%q never came in chat %s:\n%s", wanted, chat, b.transcript(chat))
		}
	}
}

func (b *bot) transcript(chat string) (text string) {
	for _, message := range b.service.Shown(chat) {
		text += "> " + message.Text + message.FileName + "\n"
	}
	return text
}

func (b *bot) direct(user string) string { return b.service.ChatID(user, "") }
func (b *bot) group() string             { return b.service.ChatID("", team) }

func (b *bot) tell(user, text string) { b.service.Say(platformtest.Said{User: user, Text: text}) }

// asks writes to the bot directly, and waits for the answer.
func (b *bot) asks(user, text string, wanted ...string) string {
	b.t.Helper()
	b.tell(user, text)
	return b.hears(b.direct(user), wanted...).Text
}

// asksInThread is asks in the team's one thread.
func (b *bot) asksInThread(user, text string, wanted ...string) string {
	b.t.Helper()
	b.service.Say(platformtest.Said{User: user, Group: team, Thread: "77", Text: text, Mention: !strings.HasPrefix(text, "/")})
	return b.hears(b.group(), wanted...).Text
}
