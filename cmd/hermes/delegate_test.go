package main

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
	"hermes/internal/turn"
)

func TestSubAgentsRunSideBySideAndOnlyTheirSummariesReturn(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if first := request.Messages[0].Text; strings.Contains(first, "handed you") && len(request.Messages) > 1 {
			return say("Summary of " + strings.Fields(first)[1] + ".")
		}
		return obey(request)
	})
	if err := syscall.Mkfifo(u.path("meet"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := u.run("-t", "terminal,file,delegation,memory", "-z",
		`use delegate_task {"tasks":[{"goal":"run cat meet"},{"goal":"run echo $((1234*2)) >meet","toolsets":["terminal","skills"]}]}`)
	contains(t, got.stdout, "Summary of cat.", "Summary of echo.")
	contains(t, got.stderr, "[1] terminal cat meet", "[2] completed")
	lacks(t, string(u.lastRequest().Body), "2468")
	for _, request := range u.model.Requests() {
		if first := request.Messages[0].Text; strings.Contains(first, "handed you") {
			lacks(t, first+fmt.Sprint(request.Tools), "delegate_task", "memory", "skill")
			equal(t, strings.Contains(fmt.Sprint(request.Tools), "read_file"), strings.HasPrefix(first, "run cat"))
		}
	}
	parent := u.sql("SELECT id FROM sessions WHERE parent_session_id IS NULL")
	equal(t, u.sql("SELECT count(*) FROM go_usage WHERE session_id = '"+parent+"'"), "6")
	contains(t, u.run("audit", "--session", parent).stdout, "cat meet")
	equal(t, strings.Count(u.run("sessions", "list").stdout, parent), 1)

	contains(t, u.run("-z", `use delegate_task {"tasks":[{"goal":"a"},{"goal":"b"},{"goal":"c"},{"goal":"d"}]}`).stdout, "max_concurrent_children")
}

func TestDelegationGoesNoDeeperThanAllowed(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.Messages) == 1 {
			return call("delegate_task", `{"goal":"go deeper","role":"orchestrator"}`)
		}
		return obey(request)
	})
	for depth, settings := range map[int]string{1: "", 3: "delegation: {max_spawn_depth: 3}"} {
		u.configure(settings)
		before := len(u.model.Requests())
		contains(t, u.run("-z", "go").stdout, "switched off")
		equal(t, len(u.model.Requests())-before, 2*(depth+1))
	}
}

func TestASubAgentAsksItsParentsUserAndStopsWithIt(t *testing.T) {
	b := newBot(t, "display: {tool_progress: all}")
	b.asks(owner, `use delegate_task {"goal":"`+risky+`"}`, "Approval needed", "for a sub-agent")
	b.asks(owner, "yes", "Result", "42")

	b.asks(owner, `use delegate_task {"goal":"run echo $BASHPID >`+b.path("pid")+`; exec sleep 300"}`, "[1] terminal echo")
	eventually(t, "the command runs", func() bool { return b.read("pid") != "" })
	b.asks(owner, "/stop", "Stopped")
	eventually(t, "the command ends", func() bool {
		_, err := os.Stat("/proc/" + strings.TrimSpace(b.read("pid")) + "/cwd")
		return err != nil
	})
}

// judged is a model that counts its steps toward a goal, and a judge that answers with verdict.
func judged(verdict func(step int64) llmtest.Reply) func(llmtest.Request) llmtest.Reply {
	var steps atomic.Int64
	return func(request llmtest.Request) llmtest.Reply {
		last := request.Messages[len(request.Messages)-1]
		switch {
		case strings.Contains(request.System, "BLOCKED"):
			return verdict(steps.Load())
		case last.From == turn.User && strings.Contains(last.Text, "count up"):
			return say(fmt.Sprint("Step ", steps.Add(1), "."))
		}
		return obey(request)
	}
}

func TestAGoalGoesOnUntilItsJudgeOrItsLimitSaysSo(t *testing.T) {
	u := newUserOf(t, judged(func(step int64) llmtest.Reply {
		if verdict, special := map[int64]llmtest.Reply{3: say("**DONE**: three it is."), 6: {Status: 400, Text: "judge down"}, 7: say("Hmm.")}[step]; special {
			return verdict
		}
		return say("continue - more to do")
	}))
	contains(t, u.run("-z", "/goal count up").stdout, "Step 1.", "Step 3.", "Goal reached: three it is.")
	u.configure("goals: {max_turns: 2}")
	contains(t, u.run("-c", "-z", "/goal count up").stdout, "Step 5.", "paused after 2 turns")
	contains(t, u.run("-c", "-z", "/goal").stdout, "2 of 2 turns")
	equal(t, u.run("-c", "-z", "say no more").stdout, "no more\n")
	contains(t, u.run("-c", "-z", "/goal resume").stdout, "Step 6.", "judge down")
	contains(t, u.run("-c", "-z", "/goal resume").stdout, "Step 7.", "no verdict")
	u.run("-c", "-z", "/goal clear")
	contains(t, u.run("-c", "-z", "/goal resume").stdout, "no goal")
	equal(t, u.sql("SELECT count(*) FROM go_usage WHERE task = 'goal_judge' AND session_id IS NOT NULL"), "6")
}

func TestAGoalYieldsToTheUserAndSurvivesARestart(t *testing.T) {
	thinking, verdicts := make(chan struct{}, 10), make(chan string)
	b := newBotOn(newUserOf(t, judged(func(int64) llmtest.Reply {
		thinking <- struct{}{}
		if verdict := <-verdicts; verdict != "" {
			return say(verdict)
		}
		return llmtest.Reply{Hang: true}
	})), "telegram", telegramtest.New(t))
	defer close(verdicts)
	b.settle("display: {busy_input_mode: queue}")
	b.launch()
	chat := b.direct(owner)
	b.asks(owner, "/goal count up", "Goal (active")
	<-thinking
	b.tell(owner, "say me first")
	b.asks(owner, "/goal status", "1 of 20")
	verdicts <- "CONTINUE"
	<-thinking
	b.hears(chat, "Step 2.")
	b.hears(chat, "me first")

	verdicts <- ""
	b.stop(syscall.SIGKILL)
	b.launch()
	verdicts <- "CONTINUE"
	verdicts <- "BLOCKED: which disk?"
	b.hears(chat, "Step 3.")
	b.hears(chat, "needs you: which disk?")
}
