// The prompts of commands. A command is for the row or the name that it was given, or else for what
// the user picks. No prompt closes when it loses the focus, which a page that loads may take.

import type { ListedServer } from "swb";
import * as vscode from "vscode";
import type { Daemon } from "../daemon";
import type { Tool } from "../mcp";
import { isUsable } from "../servers";
import { line } from "../text";
import type { Row } from "../views/rows";
import { look } from "../views/states";

/** What a command is run with: a row of the Servers view, a name from a button, or nothing. */
export type Target = Row | string | undefined;

/** The answer to a prompt. A prompt that the user dismissed ends the command, quietly. */
export async function answered<Answer>(prompt: Thenable<Answer | undefined>): Promise<Answer> {
  const answer = await prompt;
  if (answer === undefined) {
    throw new vscode.CancellationError();
  }
  return answer;
}

/** `noun` says what the items are, as in "server". */
export async function pick<Item extends vscode.QuickPickItem>(
  noun: string,
  items: Item[],
  title?: string,
): Promise<Item> {
  if (items.length === 0) {
    throw new Error(`There is no ${noun} that this command applies to.`);
  }
  const options = { title, placeHolder: `Choose a ${noun}`, ignoreFocusOut: true };
  return answered(vscode.window.showQuickPick(items, options));
}

export function askText(options: vscode.InputBoxOptions): Promise<string> {
  const validateInput = (text: string): string | undefined =>
    text.trim() ? undefined : options.prompt;
  return answered(vscode.window.showInputBox({ ignoreFocusOut: true, validateInput, ...options }));
}

/** Ends the command unless the user presses `button`. */
export async function confirm(question: string, detail: string, button: string): Promise<void> {
  await answered(vscode.window.showWarningMessage(question, { modal: true, detail }, button));
}

export async function pickServer(
  daemon: Daemon,
  target: Target,
  fits: (server: ListedServer) => boolean = isUsable,
): Promise<string> {
  if (typeof target === "string") {
    return target;
  }
  if (target?.kind === "server") {
    return target.server.name;
  }
  const { servers } = await daemon.request("servers/list", {});
  const items = servers
    .filter(fits)
    .map(({ name, state }) => ({ label: line(name), description: look(state).words, name }));
  return (await pick("server", items)).name;
}

/** Starts the server, unless the daemon knows its tools already. */
export async function listTools(daemon: Daemon, server: string): Promise<Tool[]> {
  const { tools } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: `Starting ${line(server)}` },
    () => daemon.request("tools/list", { server }),
  );
  return tools as Tool[];
}

export async function pickTool(daemon: Daemon, target: Target): Promise<Tool> {
  if (typeof target === "object" && target.kind === "tool") {
    return target.tool;
  }
  const tools = await listTools(daemon, await pickServer(daemon, target));
  const items = tools.map((tool) => ({
    label: line(tool.name),
    detail: line(tool.description ?? ""),
    tool,
  }));
  return (await pick("tool", items)).tool;
}
