// One `swb rpc` process, as a source and a sink of JSON messages.

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { Socket } from "node:net";
import { LimitError } from "./errors.js";
import { parseJson, stringifyJson } from "./json.js";
import { LineSplitter } from "./lines.js";

/** `swb rpc` refuses a larger message without reading its id, so no reply could be matched to it. */
const LARGEST_MESSAGE = 64 * 1024 * 1024;
/** How much of the end of standard error is kept, to say why the process ended. */
const LAST_WORDS = 2000;
/** The exit status of `swb rpc` when the daemon has answered every request that reached it. */
const NOTHING_OWED = 3;

export interface Ending {
  reason: string;
  /** Whether a request that has no reply may have reached the daemon. */
  mayHaveSent: boolean;
}

export class Bridge {
  readonly ended: Promise<Ending>;

  constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    onMessage: (message: unknown) => void,
  ) {
    let lastWords = "";
    const lines = new LineSplitter();
    child.stdout.on("data", (chunk: Buffer) => {
      for (const line of lines.push(chunk)) {
        let message;
        try {
          message = parseJson(line);
        } catch {
          lastWords = `${child.spawnfile} wrote something that is not JSON: ${line.slice(0, 200)}`;
          child.kill();
          return;
        }
        onMessage(message);
      }
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      lastWords = (lastWords + text).slice(-LAST_WORDS);
    });
    // A write fails only when the process has ended, which `close` reports.
    child.stdin.on("error", () => undefined);
    child.on("error", (error) => (lastWords = `Cannot run ${child.spawnfile}: ${error.message}`));
    this.ended = new Promise((resolve) => {
      child.on("close", (status) => {
        const reason = lastWords.trim().replace(/^error: /, "");
        resolve({
          reason: reason || "The connection to the daemon ended.",
          mayHaveSent: status !== NOTHING_OWED,
        });
      });
    });
  }

  send(message: object): void {
    const line = Buffer.from(`${stringifyJson({ jsonrpc: "2.0", ...message })}\n`);
    if (line.length > LARGEST_MESSAGE) {
      throw new LimitError(`The message has ${line.length} bytes, and the most is 64 MiB.`);
    }
    this.child.stdin.write(line);
  }

  /** Says whether Node must stay alive for this process. */
  keepAlive(isNeeded: boolean): void {
    const pipes = this.child.stdio.filter((pipe) => pipe instanceof Socket);
    for (const handle of [this.child, ...pipes]) {
      if (isNeeded) {
        handle.ref();
      } else {
        handle.unref();
      }
    }
  }

  /** The daemon cancels whatever a connection had running when it closes. */
  end(): void {
    this.child.stdin.destroy();
    this.child.stdout.destroy();
    this.child.kill();
  }
}
