package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/platform/platformtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
	"hermes/internal/turn"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs; `make soak` sets it")

// TestSoak holds a gateway under mixed load and faults. The first third of the time fills its pools and caches.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("it needs -soak")
	}
	a := apiOf(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		switch last := request.Messages[len(request.Messages)-1]; {
		case last.From == turn.User && strings.HasPrefix(last.Text, "overload"):
			return llmtest.Reply{Status: http.StatusServiceUnavailable, Text: "overloaded"}
		case last.From == turn.User && strings.HasPrefix(last.Text, "garble"):
			return llmtest.Reply{Raw: "data: {\"choices\":[{\"delta\":"}
		}
		return obey(request)
	}))
	chat := telegramtest.New(t)
	a.plugin("watch", "name: watch", `
import os
def register(ctx):
    ctx.register_hook("post_tool_call", lambda **_: None)
    ctx.register_tool("die", "watch", {}, lambda args: os._exit(1))`)
	settings := "plugins: {enabled: [watch]}\nmemory: {nudge_interval: 0}\nbudgets: {member_daily_tokens: 0}\nmcp_servers:\n  odd: {command: node, args: [" + unrulyScript(t) + "]}\n"
	a.settle(settings, append(chat.Env(), "TELEGRAM_ALLOWED_USERS="+owner, everyone)...)
	a.run("cron", "create", "every 1m", "run echo checked", "--deliver", "telegram:"+owner)
	a.process = exec.Command(binary, "gateway")
	a.process.Env = a.env
	a.wait = a.start(a.process)
	eventually(t, "the API answers", a.listens)

	random := rand.New(rand.NewPCG(1, 2))
	asks := []string{
		"say hello", "say hello", "run echo done", "run echo done", "run yes | head -c 3000000", "run kill -9 $$", "run sleep 2 & echo left", "overload", "garble", "hang",
		`use terminal {"command":"sleep 60","timeout":1}`, `use terminal {"command":"sleep 3","background":true}`, `use search_files {"pattern":"x"}`,
		`use delegate_task {"goal":"run echo inner"}`, `use mcp_odd_echo {"text":"a"}`, `use session_search {"query":"hello"}`,
	}
	act := func(step int) {
		text, person := asks[random.IntN(len(asks))], []string{owner, guest, other}[random.IntN(3)]
		switch {
		case step%200 == 0:
			a.configure(fmt.Sprintf("terminal: {cwd: %s}\n%sagent: {max_turns: %s}", a.dir, settings, []string{"50", "60", "broken"}[step/200%3]))
			chat.Throttle(1, time.Second)
		case step%97 == 0:
			chat.Say(platformtest.Said{User: owner, Text: []string{"use die {}", "use mcp_odd_crash {}", "/new"}[step%3]})
		case step%31 == 0:
			chat.Say(platformtest.Said{User: person, Text: "/new"})
		case step%3 == 0:
			chat.Say(platformtest.Said{User: person, Text: text})
		default:
			go func() { // a client that leaves if it is kept waiting
				ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
				defer cancel()
				if response, err := a.open(ctx, "POST /v1/chat/completions", streamed(prompt(text))); err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
			}()
		}
	}

	const samples = 30
	names, step := []string{"resident KiB", "goroutines", "descriptors", "children"}, 0
	series := make([][]int, len(names))
	for range samples {
		for until := time.Now().Add(*soak / samples); time.Now().Before(until); time.Sleep(150 * time.Millisecond) {
			step++
			act(step)
		}
		for i, value := range a.holdings() {
			series[i] = append(series[i], value)
		}
	}
	t.Logf("%d steps, %d turns of which %d failed", step, a.metric("hermes_turns_total"), a.metric("hermes_turns_failed_total"))
	for i, values := range series {
		middle, last := slices.Max(values[samples/3:samples*2/3]), slices.Max(values[samples*2/3:])
		if t.Log(names[i], values); last > middle*115/100 {
			t.Errorf("%s grew from %d to %d", names[i], middle, last)
		}
	}
	equal(t, a.sql("PRAGMA quick_check"), "ok")
}

func (a *apiUser) metric(name string) int {
	value, _ := strconv.Atoi(regexp.MustCompile(`(?m)^` + name + `\S* (\d+)`).FindStringSubmatch(a.send("GET /metrics", nil).body)[1])
	return value
}

func (a *apiUser) holdings() []int {
	process := fmt.Sprint("/proc/", a.process.Process.Pid)
	descriptors, _ := os.ReadDir(process + "/fd")
	lists, _ := filepath.Glob(process + "/task/*/children")
	children := 0
	for _, list := range lists {
		children += len(strings.Fields(a.read(list)))
	}
	return []int{a.metric("process_resident_memory_bytes") >> 10, a.metric("go_goroutines"), len(descriptors), children}
}
