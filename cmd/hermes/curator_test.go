package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

// idleSkills writes skills that were last used so many days ago. The agent made those that are not called "mine" or "shipped".
func (u *user) idleSkills(days map[string]int) {
	var records []string
	for path, idle := range days {
		name, then := filepath.Base(path), time.Now().AddDate(0, 0, -idle).Add(-2*time.Hour)
		file := u.home + "/skills/" + path + "/SKILL.md"
		u.write(file, fmt.Sprintf("---\nname: %s\ndescription: About %[1]s\n---\nDo %[1]s.\n", name))
		if err := os.Chtimes(file, then, then); err != nil {
			u.t.Fatal(err)
		}
		if name != "shipped" {
			records = append(records, fmt.Sprintf(`%q: {"created_by": %s, "last_used_at": %q, "archived_at": null, "theirs": 1}`,
				name, map[bool]string{true: "null", false: `"agent"`}[name == "mine"], then.Format("2006-01-02T15:04:05.000000-07:00")))
		}
	}
	u.write(u.home+"/skills/.usage.json", "{"+strings.Join(records, ",")+"}")
	u.write(u.home+"/skills/.bundled_manifest", "shipped:0123\r\n")
}

func TestTheCuratorMarksThenArchivesAndLosesNothing(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.System, "library of skills") {
			return say("```json\n" + `{"merges": [{"skills": ["fresh", "mine"], "reason": "one task"}, {"skills": ["fresh", "invented"]}]}` + "\n```")
		}
		return obey(request)
	})
	u.configure("curator: {backup: {keep: 2}}")
	u.idleSkills(map[string]int{"fresh": 3, "dusty": 40, "ops/dead": 200, "pinned": 200, "yearly": 200, "mine": 900, "shipped": 900, "outer": 200, "outer/inner": 1})
	u.write(u.home+"/skills/ops/dead/scripts/go.sh", "echo go")
	u.run("curator", "pin", "pinned")
	u.run("cron", "create", "0 0 1 1 *", "x", "--skill", "yearly")
	before := u.read(u.home + "/skills/.usage.json")
	contains(t, u.run("curator", "run", "--dry-run").stdout, "nothing changed", "8 checked, 2 marked stale, 0 archived")
	equal(t, u.read(u.home+"/skills/.usage.json"), before)
	contains(t, u.run("curator", "run").stdout, "dusty: stale, unused for 40 days", "dead: stale", "0 archived")
	u.run("-z", `use skill_view {"name":"dusty"}`)
	calls := len(u.model.Requests())
	contains(t, u.run("curator", "run").stdout, "dead: archived", "dusty: active", "1 archived")
	equal(t, len(u.model.Requests()), calls)
	lacks(t, u.run("skills", "list").stdout, "dead")
	status := u.run("curator", "status").stdout
	contains(t, status, "1 archived", "pinned", "uses it", "holds other skills", "shipped")
	lacks(t, status, "mine")
	contains(t, u.read(strings.Fields(strings.SplitAfter(status, "Report:")[1])[0]), "dead: archived")
	contains(t, u.read(u.home+"/skills/.usage.json"), `"theirs": 1`)

	u.run("curator", "restore", "dead")
	equal(t, u.read(u.home+"/skills/ops/dead/scripts/go.sh"), "echo go")
	contains(t, u.run("curator", "prune", "--days", "2").stdout, "1 archived", "fresh: archived")
	contains(t, u.exits(1, "curator", "archive", "pinned").stderr, "unpin")

	u.write(u.home+"/skills/mine/SKILL.md", "---\nname: mine\ndescription: Edited since\n---\nNew steps.\n")
	u.run("-z", `use skill_manage {"action":"create","name":"newer","content":"---\nname: newer\ndescription: Rotate certificates\n---\nSteps."}`)
	contains(t, u.exits(1, "curator", "rollback").stderr, "--yes")
	contains(t, u.run("curator", "rollback", "-y").stdout, "Put back: fresh, mine.")
	contains(t, u.read(u.home+"/skills/mine/SKILL.md"), "Do mine")
	contains(t, u.run("curator").stdout, "newer", "fresh")
	archived := strings.Fields(u.run("curator", "list-archived").stdout)
	equal(t, len(archived), 4)
	contains(t, u.read(archived[3]+"/SKILL.md"), "New steps")

	report := u.run("curator", "run", "--consolidate").stdout
	contains(t, report, "fresh could take in mine: one task")
	lacks(t, report, "invented")
	u.run("curator", "backup")
	backups := strings.Split(strings.TrimSpace(u.run("curator", "rollback", "--list").stdout), "\n")
	equal(t, len(backups), 3)
	u.write(u.home+"/skills/.curator_backups/"+strings.Fields(backups[1])[0]+"/skills.tar.gz", "cut short")
	contains(t, u.exits(1, "curator", "rollback", "-y").stderr, "nothing changed")
	u.run("pause")
	contains(t, u.exits(1, "curator", "run").stderr, "hermes -p default resume")
}

func TestTheGatewayCuratesWhenItIsDueAndQuiet(t *testing.T) {
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.settle("", "TELEGRAM_HOME_CHANNEL="+b.group(), everyone)
	b.idleSkills(map[string]int{"dead": 200})
	state := b.home + "/skills/.curator_state"
	b.launch()
	eventually(t, "the first interval begins", func() bool { return strings.Contains(b.read(state), `"run_count": 0`) })
	b.asks(guest, "/curator run", "only an admin")
	b.asks(owner, "/curator run --background", "will make the pass")
	eventually(t, "the pass is made", func() bool { return strings.Contains(b.read(state), "1 marked stale") })
	b.asks(owner, "hello", "Heard")
	b.stop(syscall.SIGTERM)

	b.write(state, `{"last_run_at": "2020-01-01T00:00:00.5+00:00", "last_run_summary": null}`)
	b.launch()
	b.asks(owner, "/curator", "Next pass: from 2020-01-0", "stale")
	b.stop(syscall.SIGTERM)
	lacks(t, b.read(state), "run_count")
	b.sql("UPDATE messages SET timestamp = timestamp - 3 * 3600")
	b.launch()
	b.hears(b.group(), "archived unused skills: dead")
	b.asks(owner, "/curator restore dead", "Restored")
}
