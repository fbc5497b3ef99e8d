package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/realtest"
)

func official(t *testing.T, name string) string {
	realtest.Program(t, "node")
	return realtest.Installed(t, "node/node_modules/@modelcontextprotocol/"+name+"/dist/index.js")
}

func unrulyScript(t *testing.T) string {
	realtest.Program(t, "node")
	script, _ := filepath.Abs("testdata/mcp/unruly.cjs")
	return script
}

// unruly is an entry of mcp_servers.
func unruly(t *testing.T, name, more string) string {
	return fmt.Sprintf("  %s: {command: node, args: [%q], %s}\n", name, unrulyScript(t), more)
}

func pidIn(t *testing.T, text string) string {
	t.Helper()
	match := regexp.MustCompile(`pid (\d+) end`).FindStringSubmatch(text)
	if match == nil {
		t.Fatal("no pid in " + text)
	}
	return match[1]
}

func TestMCPFilesystemServerWithAFilter(t *testing.T) {
	u := newUserOf(t, dictated)
	u.write("a.txt", "the content")
	added := u.run("mcp", "add", "filesystem", "--include", "read_file", "--command", "node", "--args", official(t, "server-filesystem"), u.dir)
	contains(t, added.stdout, "filesystem: 1 tool, and", "mcp_filesystem_read_file")
	contains(t, u.run("mcp", "list").stdout, "filesystem", "read_file")
	u.run("config", "set", "mcp_servers.filesystem.tools", "{include: [read_file, raed_file], exclude: [read_file]}")

	contains(t, u.run("-z", `tool_describe {"name":"mcp-filesystem"}`).stderr, `has no tool "raed_file"`)
	contains(t, u.results()[0], "mcp_filesystem_read_file", `"path"`)
	lacks(t, u.results()[0], "write_file")
	contains(t, u.lastRequest().System, "mcp-filesystem")
	lacks(t, u.lastRequest().System+strings.Join(u.lastRequest().Tools, " "), "mcp_filesystem")

	u.run("-z", `tool_call {"name":"mcp_filesystem_read_file","arguments":{"path":"`+u.path("a.txt")+`"}}`)
	equal(t, u.results()[0], `{"result":"the content"}`)
	u.run("-z", `mcp_filesystem_write_file {"path":"`+u.path("a.txt")+`","content":"gone"}`)
	contains(t, u.results()[0], "does not exist")
	equal(t, u.read("a.txt"), "the content")
	contains(t, u.run("audit").stdout, "mcp_filesystem_read_file", "mcp_filesystem_write_file")

	for _, report := range []string{"doctor", "boundary"} {
		contains(t, strings.Join(strings.Fields(u.run(report).stdout), " "), "not on the profile's host")
	}
	u.run("mcp", "remove", "filesystem")
	contains(t, u.exits(1, "mcp", "test", "filesystem").stderr, "there is no MCP server")
}

func TestMCPTransportsResourcesAndPrompts(t *testing.T) {
	for transport, route := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			program := official(t, "server-everything")
			u := newUserOf(t, dictated)
			where := fmt.Sprintf("command: node, args: [%q]", program)
			if route != "" {
				port := fmt.Sprint(sparePort())
				server := exec.CommandContext(t.Context(), "node", program, transport)
				server.Env = append(os.Environ(), "PORT="+port)
				wait := u.start(server)
				t.Cleanup(func() { wait() })
				eventually(t, "the server listens", func() bool {
					connection, err := net.Dial("tcp", "127.0.0.1:"+port)
					return err == nil && connection.Close() == nil
				})
				where = "url: http://127.0.0.1:" + port + route
			}
			u.configure(fmt.Sprintf("mcp_servers:\n  plain: {%s}\n  all.of-it: {%[1]s, resources: true, tools: {prompts: true, exclude: get-*}}", where))
			lacks(t, u.run("mcp", "test", "plain").stdout, "list_resources", "get_prompt")
			use := u.peer("acp").thread(u.dir, "")
			contains(t, use(`mcp_all_of_it_echo {"message":"hello"}`), "Echo: hello")
			contains(t, use(`mcp_all_of_it_get_env {}`), "does not exist")
			contains(t, use(`mcp_all_of_it_list_resources {}`), "demo://")
			contains(t, use(`mcp_all_of_it_read_resource {"uri":"demo://resource/dynamic/text/1"}`), "Resource 1")
			contains(t, use(`mcp_all_of_it_get_prompt {"name":"args-prompt","arguments":{"city":"Lyon"}}`), "user: ")
			contains(t, use(`mcp_plain_get_tiny_image {}`), "bytes of image/png, not shown")
		})
	}
}

func TestMCPChildIsKeptApartRestartedAndEnded(t *testing.T) {
	u := newUserOf(t, dictated)
	u.env = append(u.env, "INHERITED_THING=1", "SSH_AUTH_SOCK=/nowhere", "XDG_CACHE_HOME=/tmp")
	u.write(u.home+"/.env", "FROM_DOTENV=1\nSOME_TOKEN=very-secret-value\n")
	u.configure("mcp_servers:\n" + unruly(t, "u", "env: {OWN: x}") + "  mute: {command: sleep, args: [600], connect_timeout: 1}\n  gone: {command: no-such-program}")
	hermes := u.peer("acp")
	use := hermes.thread(u.dir, "")
	variables := use(`mcp_u_env {}`)
	contains(t, variables, "OWN", "PATH", "XDG_CACHE_HOME")
	lacks(t, variables, "INHERITED_THING", "SSH_AUTH_SOCK", "FROM_DOTENV", "SOME_TOKEN", "LEASH")
	contains(t, use(`mcp_mute_x {}`), "connect_timeout")
	contains(t, use(`mcp_gone_x {}`), "no-such-program", "exited with 127")
	contains(t, use(`mcp_u_echo {"text":"[secret hidden by hermes]"}`), "refused")

	first := pidIn(t, use(`mcp_u_pid {}`))
	use(`mcp_u_grow {}`)
	eventually(t, "the new tool is known", func() bool { return strings.Contains(use(`mcp_u_grown {}`), "new tool") })
	crashed := use(`mcp_u_crash {}`)
	contains(t, crashed, "outcome is unknown", "out of luck")
	lacks(t, crashed, "hunter2")
	second := pidIn(t, use(`mcp_u_pid {}`))
	if first == second {
		t.Error("the server was not restarted")
	}

	u.configure("mcp_servers:\n" + unruly(t, "added", ""))
	contains(t, use("/reload-mcp"), "added: 6 tools")
	awaitEnd(t, second)
	contains(t, use(`mcp_u_pid {}`), "does not exist")
	third := pidIn(t, use(`mcp_added_pid {}`))
	hermes.leave()
	awaitEnd(t, third)
}

func TestMCPServerThatFreezesIsReplaced(t *testing.T) {
	u := newUserOf(t, dictated)
	u.configure("mcp_servers:\n" + unruly(t, "u", "timeout: 1"))
	use := u.peer("acp").thread(u.dir, "")
	contains(t, use(`mcp_u_freeze {}`), "did not answer within 1s")
	eventually(t, "another answers", func() bool { return strings.Contains(use(`mcp_u_pid {}`), " end") })
}

func TestMCPInTheGateway(t *testing.T) {
	servers := "mcp_servers:\n" + unruly(t, "memory", "") // also a toolset that members have
	b := newBot(t, servers, "TELEGRAM_ALLOW_ALL_USERS=true")
	use := func(who, tool, wanted string) string {
		t.Helper()
		b.tell(who, "use "+tool+" {}")
		return b.hears(who, "Result", wanted).Text
	}
	first := pidIn(t, use(owner, "mcp_memory_pid", "pid"))
	use(guest, "mcp_memory_pid", "does not exist")
	b.configure(servers + "team: {member_toolsets: [mcp-memory]}")
	equal(t, pidIn(t, use(guest, "mcp_memory_pid", " end")), first)

	b.configure("mcp_servers:\n" + unruly(t, "memory", "env: {A: b}"))
	second := pidIn(t, use(owner, "mcp_memory_pid", "pid"))
	use(guest, "mcp_memory_pid", "does not exist")
	awaitEnd(t, first)
	b.stop(syscall.SIGKILL)
	awaitEnd(t, second)
}

func TestTheEditorsMCPServersStayWithinTheProfile(t *testing.T) {
	u := newUserOf(t, dictated)
	editor := u.peer("acp")
	server := fmt.Sprintf(`{"name":"My Server","command":"node","args":[%q],"env":[{"name":"API_TOKEN","value":"very-secret-value"}]}`, unrulyScript(t))
	use := editor.thread(u.dir, server)
	contains(t, use(`mcp_My_Server_env {}`), "API_TOKEN")
	contains(t, use("/reload-mcp"), "My Server: 6 tools")
	use("is it very-secret-value?")
	lacks(t, string(u.lastRequest().Body), "very-secret-value")

	limits := "agent: {workdir: " + u.dir + "}\n"
	u.configure(limits)
	contains(t, editor.thread(u.dir, server)(`mcp_My_Server_pid {}`), "is left out", "does not exist")
	u.configure(limits + "platform_toolsets: {acp: [hermes-acp, mcp-my-server]}")
	pidIn(t, editor.thread(u.dir, server)(`mcp_My_Server_pid {}`))
	u.configure("mcp_servers:\n" + unruly(t, "my_server", "enabled: false"))
	contains(t, editor.thread(u.dir, server)(`mcp_My_Server_pid {}`), "has its own of that name", "does not exist")
}

// The suite's sse-retry is left out, as it judges by the clock. So are metadata-var2 and var3, whose
// server names another issuer than its own address, which a client must refuse.
func TestMCPConformance(t *testing.T) {
	for _, scenario := range strings.Fields(`initialize tools_call auth/metadata-default auth/metadata-var1
		auth/scope-from-www-authenticate auth/scope-from-scopes-supported auth/scope-omitted-when-undefined auth/scope-step-up auth/scope-retry-limit
		auth/token-endpoint-auth-basic auth/token-endpoint-auth-post auth/token-endpoint-auth-none auth/resource-mismatch auth/pre-registration
		auth/2025-03-26-oauth-metadata-backcompat auth/2025-03-26-oauth-endpoint-fallback`) {
		t.Run(scenario, func(t *testing.T) {
			suite := official(t, "conformance")
			u := newUserOf(t, dictated)
			client, _ := filepath.Abs("testdata/mcp/conform.mjs")
			u.program, u.env = "node", append(u.env, "PROGRAM="+binary)
			got := u.run(suite, "client", "--scenario", scenario, "--timeout", "100000", "--command", "node "+client)
			contains(t, got.stdout+got.stderr, "OVERALL: PASSED")
		})
	}
}

func TestMCPServeBridgesConversations(t *testing.T) {
	b := newBot(t, "")
	b.tell(owner, "say before")
	b.hears(owner, "before")
	client := b.peer("mcp", "serve")
	client.ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	fmt.Fprintln(client.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	use := func(name, arguments string) string {
		return strings.ReplaceAll(client.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{%s}}`, name, arguments)), `\"`, `"`)
	}
	key := regexp.MustCompile(`"session_key":"[^"]+"`).FindString(use("conversations_list", `"platform":"telegram"`))
	contains(t, use("conversation_get", key), `"chat_type":"dm"`)
	contains(t, use("messages_read", key+`,"limit":1`), `"content":"before"`, `"count":1`)
	contains(t, use("attachments_fetch", key+`,"message_id":"2"`), `"count":0`)
	contains(t, use("messages_read", `"session_key":"none"`), "there is no conversation")
	contains(t, use("events_poll", ""), `"events":[]`)
	contains(t, use("events_wait", `"timeout_ms":1`), "timeout")
	b.tell(owner, "say after")
	contains(t, use("events_wait", key+`,"timeout_ms":100000`), `"content":"say after"`)
	contains(t, use("channels_list", ""), "telegram:"+owner)
	contains(t, use("messages_send", `"target":"telegram:`+owner+`","message":"from outside"`), `"success":true`)
	b.hears(owner, "from outside")
}
