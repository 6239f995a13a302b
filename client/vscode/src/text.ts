// Makes text from servers and projects fit to show. VS Code turns `[a](command:b)` into a link in
// notifications and prompts, and `$(name)` into an icon in lists, so all such text passes here.

import { stringifyJson } from "swb/json";

/** Characters that hide or reorder what is around them. Tabs and line feeds are layout. */
const HIDDEN = /(?![\t\n])[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/u;
/** The joiners and selectors that emoji and some scripts need, in the places where they do. */
const SHAPING =
  /(?<=[^\p{ASCII}\p{Default_Ignorable_Code_Point}])(?:\ufe0f\u200d?|\ufe0e|\u200c|\u200d)|\ufe0f(?=\u20e3)/u;
const SHAPING_OR_HIDDEN = new RegExp(`(${SHAPING.source})|${HIDDEN.source}`, "gu");

/** Text that, without quotes, would pass for a value of another type or for a quoted string. */
const LIKE_JSON = /^(?:true|false|null|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|\{\}|\[\]|".*")$/;

/** `text` with its hidden characters spelled out. */
export function visible(text: string): string {
  return text.replace(
    SHAPING_OR_HIDDEN,
    (hidden, shaping?: string) => shaping ?? `\\u{${(hidden.codePointAt(0) ?? 0).toString(16)}}`,
  );
}

/** `text` as it reads, but with nothing that VS Code would take for a link or an icon. */
export function plain(text: string): string {
  return visible(text).replace(/(?<=[\]$])\(/g, "\u200b(");
}

/** `text` as one plain line of at most `longest` characters. */
export function line(text: string, longest = 200): string {
  const whole = text.replace(/\s+/g, " ").trim();
  return plain(whole.length > longest ? `${whole.slice(0, longest - 1)}…` : whole);
}

export function pretty(value: unknown): string {
  return stringifyJson(value, 2);
}

/** A string as it is, unless only quotes can show what it holds. Any other value as JSON. */
export function asText(value: unknown): string {
  if (typeof value !== "string") {
    return pretty(value);
  }
  const core = value.trim();
  const isClear = core.includes("\n") || (core !== "" && core === value && !LIKE_JSON.test(core));
  return isClear ? value : pretty(value);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The parts that say something, with `separator` between them. */
export function joined(
  separator: string,
  parts: (string | 0 | false | null | undefined)[],
): string {
  return parts.filter(Boolean).join(separator);
}
