// Cuts a stream of bytes into lines. Each byte is searched once, however long its line is.

const NEWLINE = 0x0a;

export class LineSplitter {
  private unfinished: Buffer[] = [];

  /** Returns the lines that this chunk completes. */
  push(chunk: Buffer): string[] {
    const lines = [];
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      lines.push(Buffer.concat([...this.unfinished, chunk.subarray(start, end)]).toString());
      this.unfinished = [];
    }
    if (start < chunk.length) {
      this.unfinished.push(chunk.subarray(start));
    }
    return lines;
  }
}
