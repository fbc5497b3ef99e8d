package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"hermes/internal/host/ssh/sshtest"
	"hermes/internal/llm/llmtest"
	"hermes/internal/store/jobs"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

func (u *user) history(job string) (runs []jobs.Run) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.run("cron", "history", job, "--json").stdout), &runs); err != nil {
		u.t.Fatal(err)
	}
	return runs
}

// runs has the gateway run a job, and returns how that ended.
func (u *user) runs(job string) jobs.Run {
	u.t.Helper()
	eventually(u.t, "a scheduler is alive", func() bool { return strings.Contains(u.run("cron", "status").stdout, "A scheduler is alive") })
	before := len(u.history(job))
	u.run("cron", "run", job)
	return u.awaitRun(job, before+1)
}

func (u *user) awaitRun(job string, count int) (last jobs.Run) {
	u.t.Helper()
	eventually(u.t, "a run of "+job+" ends", func() bool {
		runs := u.history(job)
		last = append(runs, jobs.Run{})[0]
		return len(runs) >= count && last.Status != jobs.Running
	})
	return last
}

func TestAnUnattendedInspection(t *testing.T) {
	server := sshtest.New(t)
	name, _ := server.AddUser(t, "bash")
	link := server.Proxy(t, 0)
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle("terminal: {"+sshHost(server, link.Port, name)+"}", "TELEGRAM_HOME_CHANNEL="+b.group())
	contains(t, b.run("cron", "create", "0 9 * * *", "run id -un; df -P / | head -n 1", "--name", "inspection", "--deliver", "telegram:"+b.direct(owner)).stdout,
		"No scheduler is alive", "09:00")
	b.launch()
	run := b.runs("inspection")
	b.hears(b.direct(owner), "inspection", name, "Filesystem")
	contains(t, b.run("audit", "--session", run.Session).stdout, "id -un; df -P /", "cron")
	contains(t, b.read(run.Output), name)
	contains(t, b.asks(owner, "explain item 2", "Heard"), "posted this in the chat", "Filesystem")
	lacks(t, b.asks(owner, "and then?", "Heard"), "Filesystem")

	link.Down.Store(true)
	link.Drop()
	for range 3 {
		equal(t, b.runs("inspection").Status, jobs.Failed)
	}
	b.hears(b.group(), "inspection", "failed")
	contains(t, b.run("cron", "list").stdout, "error", "cause:", "127.0.0.1")
	link.Down.Store(false)
	equal(t, b.runs("inspection").Status, jobs.OK)
	b.hears(b.group(), "works again")
	equal(t, strings.Count(b.transcript(b.group()), "default failed"), 1)
}

func TestWhatARunCountsAs(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		switch first := request.Messages[0].Text; {
		case strings.Contains(first, "break"):
			return llmtest.Reply{Status: 400, Text: "no such model"}
		case strings.Contains(first, "quietly") && len(request.Messages) > 1:
			return say("[SILENT]")
		}
		return obey(request)
	})
	u.write("scratch/x/file", "kept")
	u.configure("cron: {output_retention: 2}\nterminal: {cwd: " + u.dir + "}")
	for prompt, want := range map[string][2]string{
		"say Time to stretch.":          {jobs.OK},
		"run grep error .keep #quietly": {jobs.OK},
		"say [SILENT]":                  {jobs.Unchecked, "without having checked"},
		"run no-such-program #quietly":  {jobs.Failed, "exit code 127"},
		"run rm -rf scratch/x":          {jobs.Failed, "approvals.cron_mode"},
		"break":                         {jobs.Failed, "no such model"},
		`use cronjob {"action":"list"}`: {jobs.Failed, "switched off"},
	} {
		u.run("cron", "create", "every 1h", prompt, "--name", prompt)
		u.exits(map[bool]int{true: 0, false: 1}[want[0] == jobs.OK], "cron", "run", prompt)
		run := u.history(prompt)[0]
		contains(t, prompt+": "+run.Status+" "+run.Error, ": "+want[0], want[1])
	}
	equal(t, u.read("scratch/x/file"), "kept")
	u.configure("cron: {output_retention: 2, timeout: 30}\napprovals: {cron_mode: approve}\nterminal: {cwd: " + u.dir + "}")
	for range 3 {
		u.run("cron", "run", "run rm -rf scratch/x")
	}
	equal(t, u.read("scratch/x/file"), "")
	id := u.history("run rm -rf scratch/x")[0].Job
	outputs, _ := os.ReadDir(filepath.Join(u.home, "cron", "output", id))
	equal(t, fmt.Sprint(len(outputs), " ", u.sql("SELECT count(*) FROM sessions WHERE id LIKE 'cron_"+id+"%'"), " ", len(u.history(id))), "2 2 4")

	u.run("cron", "create", "every 1h", "hang", "--name", "slow")
	u.configure("cron: {timeout: 0.2}")
	contains(t, u.exits(1, "cron", "run", "slow").stderr, "time limit")
	u.configure("budgets: {job_tokens: 1}")
	contains(t, u.exits(1, "cron", "run", "run grep error .keep #quietly").stderr, "budgets.job_tokens")
}

func TestScriptsOfJobs(t *testing.T) {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle("", "TELEGRAM_HOME_CHANNEL="+b.group())
	b.write(b.home+"/scripts/watch.sh", "echo noise >&2; cat "+b.path("state"))
	contains(t, b.exits(1, "cron", "create", "1h", "--no-agent", "--script", "../.env").stderr, "not a file in")
	b.run("cron", "create", "every 1h", "--name", "watch", "--no-agent", "--script", "watch.sh", "--deliver", "all")
	b.run("cron", "create", "every 1h", "sum up", "--name", "digest", "--script", "watch.sh", "--context-from", "watch", "--skill", "host-health")
	contains(t, b.exits(1, "cron", "run", "watch").stderr, "No such file")
	b.hears(b.group(), "watch", "failed")
	for _, quiet := range []string{"", "all well\n{\"wakeAgent\": false}\n"} {
		b.write("state", quiet)
		b.run("cron", "run", "watch")
	}
	b.run("cron", "run", "digest")
	equal(t, len(b.model.Requests()), 0)
	b.write("state", "disk at 91%\nMEDIA:"+b.home+"/.env")
	b.run("cron", "run", "watch")
	equal(t, b.hears(b.group(), "disk at 91%", "MEDIA:").FileName, "")
	lacks(t, b.transcript(b.group()), "all well")
	b.write("state", "disk at 92%")
	b.run("cron", "run", "digest")
	contains(t, b.lastRequest().Messages[0].Text, "sum up", "92%", "91%", "loaded this skill")
	lacks(t, b.lastRequest().Messages[0].Text, "noise")
	contains(t, b.run("audit", "--tool", "script").stdout, "watch.sh")

	b.write("theirs.sh", "rm -rf "+b.path("scratch"))
	b.write("scratch/file", "kept")
	b.run("-z", `use cronjob {"action":"create","name":"theirs","schedule":"every 1h","no_agent":true,"script":"`+b.path("theirs.sh")+`"}`)
	contains(t, b.exits(1, "cron", "run", "theirs").stderr, "approvals.cron_mode")
	equal(t, b.read("scratch/file"), "kept")
	b.write("theirs.sh", "echo it\\'s fine")
	contains(t, b.run("cron", "run", "theirs").stdout, "it's fine")
}

func TestAJobHasNoMoreRightsThanItsAuthor(t *testing.T) {
	const settings = "team: {member_toolsets: [terminal, cronjob, delegation]}\nplatform_toolsets: {telegram: [terminal, cronjob, delegation]}"
	b := newBot(t, settings, everyone)
	b.write("diary", "the owner's diary")
	create := func(user, name, prompt string) {
		arguments, _ := json.Marshal(map[string]string{"action": "create", "schedule": "every 1h", "name": name, "prompt": prompt})
		b.asks(user, "use cronjob "+string(arguments), `"success":true`)
	}
	create(owner, "owners", "run cat "+b.path("diary"))
	create(guest, "guests", "run cat "+b.path("diary"))
	create(owner, "wider", `use read_file {"path":"`+b.path("diary")+`"}`)
	b.runs("owners")
	b.hears(b.direct(owner), "the owner's diary")
	b.runs("guests")
	b.hears(b.direct(guest), "guests", "Permission denied")
	contains(t, b.runs("wider").Error, "switched off")

	b.hears(b.direct(guest), "The job guests", "failed")
	b.asks(guest, "thanks", "Heard") // the reports go with this one
	lacks(t, b.asks(guest, `use cronjob {"action":"list"}`, `"jobs":`, "guests"), "owners")
	b.asks(guest, `use cronjob {"action":"update","job_id":"owners","prompt":"x"}`, "no job")
	b.asks(guest, `use cronjob {"action":"update","job_id":"guests","context_from":["owners"]}`, "no job")
	b.asks(guest, `use cronjob {"action":"update","job_id":"guests","deliver":"telegram:`+owner+`"}`, "only an admin")
	b.asks(guest, "/cron list", "only an admin")
	b.asks(guest, "/pause", "only an admin")
	b.asks(guest, `use delegate_task {"goal":"run cat `+b.path("diary")+`"}`, "Permission denied")
	b.asks(owner, "/cron edit guests name still the guest's", "still the guest's")
	contains(t, b.read(b.runs("still the guest's").Output), "Permission denied")

	b.settle(settings, everyone, "TELEGRAM_ALLOWED_USERS="+other)
	contains(t, b.read(b.runs("owners").Output), "Permission denied")
	b.settle(settings, "TELEGRAM_ALLOWED_USERS="+other)
	contains(t, b.runs("owners").Error, "may no longer talk")
}

func TestADueJobRunsByItselfAndALostOneIsReported(t *testing.T) {
	b := newBot(t, "", "TELEGRAM_HOME_CHANNEL="+owner)
	ago := func(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339) }
	b.write(b.home+"/cron/new", `{"jobs": [
		{"id": "reminder", "prompt": "stretch", "deliver": "telegram", "schedule": {"kind": "once", "run_at": "`+ago(5*time.Hour)+`"}, "next_run_at": "`+ago(5*time.Hour)+`"},
		{"id": "hourly", "prompt": "say on time", "deliver": "telegram", "schedule": {"kind": "interval", "minutes": 60}, "next_run_at": "`+ago(3*time.Hour)+`"},
		{"id": "stuck", "prompt": "run echo once >>`+b.path("count")+`; sleep 300", "schedule": {"kind": "interval", "minutes": 60}, "next_run_at": "`+ago(0)+`"},
		{"id": "typo", "prompt": "x", "schedule": {"kind": "cron", "expr": "0 25 * * *"}}]}`)
	if err := os.Rename(b.home+"/cron/new", b.home+"/cron/jobs.json"); err != nil {
		t.Fatal(err)
	}
	chat := b.direct(owner)
	b.hears(chat, "stretch", "5h0m0s late")
	b.hears(chat, "on time")
	b.hears(chat, "3 slots", "were not run")
	b.hears(chat, "cannot be scheduled", "typo")
	eventually(t, "the command runs", func() bool { return b.read("count") != "" })
	b.stop(syscall.SIGKILL)
	b.launch()
	b.hears(chat, "stuck", "died during the run")
	equal(t, b.read("count"), "once\n")
	contains(t, b.run("cron", "list").stdout, "[completed]", "[broken]")
}

func TestPauseStopsWhatRunsAndStartsNoMore(t *testing.T) {
	b := newBot(t, "display: {busy_input_mode: queue}", everyone)
	waits := func(name string) string { return "run touch " + b.path(name) + "; sleep 300" }
	started := func(name string) func() bool {
		return func() bool { _, err := os.Stat(b.path(name)); return err == nil }
	}
	b.run("cron", "create", "every 1h", waits("job"), "--name", "long")
	b.awaitStatus("connected")
	b.run("cron", "run", "long")
	b.tell(owner, "/goal "+waits("goal"))
	delegating := b.start(b.command("-z", `use delegate_task {"goal":"`+waits("child")+`"}`))
	for _, name := range []string{"job", "goal", "child"} {
		eventually(t, name+" starts", started(name))
	}
	b.run("pause", "--all")
	equal(t, b.awaitRun("long", 1).Status, jobs.Stopped)
	b.hears(b.direct(owner), "paused for all profiles", "/goal resume")
	contains(t, delegating().stdout, "unattended work is paused")

	contains(t, b.exits(1, "cron", "run", "long").stderr, "hermes resume --all")
	contains(t, b.run("cron", "list").stdout+b.run("status").stdout, "No job runs", "Paused")
	b.asks(owner, "/goal resume", "paused for all")
	b.asks(owner, "say people are answered", "people are answered")
	b.exits(1, "resume")
	b.asks(owner, "/resume --all", "Resumed every profile")
	b.asks(owner, "/pause", "Paused profile default")
	b.run("resume")
	b.run("cron", "edit", "long", "--prompt", "say short")
	equal(t, b.runs("long").Status, jobs.OK)
}

func TestAJobThatCouldNotWorkIsRefused(t *testing.T) {
	u := newUser(t)
	u.run("cron", "create", "every 1h", "look", "--name", "disks", "--toolsets", "terminal,web", "--provider", "custom")
	for flag, want := range map[string]string{"--name=Disks": "already", "--toolsets=termnal": `no toolset "termnal"`, "--provider=nobody": "unknown provider"} {
		contains(t, u.exits(1, "cron", "create", "every 1h", "look", flag).stderr, want)
	}
	u.run("cron", "edit", "disks", "--name", "disks", "--prompt", "look again")
	equal(t, strings.Count(u.run("cron", "list").stdout, "[scheduled]"), 1)
}

func TestPauseNamesTheProfilesThatItLeaves(t *testing.T) {
	u := newUser(t)
	u.run("profile", "create", "dba")
	contains(t, u.run("-p", "dba", "pause").stdout, "These go on, unless you add --all: default.")
	contains(t, u.run("-p", "dba", "cron", "status").stdout, "`hermes -p dba resume`")
	contains(t, u.run("resume").stdout, "was not paused", "which stays: dba.")
	equal(t, u.run("-p", "dba", "resume").stdout, "Resumed profile dba.\n")
}

func TestAKindOfScheduleMayBeTypedInAnyCase(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/cron/jobs.json", `[{"id": "a", "prompt": "look", "schedule": {"kind": "Cron ", "expr": "0 9 * * *"}}]`)
	lacks(t, u.run("cron", "list").stdout, "broken")
}
