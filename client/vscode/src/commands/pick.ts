// Finds out which server or tool a command is for: that of the row it was run from, or else the one
// that the user picks.

import * as vscode from "vscode";
import type { Daemon } from "../daemon/daemon";
import type { ListedServer } from "../daemon/protocol";
import type { Tool } from "../mcp";
import { isUsable } from "../servers";
import { line } from "../text";
import type { Row } from "../views/servers";
import { look } from "../views/states";

/** The answer to a prompt. A prompt that the user dismissed ends the command, quietly. */
export async function answered<Answer>(prompt: Thenable<Answer | undefined>): Promise<Answer> {
  const answer = await prompt;
  if (answer === undefined) {
    throw new vscode.CancellationError();
  }
  return answer;
}

export async function pickServer(
  daemon: Daemon,
  row: Row | undefined,
  fits: (server: ListedServer) => boolean = isUsable,
): Promise<string> {
  if (row?.kind === "server") {
    return row.server.name;
  }
  const { servers } = await daemon.request("servers/list", {});
  const items = servers
    .filter(fits)
    .map(({ name, state }) => ({ label: line(name), description: look(state).words, name }));
  if (items.length === 0) {
    throw new Error("There is no server that this command applies to.");
  }
  return (await answered(vscode.window.showQuickPick(items, { placeHolder: "Server" }))).name;
}

export async function pickTool(daemon: Daemon, row: Row | undefined): Promise<Tool> {
  if (row?.kind === "tool") {
    return row.tool;
  }
  const server = await pickServer(daemon, row);
  const { tools } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: `Starting ${line(server)}` },
    () => daemon.request("tools/list", { server }),
  );
  const items = (tools as Tool[]).map((tool) => ({
    label: line(tool.name),
    detail: line(tool.description ?? ""),
    tool,
  }));
  return (await answered(vscode.window.showQuickPick(items, { placeHolder: "Tool" }))).tool;
}
