package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
)

func TestAPIWithTheOfficialClients(t *testing.T) {
	for _, client := range []struct{ name, program, script, library, variable string }{
		{"python", "python3", "client.py", "python/openai", "PYTHONPATH"},
		{"node", "node", "client.cjs", "node/node_modules/openai", "NODE_PATH"},
	} {
		t.Run(client.name, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), realtest.Program(t, client.program), "testdata/openai/"+client.script)
			libraries := filepath.Dir(realtest.Installed(t, client.library))
			a := newAPI(t, "")
			command.Env = append(os.Environ(), client.variable+"="+libraries, "OPENAI_BASE_URL="+a.url("/v1"), "OPENAI_API_KEY="+apiKey, "no_proxy=127.0.0.1")
			output, _ := command.CombinedOutput()
			contains(t, string(output), "all done")
			equal(t, a.read(client.name+".txt"), "once\n") // the client did not repeat the turn that failed
		})
	}
}

func TestAPINeedsAGoodKeyAndFollowsEdits(t *testing.T) {
	a := apiOf(newUserOf(t, apiModel))
	for _, key := range []string{"", "changeme"} {
		a.settle("", "API_SERVER_ENABLED=true", "API_SERVER_KEY="+key)
		contains(t, a.exits(1, "gateway").stderr, "API_SERVER_KEY of at least 16 characters")
	}
	a.settle("")
	a.launch()
	got := a.expect(200, "GET /health", nil, "Authorization: ")
	equal(t, got.body+got.header.Get("X-Content-Type-Options"), "{\"status\":\"ok\"}\nnosniff")
	for _, route := range []string{"GET /metrics", "GET /v1/models", completions, responses, "GET /v1/responses/resp_1"} {
		for _, header := range []string{"", "Bearer", "Bearer " + apiKey[:20], "Basic " + apiKey} {
			contains(t, a.expect(401, route, prompt("hi"), "Authorization: "+header).body, "invalid_api_key")
		}
	}
	equal(t, len(a.model.Requests()), 0)

	a.expect(403, "GET /v1/models", nil, "Origin: https://chat.example")
	a.setVariables("API_SERVER_CORS_ORIGINS=https://chat.example/, https://b.example")
	got = a.expect(204, "OPTIONS /v1/chat/completions", nil, "Authorization: ", "Origin: https://chat.example", "Access-Control-Request-Headers: authorization")
	equal(t, got.header.Get("Access-Control-Allow-Origin")+got.header.Get("Access-Control-Allow-Headers"), "https://chat.exampleauthorization")
	a.expect(403, "GET /v1/models", nil, "Origin: https://chat.example.org")

	a.setVariables("API_SERVER_KEY=second-key-0123456789abcdef", "API_SERVER_MODEL_NAME=ops")
	a.expect(401, "GET /v1/models", nil)
	contains(t, a.expect(200, "GET /v1/models", nil, "Authorization: bearer second-key-0123456789abcdef").body, `"id":"ops"`)

	before := *a
	a.port = sparePort()
	taken, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", a.port))
	if err != nil {
		t.Fatal(err)
	}
	a.setVariables()
	eventually(t, "the port is reported", func() bool { return strings.Contains(a.read(a.home+"/logs/gateway.log"), "address already in use") })
	taken.Close()
	eventually(t, "the API moves", func() bool { return a.listens() && !before.listens() })
	a.setVariables("API_SERVER_ENABLED=false")
	eventually(t, "the API stops", func() bool { return !a.listens() })
}

func TestAPIProfilesShareAPortButNotTheirKeys(t *testing.T) {
	a := apiOf(newUserOf(t, apiModel))
	a.settle("")
	const ownKey = "Authorization: Bearer third-key-0123456789abcdef"
	for name, key := range map[string]string{"ops": apiKey, "private": "third-key-0123456789abcdef"} {
		home := a.home + "/profiles/" + name
		a.write(home+"/config.yaml", a.read(a.home+"/config.yaml"))
		a.write(home+"/.env", fmt.Sprintf("API_SERVER_KEY=%s\nAPI_SERVER_PORT=%d\n", key, a.port))
		a.write(home+"/SOUL.md", "I am "+name+".")
	}
	a.launch("--all")
	eventually(t, "all are served", func() bool {
		return a.send("GET /v1/models", nil, ownKey).status == 200 && strings.Count(a.send("GET /v1/models", nil).body, `"id"`) == 2
	})
	ask := func(status int, model string, headers ...string) apiReply {
		request := prompt("hi")
		request.Model = model
		return a.expect(status, completions, request, headers...)
	}
	ask(200, "ops")
	contains(t, a.lastRequest().System, "I am ops.")
	ask(200, "hermes-agent")
	lacks(t, a.lastRequest().System, "I am ops.", "I am private.")
	contains(t, ask(404, "private").body, "this key opens hermes-agent, ops")
	contains(t, ask(200, "ops", ownKey).body, `"model":"private"`)
	contains(t, a.lastRequest().System, "I am private.")

	metrics := a.expect(200, "GET /metrics", nil).body
	contains(t, metrics, `hermes_turns_total{profile="ops"} 1`, `hermes_turns_total{profile="default"} 1`,
		`hermes_api_requests_total{profile="ops",code="404"} 1`, "process_cpu_seconds_total ")
	equal(t, strings.Count(metrics, "# TYPE hermes_turns_total counter\n"), 1)
	lacks(t, metrics+a.send("GET /v1/models", nil).body, "private")
}

func TestAPIContinuesOnlyAHistoryThatIsCertainlyItsOwn(t *testing.T) {
	a := newAPI(t, "")
	one := a.chat()
	one.Messages = []apiMessage{{"system", "Answer in rhyme."}}
	first := one.say("run export WORD=kept; mkdir sub; cd sub")
	contains(t, a.lastRequest().System, "Answer in rhyme.")
	lacks(t, first.text, "Let me see.")
	regenerating := one
	one.Stream = true
	second := one.say("run echo $WORD-$((6*7))")
	contains(t, second.text, "Let me see.\n\nResult", "kept-42")
	equal(t, second.session, first.session)

	regenerated := regenerating.say("run echo $WORD-$((6*7))")
	lacks(t, regenerated.text, "kept-42")
	contains(t, string(a.lastRequest().Body), "export WORD=kept")
	editing := one
	editing.Messages = append([]apiMessage{{"user", "something else"}}, one.Messages[2:]...)
	apart(t, first, regenerated, editing.say("hi"))

	a.stop(syscall.SIGKILL)
	a.launch()
	third := one.say("run pwd")
	contains(t, third.text, "/sub")
	equal(t, third.session, first.session)
	equal(t, len(a.results()), 3)

	// Twins, whichever way their requests interleave.
	left, right := a.chat(), a.chat()
	leftFirst, rightFirst := left.say("hi"), right.say("hi")
	apart(t, leftFirst, rightFirst, left.say("left"), right.say("right"))
	left, right = a.chat(), a.chat()
	leftFirst, regenerating = left.say("hey"), a.chat()
	regenerating.Messages = left.Messages
	equal(t, left.say("left").session, leftFirst.session)
	apart(t, leftFirst, right.say("hey"), regenerating.say("left"))

	// With ids, twins keep their sessions.
	left, right = a.chat("X-OpenWebUI-Chat-Id: 1"), a.chat("X-OpenWebUI-Chat-Id: 2")
	leftFirst, rightFirst = left.say("hi"), right.say("hi")
	apart(t, leftFirst, rightFirst)
	equal(t, left.say("more").session+right.say("more").session, leftFirst.session+rightFirst.session)

	// A turn from elsewhere is not in the client's history.
	a.run("chat", "--resume", leftFirst.session, "-q", "from a terminal")
	apart(t, leftFirst, left.say("again"))
	lacks(t, string(a.lastRequest().Body), "from a terminal")
	equal(t, a.expect(200, completions, prompt("by name"), inSession(leftFirst.session)).session, leftFirst.session)
	contains(t, string(a.lastRequest().Body), "from a terminal")
}

func TestAPIRunsSlashCommands(t *testing.T) {
	a := newAPI(t, "")
	c := a.chat()
	first := c.say("/yolo")
	lacks(t, c.say("run mkdir -p a/b; rm -rf a").text, "approve")
	contains(t, c.say("/nonsense").text, "there is no command")
	fresh := c.say("/new")
	apart(t, first, fresh)
	equal(t, c.say("hi").session, fresh.session)
	equal(t, len(a.lastRequest().Messages), 1)
}

func TestAPIStoresResponses(t *testing.T) {
	a := newAPI(t, "")
	first := a.expect(200, responses, apiRequest{Input: "run export WORD=kept"})
	second := a.expect(200, responses, apiRequest{Input: "run echo $WORD-second", Previous: first.id})
	contains(t, second.text, "kept-second")
	a.stop(syscall.SIGKILL)
	a.launch()
	equal(t, a.expect(200, "GET /v1/responses/"+second.id, nil).body, second.body)

	fork := a.expect(200, responses, apiRequest{Input: "hi", Previous: first.id})
	apart(t, first, fork)
	contains(t, string(a.lastRequest().Body), "export WORD=kept", "tool_call_id")
	lacks(t, string(a.lastRequest().Body), "kept-second")
	equal(t, a.expect(200, responses, apiRequest{Input: "hi", Previous: second.id}).session, first.session)

	a.expect(404, "GET /v1/responses/"+a.expect(200, responses, `{"input":"hi","store":false}`).id, nil)
	a.run("sessions", "delete", "--yes", first.session)
	a.expect(404, "GET /v1/responses/"+second.id, nil)
	equal(t, a.sql("SELECT id FROM go_api_replies"), fork.id)
	a.sql("UPDATE go_api_replies SET expires = expires - 31 * 86400")
	a.expect(404, responses, apiRequest{Input: "hi", Previous: fork.id})
	equal(t, a.expect(200, responses, apiRequest{Input: "hi"}).id, a.sql("SELECT id FROM go_api_replies"))
}

func TestAPIRunsARepeatedRequestOnce(t *testing.T) {
	a := newAPI(t, "")
	for _, request := range []apiRequest{prompt("run echo x >> count"), streamed(prompt("run echo x >> count"))} {
		key := fmt.Sprint("Idempotency-Key: ", request.Stream)
		replies := make(chan apiReply, 4)
		for range cap(replies) {
			go func() { replies <- a.send(completions, request, key) }()
		}
		first := <-replies
		contains(t, first.text, "Result")
		for range cap(replies) - 1 {
			again := <-replies
			equal(t, again.id+again.text+again.session, first.id+first.text+first.session)
		}
		a.expect(422, completions, prompt("something else"), key)
	}
	equal(t, a.read("count"), "x\nx\n")

	cut := streamed(prompt("run echo x >> cut; until test -e go; do sleep 0.05; done"))
	defer a.write("go", "")
	a.listenFor(t.Context(), "hermes.tool.progress", cut, "Idempotency-Key: cut")
	eventually(t, "the command runs", func() bool { return a.read("cut") != "" })
	a.stop(syscall.SIGKILL)
	a.launch()
	contains(t, a.expect(500, completions, cut, "Idempotency-Key: cut").body, "its tools may have run")
	equal(t, a.read("cut"), "x\n")
}

// listenFor reads a stream up to a line that holds wanted, and returns a way to read the rest.
func (a *apiUser) listenFor(ctx context.Context, wanted string, request apiRequest, headers ...string) (rest func() string) {
	a.t.Helper()
	response, err := a.open(ctx, completions, request, headers...)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	for !strings.Contains(lines.Text(), wanted) {
		if !lines.Scan() {
			a.t.Fatalf("the stream ended without %q", wanted)
		}
	}
	return func() (text string) {
		for lines.Scan() {
			text += lines.Text() + "\n"
		}
		return text
	}
}

func TestAPIApprovals(t *testing.T) {
	a := newAPI(t, "")
	const remove = "run rm -rf scratch; echo gone-$((6*7))"
	a.write("scratch/file", "here")
	c := a.chat()
	asked := c.say(remove + "\n# ``` \x1b[2K")
	contains(t, asked.text, "\n\n    rm -rf scratch; echo", "\n    # ``` \\u001b[2K", "host local")
	for _, headers := range [][]string{forwarded("ann", "user"), forwarded("bob", "admin")} {
		stranger := c
		stranger.headers = headers
		contains(t, stranger.say(asked.approval(t)).text, "nothing was run")
	}
	a.expect(409, completions, prompt(asked.approval(t)), forwarded("bob", "admin", inSession(asked.session))...)
	contains(t, c.say("no").text, "the user denied it")
	contains(t, c.say(asked.approval(t)).text, "expired or been used")

	for _, answer := range []string{"yes", "approve 00000000", "do not CODE", "/status"} {
		code := c.say(remove).approval(t)
		equal(t, c.say(strings.ReplaceAll(answer, "CODE", code)).session, asked.session)
	}
	c.say(remove)
	c.say("move it to the trash instead")
	contains(t, string(a.lastRequest().Body), "the user denied it", "move it to the trash instead")
	equal(t, a.read("scratch/file"), "here")

	c.Stream = true
	done := c.say(" `" + strings.ToUpper(c.say(remove).approval(t)) + "` session.")
	contains(t, done.text, "gone-42")
	equal(t, done.session+a.read("scratch/file"), asked.session)
	contains(t, c.say(remove).text, "gone-42")
	contains(t, a.sql("SELECT group_concat(decided_by) FROM go_audit"), "key@api_server")

	response := a.expect(200, responses, apiRequest{Input: remove})
	contains(t, a.expect(200, responses, apiRequest{Input: response.approval(t), Previous: response.id}).text, "gone-42")

	// Nobody can answer once the gateway stops, so it does not wait for them.
	a.expect(200, completions, prompt(remove)).approval(t)
	equal(t, a.stop(syscall.SIGTERM).code, 0)

	a.write("scratch/file", "here")
	a.settle("approvals: {timeout: 1}")
	a.launch()
	c = a.chat()
	asked = c.say(remove)
	a.awaitMetric(`hermes_turns_total{profile="default"} 1`)
	contains(t, c.say(asked.approval(t)).text, "expired or been used")
	equal(t, c.say("hi").session+a.read("scratch/file"), asked.session+"here")
}

func TestAPIKeepsAMemberToTheirOwn(t *testing.T) {
	a := newAPI(t, "team: {member_sandbox: off}")
	ann, bob := forwarded("ann", "user"), forwarded("bob", "user")
	for _, holder := range [][]string{nil, bob, forwarded("ann", "admin")} {
		theirs := a.chat(holder...)
		first := theirs.say("run export WORD=secret")
		response := a.expect(200, responses, apiRequest{Input: "a secret", Conversation: "work"}, append(holder, "Idempotency-Key: 1")...)

		a.expect(404, completions, prompt("hi"), forwarded("ann", "user", inSession(first.session))...)
		a.expect(404, responses, apiRequest{Input: "hi", Previous: response.id}, ann...)
		a.expect(404, "GET /v1/responses/"+response.id, nil, ann...)
		a.expect(404, "DELETE /v1/responses/"+response.id, nil, ann...)
		theirs.headers = ann
		copied := theirs.say("run echo $WORD-$((6*7))")
		lacks(t, copied.text, "secret-42")
		apart(t, first, response, copied, a.expect(200, responses, apiRequest{Input: "a secret", Conversation: "work"}, append(ann, "Idempotency-Key: 1")...))
		contains(t, theirs.say("/resume "+first.session).text, "only an admin")
	}
	a.expect(404, completions, prompt("hi"), forwarded("ann", "user", inSession("unused-name"))...)
	a.expect(403, "GET /metrics", nil, ann...)

	for _, adminComes := range []func(session string){
		func(session string) {
			a.expect(200, completions, prompt("an admin's words"), inSession(session))
			equal(t, a.sql("SELECT user_id FROM sessions WHERE id = '"+session+"'"), "key")
		},
		func(session string) { a.run("chat", "--resume", session, "-q", "an admin's words") },
	} {
		own := a.expect(200, responses, apiRequest{Input: "hi"}, ann...)
		equal(t, a.sql("SELECT source, user_id FROM sessions WHERE id = '"+own.session+"'"), "api_server|openwebui:ann")
		own = a.expect(200, responses, apiRequest{Input: "hi"}, forwarded("ann", "user", inSession(own.session))...)
		adminComes(own.session)
		a.expect(404, completions, prompt("hi"), forwarded("ann", "user", inSession(own.session))...)
		apart(t, own, a.expect(200, responses, apiRequest{Input: "hi", Previous: own.id}, ann...))
		lacks(t, string(a.lastRequest().Body), "an admin's words")
	}

	a.write("scratch/file", "here")
	token := "X-OpenWebUI-User-Jwt: e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"cy","role":"user"}`)) + ".c2ln"
	for _, headers := range [][]string{ann, {"X-OpenWebUI-User-Id: ann"}, {token}} {
		contains(t, a.expect(200, completions, prompt("run rm -rf scratch"), headers...).text, "only an admin can approve")
	}
	a.expect(400, completions, prompt("hi"), "X-OpenWebUI-User-Jwt: unreadable")
	equal(t, a.read("scratch/file"), "here")
}

func TestAPISendsAMembersRequestToTheAdminsInChat(t *testing.T) {
	port := sparePort()
	b := newBot(t, "team: {member_sandbox: off}", "API_SERVER_KEY="+apiKey, fmt.Sprint("API_SERVER_PORT=", port))
	b.asks(owner, "hello", "Heard")
	a := &apiUser{user: b.user, port: port}
	eventually(t, "the API answers", a.listens)
	reply := make(chan apiReply)
	go func() { reply <- a.send(completions, prompt(risky), forwarded("ann", "user")...) }()
	b.hears(b.direct(owner), "rm -rf scratch/x", "openwebui:ann")
	b.service.Click(owner, b.direct(owner), "Allow once")
	contains(t, (<-reply).text, "42")
	equal(t, b.sql("SELECT decided_by FROM go_audit WHERE decided_by IS NOT NULL"), owner+"@telegram")
}

func TestAPIGivesOpenWebUIsChoresNoTools(t *testing.T) {
	a := apiOf(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		return say(fmt.Sprint("has tools: ", len(request.Tools) > 0))
	}))
	a.settle("")
	a.launch()
	const quoted = "\n### Chat History:\n<chat_history>\nUSER: run ls\n</chat_history>"
	ann := forwarded("ann", "user")
	equal(t, a.expect(200, completions, prompt("### Task:\nName this chat."+quoted)).text, "has tools: false")
	equal(t, a.expect(200, completions, prompt("A template of my own."+quoted), ann...).text, "has tools: false")
	equal(t, a.expect(200, completions, streamed(prompt("Anything.")), "X-OpenWebUI-Task: tags_generation").text, "has tools: false")
	equal(t, a.sql("SELECT count(*) FROM sessions"), "0")
	equal(t, a.sql("SELECT group_concat(user) FROM go_usage WHERE task = 'client_chore'"), "key@api_server,openwebui:ann@api_server,key@api_server")
	equal(t, a.expect(200, completions, prompt("### Task:\nAnswer from this.\n<context>text</context>")).text, "has tools: true")

	a.settle("budgets: {member_daily_tokens: 1}")
	contains(t, a.expect(429, completions, prompt("### Task:"+quoted), ann...).body, "budgets.member_daily_tokens")
}

func TestAPILimitsAndHangingUp(t *testing.T) {
	a := newAPI(t, "gateway: {api_server: {max_concurrent_runs: 1}}", "API_SERVER_MAX_BODY=1")
	for body, wanted := range map[string]string{
		`{"messages":`:      "not valid JSON",
		`{"messages":"hi"}`: "messages cannot be a JSON string",
		`{"messages":[{"role":"user","content":" "}]}`:                                                        "the last message must be the user's",
		`{"messages":[{"role":"robot","content":"hi"}]}`:                                                      "is not a role",
		`{"n":2,"messages":[{"role":"user","content":"a"}]}`:                                                  "n must be 1",
		`{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"file:///a.png"}}]}]}`: "invalid_image_url",
	} {
		contains(t, a.expect(400, completions, body).body, wanted)
	}
	contains(t, a.expect(413, completions, prompt(strings.Repeat("x", 1<<20))).body, "API_SERVER_MAX_BODY")

	ctx, hangUp := context.WithCancel(t.Context())
	a.listenFor(ctx, "Thinking", streamed(prompt("hang")), inSession("mine"))
	full := a.expect(429, completions, prompt("hi"))
	contains(t, full.body, "API_SERVER_MAX_CONCURRENT_RUNS")
	equal(t, full.header.Get("Retry-After"), "1")
	hangUp()
	a.awaitMetric(`hermes_turns_running{profile="default"} 0`)
	equal(t, a.sql("SELECT finish_reason FROM messages WHERE session_id = 'mine' AND role = 'assistant'"), "interrupted")

	a.settle("", "API_SERVER_MEMBER_REQUESTS_PER_MINUTE=2")
	eventually(t, "a member is slowed", func() bool {
		return strings.Contains(a.send(completions, prompt("/status"), forwarded("ann", "user")...).body, "API_SERVER_MEMBER_REQUESTS_PER_MINUTE")
	})
	a.expect(200, completions, prompt("/status"), forwarded("bob", "user")...)
	a.setVariables("API_SERVER_REQUESTS_PER_MINUTE=2")
	eventually(t, "everyone is slowed", func() bool { return a.send(completions, prompt("hi")).status == http.StatusTooManyRequests })
}

func TestAPITakesOneRequestAtATimeInASession(t *testing.T) {
	a := newAPI(t, "")
	replies := make(chan bool, 6)
	for i := range cap(replies) {
		go func() {
			got := a.send(completions, prompt(fmt.Sprintf("run echo mine-$((%d))", i)), inSession("one"))
			replies <- strings.Contains(got.text, fmt.Sprint("mine-", i))
		}()
	}
	for range cap(replies) {
		equal(t, <-replies, true)
	}
	equal(t, len(a.results()), cap(replies))
}

func TestAPISaysWhenStreamedTextIsVoid(t *testing.T) {
	broken := llmtest.Reply{Raw: `data: {"choices":[{"index":0,"delta":{"content":"Half of an answer, and "}}]}` + "\n\n"}
	a := apiOf(newUser(t, broken, say("All of it."), broken, say("All of it.")))
	a.settle("")
	a.launch()
	equal(t, a.expect(200, completions, prompt("hi")).text, "All of it.")
	contains(t, a.expect(200, completions, streamed(prompt("hi"))).text, "Half of an answer", "[Disregard the reply above", "]\n\nAll of it.")
}

func TestAPIKeepsALongTurnAliveAndDrainsIt(t *testing.T) {
	a := newAPI(t, "")
	defer a.write("go", "")
	rest := a.listenFor(t.Context(), ": keep-alive", streamed(prompt("run until test -e go; do sleep 0.05; done; echo done-$((6*7))")))
	_ = a.process.Process.Signal(syscall.SIGTERM)
	eventually(t, "the port closes", func() bool { return !a.listens() })
	a.write("go", "")
	contains(t, rest(), "done-42", "data: [DONE]")
	a.process = nil
	equal(t, a.wait().code, 0)

	a.settle("agent: {restart_drain_timeout: 0}")
	a.launch()
	rest = a.listenFor(t.Context(), "Thinking", streamed(prompt("hang")))
	equal(t, a.stop(syscall.SIGTERM).code, 0)
	contains(t, rest(), "the gateway is stopping")
}
