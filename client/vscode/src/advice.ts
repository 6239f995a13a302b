// Rewords the daemon's problems for an editor. A hint is written for a shell, so each sentence of
// it that names a command or a flag becomes a button. A sentence that no rule knows stays as it is.

import { joined, line } from "./text";

/** A button that runs the extension's command `switchboard.<command>` with `target`. */
export interface Action {
  title: string;
  command: string;
  target?: string | Place;
}

export interface Advice {
  text: string;
  actions: Action[];
}

/** A place in a file. Lines and columns count from 1. */
export interface Place {
  file: string;
  line: number;
  column: number;
}

interface Rule {
  /** Its group, if it has one, is the shell word that names the action's target. */
  pattern: RegExp;
  action?: Action;
  /** What is said in place of the sentence. */
  words?: string;
}

export const OPEN_CONFIG: Action = { title: "Open Config", command: "openConfig" };
export const CHOOSE_MODEL: Action = { title: "Choose Model", command: "chooseModel" };

const WORD = /(?:-- )?((?:'[^']*'|\\')+|"[^"]*"|[^\s`]*[^\s`.,])/.source;

/** Some messages end in a hint of their own. */
const CLOSING_HINT = new RegExp(
  `(?: Run| See|, or run): (swb (?:login |logs |doctor --server=)${WORD})$`,
);

/** These hints quote a server: its schema, its tools' names or its demand to visit a page. */
const QUOTING_HINT = /^(?:Expected: |Did you mean |Open this in a browser)/;

/** These buttons edit the config with no further question, so each names what it is for. */
const NAMING_COMMANDS = ["enable", "disable"];

const RULES: Rule[] = [
  withTarget("logs ", "Show Log", "followLog"),
  withTarget("doctor --server=", "Show Log", "followLog"),
  withTarget("login ", "Log In", "logIn"),
  withTarget("restart ", "Restart Server", "restart"),
  withTarget("enable ", "Enable", "enable"),
  withTarget("disable ", "Disable", "disable"),
  withTarget("review ", "Review Changes", "reviewChanges"),
  withTarget("secret set ", "Set Secret", "setSecret"),
  withTarget("chats attach ", "Open Chat", "openChat"),
  { pattern: /swb trust/, action: { title: "Review Project Servers", command: "reviewProject" } },
  { pattern: /swb daemon restart$/, action: { title: "Restart Daemon", command: "restartDaemon" } },
  { pattern: /swb status/, action: { title: "Show Servers", command: "servers.focus" } },
  { pattern: /swb chats list/, action: { title: "Show Chats", command: "chats.focus" } },
  { pattern: /swb add\b(?! demo)/, action: { title: "Add Server", command: "addServer" } },
  { pattern: /swb paths/, action: OPEN_CONFIG },
  { pattern: /swb models add/, action: OPEN_CONFIG, words: 'Add one to "models" in the config.' },
  { pattern: / --model\b/, action: CHOOSE_MODEL },
  { pattern: / --force\b/, action: OPEN_CONFIG, words: "Install it, or give its full path." },
  { pattern: / --replace\b/, words: "Choose another name, or remove that server first." },
  {
    pattern: /fewer tools with --server/,
    action: OPEN_CONFIG,
    words: "Check the model's entry in the config, or disable some servers.",
  },
];

export function advise({ message, hint }: { message: string; hint?: string | null }): Advice {
  const { reason: whole, place } = locate(message);
  const { reason, closing } = partClosingHint(whole);
  const quoted = hint && QUOTING_HINT.test(hint) ? hint : undefined;
  const actions: Action[] = [];
  if (place) {
    actions.push({ title: `Open Line ${place.line}`, command: "openPlace", target: place });
  }
  const sentences = joined("\n", [closing, !quoted && hint])
    .split(/(?<=[.?]) (?=[A-Z])|\n/)
    .map((sentence) => {
      const rules = RULES.filter(({ pattern }) => pattern.test(sentence));
      for (const { pattern, action } of rules) {
        const word = pattern.exec(sentence)?.[1];
        if (action && !actions.some(({ command }) => command === action.command)) {
          actions.push(word ? aimed(action, unquoted(word)) : action);
        }
      }
      return rules.length > 0 ? rules.find(({ words }) => words)?.words : sentence;
    });
  return { text: joined("\n", [reason, joined(" ", sentences), quoted]), actions };
}

/** The advice for something that was thrown. */
export function adviseOn(error: unknown): Advice {
  return advise(error instanceof Error ? error : { message: String(error) });
}

/** Parts a config problem's reason from the `FILE:LINE:COLUMN: ` before it. */
export function locate(message: string): { reason: string; place?: Place } {
  const [prefix, file, line, column] = /^((?:\/|[A-Za-z]:\\).*?):(\d+):(\d+): /.exec(message) ?? [];
  if (!prefix || !file) {
    return { reason: message };
  }
  const place = { file, line: Number(line), column: Number(column) };
  return { reason: message.slice(prefix.length), place };
}

/**
 * A message may end in a server's own words. So only a command whose button changes nothing is taken
 * from there, and only for the server that the message is about.
 */
function partClosingHint(message: string): { reason: string; closing?: string } {
  const [ending, closing, word = ""] = CLOSING_HINT.exec(message) ?? [];
  const server = /server "([^"]*)"/.exec(message)?.[1];
  return ending && server === unquoted(word)
    ? { reason: message.slice(0, -ending.length), closing }
    : { reason: message };
}

function aimed({ title, command }: Action, target: string): Action {
  const name = NAMING_COMMANDS.includes(command) && line(target, 60);
  return { title: joined(" ", [title, name]), command, target };
}

function withTarget(words: string, title: string, command: string): Rule {
  return { pattern: new RegExp(`swb ${words}${WORD}`), action: { title, command } };
}

function unquoted(word: string): string {
  return word.replace(/'([^']*)'|"([^"]*)"|\\(')/g, "$1$2$3");
}
