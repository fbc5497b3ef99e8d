// Drives the API with the official client. It reads OPENAI_BASE_URL and OPENAI_API_KEY.
const assert = require("node:assert/strict");
const { OpenAI } = require("openai");

const client = new OpenAI();
const picture = "data:image/png;base64,iVBORw0KGgo=";
const user = (content) => ({ role: "user", content });

async function all(stream) {
  const events = [];
  for await (const event of await stream) events.push(event);
  return events;
}

async function main() {
  const model = (await client.models.list()).data[0].id;
  assert.equal(model, "hermes-agent");
  await assert.rejects(new OpenAI({ apiKey: "wrong" }).models.list(), { status: 401, code: "invalid_api_key" });

  const chat = client.chat.completions;
  const messages = [user("run export WORD=node")];
  const first = await chat.create({ model, messages });
  assert.equal(first.usage.total_tokens, 2 * 17);

  messages.push(first.choices[0].message, user("run echo $WORD-$((6*7))"));
  const chunks = await all(chat.create({ model, messages, stream: true }));
  const text = chunks.map((chunk) => chunk.choices[0].delta.content ?? "").join("");
  assert.match(text, /node-42/);
  assert.deepEqual(chunks.filter((chunk) => chunk.tool).map((chunk) => chunk.status), ["running", "completed"]);

  messages.push({ role: "assistant", content: text }, user("run mkdir -p a/b; rm -rf a; echo $WORD-gone"));
  const question = await chat.stream({ model, messages }).finalMessage();
  messages.push(question, user(question.content.match(/approve [0-9a-f]+/)[0]));
  const done = await chat.stream({ model, messages, stream_options: { include_usage: true } }).finalChatCompletion();
  assert.match(done.choices[0].message.content, /node-gone/);
  assert.equal(done.usage.completion_tokens, 2 * 3);

  const seen = await chat.create({ model, messages: [user([{ type: "text", text: "see" }, { type: "image_url", image_url: { url: picture } }])] });
  assert.equal(seen.choices[0].message.content, picture);
  await assert.rejects(chat.create({ model, messages: [user("run echo once >> node.txt # then fail")] }), { status: 502 });
  await assert.rejects(all(chat.create({ model, messages: [user("run true # then fail")], stream: true })), /the model gave up/);

  const made = await client.responses.create({ model, input: "run export WORD=response", conversation: "node" });
  assert.deepEqual(made.output.map((item) => item.type), ["function_call", "function_call_output", "message"]);
  const stream = client.responses.stream({ model, input: "run echo $WORD-$((6*7))", conversation: { id: "node" } });
  const deltas = (await all(stream)).filter((event) => event.type === "response.output_text.delta");
  const second = await stream.finalResponse();
  assert.match(deltas.map((event) => event.delta).join(""), /response-42/);
  assert.match((await client.responses.retrieve(second.id)).output_text, /response-42/);
  await client.responses.delete(second.id);
  await assert.rejects(client.responses.retrieve(second.id), { status: 404 });
  console.log("all done");
}

main();
