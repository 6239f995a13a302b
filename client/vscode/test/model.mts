// A scripted model. It calls the `counter` tool, then answers in two parts, and holds the second
// until the test has seen the first.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Completion {
  messages: { role: string; content: string }[];
  tools: { function: { name: string } }[];
}

export class Model {
  readonly requests: Completion[] = [];
  readonly firstPartSeen = Promise.withResolvers<undefined>();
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

  private async complete(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const completion = (await json(request)) as Completion;
    this.requests.push(completion);
    response.writeHead(200, { "content-type": "text/event-stream", connection: "close" });
    const send = (delta: object, finish_reason?: string): void => {
      response.write(
        `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`,
      );
    };
    if (completion.messages.at(-1)?.role === "tool") {
      send({ content: "The first part." });
      await this.firstPartSeen.promise;
      send({ content: " The <b>second</b> part." }, "stop");
    } else {
      const tool = completion.tools.find((tool) => tool.function.name.endsWith("counter"));
      const call = { name: tool?.function.name, arguments: "{}" };
      send({ tool_calls: [{ index: 0, id: "1", type: "function", function: call }] }, "tool_calls");
    }
    response.end("data: [DONE]\n\n");
  }
}
