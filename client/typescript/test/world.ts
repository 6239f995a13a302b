// A private home with its own daemon, the fixture server and a scripted model, for one test.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, type ClientOptions, type ServerEntry } from "swb";

const BINARY = process.env.SWB_BIN ?? resolve("../../target/debug/swb");
const PYTHON = execFileSync("python3", ["-c", "import sys; print(sys.executable)"])
  .toString()
  .trim();
const DEADLINE_MS = 90_000;

export interface Completion {
  messages: { role: string; content: unknown }[];
  tools?: { function: { name: string; parameters: unknown } }[];
}

/** A reply of the model: a text, a call, or a first part after which it says no more. */
export type Reply =
  { text: string; finish?: string } | { call: string; with?: object } | { stallsAfter: string };

export class World {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "swb-ts-")));
  readonly env = { PATH: "/usr/bin:/bin", HOME: this.home, SWB_HOME: this.home, SWB_BIN: BINARY };
  /** What the model was sent. */
  readonly requests: Completion[] = [];
  /** The model's next replies. */
  readonly script: Reply[] = [];
  /** Replies when the script has run out. */
  improvise: (request: Completion) => Reply = () => ({ text: "The script has run out." });
  private readonly clients: Client[] = [];

  static async start(test: TestContext, config: object = {}): Promise<World> {
    const world = new World();
    const model = createServer((request, response) => {
      if (request.method !== "POST") {
        response.writeHead(404).end();
        return;
      }
      void json(request).then((body) => {
        world.requests.push(body as Completion);
        const reply = world.script.shift() ?? world.improvise(body as Completion);
        response.writeHead(200, { "content-type": "text/event-stream" });
        response.write(`data: ${JSON.stringify({ choices: [choice(reply)], usage: USAGE })}\n\n`);
        if (!("stallsAfter" in reply)) {
          response.end("data: [DONE]\n\n");
        }
      });
    });
    await once(model.listen(0, "127.0.0.1"), "listening");
    const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
    const models = { scripted: { baseUrl, model: "scripted" } };
    const mcpServers = { fx: world.fixture("server.py") };
    writeFileSync(world.path("config.json"), JSON.stringify({ mcpServers, models, ...config }));
    test.after(async () => {
      await Promise.all(world.clients.map((client) => client.close()));
      world.swb("daemon", "stop");
      model.close().closeAllConnections();
      rmSync(world.home, { recursive: true });
    });
    return world;
  }

  path(name: string): string {
    return join(this.home, name);
  }

  fixture(file: string): ServerEntry {
    const script = resolve("../../tests/data/fixtures", file);
    return { command: PYTHON, args: [script, "--tag", file, "--log", this.path("fixture.log")] };
  }

  client(options: ClientOptions = {}): Client {
    const client = new Client({ env: this.env, cwd: this.home, ...options });
    this.clients.push(client);
    return client;
  }

  swb(...words: string[]): string {
    return execFileSync(BINARY, words, { env: this.env, cwd: this.home, stdio: "pipe" }).toString();
  }

  /** How often the fixture has logged this event, or a call of the tool of this name. */
  count(what: string): number {
    const log = this.path("fixture.log");
    const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [];
    const entries = lines.map((line) => JSON.parse(line) as { event: string; name?: string });
    return entries.filter(({ event, name }) => (event === "call" ? name : event) === what).length;
  }

  async waitFor(what: string): Promise<void> {
    const start = Date.now();
    while (this.count(what) === 0) {
      await sleep(10);
      if (Date.now() - start > DEADLINE_MS) {
        throw new Error(`The fixture never logged ${what}.`);
      }
    }
  }

  /** The last message of the model's last request. */
  lastTold(): string {
    return JSON.stringify(this.requests.at(-1)?.messages.at(-1)?.content);
  }

  /** The names of the tools in the model's last request. */
  offered(): string[] {
    return this.requests.at(-1)?.tools?.map((tool) => tool.function.name) ?? [];
  }
}

const USAGE = { prompt_tokens: 10, completion_tokens: 3 };

function choice(reply: Reply): object {
  if ("stallsAfter" in reply) {
    return { index: 0, delta: { content: reply.stallsAfter } };
  }
  if ("text" in reply) {
    return { index: 0, delta: { content: reply.text }, finish_reason: reply.finish ?? "stop" };
  }
  const call = { name: reply.call, arguments: JSON.stringify(reply.with ?? {}) };
  const calls = [{ index: 0, id: crypto.randomUUID(), type: "function", function: call }];
  return { index: 0, delta: { tool_calls: calls }, finish_reason: "tool_calls" };
}
