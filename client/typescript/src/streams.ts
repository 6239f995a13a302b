// Progress and events as things to loop over.

import { EventEmitter, on } from "node:events";
import type { RequestOptions } from "./connection.js";
import { UnreachableError } from "./errors.js";
import type { Link } from "./link.js";
import type { Event, Progress } from "./protocol.js";

/** A request's progress, and last of all its result. */
export type StreamEvent<Result> = Progress | { kind: "done"; result: Result };

/** Leaving the loop early cancels the request, and waits until it has stopped. */
export async function* streamProgress<Result>(
  start: (options: RequestOptions) => Promise<Result>,
  { signal, onProgress }: RequestOptions,
): AsyncGenerator<StreamEvent<Result>, void> {
  const left = new AbortController();
  const emitter = new EventEmitter();
  const reports = on(emitter, "progress", { close: ["end"] }) as AsyncIterable<[Progress]>;
  const result = start({
    signal: signal ? AbortSignal.any([signal, left.signal]) : left.signal,
    onProgress: (progress) => {
      onProgress?.(progress);
      emitter.emit("progress", progress);
    },
  });
  const ended = Promise.allSettled([result]).then(() => emitter.emit("end"));
  try {
    for await (const [progress] of reports) {
      yield progress;
    }
    yield { kind: "done", result: await result };
  } finally {
    left.abort();
    await ended;
  }
}

/** Resolves once the subscription holds, so that no later event is missed. */
export async function subscribe(
  link: Link,
  signal?: AbortSignal,
): Promise<AsyncGenerator<Event, void>> {
  const connection = await link.withConnection(async (connection) => {
    await connection.request("events/subscribe", {}, { signal });
    return connection;
  });
  const events = on(connection.events, "event", { close: ["close"], signal });
  connection.updateKeepAlive();

  return (async function* () {
    let wasStopped = false;
    try {
      for await (const [event] of events as AsyncIterable<[Event]>) {
        wasStopped ||= event.kind === "stopping";
        yield event;
      }
    } catch (error) {
      if (signal?.aborted) {
        return;
      }
      throw error;
    } finally {
      connection.updateKeepAlive();
    }
    if (!wasStopped && !link.isClosed) {
      throw new UnreachableError(await connection.closed);
    }
  })();
}
