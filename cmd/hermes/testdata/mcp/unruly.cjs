// An MCP server with bad manners: it prints a banner, and outlives its input and SIGTERM.
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const tools = {
  pid: () => `pid ${process.pid} end`,
  env: () => Object.keys(process.env).join(" "),
  echo: (args) => args.text,
  crash() { console.error("out of luck, token=hunter2"); process.exit(3); },
  grow() { tools.grown = () => "new tool"; send({ method: "notifications/tools/list_changed" }); return "grew"; },
  freeze() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120000); },
};
console.log("Welcome!");
process.on("SIGTERM", () => {});
setTimeout(process.exit, 120000);
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { protocolVersion: "2024-11-05", capabilities: { tools: { listChanged: true } }, serverInfo: { name: "unruly", version: "1" } } });
  else if (method === "tools/list") send({ id, result: { tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) } });
  else if (method === "tools/call") send({ id, result: { content: [{ type: "text", text: tools[params.name](params.arguments) }] } });
  else if (id !== undefined) send({ id, result: {} });
});
