// Turns of the agent, against the real daemon and a scripted model.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import * as swb from "swb";
import { z } from "zod";
import { World } from "./world.js";

test("an own tool's exception and its schema's refusal go to the model", async (t) => {
  const world = await World.start(t);
  const halve = swb.tool({
    name: "halve",
    input: z.object({ n: z.number().refine((n) => n % 2 === 0, "must be even") }),
    run: ({ n }) => {
      throw new Error(`no knife for ${n}`);
    },
  });
  for (const [n, told] of [
    [3, /n: must be even/],
    [4, /no knife for 4/],
  ] as const) {
    world.script.push({ call: "halve", with: { n } }, { text: "Sorry." });
    assert.equal((await world.client().ask("Halve it", { tools: [halve] })).answer, "Sorry.");
    assert.match(world.lastTold(), told);
  }
});

test("turns that run at once each use their own tool of one name", async (t) => {
  const world = await World.start(t, { limits: { requestsInFlight: 4 } });
  world.improvise = ({ messages }) => {
    const last = messages.at(-1);
    return last?.role === "tool" ? { text: String(last.content) } : { call: "who" };
  };
  const client = world.client();
  const users = Array.from({ length: 12 }, (_, index) => `user-${index}`);
  const turns = users.map((user) =>
    client.ask("Who?", { noTools: true, tools: [swb.tool({ name: "who", run: () => user })] }),
  );
  assert.deepEqual(
    (await Promise.all(turns)).map(({ answer }) => answer),
    users,
  );
});

test("output is checked, transformed and typed", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  const Day = z.object({ day: z.iso.date().transform((text) => new Date(text)) });
  world.improvise = () => ({ call: "final_answer", with: { day: "2026-03-01" } });
  const day: Date = (await client.ask("When?", { output: Day })).output.day;
  assert.equal(day.getUTCMonth(), 2);

  const plain = { type: "object", properties: { day: { type: "string" } } };
  assert.deepEqual((await client.ask("When?", { output: plain })).output, { day: "2026-03-01" });

  const never = {
    "~standard": { vendor: "own", validate: () => ({ issues: [{ message: "no" }] }) },
  };
  await assert.rejects(client.ask("When?", { output: never }), /withJsonSchema/);
  await assert.rejects(client.ask("When?", { output: swb.withJsonSchema(never, plain) }), {
    kind: "model_error",
    message: /does not fit the schema: no/,
  });
});

test("an answer that is not whole is thrown, with what there is of it", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  const failure = (options: swb.AskOptions): Promise<unknown> =>
    client.ask("Go", options).catch((error: unknown) => error);

  world.script.push({ text: "It beg", finish: "length" });
  const cut = await failure({});
  assert.ok(cut instanceof swb.IncompleteAnswerError);
  assert.deepEqual([cut.turn.answer, cut.turn.finishReason], ["It beg", "length"]);

  world.script.push({ call: "fx_pid" });
  assert.match(String(await failure({ maxRounds: 1 })), /max_rounds/);

  world.improvise = () => ({ stallsAfter: "Hm" });
  const late = await failure({ timeoutSeconds: 0.2 });
  assert.ok(late instanceof swb.UnreachableError);
  assert.equal(late.turn?.finishReason, "timeout");
});

test("approve decides, and without it a call is refused and reported", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  const ask = (approve?: swb.Approve): Promise<swb.Answer> => {
    world.script.push({ call: "fx_counter" }, { text: "Done." });
    return client.ask("Count", { approve });
  };
  assert.match(JSON.stringify((await ask()).problems), /fx.counter did not run: it needs approval/);
  await ask(() => false);
  await ask(() => Promise.reject(new Error("no terminal")));
  assert.equal(world.count("counter"), 0);
  await ask(({ tool }) => tool === "counter");
  assert.equal(world.count("counter"), 1);
});

test("a turn is offered the client's own servers, unless it says otherwise", async (t) => {
  const world = await World.start(t);
  const client = world.client({ servers: { own: world.fixture("server.py") } });
  const offered = async (options: swb.AskOptions): Promise<unknown[]> => {
    await client.ask("Hello", options);
    return [...new Set(world.offered().map((name) => name.split("_")[0]))];
  };
  assert.deepEqual(await offered({}), ["own"]);
  assert.deepEqual(await offered({ servers: ["fx"] }), ["fx"]);
  assert.deepEqual(await offered({ servers: [] }), []);
  assert.deepEqual(await offered({ noTools: true }), []);
});

test("history, files, stored chats and usage", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  writeFileSync(world.path("order.txt"), "sixty eggs");
  const files = [world.path("order.txt"), { name: "note", data: "brown ones" }];
  const { messages } = await client.ask("Read these", { files });
  await client.ask("And?", { messages });
  assert.match(JSON.stringify(world.requests.at(-1)), /sixty eggs.*brown ones.*And\?/);

  await client.ask("Remember", { chat: "one" });
  assert.deepEqual(
    (await client.chats.list()).map(({ name }) => name),
    ["one"],
  );
  assert.equal((await client.chats.get("one")).messages[0]?.content, "Remember");
  await client.chats.delete("one");
  await assert.rejects(client.chats.get("one"), swb.UnknownNameError);
  assert.equal((await client.usage()).total.inputTokens, 30);
});

test("a stream ends with the result, and leaving it cancels the turn", async (t) => {
  const world = await World.start(t);
  const client = world.client();
  world.script.push({ stallsAfter: "Once" }, { text: "Twice" });
  for await (const event of client.stream("Tell", { chat: "tale" })) {
    if (event.kind === "text") {
      break;
    }
  }
  assert.equal((await client.chats.list())[0]?.running, false);

  const seen = [];
  for await (const event of client.stream("Again", { chat: "tale" })) {
    if (event.kind === "text" || event.kind === "done") {
      seen.push(event.kind === "text" ? event.delta : `done: ${event.result.answer}`);
    }
  }
  assert.deepEqual(seen, ["Twice", "done: Twice"]);
});

test("another client answers a detached turn's approval", async (t) => {
  const world = await World.start(t);
  const [starter, other] = [world.client(), world.client()];
  const events = await other.events();
  world.script.push({ call: "fx_counter" }, { text: "Counted." });
  const started = await starter.ask("Count", { chat: "later", detach: true });
  assert.equal(started.finishReason, "detached");
  await starter.close();
  for await (const event of events) {
    if (event.kind === "approvalsChanged") {
      break;
    }
  }
  const [waiting] = await other.approvals.list();
  assert.equal(waiting?.tool, "counter");
  await other.approvals.answer(waiting.id, "once");
  let last;
  for await (const event of other.chats.attach("later")) {
    last = event;
  }
  assert.deepEqual(last, { kind: "done", result: { finishReason: "stop" } });
  assert.equal(world.count("counter"), 1);
});
