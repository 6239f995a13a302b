// Properties of the framing and of the JSON, on inputs from a fixed seed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { parseJson, stringifyJson } from "swb";
import { LineSplitter } from "../src/lines.js";

let seed = 1;

function below(limit: number): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % limit;
}

function several<Item>(most: number, make: () => Item): Item[] {
  return Array.from({ length: below(most + 1) }, make);
}

const PIECES = ['"', "\\", "\n", "é", "数", "🥚", "12345678901234567890", ":", "-", "e", " "];

function anyText(): string {
  return several(6, () => PIECES[below(PIECES.length)]).join("");
}

function anyValue(depth: number): unknown {
  const sign = below(2) === 0 ? 1n : -1n;
  const makers = [
    () => [null, true, false][below(3)],
    anyText,
    () => Number(sign) * (Number.MAX_SAFE_INTEGER - below(3)),
    () => (below(1000) + 1) / 7,
    () => (below(1000) + 1) * 1.5e300,
    () => sign * (2n ** 53n + BigInt(below(3))),
    () => sign * 7n ** BigInt(19 + below(60)),
    () => several(4, () => anyValue(depth - 1)),
    () => Object.fromEntries(several(4, () => [anyText(), anyValue(depth - 1)] as const)),
  ];
  return makers[below(makers.length - (depth > 0 ? 0 : 2))]?.();
}

test("any value survives being written and read", () => {
  for (let round = 0; round < 3000; round++) {
    const value = anyValue(4);
    const text = stringifyJson(value, below(3));
    assert.deepEqual(parseJson(text), value, text);
  }
});

test("a big integer is written as its digits", () => {
  assert.equal(stringifyJson({ id: -1234567890123456789n }), '{"id":-1234567890123456789}');
});

test("a Map and a Set keep what is in them", () => {
  assert.equal(stringifyJson(new Map([["ids", new Set([1n, 2n])]])), '{"ids":[1,2]}');
  assert.equal(stringifyJson(new Map([[{ x: 1 }, "a"]])), '[[{"x":1},"a"]]');
});

test("text that is not JSON is refused, whatever integers it holds", () => {
  for (const text of [
    "{12345678901234567890:1}",
    "[012345678901234567890]",
    '["12345678901234567890',
  ]) {
    assert.throws(() => parseJson(text), SyntaxError, text);
  }
});

test("lines are the same wherever the chunks are cut", () => {
  for (let round = 0; round < 1000; round++) {
    const lines = several(5, () => stringifyJson(anyValue(2)));
    const bytes = Buffer.from(lines.map((line) => `${line}\n`).join("") + "unfinished");
    const splitter = new LineSplitter();
    const read = [];
    for (let start = 0, end; start < bytes.length; start = end) {
      end = start + below(12);
      read.push(...splitter.push(bytes.subarray(start, end)));
    }
    assert.deepEqual(read, lines);
  }
});
