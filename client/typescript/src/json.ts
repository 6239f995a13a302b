// JSON that keeps every integer: one that a number cannot hold is a bigint, in both directions.
// Node 20 shows a reviver no source text, so such integers cross `JSON` as marked strings.

/** No text from outside can start with this, since it never leaves the process. */
const MARK = `bigint-${crypto.randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");

export function parseJson(text: string): unknown {
  // The least integer that is not safe has 16 digits.
  const marked = /\d{16}/.test(text) ? markBigIntegers(text) : text;
  if (marked.length === text.length) {
    return JSON.parse(text);
  }
  try {
    return JSON.parse(marked, (key, value: unknown) => {
      if (key.startsWith(MARK)) {
        throw new SyntaxError("A key must be a string.");
      }
      const isMarked = typeof value === "string" && value.startsWith(MARK);
      return isMarked ? BigInt(value.slice(MARK.length)) : value;
    });
  } catch (error) {
    // The text as it was given yields a message with the right position, and without a mark.
    JSON.parse(text);
    throw error;
  }
}

/** Half of a surrogate pair, as `slice` can leave, has no UTF-8 form and becomes U+FFFD. */
export function stringifyJson(value: unknown, indent?: number): string {
  function replace(this: Record<string, unknown>, key: string, member: unknown): unknown {
    // `member` has been through `toJSON`, which some programs define for bigints.
    const original = this[key];
    const exact = typeof original === "bigint" ? original : member;
    if (typeof exact === "bigint") {
      return MARK + exact.toString();
    }
    // `JSON.stringify` would write either as `{}`.
    if (exact instanceof Map || exact instanceof Set) {
      const isTable =
        exact instanceof Map && [...exact.keys()].every((it) => typeof it === "string");
      return isTable ? Object.fromEntries<unknown>(exact) : [...exact];
    }
    return typeof exact === "string" ? exact.toWellFormed() : exact;
  }
  return JSON.stringify(value ?? null, replace, indent).replace(MARKED, "$1");
}

function markBigIntegers(text: string): string {
  const stringOrNumber = /"|-?\d[\d.eE+-]*/g;
  let marked = "";
  let copied = 0;
  for (let match; (match = stringOrNumber.exec(text));) {
    const [token] = match;
    if (token === '"') {
      stringOrNumber.lastIndex = endOfString(text, match.index);
    } else if (/^-?[1-9]\d*$/.test(token) && !Number.isSafeInteger(Number(token))) {
      marked += `${text.slice(copied, match.index)}"${MARK}${token}"`;
      copied = stringOrNumber.lastIndex;
    }
  }
  return marked + text.slice(copied);
}

/** A regular expression for a whole string would overflow the stack on a long one. */
function endOfString(text: string, start: number): number {
  for (let quote = start; (quote = text.indexOf('"', quote + 1)) !== -1;) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") {
      backslashes++;
    }
    if (backslashes % 2 === 0) {
      return quote + 1;
    }
  }
  return text.length;
}
