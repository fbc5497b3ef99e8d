// The client that the conformance suite runs. It uses hermes as a person would, and is their browser.
import { spawn } from "node:child_process";
import { once } from "node:events";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

async function hermes(...args) {
  const child = spawn(process.env.PROGRAM, args);
  if (args[1] !== "login") child.stdin.end();
  child.stderr.on("data", async (text) => {
    process.stderr.write(text);
    const address = /^ {2}(http\S+)$/m.exec(text)?.[1];
    if (!address) return;
    const back = (await fetch(address, { redirect: "manual" })).headers.get("location");
    if (scenario.includes("metadata")) child.stdin.write(back + "\n"); // as over SSH
    else await fetch(back).catch(() => {});
  });
  const [code] = await once(child, "close");
  if (code) process.exit(code);
}

const oauth = scenario.startsWith("auth/");
await hermes("mcp", "add", "s", "--url", process.argv.at(-1), ...(oauth ? ["--auth", "oauth"] : []));
for (const key of ["client_id", "client_secret"]) {
  if (context[key]) await hermes("config", "set", "mcp_servers.s.oauth." + key, context[key]);
}
if (oauth) await hermes("mcp", "login", "s");
const tool = scenario === "tools_call" ? 'add_numbers {"a":1,"b":2}' : "test_tool {}";
await hermes("-z", "mcp_s_" + tool);
if (scenario === "auth/scope-step-up") {
  await hermes("mcp", "login", "s");
  await hermes("-z", "mcp_s_" + tool);
}
