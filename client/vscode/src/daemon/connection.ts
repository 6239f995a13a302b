// One run of `swb rpc`: JSON-RPC over its standard input and output, typed by the protocol.

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import spawn from "cross-spawn";
import * as rpc from "vscode-jsonrpc/node";
import { withHint } from "../text";
import type { ErrorData, Event, Methods, Progress, Questions } from "./protocol";

/** How much of the end of standard error is kept, to say why the program ended. */
const LAST_WORDS = 2000;
const PROGRESS = new rpc.ProgressType<Progress>();

export interface RequestOptions {
  cancellation?: rpc.CancellationToken;
  onProgress?: (progress: Progress) => void;
}

export class Connection {
  /** Settles when the program has ended, with what it last wrote to standard error. */
  readonly closed: Promise<string>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly peer: rpc.MessageConnection;

  constructor(program: string, flags: string[]) {
    // Not in the project: `initialize` names that, and only if VS Code trusts it.
    const options = { cwd: homedir(), windowsHide: true };
    this.child = spawn(program, ["rpc", ...flags], options) as ChildProcessWithoutNullStreams;
    this.peer = rpc.createMessageConnection(this.child.stdout, this.child.stdin);
    this.peer.listen();

    let lastWords = "";
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => {
      lastWords = (lastWords + text).slice(-LAST_WORDS);
    });
    this.child.on("error", (error) => (lastWords = error.message));
    this.closed = new Promise((resolve) => {
      this.child.on("close", () => {
        // The library hands over one message a turn, and the last may say why the daemon left.
        setTimeout(() => {
          this.peer.dispose();
          resolve(lastWords.trim());
        }, 50);
      });
    });
  }

  async request<Name extends keyof Methods>(
    method: Name,
    params: Methods[Name]["params"],
    { cancellation = rpc.CancellationToken.None, onProgress }: RequestOptions = {},
  ): Promise<Methods[Name]["result"]> {
    if (!onProgress) {
      return this.peer.sendRequest(method, params, cancellation);
    }
    const progressToken = randomUUID();
    const listener = this.peer.onProgress(PROGRESS, progressToken, onProgress);
    try {
      return await this.peer.sendRequest(method, { ...params, progressToken }, cancellation);
    } finally {
      listener.dispose();
    }
  }

  onEvent(listener: (event: Event) => void): void {
    this.peer.onNotification("events/event", listener);
  }

  answer<Name extends keyof Questions>(
    question: Name,
    handler: (params: Questions[Name]["params"]) => Promise<Questions[Name]["result"]>,
  ): void {
    this.peer.onRequest(question, handler);
  }

  dispose(): void {
    this.child.kill();
  }
}

/** What went wrong and, if the daemon knows, what to do about it. */
export function explain(error: unknown): string {
  if (error instanceof rpc.ResponseError) {
    if (error.code === rpc.ErrorCodes.PendingResponseRejected) {
      return "The connection to the daemon ended.";
    }
    return withHint(error.message, (error.data as ErrorData | undefined)?.hint);
  }
  return error instanceof Error ? error.message : String(error);
}

export function isCancellation(error: unknown): boolean {
  return (
    error instanceof rpc.ResponseError &&
    (error.data as ErrorData | undefined)?.kind === "cancelled"
  );
}
