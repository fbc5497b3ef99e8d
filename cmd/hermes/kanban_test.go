package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/store/kanban"
	"hermes/internal/surface/gateway/telegram/telegramtest"
	"hermes/internal/turn"
)

var taskHeading = regexp.MustCompile(`# Task \w+: (.*)`)

// worker is a model that takes the steps in its task's title, with " > " between, and goes on from where its
// session stands. A step is "done", "block", "quit", or a command of obey's. In a chat it obeys.
func worker(request llmtest.Request) llmtest.Reply {
	var steps []string
	var result string
	taken := 0
	for _, message := range request.Messages {
		if found := taskHeading.FindStringSubmatch(message.Text); found != nil && message.From == turn.User {
			steps = strings.Split(found[1], " > ")
		} else if message.From == turn.Assistant {
			taken++
		} else if message.From == turn.Tool {
			result = message.Text
		}
	}
	if steps == nil {
		return obey(request)
	}
	switch step := steps[min(taken, len(steps)-1)]; step {
	case "done":
		summary, _ := json.Marshal("finished " + result)
		return call("kanban_complete", `{"summary":`+string(summary)+`}`)
	case "block":
		return call("kanban_block", `{"reason":"which disk?"}`)
	case "quit":
		return say("All done, I believe.")
	default:
		return obey(llmtest.Request{Messages: []turn.Message{{From: turn.User, Text: step}}})
	}
}

func (u *user) addTask(title, assignee string, more ...string) string {
	u.t.Helper()
	return strings.Fields(u.run(append([]string{"kanban", "create", title, "--assignee", assignee}, more...)...).stdout)[0]
}

func (u *user) task(id string) (shown kanban.Detail) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.run("kanban", "show", id, "--json").stdout), &shown); err != nil {
		u.t.Fatal(err)
	}
	return shown
}

func (u *user) awaitTask(id string, status kanban.Status) kanban.Detail {
	u.t.Helper()
	eventually(u.t, id+" is "+string(status), func() bool { return u.task(id).Task.Status == status })
	return u.task(id)
}

func (u *user) colleague(name, settings string) {
	u.write(u.home+"/profiles/"+name+"/config.yaml", "model: {default: "+name+", provider: custom, base_url: "+u.model.URL+"}\n"+settings+"\n")
}

func TestTasksRunInOrderUnderTheirOwnProfiles(t *testing.T) {
	u := newUserOf(t, worker)
	u.write("dba/.keep", "")
	u.colleague("dba", "terminal: {cwd: "+u.path("dba")+"}")
	first := u.addTask("run echo $((6*7)) | tee answer > done", "DBA")
	second := u.addTask("done", "default", "--parent", first)
	contains(t, u.exits(1, "kanban", "link", second, first).stderr, "cycle")
	contains(t, u.run("kanban").stdout, "waits for "+first+" (ready)")
	u.run("kanban", "comment", second, "mind", "the", "gap")
	lacks(t, u.run("kanban", "dispatch", "--dry-run").stdout, second)

	contains(t, u.run("kanban", "dispatch").stdout, first+" is done", second+" is done")
	requests := u.model.Requests()
	equal(t, len(requests), 3) // none follows kanban_complete
	equal(t, requests[0].Model+" "+requests[2].Model, "dba scripted")
	contains(t, requests[2].Messages[0].Text, "finished", "42", "mind the gap")
	lacks(t, strings.Join(requests[0].Tools, " "), "clarify")
	contains(t, u.run("-p", "dba", "audit").stdout, "tee answer", "kanban_complete")
	contains(t, u.run("kanban", "tail", first).stdout, "created", "claimed", "completed")

	folder := u.task(first).Task.Folder
	equal(t, folder, u.path("dba/hermes-tasks/"+first))
	equal(t, u.task(second).Task.Folder, "") // it was empty
	u.write("precious/file", "kept")
	if err := os.Symlink(u.path("precious"), folder+"/link"); err != nil {
		t.Fatal(err)
	}
	own := u.addTask("done", "default", "--workspace", "dir:"+u.path("precious"))
	u.run("kanban", "dispatch")
	u.run("kanban", "gc")
	equal(t, u.read(folder+"/answer"), "42\n")
	u.run("kanban", "archive", first, own)
	contains(t, u.run("kanban", "gc").stdout, "removed: 1")
	equal(t, u.read(folder+"/answer")+u.read("precious/file"), "kept")
}

func TestATaskThatFailsIsResumedAndThenBlocked(t *testing.T) {
	u := newUserOf(t, worker)
	u.configure("kanban: {dispatch_interval_seconds: 0}")
	log := u.path("log")
	quitter := u.addTask("run echo once >>"+log+" > quit > quit > done", "default")
	child := u.addTask("done", "default", "--parent", quitter)
	slow := u.addTask("hang", "default", "--max-runtime", "1", "--max-retries", "1")
	lost := u.addTask("done", "default", "--workspace", "dir:"+u.path("nowhere"))
	u.run("kanban", "dispatch")
	contains(t, u.run("kanban", "show", quitter).stdout, "is blocked", "attempt 2 failed", "without calling kanban_complete", "called terminal echo once")
	contains(t, u.task(slow).Task.Reason, "time limit of 1s")
	contains(t, u.task(lost).Task.Reason, "nowhere is not a folder")
	contains(t, u.task(child).Task.Reason, quitter+" (blocked)")

	u.run("kanban", "unblock", quitter, "--reason", "try once more")
	contains(t, u.run("kanban", "dispatch", "--max", "1").stdout, quitter+" is done")
	contains(t, string(u.lastRequest().Body), "try once more")
	equal(t, u.read(log), "once\n")
	equal(t, u.task(child).Task.Status, kanban.Ready)
}

func TestAWorkspaceKeepsToThePathLimits(t *testing.T) {
	u := newUserOf(t, worker)
	u.write("in/.keep", "")
	u.write("out/.keep", "")
	u.configure("agent: {workdir: " + u.path("in") + "}\nkanban: {failure_limit: 1}")
	for _, args := range []string{"init -q", "-c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first"} {
		if out, err := exec.Command(realtest.Program(t, "git"), append([]string{"-C", u.path("in")}, strings.Fields(args)...)...).CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
	}
	inside, outside := u.addTask("run pwd > done", "default"), u.addTask("done", "default", "--workspace", "dir:"+u.path("out"))
	branch := u.addTask("run git status -sb > done", "default", "--workspace", "worktree")
	u.run("kanban", "dispatch")
	contains(t, u.run("kanban", "show", inside).stdout, u.path("in/hermes-tasks/"+inside))
	contains(t, u.task(outside).Task.Reason, "its workspace")
	contains(t, u.run("kanban", "show", branch).stdout, "## wt/"+branch)
}

func TestTasksCrossProfilesOnlyWhereTheyAreAccepted(t *testing.T) {
	u := newUserOf(t, worker)
	u.colleague("dba", "kanban: {accept_from: [ops], failure_limit: 1}")
	u.colleague("ops", "")
	u.colleague("waf", "")
	secret := u.addTask("done", "waf")
	for _, args := range [][]string{{"show", secret}, {"comment", secret, "x"}, {"assign", secret, "ops"}, {"create", "x", "--parent", secret}, {"complete", secret}} {
		contains(t, u.exits(1, append([]string{"-p", "ops", "kanban"}, args...)...).stderr, "there is no task")
	}
	lacks(t, u.run("-p", "ops", "kanban", "list").stdout, secret)
	contains(t, u.run("-p", "ops", "kanban", "dispatch").stderr, "No task")
	contains(t, u.exits(1, "-p", "ops", "kanban", "create", "x", "--assignee", "waf").stderr, "kanban.accept_from")

	planner := u.addTask(`use kanban_create {"title":"done","assignee":"dba"} > use kanban_create {"title":"done","assignee":"waf"} > done`, "ops")
	u.run("kanban", "dispatch")
	contains(t, u.task(planner).Task.Result, "waf takes no tasks from profile ops")
	contains(t, u.run("kanban", "list", "--assignee", "dba").stdout, "done    dba")

	late := u.addTask("done", "dba", "-p", "ops")
	u.colleague("dba", "kanban: {failure_limit: 1}")
	u.run("kanban", "dispatch")
	contains(t, u.task(late).Task.Reason, "dba takes no tasks from profile ops")
}

func TestTheBoardInChat(t *testing.T) {
	b := newBotOn(newUserOf(t, worker), "telegram", telegramtest.New(t))
	b.colleague("dba", "kanban: {failure_limit: 1}\nagent: {restart_drain_timeout: 0}")
	b.settle("toolsets: [all]\nagent: {restart_drain_timeout: 0}", "TELEGRAM_HOME_CHANNEL="+b.group())
	b.launch("--all")
	b.asks(owner, "use kanban_list {}", "switched off")
	if _, err := os.Stat(b.home + "/kanban.db"); err == nil {
		t.Error("a board was made before anyone used one")
	}
	create := func(line string) string {
		return strings.Fields(b.asks(owner, "/kanban create "+line, "is triage"))[0]
	}
	id := create("“run echo it's $5 > done” —assignee dba --triage")
	equal(t, b.task(id).Task.Title, "run echo it's $5 > done")
	b.asks(owner, `/kanban edit `+id+` --title="run echo $((6*7)) > done"`, "is triage")
	b.tell(owner, "/kanban unblock "+id)
	b.hears(b.direct(owner), "Task "+id+" is done", "42")

	b.hears(b.group(), "are blocked (1)", b.addTask("block", "default"), "which disk?")

	hanging := b.addTask("hang", "default")
	b.awaitTask(hanging, kanban.Running)
	b.run("pause")
	equal(t, b.awaitTask(hanging, kanban.Ready).Task.Failures, 0)
	b.run("resume")
	b.awaitTask(hanging, kanban.Running)

	// An author is judged by their own profile's people, as those stand when the task runs.
	demoted := create("done --assignee dba --triage")
	b.settle("toolsets: [all, kanban]\nagent: {restart_drain_timeout: 0}\nteam: {admins: ['999'], member_toolsets: [kanban]}")
	b.run("kanban", "unblock", demoted)
	contains(t, b.awaitTask(demoted, kanban.Blocked).Task.Reason, "takes no tasks from profile default")
	b.asks(owner, "/kanban", "only an admin")
	lacks(t, b.asks(owner, "use kanban_list {}", demoted), hanging)

	equal(t, b.stop(syscall.SIGTERM).code, 0)
	equal(t, b.task(hanging).Task.Status, kanban.Ready)
}

var kanbanTasks = flag.Int("kanban-tasks", 60, "how many tasks to run, while the gateways are killed at random moments")

func TestKillingTheGatewaysEndsEachTaskOnce(t *testing.T) {
	u := newUserOf(t, worker)
	u.colleague("dba", "")
	board, err := kanban.Boards{Root: u.home}.Open("")
	if err != nil {
		t.Fatal(err)
	}
	defer board.Close()
	desk, random, log := board.As(kanban.Terminal("default"), nil), rand.New(rand.NewPCG(3, 4)), u.path("log")
	var sound []string
	for i := range *kanbanTasks {
		ending := map[int]string{7: "block", 13: "quit"}[i%20]
		draft := kanban.Draft{Title: fmt.Sprintf("run echo %d >>%s > %s", i, log, ending), Assignee: []string{"default", "dba"}[random.IntN(2)]}
		for range min(len(sound), random.IntN(4)) {
			draft.Parents = append(draft.Parents, sound[random.IntN(len(sound))])
		}
		if ending == "" {
			draft.Title += "done"
		}
		if task, err := desk.Create(draft); err != nil {
			t.Fatal(err)
		} else if ending == "" {
			sound = append(sound, task.ID)
		}
	}
	count := func(statuses ...kanban.Status) int {
		tasks, err := desk.List(kanban.Filter{})
		if err != nil {
			t.Fatal(err)
		}
		return len(slices.DeleteFunc(tasks, func(task kanban.Task) bool { return !slices.Contains(statuses, task.Status) }))
	}

	// Two gateways and a dispatch command share the board.
	lines := [][]string{{"gateway", "default"}, {"gateway", "dba"}, {"kanban", "dispatch"}}
	kills := make([]func(), len(lines))
	launch := func(i int) {
		command := u.command(lines[i]...)
		wait := u.start(command)
		kills[i] = func() {
			_ = command.Process.Kill() // it may have ended by itself
			lacks(t, wait().stderr, "DATA RACE", "panic")
		}
	}
	for i := range lines {
		launch(i)
		defer func() { kills[i]() }()
	}
	killed := 0
	for ; count(kanban.Ready, kanban.Running) > 0; killed++ {
		ended := count(kanban.Done, kanban.Blocked)
		eventually(t, "another task ends", func() bool {
			return count(kanban.Done, kanban.Blocked) > ended || count(kanban.Ready, kanban.Running) == 0
		})
		time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
		victim := random.IntN(len(lines))
		kills[victim]()
		launch(victim)
	}

	tasks, _ := desk.List(kanban.Filter{})
	crashes := 0
	for _, task := range tasks {
		shown, _ := desk.Show(task.ID)
		outcomes := map[string]int{}
		for _, run := range shown.Runs {
			outcomes[run.Outcome]++
		}
		crashes += outcomes["crashed"]
		unfinished := slices.ContainsFunc(shown.Parents, func(p kanban.Parent) bool { return p.Status != kanban.Done })
		switch {
		case outcomes[""] > 0 || unfinished && len(shown.Runs) > 0:
		case task.Status == kanban.Done && outcomes["completed"] == 1:
			continue
		case task.Status == kanban.Blocked && task.Reason != "" && outcomes["completed"] == 0 && (!slices.Contains(sound, task.ID) || outcomes["crashed"] == 6):
			continue
		case task.Status == kanban.Todo && unfinished: // behind one that was killed six times
			continue
		}
		t.Errorf("a task ended wrongly: %+v", shown)
	}
	ran := strings.Fields(u.read(log))
	slices.Sort(ran)
	equal(t, len(slices.Compact(slices.Clone(ran))), len(ran))
	t.Logf("%d done, %d blocked, %d waiting; %d kills cut %d attempts; %d commands ran", count(kanban.Done), count(kanban.Blocked), count(kanban.Todo), killed, crashes, len(ran))
}
