// How each state of a server looks, and which of them need the user.

import type { ServerState } from "swb";
import * as vscode from "vscode";

interface Look {
  words: string;
  icon: string;
  color?: string;
  isTrouble?: true;
}

const ERROR = "problemsErrorIcon.foreground";
const WARNING = "problemsWarningIcon.foreground";

const LOOKS: Record<ServerState, Look> = {
  stopped: { words: "stopped", icon: "circle-outline" },
  starting: { words: "starting", icon: "loading~spin" },
  ready: { words: "ready", icon: "circle-filled", color: "testing.iconPassed" },
  draining: { words: "finishing calls", icon: "loading~spin" },
  backing_off: { words: "crashed", icon: "warning", color: WARNING, isTrouble: true },
  failed: { words: "failed", icon: "error", color: ERROR, isTrouble: true },
  needs_login: { words: "needs login", icon: "key", color: WARNING, isTrouble: true },
  disabled: { words: "disabled", icon: "circle-slash", color: "disabledForeground" },
  untrusted: { words: "not trusted", icon: "shield", color: WARNING },
  invalid: { words: "invalid entry", icon: "error", color: ERROR, isTrouble: true },
  unknown: { words: "unknown", icon: "question" },
};

/** A newer daemon may name a state that this table lacks. */
export function look(state: ServerState): Look {
  return Object.hasOwn(LOOKS, state) ? LOOKS[state] : LOOKS.unknown;
}

export function icon(name: string, color?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, color ? new vscode.ThemeColor(color) : undefined);
}
