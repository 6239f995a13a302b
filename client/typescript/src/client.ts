// The client that programs use. Each method is one request, and all the logic is the daemon's.

import type { Params, RequestOptions, Result } from "./connection.js";
import { ToolError } from "./errors.js";
import { Link, type ClientOptions } from "./link.js";
import { resourceResult, toolResult } from "./mcp.js";
import type * as mcp from "./mcp.js";
import type * as protocol from "./protocol.js";
import type { Infer, Schema } from "./schema.js";
import { streamProgress, subscribe, type StreamEvent } from "./streams.js";
import { runTurn, type Answer, type AskOptions } from "./turn.js";

export type CallOptions = Omit<RequestOptions, "answers"> &
  Pick<Params<"tools/call">, "server" | "session" | "timeoutSeconds" | "noCheck">;

export class Client {
  private readonly link: Link;

  /** Nothing starts until the first request, which starts the daemon if none runs. */
  constructor(options: ClientOptions = {}) {
    this.link = new Link(options);
  }

  /** Calls `server.tool`, at most once. A result that reports an error is thrown as `ToolError`. */
  async call(name: string, input: object = {}, options: CallOptions = {}): Promise<mcp.ToolResult> {
    const { signal, onProgress, ...rest } = options;
    const params = { ...rest, name, arguments: input };
    const result = toolResult(await this.request("tools/call", params, { signal, onProgress }));
    if (result.isError) {
      throw new ToolError(result);
    }
    return result;
  }

  /** Runs one turn of the agent. An answer that is not whole is an `IncompleteAnswerError`. */
  ask<Output extends Schema | undefined = undefined>(
    question: string,
    options: AskOptions<Output> = {},
  ): Promise<Answer<Infer<Output>>> {
    return runTurn(this.link, question, options);
  }

  /** Runs a turn as `ask` does, and yields it as it happens. Leaving the loop cancels the turn. */
  stream<Output extends Schema | undefined = undefined>(
    question: string,
    options: AskOptions<Output> = {},
  ): AsyncGenerator<StreamEvent<Answer<Infer<Output>>>, void> {
    return streamProgress((watch) => this.ask(question, { ...options, ...watch }), options);
  }

  readonly tools = {
    list: (params: Params<"tools/list"> = {}) =>
      this.request("tools/list", params) as Promise<{ tools: mcp.Tool[] } & mcp.Gaps>,
    get: (name: string) => this.request("tools/get", { name }) as Promise<mcp.Tool>,
  };

  readonly resources = {
    list: (params: Params<"resources/list"> = {}) =>
      this.request("resources/list", params) as Promise<
        { resources: mcp.Resource[]; resourceTemplates: mcp.ResourceTemplate[] } & mcp.Gaps
      >,
    read: async (
      server: string,
      uri: string,
      options: Pick<CallOptions, "session" | "signal"> = {},
    ) => {
      const { session, signal } = options;
      return resourceResult(
        await this.request("resources/read", { server, uri, session }, { signal }),
      );
    },
  };

  readonly prompts = {
    list: (params: Params<"prompts/list"> = {}) =>
      this.request("prompts/list", params) as Promise<{ prompts: mcp.Prompt[] } & mcp.Gaps>,
    get: (name: string, input: Record<string, string> = {}, options: CallOptions = {}) => {
      const { signal, onProgress, ...rest } = options;
      const params = { ...rest, name, arguments: input };
      return this.request("prompts/get", params, {
        signal,
        onProgress,
      }) as Promise<mcp.PromptResult>;
    },
  };

  readonly sessions = {
    list: async () => (await this.request("sessions/list", {})).sessions,
    close: async (session: string, server?: string) => {
      await this.request("sessions/close", { session, server });
    },
  };

  readonly chats = {
    list: async () => (await this.request("chats/list", {})).chats,
    get: (chat: string, options: { last?: number } = {}) =>
      this.request("chats/get", { ...options, chat }),
    /** Follows the running turn from its start. Leaving the loop leaves the turn running. */
    attach: (chat: string, options: { signal?: AbortSignal } = {}) =>
      streamProgress((watch) => this.request("chats/attach", { chat }, watch), options),
    cancel: (chat: string) => this.request("chats/cancel", { chat }),
    delete: async (chat: string) => {
      await this.request("chats/delete", { chat });
    },
  };

  /** The calls of detached turns that wait for the user. */
  readonly approvals = {
    list: async () => (await this.request("approvals/list", {})).approvals,
    answer: async (id: string, decision: protocol.Decision) => {
      await this.request("approvals/answer", { id, decision });
    },
  };

  usage(params: Params<"usage/get"> = {}): Promise<protocol.UsageReport> {
    return this.request("usage/get", params);
  }

  /** The daemon's events from now on. The loop ends when the daemon stops, and throws if it dies. */
  events(options: { signal?: AbortSignal } = {}): Promise<AsyncGenerator<protocol.Event, void>> {
    return subscribe(this.link, options.signal);
  }

  /** Sends any method of the protocol. */
  request<Name extends keyof protocol.Methods>(
    method: Name,
    params: Params<Name>,
    options?: RequestOptions,
  ): Promise<Result<Name>> {
    return this.link.request(method, params, options);
  }

  /** Cancels this client's requests and stops its own servers. The daemon stays. */
  close(): Promise<void> {
    return this.link.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
