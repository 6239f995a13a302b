// Calls, lists and the connection, against the real daemon.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import * as swb from "swb";
import { World } from "./world.js";

test("tools, resources and prompts", async (t) => {
  const client = (await World.start(t)).client();
  assert.equal((await client.call("fx.add", { a: 18, b: 24 })).text, "42");
  assert.ok((await client.tools.list()).tools.some(({ name }) => name === "echo"));
  assert.equal((await client.tools.get("fx.add")).description, "Adds two integers.");
  assert.equal((await client.resources.list()).resources[0]?.uri, "note://0");
  assert.equal((await client.resources.read("fx", "note://1")).text, "the text of note://1");
  assert.equal((await client.prompts.list()).prompts.length, 5);
  const { messages } = await client.prompts.get("fx.p0", { topic: "eggs" });
  assert.deepEqual(messages[0]?.content, { type: "text", text: "Tell me of eggs" });
});

test("each failure has its class", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  await assert.rejects(client.call("fx.ad"), swb.UnknownNameError);
  await assert.rejects(client.call("fx.add", { a: [] }), swb.InvalidArgumentsError);
  await assert.rejects(client.call("fx.fail"), swb.ToolError);
  await assert.rejects(client.call("fx.refuse"), swb.ServerError);
  await assert.rejects(client.call("fx.crash"), swb.OutcomeUnknownError);
  await assert.rejects(world.client({ servers: { bad: {} } }).tools.list(), swb.ConfigError);
  await assert.rejects(world.client({ binary: world.path("absent") }).tools.list(), {
    kind: "unreachable",
    message: /Cannot run .*absent/,
  });
  await client.close();
  await assert.rejects(client.tools.list(), swb.CancelledError);
});

test("big integers are kept both ways, and half a surrogate pair is replaced", async (t) => {
  const client = (await World.start(t)).client();
  const { text } = await client.call("fx.add", { a: 1234567890123456789n, b: 1 });
  assert.equal(text, "1234567890123456790");
  const members = '"result":{"content":[],"structuredContent":{"id":1234567890123456789}}';
  const { structuredContent } = await client.call("fx.raw", { members });
  assert.deepEqual(structuredContent, { id: 1234567890123456789n });
  assert.equal((await client.call("fx.echo", { value: "a🥚".slice(0, 2) })).text, "a\ufffd");
});

test("a result of 50 MB arrives, and a request that is too large fails alone", async (t) => {
  const client = (await World.start(t)).client();
  assert.equal((await client.call("fx.huge", { size: 50_000_000 })).text.length, 50_000_000);
  await assert.rejects(client.call("fx.echo", { value: "x".repeat(2 ** 26) }), swb.LimitError);
  assert.equal((await client.call("fx.counter")).text, "1");
});

test("a request over the config's own limit fails alone", { timeout: 60_000 }, async (t) => {
  const client = (await World.start(t, { limits: { messageBytes: 100_000 } })).client();
  const large = client.call("fx.echo", { value: "x".repeat(200_000) });
  const small = client.call("fx.echo", { value: "small" });
  await assert.rejects(large, swb.LimitError);
  assert.equal((await small).text, "small");
});

test("more requests than the daemon takes at once each get their own answer", async (t) => {
  const client = (await World.start(t, { limits: { requestsInFlight: 16 } })).client();
  const values = Array.from({ length: 500 }, (_, index) => String(index));
  const echo = async (value: string): Promise<string> =>
    (await client.call("fx.echo", { value })).text;
  assert.deepEqual(await Promise.all(values.map(echo)), values);
});

test("a signal cancels the call at its server, even with the connection full", async (t) => {
  const world = await World.start(t, { limits: { requestsInFlight: 1 } });
  const client = world.client();
  const abort = new AbortController();
  const hanging = client.call("fx.hang", {}, { signal: abort.signal });
  const next = client.call("fx.counter");
  await world.waitFor("hang");
  abort.abort();
  await assert.rejects(hanging, swb.CancelledError);
  await world.waitFor("cancelled");
  assert.equal((await next).text, "1");
});

test("sessions keep their state apart until they are closed", async (t) => {
  const client = (await World.start(t)).client();
  const count = async (session: string): Promise<string> =>
    (await client.call("fx.counter", {}, { session })).text;
  assert.deepEqual([await count("a"), await count("a"), await count("b")], ["1", "2", "1"]);
  await client.sessions.close("a");
  assert.equal((await client.sessions.list()).length, 1);
  assert.equal(await count("a"), "1");
});

test("a client's own servers run in its folder, and are back after a restart", async (t) => {
  const world = await World.start(t);
  const cwd = world.path("app");
  mkdirSync(cwd);
  const own = { transport: "stdio", ...world.fixture("server.py") };
  const client = world.client({ cwd, servers: { own } });
  assert.equal((await client.call("own.cwd")).text, cwd);
  // This blocks, so the client has not yet heard that its connection has ended.
  world.swb("daemon", "restart");
  assert.equal((await client.call("own.cwd")).text, cwd);
});

test("a call that a crash cuts has an unknown outcome, and is not repeated", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  const { daemon } = await client.request("daemon/status", {});
  const events = await client.events();
  const hanging = client.call("fx.hang");
  await world.waitFor("hang");
  process.kill(daemon.pid, "SIGKILL");
  await assert.rejects(hanging, swb.OutcomeUnknownError);
  await assert.rejects(async () => {
    for await (const event of events) {
      assert.notEqual(event.kind, "stopping");
    }
  }, swb.UnreachableError);
  assert.equal((await client.call("fx.counter")).text, "1");
  assert.equal(world.count("hang"), 1);
});

test("a server's question goes to elicit", async (t) => {
  const world = await World.start(t);
  const client = world.client({
    servers: { rich: world.fixture("rich_server.py") },
    elicit: ({ server }) => ({ action: "accept", content: { name: `for ${server}` } }),
  });
  const params = { message: "Who?", requestedSchema: { type: "object", properties: {} } };
  const { text } = await client.call("rich.ask", { method: "elicitation/create", params });
  assert.match(text, /for rich/);
});

test("the example runs, and ends without closing its client", async (t) => {
  const world = await World.start(t);
  world.script.push({ call: "boxes", with: { eggs: 60 } });
  world.improvise = ({ messages }) => ({
    call: "final_answer",
    with: { customer: "Ada", eggs: 60, boxes: Number(messages.at(-1)?.content) },
  });
  const words = ["build/order.js", "Ada wants 3 trays of 20 eggs."];
  const options = { env: world.env, timeout: 60_000 };
  const { stdout } = await promisify(execFile)(process.execPath, words, options);
  assert.equal(stdout, "Ada: 60 eggs in 5 boxes\n");
});
