// A scripted model. Each request gets the next reply of `script`.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Completion {
  model: string;
  messages: { role: string; content: string }[];
}

export interface Reply {
  /** The pieces of its text. A promise among them holds back the rest until it settles. */
  say?: (string | Promise<unknown>)[];
  /** A tool's name as the model knows it, and its arguments as JSON text. */
  call?: [string, string];
  finish?: string;
}

export class Model {
  readonly script: Reply[] = [];
  readonly requests: Completion[] = [];
  private readonly server = createServer((request, response) => {
    if (request.method === "POST") {
      void this.complete(request, response);
    } else {
      response.writeHead(404).end();
    }
  });

  async start(): Promise<string> {
    await once(this.server.listen(0, "127.0.0.1").unref(), "listening");
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/v1`;
  }

  /** The texts of the messages in the last request. */
  heard(): string[] {
    const messages = this.requests.at(-1)?.messages ?? [];
    return messages.filter(({ role }) => role !== "system").map(({ content }) => content);
  }

  private async complete(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.requests.push((await json(request)) as Completion);
    const reply = this.script.shift();
    if (!reply) {
      response.writeHead(400).end(JSON.stringify({ error: { message: "The script has ended." } }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream", connection: "close" });
    const send = (delta: object, finish_reason?: string): void => {
      const chunk = { choices: [{ index: 0, delta, finish_reason }] };
      response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    };
    for (const piece of reply.say ?? []) {
      if (typeof piece === "string") {
        send({ content: piece });
      } else {
        await piece;
      }
    }
    if (reply.call) {
      const call = { name: reply.call[0], arguments: reply.call[1] };
      send({ tool_calls: [{ index: 0, id: "1", type: "function", function: call }] });
    }
    send({}, reply.finish ?? (reply.call ? "tool_calls" : "stop"));
    response.end("data: [DONE]\n\n");
  }
}
