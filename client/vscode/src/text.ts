// Makes text from servers and projects fit to show. VS Code turns `[a](command:b)` into a link in
// notifications and prompts, and `$(name)` into an icon in lists, so all such text passes here.

import { stringifyJson } from "swb/json";

/** Characters that hide or reorder what is around them. Tabs and line feeds are layout. */
const HIDDEN = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\u{e0000}-\u{e007f}]/gu;

/** `text` with its hidden characters spelled out. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (hidden) => `\\u{${(hidden.codePointAt(0) ?? 0).toString(16)}}`);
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
