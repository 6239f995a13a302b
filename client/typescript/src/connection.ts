// JSON-RPC with the daemon, for the life of one `swb rpc` process. Every request settles exactly
// once, and none is sent twice.

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { EventEmitter } from "node:events";
import { Bridge, type Ending } from "./bridge.js";
import { CancelledError, errorFrom, OutcomeUnknownError, UnreachableError } from "./errors.js";
import type { ErrorData, Event, Id, Methods, Notifications } from "./protocol.js";
import type { InitializeResult, Progress, Questions } from "./protocol.js";

export type Params<Name extends keyof Methods> = Methods[Name]["params"];
export type Result<Name extends keyof Methods> = Methods[Name]["result"];

/** Each function gets a signal, which aborts if its answer is no longer wanted. */
export type Answers = {
  [Name in keyof Questions]?: (
    params: Questions[Name]["params"],
    signal: AbortSignal,
  ) => Promise<Questions[Name]["result"]>;
};

export interface RequestOptions {
  /** Cancels the request, at its server too. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** Answers the daemon's questions that this request causes. */
  answers?: Answers;
}

/** The connection had ended before the request reached the daemon, so a new one may send it. */
export class DisconnectedError extends UnreachableError {}

interface Incoming {
  id?: Id | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { message: string; data?: ErrorData };
}

interface Pending extends RequestOptions {
  message: object;
  resolve: (result: unknown) => void;
  reject: (error: unknown) => void;
}

export class Connection {
  /** Settles when the connection has ended, with the reason. */
  readonly closed: Promise<string>;
  /** Emits `event` for each of the daemon's events, and `close` at the end. */
  readonly events = new EventEmitter<{ event: [Event]; close: [] }>().setMaxListeners(0);

  private readonly bridge: Bridge;
  private readonly sent = new Map<Id, Pending>();
  /**
   * The requests beyond the daemon's limit. `swb rpc` would stop reading at the first of them, and
   * the answers and cancellations behind it would never arrive.
   */
  private readonly queued = new Map<Id, Pending>();
  private readonly questions = new Map<Id, AbortController>();
  private mostInFlight = Infinity;
  private lastId = 0;
  private ending: Ending | undefined;
  private wasClosed = false;

  /** Takes over a process that runs `swb rpc`. */
  constructor(child: ChildProcessWithoutNullStreams) {
    this.bridge = new Bridge(child, (message) => this.receive(message as Incoming));
    this.closed = this.bridge.ended.then((ending) => {
      this.failEverything(ending);
      return ending.reason;
    });
  }

  get isOpen(): boolean {
    return !this.ending && !this.wasClosed;
  }

  async initialize(params: Params<"initialize">): Promise<InitializeResult> {
    const result = await this.request("initialize", params);
    this.mostInFlight = result.capabilities.requestsInFlight ?? Infinity;
    return result;
  }

  async request<Name extends keyof Methods>(
    method: Name,
    params: Params<Name>,
    options: RequestOptions = {},
  ): Promise<Result<Name>> {
    if (options.signal?.aborted) {
      throw new CancelledError("The request was cancelled before it was sent.");
    }
    if (!this.isOpen) {
      throw new DisconnectedError(this.ending?.reason ?? "The connection is closed.");
    }
    const id = ++this.lastId;
    const progressToken = options.onProgress && id;
    const message = { id, method, params: { ...params, progressToken } };
    const cancel = (): void => this.cancel(id);
    options.signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.queued.set(id, { ...options, message, resolve, reject });
        this.sendQueued();
      });
    } finally {
      options.signal?.removeEventListener("abort", cancel);
    }
  }

  /** Lets Node exit unless a request is open or somebody listens for events. */
  updateKeepAlive(): void {
    const isListening = this.events.listenerCount("event") > 0;
    this.bridge.keepAlive(this.sent.size > 0 || isListening || this.wasClosed);
  }

  /** Cancels whatever is running. The daemon stays. */
  async close(): Promise<void> {
    this.wasClosed = true;
    this.updateKeepAlive();
    this.bridge.end();
    await this.closed;
  }

  private sendQueued(): void {
    for (const [id, request] of this.queued) {
      if (this.sent.size >= this.mostInFlight) {
        break;
      }
      this.queued.delete(id);
      try {
        this.bridge.send(request.message);
        this.sent.set(id, request);
      } catch (error) {
        request.reject(error);
      }
    }
    this.updateKeepAlive();
  }

  /** A request that was sent settles with the daemon's reply, which comes once it has stopped. */
  private cancel(id: Id): void {
    this.queued
      .get(id)
      ?.reject(new CancelledError("The request was cancelled before it was sent."));
    if (!this.queued.delete(id)) {
      this.bridge.send({ method: "$/cancelRequest", params: { id } });
    }
  }

  private receive({ id, method, params, result, error }: Incoming): void {
    if (method === "$/progress") {
      this.reportProgress(params as Notifications[typeof method]["params"]);
    } else if (method === "$/cancelRequest") {
      this.questions.get((params as Notifications[typeof method]["params"]).id)?.abort();
    } else if (method === "events/event") {
      this.events.emit("event", params as Event);
    } else if (id === undefined || id === null) {
      return;
    } else if (method) {
      void this.answer(id, method as keyof Questions, params as { request?: Id });
    } else {
      const request = this.sent.get(id);
      this.sent.delete(id);
      if (error) {
        request?.reject(errorFrom(error));
      } else {
        request?.resolve(result);
      }
      this.sendQueued();
    }
  }

  private reportProgress({ token, value }: Notifications["$/progress"]["params"]): void {
    const request = this.sent.get(token);
    try {
      request?.onProgress?.(value);
    } catch (error) {
      // The caller's own exception fails its request, and no other.
      request?.reject(error);
      this.cancel(token);
    }
  }

  private async answer(id: Id, method: keyof Questions, params: { request?: Id }): Promise<void> {
    const withdrawal = new AbortController();
    this.questions.set(id, withdrawal);
    try {
      const answer = this.sent.get(params.request ?? "")?.answers?.[method];
      if (!answer) {
        throw new Error(`This client does not answer ${method}.`);
      }
      this.bridge.send({ id, result: (await answer(params as never, withdrawal.signal)) ?? null });
    } catch (error) {
      const message = error instanceof Error ? error.message : String(error);
      this.bridge.send({ id, error: { code: -32000, message: message.slice(0, 100_000) } });
    } finally {
      this.questions.delete(id);
    }
  }

  private failEverything(ending: Ending): void {
    this.ending = ending;
    const fail = (requests: Map<Id, Pending>, mayHaveRun: boolean): void => {
      for (const { reject } of requests.values()) {
        if (this.wasClosed) {
          reject(new CancelledError("The connection was closed."));
        } else {
          reject(new (mayHaveRun ? OutcomeUnknownError : DisconnectedError)(ending.reason));
        }
      }
      requests.clear();
    };
    fail(this.sent, ending.mayHaveSent);
    fail(this.queued, false);
    this.questions.forEach((withdrawal) => withdrawal.abort());
    this.events.emit("close");
  }
}
