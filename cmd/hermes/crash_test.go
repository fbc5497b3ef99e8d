package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
	"hermes/internal/turn"
)

// TestKilledAtRandom kills a turn of 20 calls 100 times, and resumes it each time. The model
// asks for a step only if its transcript lacks it, so a lost call would show as a step run twice.
func TestKilledAtRandom(t *testing.T) {
	const steps, kills = 20, 100
	var onRequest atomic.Pointer[func()]
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		(*onRequest.Load())()
		done := 0
		for _, message := range request.Messages {
			done += len(message.Calls)
		}
		if done == steps {
			return say("Done.")
		}
		task := strings.Fields(request.Messages[0].Text)[0]
		return shell(fmt.Sprintf("echo %d >> %s", done, task))
	})
	random := rand.New(rand.NewPCG(1, 2))
	cutOff := 0
	for round, killed := 0, 0; killed < kills; round++ {
		task := fmt.Sprint("task", round)
		first := len(u.model.Requests())
		args := []string{"-z", task}
		for finished := false; !finished; args = []string{"-c", "-z", "carry on"} {
			// The kill falls a random part of a round after a random request.
			countdown, part := atomic.Int32{}, random.Float64()
			countdown.Store(1 + random.Int32N(8))
			started := make(chan *os.Process, 1)
			aim := func() {
				if countdown.Add(-1) == 0 {
					process := <-started
					time.AfterFunc(time.Duration(part*float64(typicalRound(u.model))), func() { _ = process.Kill() })
				}
			}
			onRequest.Store(&aim)
			command := u.command(args...)
			wait := u.start(command)
			started <- command.Process
			got := wait()
			if finished = got.code == 0; got.code > 0 {
				t.Fatalf("exit %d: %s", got.code, got.stderr)
			} else if !finished {
				killed++
			}
		}

		requests := u.model.Requests()[first:]
		for i := 1; i < len(requests); i++ {
			before, after := requests[i-1].Messages, requests[i].Messages
			// The last message may be a user's, which a wire joins with the next.
			if kept := len(before) - 1; len(after) <= kept || fmt.Sprint(after[:kept]) != fmt.Sprint(before[:kept]) || !strings.HasPrefix(after[kept].Text, before[kept].Text) {
				t.Fatalf("%s: a committed message was lost between\n%v\nand\n%v", task, before, after)
			}
		}
		ran := strings.Fields(u.read(task))
		for step, result := range u.results() {
			unknown := strings.Contains(result, "outcome unknown")
			times := len(slices.DeleteFunc(slices.Clone(ran), func(s string) bool { return s != strconv.Itoa(step) }))
			if times > 1 || times == 0 && !unknown {
				t.Errorf("%s: step %d ran %d times, with the result %s", task, step, times, result)
			}
			if unknown {
				cutOff++
			}
		}
		equal(t, len(u.results()), steps)
	}
	t.Logf("%d of the kills fell between a call and its result", cutOff)
	if cutOff == 0 {
		t.Error("no kill fell between a call and its result")
	}
	equal(t, u.sql(`PRAGMA integrity_check; INSERT INTO messages_fts(messages_fts, rank) VALUES ('integrity-check', 1)`), "ok")
}

// typicalRound is the median time between recent requests, on this machine and in this build.
func typicalRound(model *llmtest.Server) time.Duration {
	requests := model.Requests()
	gaps := []time.Duration{5 * time.Millisecond}
	for i := max(1, len(requests)-20); i < len(requests); i++ {
		gaps = append(gaps, requests[i].Received.Sub(requests[i-1].Received))
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}

func TestCtrlCStopsTheModel(t *testing.T) {
	u := newUser(t, llmtest.Reply{Text: "So far, so good. ", Hang: true}, say("Resumed."))
	command := u.command("-z", "go", "--json")
	events, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(events); lines.Scan(); {
		if strings.Contains(lines.Text(), "good") && strings.Contains(lines.Text(), `"type":"text"`) {
			contains(t, u.exits(1, "-c", "-z", "barge in").stderr, "already running")
			_ = command.Process.Signal(os.Interrupt)
		}
	}
	_ = command.Wait()
	equal(t, command.ProcessState.ExitCode(), 130)
	u.run("-c", "-z", "carry on")
	equal(t, u.lastRequest().Messages[1].From, turn.Assistant)
	contains(t, u.lastRequest().Messages[1].Text, "So far, so good.")
}

func TestAHangUpStopsATurnExceptUnderNohup(t *testing.T) {
	for launcher, want := range map[string]int{"env": 130, "nohup": 0} {
		t.Run(launcher, func(t *testing.T) {
			u := newUser(t, shell("touch started; until [ -e go ]; do sleep 0.05; done"), say("Done."))
			u.program = launcher
			command := u.command(binary, "-z", "go")
			wait := u.start(command)
			eventually(t, "the command started", func() bool { _, err := os.Stat(u.path("started")); return err == nil })
			_ = command.Process.Signal(syscall.SIGHUP)
			if want == 0 {
				time.Sleep(200 * time.Millisecond) // for the signal to do its harm
				u.write("go", "")
			}
			equal(t, wait().code, want)
		})
	}
}

func TestAGatewayStaysUnderNohupThroughARestart(t *testing.T) {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle("")
	b.program = "nohup"
	b.process = b.command(binary, "gateway")
	b.wait = b.start(b.process)
	b.asks(owner, "run echo one", "Result", "one")
	b.asks(owner, "/restart", "Restarting")
	eventually(t, "it has started again", func() bool { return strings.Count(b.read(b.home+"/logs/gateway.log"), "telegram is connected") == 2 })
	b.asks(owner, "say two", "two")
	_ = b.process.Process.Signal(syscall.SIGHUP)
	time.Sleep(200 * time.Millisecond) // for the signal to do its harm
	b.asks(owner, "say three", "three")
}

func TestCtrlCStopsTheWholeProcessGroup(t *testing.T) {
	u := newUser(t, together(shell("sleep 300 & echo $! > child; wait"), shell("echo x > second")), say("Resumed."))
	command := u.command("-z", "go")
	wait := u.start(command)
	eventually(t, "the command started", func() bool { return strings.HasSuffix(u.read("child"), "\n") })
	_ = command.Process.Signal(os.Interrupt)
	equal(t, wait().code, 130)
	child, _ := strconv.Atoi(strings.TrimSpace(u.read("child")))
	eventually(t, "the child ended", func() bool {
		return syscall.Kill(child, 0) != nil || strings.Contains(u.read(fmt.Sprintf("/proc/%d/stat", child)), ") Z ")
	})
	equal(t, u.read("second"), "")
	u.run("-c", "-z", "carry on")
	contains(t, u.results()[0], "interrupted")
	contains(t, u.results()[1], "not run")
}
