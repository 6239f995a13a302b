// The commands that change what the window is connected to.

import * as vscode from "vscode";
import { type Daemon, findProgram, pathSetting } from "../daemon";
import { count, joined, line } from "../text";
import { askText, confirm, pick } from "./pick";

/** More would push a dialog's buttons off the screen. */
const LISTED_CALLS = 8;

export async function restartDaemon(daemon: Daemon): Promise<void> {
  const cost = await costOfRestart(daemon);
  if (cost) {
    await confirm("Restart the daemon, for all of its clients?", cost, "Restart");
  }
  await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Restarting the daemon" },
    () => daemon.restart(),
  );
}

/** The settings page is of no use here: in a remote window it opens on a tab that lacks the setting. */
export async function setPath(daemon: Daemon): Promise<void> {
  const path = await askText({
    title: "Set Path to swb",
    prompt: "The full path of the swb program",
    value: pathSetting(),
    validateInput: (text) => (findProgram(text.trim()) ? undefined : "No program has that path."),
  });
  const settings = vscode.workspace.getConfiguration("switchboard");
  if (path.trim() === pathSetting()) {
    daemon.connect();
    return;
  }
  const isWorkspaces = settings.inspect("path")?.workspaceValue !== undefined;
  await settings.update("path", path.trim(), !(isWorkspaces && vscode.workspace.isTrusted));
}

/**
 * Moving the folder to the top would keep the window, but a remote window may come back from the
 * reload that follows with its folders in their old order.
 */
export async function openOtherFolder(): Promise<void> {
  const items = (vscode.workspace.workspaceFolders ?? []).slice(1).map(({ name, uri }) => ({
    label: line(name),
    description: line(uri.fsPath),
    detail: "Opens it in a new window, with its own servers.",
    uri,
  }));
  const { uri } = await pick("folder", items, "Only a window's first folder is its project");
  await vscode.commands.executeCommand("vscode.openFolder", uri, { forceNewWindow: true });
}

/** What a restart would disturb, or "" if it would disturb nothing. */
async function costOfRestart(daemon: Daemon): Promise<string> {
  if (daemon.state === "outdated") {
    return "Its running servers lose their state, and other clients' calls may be cut.";
  }
  if (daemon.state !== "connected") {
    return "";
  }
  const { calls = [], servers } = await daemon.request("daemon/status", {});
  // A damaged database, for which a restart may be the cure, has no chats to list.
  const { chats } = await daemon.request("chats/list", {}).catch(() => ({ chats: [] }));
  const turns = chats.filter((chat) => chat.running).map(({ name }) => name);
  const running = new Set(servers.filter(({ state }) => state === "ready").map(({ name }) => name));
  return joined("\n", [
    calls.length && `It first waits for ${count(calls.length, "running call")}:`,
    ...calls
      .slice(0, LISTED_CALLS)
      .map(({ server, tool, client }) => line(`${server}.${tool}, called by ${client}`)),
    turns.length && line(`It waits for the turns of these chats: ${turns.join(", ")}.`, 400),
    calls.length + turns.length && "Whatever outlasts the config's drainTimeout is cut.",
    running.size && line(`These servers lose their state: ${[...running].join(", ")}.`, 400),
  ]);
}
