package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
	"hermes/internal/turn"
)

var gatewayKills = flag.Int("gateway-kills", 20, "how often to kill the gateway, at a random moment, with five messages for each")

func TestKillingTheGatewayLosesNothingAndRepeatsNoCall(t *testing.T) {
	const chats = 25
	var log string
	b := newBotOn(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		called := false
		for _, message := range slices.Backward(request.Messages) {
			if _, job, found := strings.Cut(message.Text, "job "); found && message.From == turn.User {
				if job = strings.Fields(job)[0]; called {
					return say("done " + job + ".")
				}
				return shell("echo " + job + " >>" + log)
			}
			called = called || message.From == turn.Tool
		}
		return say("lost")
	}), "telegram", telegramtest.New(t))
	log = b.path("log")
	var users []string
	for i := range chats {
		users = append(users, strconv.Itoa(1000+i))
	}
	b.settle("display: {busy_input_mode: queue, busy_ack_enabled: false}", "TELEGRAM_ALLOWED_USERS="+strings.Join(users, ","))
	replies := func() (all string) {
		for _, user := range users {
			all += b.transcript(b.direct(user))
		}
		return all
	}

	random, jobs, inDoubt := rand.New(rand.NewPCG(1, 2)), 0, ""
	var longest time.Duration
	for run := range *gatewayKills * 5 / 4 {
		started := time.Now()
		b.launch()
		for range 4 {
			b.tell(users[random.IntN(chats)], fmt.Sprint("job ", jobs))
			jobs++
		}
		// Every fifth run is let finish. That tells how long one takes here, and keeps a message from being taken for poison.
		if run%5 == 0 {
			eventually(t, "the messages are answered", func() bool {
				all := replies()
				return !slices.ContainsFunc(rand.Perm(jobs), func(job int) bool { return !strings.Contains(all, fmt.Sprintf("done %d.", job)) })
			})
			longest = time.Since(started)
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(longest))))
		}
		lacks(t, b.stop(syscall.SIGKILL).stderr, "DATA RACE", "panic")
		inDoubt += b.sql("SELECT text FROM go_outbox WHERE id IN (SELECT min(id) FROM go_outbox GROUP BY chat)")
	}
	b.launch()
	b.asks(users[0], "/whoami", "admin")
	b.awaitStatus("0 messages unanswered, 0 unsent")
	eventually(t, "the last message is answered", func() bool { return b.sql("SELECT count(*) FROM go_inbox WHERE queue IS NULL") == fmt.Sprint(jobs+1) })
	b.stop(syscall.SIGTERM)

	all, ran, repeats := replies(), strings.Fields(b.read(log)), 0
	for job := range jobs {
		reply := fmt.Sprintf("done %d.", job)
		sent := strings.Count(all, reply)
		if repeats += sent - 1; sent == 0 || sent-1 > strings.Count(inDoubt, reply) {
			t.Errorf("%q was sent %d times, and was on its way at %d kills", reply, sent, strings.Count(inDoubt, reply))
		}
	}
	slices.Sort(ran)
	equal(t, len(slices.Compact(slices.Clone(ran))), len(ran))
	equal(t, b.sql("SELECT count(*) FROM messages WHERE role = 'user' AND content LIKE 'job %'"), fmt.Sprint(jobs))
	t.Logf("%d messages, %d commands ran, %s turns were resumed, %d replies repeated", jobs, len(ran),
		b.sql("SELECT count(*) FROM messages WHERE finish_reason = 'aside'"), repeats)
}

func TestAMessageThatKillsTheGatewayIsGivenUp(t *testing.T) {
	var mu sync.Mutex
	var pid int
	b := newBotOn(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		mu.Lock()
		defer mu.Unlock()
		if !strings.Contains(request.Messages[len(request.Messages)-1].Text, "harmless") {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return obey(request)
	}), "telegram", telegramtest.New(t))
	b.settle("")
	b.tell(owner, "poison")
	launch := func() {
		mu.Lock()
		defer mu.Unlock()
		b.launch()
		pid = b.process.Process.Pid
	}
	for range 6 {
		launch()
		equal(t, b.wait().code, -1)
	}
	launch()
	b.hears(b.direct(owner), "gave up", "6 times")
	b.asks(owner, "say harmless", "harmless")
}
