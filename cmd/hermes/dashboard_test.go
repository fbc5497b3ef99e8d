package main

import (
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/people"
)

const dashboardPages = "/ /chat /sessions /usage /cron /kanban /skills /skills/disk-cleanup /memory /people /audit /logs /settings /health"

func TestDashboardNeedsASignIn(t *testing.T) {
	d := newDashboard(t, "").serve()
	for path := range strings.FieldsSeq(dashboardPages + " /chat/events /logs/events /sessions/export /nowhere") {
		contains(t, d.answers(401, "GET "+path), "hermes dashboard link")
	}
	d.answers(401, "POST /pause", "on", "true")
	d.answers(401, "POST /login", "password", "")
	d.answers(401, "GET /login?token=guess")

	link := strings.TrimPrefix(d.link(), d.url(""))
	admitted := d.request("GET "+link+"&next=//elsewhere.example/", nil)
	contains(t, admitted.header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax")
	equal(t, strings.HasPrefix(admitted.header.Get("Location"), "/#key="), true)
	d.keep(admitted)
	for path := range strings.FieldsSeq(dashboardPages) {
		d.answers(200, "GET "+path)
	}
	contains(t, d.request("GET /", nil).header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	on := url.Values{"on": {"true"}}
	equal(t, d.request("POST /pause", on, "X-Hermes-Key: ").status, 401) // the cookie alone changes nothing
	equal(t, d.request("POST /pause", on, "Origin: http://127.0.0.1:1").status, 403)
	equal(t, d.request("GET /", nil, "Host: rebound.example").status, 403)
	lacks(t, d.run("status").stdout, "Paused")

	// Through ssh -L it has another port, and so another cookie.
	tunnelled := *d
	tunnelled.keep(d.request("GET "+link, nil, "Host: localhost:8000"))
	equal(t, tunnelled.request("POST /pause", on, "Host: localhost:8000", "Origin: http://localhost:8000").status, 200)
	contains(t, d.run("status").stdout, "Paused")

	contains(t, d.run("dashboard", "--no-open").stdout, "already running", "/login?token=")
	contains(t, d.run("dashboard", "--status").stdout, d.url(""))
	contains(t, d.run("dashboard", "--stop").stdout, "Stopped")
	printed := d.stop(syscall.Signal(0))
	contains(t, printed.stdout, d.url("/login?token="))
	equal(t, printed.code, 0)
	d.exits(3, "dashboard", "link")
	d.serve().answers(200, "GET /") // a sign-in outlives a restart
	d.run("dashboard", "logout")
	d.answers(401, "GET /")
	d.answers(401, "GET "+link)
}

func TestDashboardPassword(t *testing.T) {
	d := newDashboard(t, "")
	// An address for documentation, which is refused before anything listens.
	refused := func() string { return d.exits(1, "dashboard", "--host", "192.0.2.1").stderr }
	d.run("config", "set", "API_SERVER_KEY", apiKey)
	contains(t, refused(), "has no password")
	d.run("config", "set", "dashboard.basic_auth.password", apiKey)
	contains(t, refused(), "is an API_SERVER_KEY")
	d.run("config", "set", "dashboard.basic_auth.password", "short")
	contains(t, refused(), "fewer than 8")
	d.exits(2, "dashboard", "--insecure")

	d.run("config", "unset", "dashboard.basic_auth.password")
	d.run("config", "set", "dashboard.basic_auth.username", "ops")
	d.run("config", "set", "dashboard.basic_auth.password_hash", "scrypt$1024$8$1$MDEyMzQ1Njc4OWFiY2RlZg==$IPkTIIKcLs5JhNfMfVm0mNEobNaoakrvNbVxWYnsk3g=") // of "pass word", by Python's hashlib
	d.serve().answers(401, "POST /login", "username", "root", "password", "pass word")
	admitted := d.request("POST /login", url.Values{"username": {"ops"}, "password": {"pass word"}}, "X-Forwarded-Proto: https")
	contains(t, admitted.header.Get("Set-Cookie"), "Secure")
	d.keep(admitted).answers(200, "GET /")
	d.run("config", "set", "dashboard.basic_auth.password", "another password")
	d.answers(401, "GET /")

	eventually(t, "guesses are refused", func() bool { return d.request("POST /login", url.Values{"password": {"guess"}}).status == 429 })
	d.signIn().answers(200, "GET /") // which locks nobody out who has a link
}

func TestDashboardEditsAsTheCommandsDo(t *testing.T) {
	const key = "plain-words-that-are-a-key"
	d := newDashboard(t, "# kept\npricing: {gpt-4.1: {input: 1}}")
	d.run("profile", "create", "dba")
	d.run("-z", "echo "+key) // before it is known as one
	d.run("cron", "create", "every 2h", key)
	d.run("kanban", "create", key, "--body", key)
	d.write(d.home+"/memories/USER.md", key)
	d.write(d.home+"/skills/keyed/SKILL.md", "---\ndescription: Has one\n---\n"+key)
	d.serve().signIn()

	contains(t, d.answers(422, "POST /settings", "key", "agent.max_turns", "value", "many"), "nothing was changed")
	contains(t, d.answers(422, "POST /settings", "key", "aprovals.mode", "value", "off"), "approvals.mode")
	d.answers(200, "POST /settings", "key", "approvals.deny", "kind", "list", "value", "*a, b*\r\n\r\ngit push*")
	d.answers(200, "POST /settings", "key", "pricing.gpt-4.1.output", "value", "8")
	d.answers(200, "POST /settings", "key", "model.api_key", "kind", "secret", "value", key)
	d.answers(200, "POST /settings", "key", "MY_NOTE", "value", "not-named-like-one")
	d.answers(200, "POST /settings?profile=dba", "key", "agent.max_turns", "value", "7")
	d.run("config", "set", "TELEGRAM_ALLOWED_USERS", "1,2")
	contains(t, d.answers(200, "POST /settings", "key", "platforms.telegram.allowed_users", "kind", "list", "value", "1"), "has not changed")
	contains(t, d.answers(200, "GET /settings"), "*a, b*\ngit push*</textarea>", "MY_NOTE")
	contains(t, d.read(d.home+"/config.yaml"), "# kept")
	contains(t, d.read(d.home+"/.env"), key)
	equal(t, d.run("config", "get", "pricing.gpt-4.1.output").stdout+d.run("config", "get", "agent.max_turns").stdout+d.run("-p", "dba", "config", "get", "agent.max_turns").stdout, "8\n90\n7\n")
	session := d.sql("SELECT id FROM sessions")
	details := regexp.MustCompile(`/(cron|kanban)/\w+`).FindAllString(d.answers(200, "GET /cron")+d.answers(200, "GET /kanban"), -1)
	for path := range strings.FieldsSeq(dashboardPages + " " + strings.Join(details, " ") + " /skills/keyed /settings?q=. /sessions/export /sessions?q=plain /sessions/" + session + " /chat?session=" + session) {
		lacks(t, d.answers(200, "GET "+path), key, "not-named-like-one")
	}
	equal(t, json.Valid([]byte(d.request("GET /sessions/export?session="+session, nil).body)), true)
	contains(t, d.answers(422, "POST /settings?profile=gone", "key", "agent.max_turns", "value", "7"), "no profile")

	d.answers(200, "POST /memory", "file", "MEMORY.md", "text", "db1 is primary")
	version := func(path string) string {
		return regexp.MustCompile(`name="was" value="(\w+)"`).FindStringSubmatch(d.answers(200, "GET "+path))[1]
	}
	was := version("/memory")
	d.answers(200, "POST /memory", "file", "MEMORY.md", "was", was, "text", "db1 is primary, 备份在 db2")
	contains(t, d.answers(422, "POST /memory", "file", "MEMORY.md", "was", was, "text", "stale"), "has changed")
	equal(t, d.read(d.home+"/memories/MEMORY.md"), "db1 is primary, 备份在 db2")

	d.answers(200, "POST /skills", "name", "failover", "description", `When: "db1" is down`, "text", "Promote db2.")
	was = version("/skills/failover")
	edited := d.read(d.home+"/skills/failover/SKILL.md") + "Then page someone.\n"
	d.answers(422, "POST /skills/failover/save", "file", "SKILL.md", "was", was, "text", "")
	d.answers(200, "POST /skills/failover/save", "file", "SKILL.md", "was", was, "text", edited)
	contains(t, d.answers(422, "POST /skills/failover/save", "file", "SKILL.md", "was", was, "text", edited+"stale"), "has changed")
	d.answers(404, "GET /skills/failover?file=../../.env")
	d.answers(200, "POST /skills/failover/off")
	contains(t, d.run("skills", "list").stdout, `(off) When: "db1" is down`)
	contains(t, d.run("skills", "inspect", "failover").stdout, "Then page someone.")

	code, err := people.Book{Home: config.Home{Dir: d.home}}.Ask("telegram", people.Request{User: "42", Name: "On call"}, time.Now())
	equal(t, err, nil)
	contains(t, d.answers(200, "GET /people"), "On call")
	d.answers(422, "POST /people/approve", "platform", "telegram", "code", "WRONG", "role", "member")
	contains(t, d.answers(200, "POST /people/approve", "platform", "telegram", "code", code, "role", "member"), "role member")
	d.answers(200, "POST /people/approve", "platform", "telegram", "code", "42", "role", "admin")
	contains(t, d.run("pairing", "list").stdout, "admin")
	d.answers(200, "POST /people/revoke", "platform", "telegram", "id", "42")
	lacks(t, d.run("pairing", "list").stdout, "On call")

	contains(t, d.answers(200, "POST /health/doctor"), "config.yaml loads")
	d.write("secret.txt", "x")
	contains(t, d.answers(200, "POST /health/boundary", "deny", d.path("secret.txt")), ">fail<")
	d.answers(200, "POST /sessions/"+session+"/delete")
	d.answers(404, "GET /sessions/"+session)

	// A broken profile shows, and can be mended.
	d.write(d.home+"/profiles/dba/config.yaml", "approvals: {mode: sometimes}\n")
	contains(t, d.answers(200, "GET /"), "must be one of")
	d.answers(422, "POST /cron?profile=dba", "schedule", "every 2h", "prompt", "x")
	d.answers(200, "POST /settings?profile=dba", "key", "approvals.mode", "unset", "1")
	d.run("-p", "dba", "config", "check")
	d.write(d.home+"/.env", `A="unclosed`)
	contains(t, d.answers(200, "GET /"), "quotes of A", "chat-dba")
	contains(t, d.answers(500, "GET /sessions"), "quotes of A")
}

func TestDashboardLeavesAloneWhatAJobsFormDidNotChange(t *testing.T) {
	d := newDashboard(t, "")
	d.write(d.home+"/cron/jobs.json", `{"jobs":[{"id":"j1","name":"ping","prompt":"look","script":"ping.sh","script_on_host":true,"enabled":true,"deliver":"local",
		"schedule":{"kind":"interval","minutes":120,"display":"every 2h"}}]}`)
	d.serve().signIn().answers(200, "POST /cron/j1", "name", "pong", "schedule", "every 2h", "prompt", "look", "script", "ping.sh", "deliver", "local")
	contains(t, strings.ReplaceAll(d.read(d.home+"/cron/jobs.json"), " ", ""), `"name":"pong"`, `"script_on_host":true`)
}

func TestDashboardInTheGateway(t *testing.T) {
	d := newDashboard(t, "budgets: {daily_tokens: 5000}")
	api := apiOf(d.user)
	api.setVariables()
	d.run("config", "set", "dashboard.port", strconv.Itoa(d.port))
	api.launch()
	equal(t, d.listens(), false)
	d.run("config", "set", "dashboard.enabled", "true")
	eventually(t, "the gateway serves it", d.listens)
	eventually(t, "its status says so", func() bool { return strings.Contains(d.run("gateway", "status").stdout, d.url("")) })
	contains(t, d.exits(1, "dashboard", "--stop").stderr, "dashboard.enabled")

	// What waits on another surface shows too.
	api.expect(200, completions, prompt("run rm -rf scratch/x"))
	d.signIn()
	eventually(t, "the approval shows", func() bool { return strings.Contains(d.answers(200, "GET /"), "rm -rf scratch/x") })
	contains(t, d.answers(200, "GET /usage"), "key@api_server", "17 / 5k", "29%")

	d.run("config", "set", "dashboard.enabled", "false")
	eventually(t, "it is off again", func() bool { return !d.listens() })
}

func TestDashboardLetsATurnFinishBeforeItStops(t *testing.T) {
	d := newDashboard(t, "")
	d.program = d.path("hermes-webui")
	equal(t, os.Symlink(binary, d.program), nil)
	d.serve("--no-open", "--port", strconv.Itoa(d.port))
	d.program = binary
	const send = "POST /chat/send?session=20260601_120000_abcdef"
	d.signIn().answers(200, send, "text", "run touch begun; until [ -e go ]; do sleep 0.02; done")
	eventually(t, "the command runs", func() bool { _, err := os.Stat(d.path("begun")); return err == nil })
	equal(t, d.process.Process.Signal(syscall.SIGTERM), nil)
	eventually(t, "it takes no more", func() bool { return d.request(send, url.Values{"text": {"/status"}}).status == 422 })
	d.write("go", "")
	equal(t, d.stop(syscall.Signal(0)).code, 0)
	contains(t, d.sql("SELECT content FROM messages ORDER BY id DESC LIMIT 1"), "Result:")
}
