// Plays an editor with the official client: node editor.mjs SDK_FOLDER PROGRAM PROJECT.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";

const [sdk, program, cwd] = process.argv.slice(2);
const acp = await import(createRequire(sdk + "/").resolve("@agentclientprotocol/sdk"));

let updates = [], watch = () => {}, decide;
const of = (kind) => updates.filter((update) => update.sessionUpdate === kind);
const said = (kind = "agent_message_chunk") => of(kind).map((update) => update.content.text ?? "").join("");
const until = (wanted) => new Promise((resolve) => (watch = () => updates.some(wanted) && resolve())());

async function editor(work) {
  const child = spawn(program, [], { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
  await acp.client({ name: "test" })
    .onNotification("session/update", ({ params }) => { updates.push(params.update); watch(); })
    .onRequest("session/request_permission", ({ params }) => decide(params))
    .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      const hello = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
      assert.equal(hello.agentCapabilities.loadSession, true);
      await work(agent);
    });
  child.stdin.end();
  assert.equal(child.exitCode ?? (await once(child, "exit"))[0], 0);
}

let sessionId;
async function prompt(agent, text, ...more) {
  updates = [];
  const response = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] });
  if (response.stopReason === "end_turn") await until((update) => update.sessionUpdate === "usage_update");
  return response;
}

await editor(async (agent) => {
  const session = await agent.request("session/new", { cwd, mcpServers: [] });
  sessionId = session.sessionId;
  await until((update) => update.availableCommands?.some((command) => command.name === "undo"));
  assert.deepEqual(session.configOptions.map((option) => option.currentValue), ["default", "scripted"]);

  mkdirSync(cwd + "/old");
  for (const optionId of ["deny", "allow_once"]) {
    decide = ({ toolCall, options }) => {
      assert.match(toolCall.title, /rm -r old/);
      assert.deepEqual(options.map((option) => option.optionId), ["allow_once", "allow_session", "allow_always", "deny"]);
      return { outcome: { outcome: "selected", optionId } };
    };
    assert.equal((await prompt(agent, 'terminal {"command":"rm -r old"}')).stopReason, "end_turn");
    assert.equal(existsSync(cwd + "/old"), optionId === "deny");
    assert.equal(of("tool_call_update").at(-1).status, optionId === "deny" ? "failed" : "completed");
    assert.match(said(), /^Done\./);
    assert.equal(said("agent_thought_chunk"), "Thinking.");
  }
  assert.equal(of("usage_update")[0].size, 200000);

  writeFileSync(cwd + "/a.txt", "one\n");
  await prompt(agent, 'patch {"path":"a.txt","old_string":"one","new_string":"two"}');
  assert.deepEqual(of("tool_call_update")[0].content, [{ type: "diff", path: cwd + "/a.txt", oldText: "one\n", newText: "two\n" }]);
  await prompt(agent, 'todo {"todos":[{"content":"look","status":"in_progress"},{"content":"no","status":"cancelled"}]}');
  assert.deepEqual(of("plan")[0].entries, [{ content: "look", priority: "medium", status: "in_progress" }]);

  const running = prompt(agent, 'terminal {"command":"echo started; sleep 600"}');
  await until((update) => update.content?.[0]?.content.text.includes("started"));
  await agent.notify("session/cancel", { sessionId });
  assert.equal((await running).stopReason, "cancelled");

  decide = async () => {
    await agent.notify("session/cancel", { sessionId });
    return { outcome: { outcome: "cancelled" } };
  };
  mkdirSync(cwd + "/old");
  assert.equal((await prompt(agent, 'terminal {"command":"rm -r old"}')).stopReason, "cancelled");
  assert.ok(existsSync(cwd + "/old"));
  await agent.request("session/set_mode", { sessionId, modeId: "yolo" });
  await prompt(agent, 'terminal {"command":"rm -r old"}');
  assert.ok(!existsSync(cwd + "/old"));
  await prompt(agent, "/yolo");
  assert.equal(of("current_mode_update")[0].currentModeId, "default");

  const changed = await agent.request("session/set_config_option", { sessionId, configId: "model", value: "quick" });
  assert.equal(changed.configOptions[1].currentValue, "quick");
  await assert.rejects(agent.request("session/set_config_option", { sessionId, configId: "model", value: "x --global" }), /not among/);
});

await editor(async (agent) => {
  assert.deepEqual((await agent.request("session/list", { cwd })).sessions.map((session) => session.sessionId), [sessionId]);
  assert.deepEqual((await agent.request("session/list", { cwd: "/elsewhere" })).sessions, []);
  await assert.rejects(agent.request("session/load", { sessionId: "none", cwd, mcpServers: [] }), /no such session/);
  updates = [];
  await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  await until((update) => update.availableCommands);
  assert.equal(of("user_message_chunk").length, 7);
  assert.equal(of("tool_call")[0].title, "terminal: rm -r old");
  assert.deepEqual(of("tool_call_update").slice(0, 2).map((update) => update.status), ["failed", "completed"]);
  updates = [];
  await agent.request("session/resume", { sessionId, cwd });
  await until((update) => update.availableCommands);
  assert.equal(updates.length, 1);
  await prompt(agent, "compare ",
    { type: "resource_link", name: "a b", uri: "file:///src/a%20b.go" },
    { type: "resource", resource: { uri: "file:///src/c.go", text: "see @file:a.txt" } },
    { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" });
});
console.log("all done");
