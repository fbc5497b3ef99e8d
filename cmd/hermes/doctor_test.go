package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hermes/internal/ops/doctor"
)

// doctor returns a line for each finding.
func (u *user) doctor(code int, args ...string) (lines string) {
	u.t.Helper()
	got := u.exits(code, append([]string{"doctor", "--json"}, args...)...)
	var report struct{ Findings []doctor.Finding }
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil {
		u.t.Fatal(err, got)
	}
	for _, f := range report.Findings {
		if (f.Status == doctor.Warning || f.Status == doctor.Blocker) && f.Fix == "" {
			u.t.Errorf("no fix for %+v", f)
		}
		lines += fmt.Sprintf("%s %s: %s => %s\n", f.Check, f.Status, f.Text, f.Fix)
	}
	return lines
}

func TestDoctorFindsASoundHomeWellAndSpendsNoTokens(t *testing.T) {
	u := newUser(t)
	got := u.doctor(0)
	contains(t, got, "config ok", "file modes ok", "database ok", "model ok", "host ok", "tools ok: terminal, file")
	equal(t, strings.Contains(got, "runs as root"), os.Geteuid() == 0)
	lacks(t, got, "tirith")
	equal(t, len(u.model.Requests()), 0)
}

func TestDoctorCarriesOnPastABrokenConfig(t *testing.T) {
	u := newUser(t)
	u.configure("terminal: {backed: ssh}")
	u.write(filepath.Join(u.home, ".env"), "A_TOKEN=\"never-shown-value\n")
	got := u.exits(1, "doctor")
	contains(t, strings.Join(strings.Fields(got.stdout), " "), "config.yaml:5", "did you mean terminal.backend?", ".env:1", "hermes config edit --env",
		"file modes ok", "database ok", "model skipped", "host skipped", "Blockers: 2")
	lacks(t, got.stdout+got.stderr, "never-shown-value")
}

func TestDoctorTellsModelFaultsApart(t *testing.T) {
	u := newUser(t)
	u.model.GuardList("the-right-key")
	u.configure("  api_key: the-wrong-key")
	got := u.doctor(1)
	contains(t, got, "model blocker", "key refused", "hermes config set model.api_key")
	lacks(t, got, "the-wrong-key")

	u.configure("  api_key: the-right-key\n  api_mode: anthropic_messages")
	contains(t, u.doctor(0), "model ok")
	u.run("config", "set", "model.default", "absent")
	contains(t, u.doctor(0), "model warning", "does not list absent; it has scripted")
	u.model.Close()
	contains(t, u.doctor(1), "model blocker", "connection failed")
	u.write(filepath.Join(u.home, "config.yaml"), "terminal: {cwd: missing}")
	contains(t, u.doctor(1), "model blocker", "hermes config set", "host blocker", "terminal.cwd")
}

func TestDoctorFixesModesButFollowsNoLink(t *testing.T) {
	u := newUser(t, say("hello"))
	u.run("-z", "hi")
	env, db, linked := filepath.Join(u.home, ".env"), filepath.Join(u.home, "state.db"), u.path("shared.json")
	u.write(env, "")
	u.write(linked, "{}")
	if err := errors.Join(os.Chmod(u.home, 0o755), os.Chmod(env, 0o644), os.Chmod(db, 0o666), os.Chmod(linked, 0o644),
		os.Symlink(linked, filepath.Join(u.home, "auth.json"))); err != nil {
		t.Fatal(err)
	}
	modes := func() (all string) {
		for _, path := range []string{u.home, env, db, linked} {
			info, _ := os.Stat(path)
			all += fmt.Sprintf("%o ", info.Mode().Perm())
		}
		return all
	}
	equal(t, strings.Count(u.doctor(0), "file modes warning"), 4)
	equal(t, modes(), "755 644 666 644 ")
	contains(t, u.doctor(0, "--fix"), "file modes fixed: "+db, "auth.json is a link")
	equal(t, modes(), "700 600 600 644 ")
}

func TestDoctorRebuildsTheIndexAndLeavesWorseDamageAlone(t *testing.T) {
	u := newUser(t, say("pelican"))
	u.run("-z", "hi")
	for _, damage := range []string{"UPDATE messages_fts_data SET block = x'ffffffffffff' WHERE id > 10", "DROP TABLE messages_fts_config",
		"INSERT INTO messages_fts(messages_fts) VALUES ('delete-all')"} {
		u.sql(damage)
		contains(t, u.doctor(0), "database warning: the search index")
		contains(t, u.doctor(0, "--fix"), "database fixed", "database ok")
		equal(t, u.sql("SELECT count(*) FROM messages_fts('pelican')"), "1")
	}

	db := filepath.Join(u.home, "state.db")
	var offset int
	_, _ = fmt.Sscan(u.sql("SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'go_prompts'"), &offset)
	whole := u.read(db)
	for _, damaged := range []string{whole[:offset] + "damaged!" + whole[offset+8:], strings.Repeat("not a database", 100)} {
		u.write(db, damaged)
		contains(t, u.doctor(1, "--fix"), "database blocker", "sessions repair", "model ok", "host skipped")
		equal(t, u.read(db) == damaged, true)
	}
}

func TestDoctorWarnsOfRiskyCombinations(t *testing.T) {
	u := newUser(t)
	u.write(filepath.Join(u.home, ".env"), "TELEGRAM_ALLOW_ALL_USERS=true\nDISCORD_ALLOWED_USERS=1, *\nSLACK_ALLOWED_USERS=2\nHERMES_YOLO_MODE=1\n")
	const lax = "approvals: {mode: off}\nfeishu: {allow_from: ['*']}\n"
	u.configure(lax + "security: {redact_secrets: false, tirith_path: no-such-tirith}")
	got := u.doctor(0)
	contains(t, got, "TELEGRAM_ALLOW_ALL_USERS lets", "DISCORD_ALLOWED_USERS lets", "feishu.allowed_users lets", "HERMES_YOLO_MODE runs",
		"approvals.mode is off", "redact_secrets is off", "tirith is not at")
	lacks(t, got, "SLACK")

	u.configure(lax + "terminal: {sandbox: workspace}\nplatform_toolsets: {telegram: [todo]}")
	got = u.doctor(0)
	contains(t, got, "DISCORD_ALLOWED_USERS lets")
	lacks(t, got, "TELEGRAM", "YOLO", "approvals.mode", "redact_secrets", "tirith")
}
