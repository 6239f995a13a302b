/**
 * Wraps `work` so that runs never overlap, and any number of requests made during a run are
 * served by one more. A burst of events then costs two reads, and the last read is never stale.
 */
export function coalesce(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> = Promise.resolve();
  let next: Promise<void> | undefined;
  const start = (): Promise<void> => {
    next = undefined;
    running = work();
    return running;
  };
  return () => (next ??= running.then(start, start));
}
