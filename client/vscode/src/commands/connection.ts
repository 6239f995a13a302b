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

/** Makes a folder the project by moving it to the top, upon which VS Code restarts the extension. */
export async function chooseProject(): Promise<void> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const items = folders.slice(1).map((folder) => ({
    label: line(folder.name),
    description: line(folder.uri.fsPath),
    detail: "Moves it to the top of the workspace's file. The window may reload.",
    folder,
  }));
  const { folder } = await pick("folder", items, "The first folder is the window's project");
  const ordered = [folder, ...folders.filter((it) => it !== folder)];
  if (!vscode.workspace.updateWorkspaceFolders(0, folders.length, ...ordered)) {
    throw new Error(`VS Code did not move ${folder.name}. Drag it to the top in the Explorer.`);
  }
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
