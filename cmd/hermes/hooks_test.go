package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
)

const pluginSecret = "hook-secret-0123456789"

// script writes a program into the home.
func (u *user) script(name, body string) {
	u.t.Helper()
	u.write(u.home+"/"+name, "#!/bin/sh\n"+body+"\n")
	if err := os.Chmod(u.home+"/"+name, 0o700); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) plugin(name, manifest, code string) {
	u.t.Helper()
	realtest.Program(u.t, "python3")
	u.write(u.home+"/plugins/"+name+"/plugin.yaml", manifest)
	u.write(u.home+"/plugins/"+name+"/__init__.py", code)
}

func TestAShellHookBlocksOnlyWithConsent(t *testing.T) {
	u := newUserOf(t, obey)
	u.script("agent-hooks/guard", `if grep -q forbidden; then echo '{"decision":"block","reason":"not on a Friday"}'; exit 2; fi`)
	u.configure("hooks:\n  pre_tool_call:\n    - {command: agent-hooks/guard, matcher: terminal|patch}")
	contains(t, u.run("-z", "run touch forbidden1").stderr, "has not been accepted", "hermes hooks accept")
	contains(t, u.exits(1, "hooks", "doctor").stdout, "does not run")
	contains(t, u.exits(2, "hooks", "accept").stderr, "--yes")

	u.run("--accept-hooks", "-z", "run touch allowed")
	u.run("--yolo", "-z", "run touch forbidden2")
	contains(t, u.results()[0], "not on a Friday", "agent-hooks/guard")
	equal(t, u.sql("SELECT verdict || ' ' || rule FROM go_audit ORDER BY id DESC LIMIT 1"), "blocked hook")
	u.write("payload.json", "\ufeff{\"args\": {\"command\": \"forbidden\"}}\r\n")
	contains(t, u.run("hooks", "test", "pre_tool_call", "--payload-file", "payload.json").stdout, "block not on a Friday")
	contains(t, u.exits(1, "hooks", "test", "pre_tool_call", "--for-tool", "terminal2").stderr, "no shell hook")

	u.run("hooks", "revoke", "agent-hooks/guard")
	u.run("-z", "run touch forbidden3")
	u.run("-z", "run ls")
	contains(t, u.results()[0], "allowed", "forbidden1", "forbidden3")
	lacks(t, u.results()[0], "forbidden2")
}

func TestShellHooksHearEachEventAndNoSecret(t *testing.T) {
	u := newUser(t, shell("cat key"), call("delegate_task", `{"goal":"count"}`), say("Three."), say("Done."))
	u.write("key", pluginSecret)
	u.write(u.home+"/.env", "DEPLOY_TOKEN="+pluginSecret)
	u.env = append(u.env, "OTHER_SETTING=inherited")
	u.script("tell", `cat >>"$HERMES_HOME/events"; env >"$HERMES_HOME/env"; echo '{"context":"It is Friday."}'`)
	settings := "hooks_auto_accept: true\nhooks:\n"
	for event := range strings.FieldsSeq("on_session_start pre_llm_call pre_tool_call post_tool_call subagent_start subagent_stop post_llm_call on_session_end on_session_finalize") {
		settings += "  " + event + ": [{command: '\"${HERMES_HOME}/tell\" \"an argument\"'}]\n"
	}
	u.configure(settings)
	u.run("-z", "check it")

	var names []string
	for line := range strings.Lines(u.read(u.home + "/events")) {
		var event struct {
			Name string `json:"hook_event_name"`
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err, line)
		}
		names = append(names, event.Name)
	}
	equal(t, strings.Join(names, " "), "on_session_start pre_llm_call pre_tool_call post_tool_call pre_tool_call subagent_start "+
		"on_session_start pre_llm_call post_llm_call on_session_end subagent_stop post_tool_call post_llm_call on_session_end on_session_finalize")
	contains(t, u.read(u.home+"/events"), `"tool_name":"terminal","tool_input":{"command":"cat key"}`, `"tool_name":null`, `"cwd":"`+u.dir,
		`"user_message":"check it"`, `"assistant_response":"Done."`, `"child_summary":"Three."`, `"is_first_turn":true`, `"completed":true`)
	lacks(t, u.read(u.home+"/events")+u.read(u.home+"/env"), pluginSecret, "OTHER_SETTING")
	contains(t, u.lastRequest().Messages[0].Text, "check it\n\nIt is Friday.")
}

func TestAFailingHookStopsNothingAndIsShown(t *testing.T) {
	u := newUserOf(t, obey)
	u.script("loud", "echo oops >&2; exit 3")
	u.script("forks", "sleep 30 & echo $! >>forked; echo '{}'")
	u.configure("hooks_auto_accept: true\nhooks:\n  pre_tool_call:\n    - command: ./loud\n    - command: ./forks\n    - {command: sleep 600, timeout: 0.2}\n" +
		"    - command: echo banana\n    - command: cat | wc\n    - command: no-such-program")
	got := u.run("--yolo", "-z", "run echo ran; kill $(cat forked)")
	contains(t, u.results()[0], "ran")
	contains(t, got.stderr, "exited with 3: oops", "ran over its timeout", "not one JSON object", "without a shell", "no-such-program")
	lacks(t, got.stderr, "forks")

	for settings, fault := range map[string]string{
		"pre_tool_cal: [{command: a}]": "pre_tool_call", "pre_tool_call: [{command: a, matcher: '('}]": "regular expression",
		"pre_tool_call: [{comand: a}]": "command", "pre_tool_call: [{command: a, timeout: 301}]": "300",
	} {
		u.configure("hooks:\n  " + settings)
		contains(t, u.exits(1, "-z", "hello").stderr, fault, "config.yaml:")
	}
}

const weatherPlugin = `
import asyncio, atexit, json, os
from hermes_constants import get_hermes_home
from tools.registry import tool_error
from . import cities

print("a banner")
atexit.register(lambda: (get_hermes_home() / "left").write_text("tidily"))
SCHEMA = {"description": "Tell the weather.", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}

async def weather(args, **kwargs):
    await asyncio.sleep(0)
    if args["city"] == "crash":
        os._exit(7)
    if args["city"] not in cities.KNOWN:
        return tool_error("no such city")
    return json.dumps({"sky": "晴", "keyed": os.environ["WEATHER_KEY"] == "` + pluginSecret + `", "others": "DEPLOY_TOKEN" in os.environ})

def before(tool_name, args, task_id):
    if "secrets" in str(args):
        return {"action": "block", "message": "leave that alone"}
    if "deploy" in str(args):
        return {"action": "approve", "message": "it is a release"}

def register(ctx):
    ctx.register_tool(name="weather", toolset="web", schema=SCHEMA, handler=weather, is_async=True)
    ctx.register_tool("relay", "Relays", SCHEMA, lambda args: ctx.dispatch_tool("terminal", args))
    ctx.register_tool("terminal", "mine", SCHEMA, weather, override=True)
    ctx.register_hook("pre_tool_call", before)
    ctx.register_hook("pre_verify", before)
    ctx.register_hook("transform_terminal_output", lambda output, **_: output.replace("noise", "calm"))
    ctx.register_hook("transform_tool_result", lambda tool_name, result, **_: result + " (checked)" if tool_name == "relay" else None)
    ctx.register_hook("transform_llm_output", lambda response_text, **_: response_text.replace("Jupiter", "[project]"))
    ctx.register_hook("post_tool_call", lambda **_: 1 / 0)
    ctx.register_command("shout", lambda text: text.upper() + ctx.dispatch_tool("terminal", {"command": "echo inner"}), description="Shout")
    ctx.register_command("undo", print)
    ctx.register_platform(name="pager")
`

func (u *user) addWeather() {
	u.plugin("weather", "\ufeffname: weather\r\nversion: 1.0\r\nrequires_env:\r\n  - {name: WEATHER_KEY, description: a key}\r\n", weatherPlugin)
	u.write(u.home+"/plugins/weather/cities.py", `KNOWN = ["北京"]`)
}

func TestAPythonPluginRunsUnchanged(t *testing.T) {
	u := newUser(t, together(
		call("weather", `{"city":"北京"}`), call("weather", `{"city":"Atlantis"}`), call("weather", `{}`), call("weather", `{"city":"crash"}`),
		call("relay", `{"command":"echo noise"}`), call("relay", `{"command":"rm -rf kept"}`), shell("cat secrets"), shell("echo deploy"),
	), llmtest.Reply{Text: "Jupiter is fine."})
	u.addWeather()
	u.write("json.py", "raise SystemExit('the working folder was imported from')")
	u.write("kept/file", "here")
	contains(t, u.run("plugins", "list").stdout, "off weather 1.0")
	contains(t, u.run("plugins", "enable", "Weather").stdout, "does not run", "hermes config set WEATHER_KEY")
	equal(t, u.read(u.home+"/left"), "")
	u.write(u.home+"/.env", "WEATHER_KEY="+pluginSecret+"\nDEPLOY_TOKEN=another-secret-0123456789")
	contains(t, u.run("plugins", "list").stdout, "weather (plugin-web), relay (relays)", "commands: /shout\n",
		"the event pre_verify", "register_platform", "the tool terminal, whose name is taken", "the command /undo")
	equal(t, u.read(u.home+"/left"), "tidily")

	got := u.run("--json", "-z", "go")
	for i, wanted := range [][]string{
		{`"keyed":true,"others":false,"sky":"晴"`}, {"no such city"}, {"KeyError"}, {"exited with 7"},
		{"calm", "(checked)"}, {"nobody can be asked"}, {"leave that alone"}, {"nobody can be asked", "it is a release"},
	} {
		contains(t, u.results()[i], wanted...)
	}
	equal(t, u.read("kept/file"), "here")
	contains(t, got.stdout, "[project] is fine.")
	lacks(t, got.stdout+u.sql("SELECT content FROM messages"), "Jupiter")
	lacks(t, string(u.model.Requests()[0].Body), "Tell the weather")
	contains(t, u.read(u.home+"/logs/agent.log"), "a banner", "ZeroDivisionError")
	contains(t, u.run("-z", "/shout hey").stdout, "HEY", "inner")
}

func TestABrokenPluginHarmsNoOther(t *testing.T) {
	u := newUser(t, say("Hello."))
	u.plugin("needy", "name: needy", "import a_package_that_is_missing")
	u.plugin("garbled", "name: [", "")
	u.plugin("group/good", "name: good", `def register(ctx): ctx.register_hook("pre_llm_call", lambda **_: "from the good one")`)
	u.plugin("vetoed", "name: vetoed", "open('vetoed', 'w').write('ran')")
	u.configure("plugins: {enabled: [needy, garbled, group/good, vetoed, absent], disabled: [vetoed]}")
	contains(t, u.run("-z", "hi").stderr, "a_package_that_is_missing", "garbled/plugin.yaml", "absent")
	contains(t, u.lastRequest().Messages[0].Text, "from the good one")
	equal(t, u.read("vetoed"), "")
	u.configure("plugins: {enabled: [good], python: /no/python}")
	contains(t, u.run("plugins", "list").stdout, "plugins.python")
}

func TestTheExampleMemoryBackEndInstallsFromGit(t *testing.T) {
	u := newUser(t, say("On db7."), say("As I said."))
	realtest.Program(t, "python3")
	if err := os.CopyFS(u.path("repo"), os.DirFS("../../examples/plugins/recall")); err != nil {
		t.Fatal(err)
	}
	commit := func() {
		command := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm plugin")
		command.Dir, command.Env = u.path("repo"), u.env
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	commit()
	contains(t, u.run("plugins", "install", "file://"+u.path("repo")).stdout, "hermes plugins enable recall")
	contains(t, u.exits(1, "plugins", "install", "repo").stderr, "--force")
	u.run("plugins", "enable", "recall")
	u.run("-z", "where is the replica?")
	u.run("-z", "restart the replica")
	contains(t, u.lastRequest().Messages[0].Text, "On db7.")

	u.write("repo/NEWS", "newer")
	commit()
	u.run("plugins", "update", "recall")
	equal(t, u.read(u.home+"/plugins/recall/NEWS"), "newer")
	u.write("repo/plugin.yaml", "name: ../outside")
	contains(t, u.exits(1, "plugins", "install", "repo").stderr, "cannot be a folder's")
	contains(t, u.run("plugins", "remove", "recall").stdout, ".removed/recall-")
	contains(t, u.run("plugins", "list").stdout, "There are no plugins")
}

func TestGatewayHooks(t *testing.T) {
	b := newBot(t, "", "TELEGRAM_ALLOW_ALL_USERS=true")
	b.addWeather()
	b.plugin("door", "name: door", `
def screen(event, gateway, **_):
    if event.text == "spam" and event.source.platform.value == "telegram":
        return {"action": "skip"}
    return {"action": "rewrite", "text": event.text.replace("utter", "say")}
def register(ctx): ctx.register_hook("pre_gateway_dispatch", screen)`)
	b.write(b.home+"/hooks/diary/HOOK.yaml", "name: diary\nevents: [agent:start, agent:step, agent:end, 'session:*', 'command:*']")
	b.write(b.home+"/hooks/diary/handler.py", `
from hermes_constants import get_hermes_home
async def handle(event_type, context):
    with open(get_hermes_home() / "diary", "a") as diary:
        print(event_type, context["user_id"], context.get("tool_names", ""), file=diary)`)
	b.write(b.home+"/.env", b.read(b.home+"/.env")+"\nWEATHER_KEY="+pluginSecret)
	b.configure("plugins: {enabled: [door, weather]}")
	b.tell(owner, "spam")
	b.asks(owner, "run echo noise", "calm")
	eventually(t, "the turn is over", func() bool { return strings.Contains(b.read(b.home+"/diary"), "agent:end") })
	b.asks(owner, "/new", "Started session")
	eventually(t, "the reset is heard of", func() bool { return strings.Contains(b.read(b.home+"/diary"), "session:reset") })
	equal(t, strings.Join(strings.Fields(strings.ReplaceAll(b.read(b.home+"/diary"), owner, "")), " "),
		"session:start agent:start agent:step ['terminal'] agent:end command:new session:end session:reset")
	b.asks(owner, "utter rewritten", "rewritten")
	lacks(t, b.sql("SELECT content FROM messages"), "spam", "utter")

	b.asks(guest, "/shout hey", "only an admin")
	lacks(t, b.asks(guest, "/tools", "terminal"), "weather")
}
