package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

func otherServer(t *testing.T, answer func(llmtest.Request) llmtest.Reply) *llmtest.Server {
	server := llmtest.NewServer(answer)
	t.Cleanup(server.Close)
	return server
}

func TestKimiBehindARelayFallsBackToDeepSeekInMidTurn(t *testing.T) {
	step := shell("echo one")
	step.Reasoning = "kimi thinks"
	u := newUser(t, step, llmtest.Reply{Status: 503, Text: "relay down"}, say("Kimi again."))
	step = shell("echo two")
	step.Reasoning = "deepseek thinks"
	deepseek := otherServer(t, llmtest.Script(step, say("Done.")))
	u.configure("  api_key: relay-key-0001\nagent: {api_max_retries: 0}\nfallback_providers:\n  - {provider: anthropic, model: no-key}\n" +
		"  - {provider: custom, model: deepseek-reasoner, base_url: '" + deepseek.URL + "', key_env: DS_KEY}")
	u.env = append(u.env, "DS_KEY=deepseek-key-2")
	got := u.run("-Q", "-z", "go")
	equal(t, got.stdout, "Done.\n")
	contains(t, got.stderr, "relay down; switching to deepseek-reasoner", "the fallback no-key is left out")
	last := deepseek.Requests()[1]
	equal(t, last.Invalid, nil)
	equal(t, last.Header.Get("Authorization"), "Bearer deepseek-key-2")
	contains(t, string(last.Body), `"reasoning_content":"kimi thinks"`, `"reasoning_content":"deepseek thinks"`)

	contains(t, u.run("-c", "-z", "more").stderr, "trying scripted")
	contains(t, string(u.lastRequest().Body), `"reasoning_content":"kimi thinks"`)
	equal(t, u.sql(`SELECT model, count(*) FROM go_usage GROUP BY 1`), "deepseek-reasoner|2\nscripted|2")
}

func TestAFallbackElsewhereNeverGetsTheMainKey(t *testing.T) {
	u, other := newUser(t, llmtest.Reply{Status: 402}, llmtest.Reply{Status: 402}), otherServer(t, answerOK)
	u.configure("  api_key: main-key-0001\nfallback_providers: [{model: same-server}]\nfallback_model: {provider: custom, model: b, base_url: '" + other.URL + "'}")
	u.env = append(u.env, "OPENAI_API_KEY=openai-key-2")
	u.run("-z", "go")
	equal(t, u.lastRequest().Model+" "+u.lastRequest().Header.Get("Authorization"), "same-server Bearer main-key-0001")
	equal(t, other.Requests()[0].Header.Get("Authorization"), "")
}

func TestAKeyPoolFromAuthJSON(t *testing.T) {
	u := newUser(t, llmtest.Reply{Status: 402}, shell("cat leak"), say("Ok."))
	u.write(filepath.Join(u.home, "config.yaml"), "model: {default: m, provider: relay}\nproviders: {relay: {base_url: '"+u.model.URL+"'}}")
	u.write(filepath.Join(u.home, "auth.json"), `{"credential_pool":{"custom:relay":[
		{"label":"second","priority":2,"source":"manual","access_token":"second-key-2"},
		{"priority":1,"source":"manual","access_token":"foreign-key-3","base_url":"https://elsewhere.example/v1"},
		{"priority":0,"source":"env:RELAY_KEY"}]}}`)
	u.env = append(u.env, "RELAY_KEY=first-key-1")
	u.write("leak", "second-key-2")
	contains(t, u.run("-z", "go").stderr, "switching to the key second")
	var keys string
	for _, request := range u.model.Requests() {
		keys += strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer")
	}
	equal(t, keys, " first-key-1 second-key-2 second-key-2")
	lacks(t, u.results()[0], "second-key")
}

func TestModelReasoningAndPersonalityStayWithTheSession(t *testing.T) {
	u, other := newUserOf(t, answerOK), otherServer(t, answerOK)
	u.configure("  aliases: {fast: small-1}\nproviders: {lab: {base_url: '" + other.URL + "'}}\nagent: {personalities: {terse: Say little.}}\n" +
		"quick_commands: {up: {type: exec, command: 'echo ${NOTHING}up $((1+1))'}, f: {type: alias, target: /model}}")
	contains(t, u.typed("/f FAST", "/reasoning high", "/personality Terse", "/up", "hi"), "Model: small-1", "up 2\n")
	u.run("-c", "-z", "more")
	equal(t, u.lastRequest().Model, "small-1")
	contains(t, string(u.lastRequest().Body), `"reasoning_effort":"high"`, "Say little.")
	u.run("-c", "-m", "qwen3:8b", "-z", "a flag wins")
	equal(t, u.lastRequest().Model, "qwen3:8b")
	u.typed("/model lab:big:70b", "hi", "/new", "/model fast --global")
	equal(t, other.Requests()[0].Model, "big:70b")
	u.run("-z", "a new session")
	equal(t, u.lastRequest().Model, "small-1")
	lacks(t, string(u.lastRequest().Body), "reasoning_effort", "Say little.")
	contains(t, u.exits(1, "-z", "/model deepseek:x").stderr, "DEEPSEEK_API_KEY")
}

func TestClaudesRequestsAreMarkedForCaching(t *testing.T) {
	for name, c := range map[string]struct {
		model, more, mark string
		marks             int
	}{
		"direct":     {"claude-x, provider: anthropic", "", `"cache_control":{"type":"ephemeral"}`, 4},
		"openrouter": {"anthropic/claude-x, provider: openrouter", "prompt_caching: {cache_ttl: 1h}", `"cache_control":{"type":"ephemeral","ttl":"1h"}`, 4},
		"off":        {"claude-x, provider: anthropic", "prompt_caching: {cache_ttl: false}", "cache_control", 0},
		"another":    {"gpt-x, provider: openrouter", "", "cache_control", 0},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, shell("echo 1"), shell("echo 2"), shell("echo 3"), llmtest.Reply{Status: 400, Text: "messages.4.content.0.cache_control: Extra inputs are not permitted"}, say("Ok."))
			u.write(filepath.Join(u.home, "config.yaml"), "model: {default: "+c.model+", api_key: k, base_url: '"+u.model.URL+"'}\n"+c.more)
			u.run("-z", "go")
			body := string(u.model.Requests()[3].Body)
			equal(t, strings.Count(body, c.mark), c.marks)
			_, afterOld, _ := strings.Cut(body, "echo 1")
			equal(t, strings.Count(afterOld, c.mark), max(0, c.marks-1))
			lacks(t, string(u.lastRequest().Body), "cache_control")
		})
	}
}

func costing(reply llmtest.Reply) llmtest.Reply {
	reply.Usage = turn.Usage{Input: 1000, CacheRead: 3000, Output: 100}
	return reply
}

func TestBudgetsStopAndNameTheirSetting(t *testing.T) {
	const price = "\npricing: {scripted: {input: 10, output: 100, cache_read: 1}}" // 2.3 cents a call
	for setting, c := range map[string]struct {
		config        string
		first, second int // calls made by the end of each of two sessions
	}{
		"budgets.session_tokens is 10000": {"budgets: {session_tokens: 10000}", 3, 6},
		"budgets.daily_tokens is 10000":   {"budgets: {daily_tokens: 10000, job_tokens: 1}", 3, 3},
		"budgets.session_usd is 0.04":     {"budgets: {session_usd: 0.04}" + price, 2, 4},
		"budgets.daily_usd is 0.04":       {"budgets: {daily_usd: 0.04}" + price, 2, 2},
		"price of scripted is unknown":    {"budgets: {daily_usd: 5}", 1, 1},
	} {
		t.Run(setting, func(t *testing.T) {
			u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
				return costing(shell(fmt.Sprint("echo ", len(request.Messages))))
			})
			u.configure(c.config + "\nfallback_providers: [{model: other}]")
			contains(t, u.exits(1, "-z", "go").stderr, setting)
			equal(t, len(u.model.Requests()), c.first)
			u.run("sessions", "delete", "go", "--yes")
			u.exits(1, "-z", "go")
			equal(t, len(u.model.Requests()), c.second)
		})
	}
}

func TestABudgetCoversSideCallsAndServersThatReportNothing(t *testing.T) {
	u := newUserOf(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Raw: `{"choices":[{"message":{"content":"Ok."},"finish_reason":"stop"}]}`}
	})
	u.typed("a", "b", "c", "d")
	u.configure("budgets: {session_tokens: 5000}\ncompression: {protect_first_n: 0}")
	contains(t, u.exits(1, "-c", "-z", "/compress here 1").stderr, "budgets.session_tokens")
	contains(t, u.run("-c", "-z", "/usage").stdout, "~", "unknown")
}

func TestPricesAndTheWindowComeFromTheReplyOrTheCatalogue(t *testing.T) {
	u := newUser(t, say("Unpriced."), costing(say("One.")), costing(say("Two.")),
		llmtest.Reply{Raw: `{"choices":[{"message":{"content":"Three."},"finish_reason":"stop"}],"usage":{"prompt_tokens":2000,"completion_tokens":5,"cost":0.5}}`})
	var asked atomic.Int32
	behind, _ := url.Parse(strings.TrimSuffix(u.model.URL, "/v1"))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			if asked.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable) // which must not be remembered as "no price"
				return
			}
			fmt.Fprint(w, `{"data":[{"id":"odd","pricing":[1]},{"id":"m","context_length":50000,"pricing":{"prompt":"0.00001","completion":"0.0001","input_cache_read":"0.000001"}}]}`)
			return
		}
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, r)
	}))
	defer front.Close()
	u.write(filepath.Join(u.home, "config.yaml"), "model: {default: m, base_url: '"+front.URL+"/v1'}")
	u.run("-z", "zero")
	u.run("sessions", "delete", "zero", "--yes")
	u.run("-z", "one")
	contains(t, u.run("-c", "-z", "two", "--json").stdout, `"cost_usd":0.023`)
	contains(t, u.run("-c", "-z", "/usage").stdout, "Window: 4100 of 50000 tokens (8%)", "tool schemas", "6000 (75%)", "$0.0460")
	u.run("-z", "three")
	equal(t, asked.Load(), 2)
	contains(t, u.run("insights").stdout, "$0.5460", "@cli", "conversation", "DAY")
	equal(t, u.sql(`SELECT group_concat(round(estimated_cost_usd, 3)) FROM sessions`), "0.046,0.5")

	u.write(filepath.Join(u.home, "config.yaml"), "")
	contains(t, u.run("prompt-size").stdout, "system prompt", "tool terminal", "total")
	equal(t, u.sql(`SELECT count(DISTINCT session_id) FROM go_session_state`), "2")
}

func keysSentTo(server *llmtest.Server) (keys string) {
	for _, request := range server.Requests() {
		keys += strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer")
	}
	return keys
}

func TestKeysOfEntriesWithNoAddressStayAtTheConfiguredServer(t *testing.T) {
	u, lab := newUserOf(t, answerOK), otherServer(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Status: 402} })
	u.configure("providers: {lab: {base_url: '" + lab.URL + "'}}\nfallback_providers: [{model: b, api_key: spare-key-1}]\n" +
		"auxiliary: {title_generation: {model: t, api_key: title-key-2}}")
	u.run("--provider", "lab", "-m", "big", "-z", "go")
	equal(t, keysSentTo(lab), "")
	contains(t, keysSentTo(u.model), "spare-key-1", "title-key-2")

	config := filepath.Join(u.home, "config.yaml")
	u.write(config, strings.Replace(u.read(config), "  default: scripted\n", "", 1))
	u.run("--provider", "lab", "-m", "big", "-z", "go")
	equal(t, keysSentTo(lab), "")
}

func TestAPoolStaysWithItsServer(t *testing.T) {
	broke := func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Status: 402} }
	u, other := newUserOf(t, broke), otherServer(t, broke)
	u.write(filepath.Join(u.home, "auth.json"), `{"credential_pool":{"custom":[{"access_token":"main-key-1"}],"deepseek":[{"access_token":"vendor-key-2"}]}}`)
	u.configure("fallback_providers: [{model: b, base_url: '" + other.URL + "'}]")
	u.exits(1, "-z", "go")
	equal(t, keysSentTo(u.model)+","+keysSentTo(other), " main-key-1,")

	u.write(filepath.Join(u.home, "config.yaml"), "model: {default: m, provider: deepseek, api_key: relay-key-3, base_url: '"+other.URL+"'}\nfallback_providers: [{model: b}]")
	u.exits(1, "-z", "go")
	equal(t, keysSentTo(other), " relay-key-3 relay-key-3")
}

func TestABudgetCountsRepliesThatBreakOff(t *testing.T) {
	u := newUserOf(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Raw: `data: {"choices":[{"delta":{"content":"` + strings.Repeat("word ", 4000) + `"}}]}` + "\n\n"}
	})
	u.configure("budgets: {session_tokens: 5000}")
	contains(t, u.exits(1, "-z", "go").stderr, "budgets.session_tokens")
	equal(t, len(u.model.Requests()), 1)
}

func TestAFallbackWithASmallerWindowGetsWhatFits(t *testing.T) {
	small := otherServer(t, forgetful(8192, 8192))
	u := newUser(t, say("1"), say("2"), say("3"), llmtest.Reply{Status: 503})
	u.configure("  context_length: 200000\nagent: {api_max_retries: 0}\nfallback_providers: [{model: s, context_length: 8192, base_url: '" + small.URL + "'}]")
	long := strings.Repeat(" and so on", 1500)
	u.typed("fact2 is kept"+long, "b"+long, "c"+long)
	u.run("-c", "-z", "the latest words")
	requests := small.Requests()
	for _, request := range requests {
		equal(t, served(request) <= 8192, true)
	}
	contains(t, string(requests[len(requests)-1].Body), "fact2 is kept", "the latest words")
}

func TestAFallbacksKeyStaysWithAConfiguredServerThatCannotBeUsed(t *testing.T) {
	u, chosen := newUserOf(t, answerOK), otherServer(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Status: 402} })
	u.configure("  api_key: ${UNSET}\nproviders: {lab: {base_url: '" + chosen.URL + "'}}\nfallback_providers: [{model: spare, api_key: spare-key-01}]")
	u.run("--provider", "lab", "-z", "go")
	equal(t, len(chosen.Requests()), 1)
	equal(t, u.lastRequest().Header.Get("Authorization"), "Bearer spare-key-01")
}
