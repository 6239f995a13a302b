// A client's link to the daemon, which outlasts any one connection. It connects at the first request,
// and again at the first request after the daemon has gone.

import { resolve } from "node:path";
import { Connection, DisconnectedError } from "./connection.js";
import type { Answers, Params, RequestOptions, Result } from "./connection.js";
import { CancelledError, ConfigError, OutcomeUnknownError, UnreachableError } from "./errors.js";
import type { Elicitation, ElicitationResult } from "./mcp.js";
import { spawnRpc } from "./program.js";
import type { Methods } from "./protocol.js";

/** An entry of `mcpServers`, or one of LangChain's connections. */
export interface ServerEntry {
  transport?: string;
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  url?: string;
  headers?: Record<string, string>;
  [key: string]: unknown;
}

export interface ClientOptions {
  /** Servers for this client alone. A turn is offered only these, unless it names others. */
  servers?: Record<string, ServerEntry>;
  /** The client's name in `swb status`, the history and the ledger of usage. */
  name?: string;
  /** The folder that decides the workspace. It defaults to the program's. */
  cwd?: string;
  /** The environment, which defaults to the program's. */
  env?: NodeJS.ProcessEnv;
  /** The named session of every request that names none. */
  session?: string;
  /** Limits the client to a profile of the config. */
  profile?: string;
  /** The path of `swb`. */
  binary?: string;
  /** Answers servers' questions. Without it they are declined. */
  elicit?: (
    question: Elicitation,
    context: { signal: AbortSignal },
  ) => ElicitationResult | Promise<ElicitationResult>;
}

export class Link {
  /** The names of the client's own servers, if it was given any. */
  readonly ownServers: string[] | undefined;
  isClosed = false;

  private readonly cwd: string;
  private readonly answers: Answers = {};
  private current: { connection: Connection; ready: Promise<void> } | undefined;

  constructor(private readonly options: ClientOptions) {
    const { servers, cwd = ".", elicit } = options;
    this.ownServers = servers && Object.keys(servers);
    this.cwd = resolve(cwd);
    if (elicit) {
      this.answers["input/request"] = async ({ server, params }, signal) =>
        elicit({ ...(params as Elicitation), server }, { signal });
    }
  }

  async request<Name extends keyof Methods>(
    method: Name,
    params: Params<Name>,
    options: RequestOptions = {},
  ): Promise<Result<Name>> {
    const answers = { ...this.answers, ...options.answers };
    return this.withConnection((connection) =>
      connection.request(method, params, { ...options, answers }),
    );
  }

  /** Runs `use` once more if the connection turns out to have ended before anything was sent. */
  async withConnection<Value>(use: (connection: Connection) => Promise<Value>): Promise<Value> {
    const connection = await this.connect();
    try {
      return await use(connection);
    } catch (error) {
      if (error instanceof DisconnectedError) {
        return use(await this.connect());
      }
      throw error;
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.current?.connection.close();
  }

  private async connect(): Promise<Connection> {
    if (this.isClosed) {
      throw new CancelledError("The client is closed.");
    }
    if (!this.current?.connection.isOpen) {
      const { binary, env = process.env } = this.options;
      const connection = new Connection(spawnRpc(binary, env));
      const ready = this.introduce(connection).catch(async (error: unknown) => {
        await connection.close();
        // Whatever became of the handshake, the caller's own request was not sent.
        throw error instanceof OutcomeUnknownError ? new UnreachableError(error.message) : error;
      });
      this.current = { connection, ready };
    }
    const { connection, ready } = this.current;
    await ready;
    return connection;
  }

  private async introduce(connection: Connection): Promise<void> {
    const { name = "typescript", session, profile, servers, elicit } = this.options;
    await connection.initialize({
      clientInfo: { name },
      cwd: this.cwd,
      session,
      capabilities: { approvals: true, elicitation: elicit !== undefined },
    });
    if (servers) {
      await this.attach(connection, servers);
    }
    if (profile !== undefined) {
      await connection.request("profiles/use", { profile });
    }
  }

  private async attach(connection: Connection, given: Record<string, ServerEntry>): Promise<void> {
    const entries = Object.entries(given).map(([name, entry]): [string, ServerEntry] => [
      name,
      entry.command ? { ...entry, cwd: resolve(this.cwd, entry.cwd ?? ".") } : entry,
    ]);
    const servers = Object.fromEntries(entries);
    const { problems } = await connection.request("servers/attach", { servers });
    const errors = problems.filter(({ severity }) => severity === "error");
    if (errors.length > 0) {
      const message = errors.map((problem) => problem.message).join("\n");
      throw new ConfigError(message, { hint: errors[0]?.hint ?? undefined });
    }
  }
}
