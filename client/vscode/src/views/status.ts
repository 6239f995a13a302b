// The status bar item: quiet while all is well, coloured when something needs the user.

import * as vscode from "vscode";
import { locate } from "../advice";
import type { Chats } from "../chats";
import type { Daemon, State } from "../daemon";
import { isUsable, type Servers } from "../servers";
import { count, line } from "../text";
import { look } from "./states";

interface Summary {
  text: string;
  details: string[];
  severity?: "warning" | "error";
}

const DISCONNECTED: Record<Exclude<State, "connected">, Summary> = {
  connecting: { text: "$(loading~spin) swb", details: ["Connecting to the daemon"] },
  missing: { text: "$(error) swb not found", details: ["swb is not on PATH"], severity: "error" },
  outdated: { text: "$(error) swb too old", details: ["Update swb"], severity: "error" },
  stopped: { text: "$(debug-disconnect) swb stopped", details: ["The daemon was stopped"] },
  failed: { text: "$(error) swb unreachable", details: ["Trying again"], severity: "error" },
};

export function showStatus(daemon: Daemon, servers: Servers): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "Switchboard";
  item.command = "switchboard.servers.focus";
  const update = (): void => {
    const { text, details, severity } =
      daemon.state === "connected" ? summarize(servers) : DISCONNECTED[daemon.state];
    item.text = text;
    item.tooltip = ["Switchboard", ...details.map((detail) => line(detail))].join("\n");
    item.backgroundColor = severity && new vscode.ThemeColor(`statusBarItem.${severity}Background`);
  };
  update();
  item.show();
  return vscode.Disposable.from(item, servers.onDidChange(update));
}

/** A second item, which stays for as long as a call waits for the user. A notification does not. */
export function showWaiting(chats: Chats): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("waiting", vscode.StatusBarAlignment.Right);
  item.name = "Switchboard Approvals";
  item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
  const update = (): void => {
    const [first] = chats.approvals;
    if (!first) {
      item.hide();
      return;
    }
    item.text = `$(shield) ${count(chats.approvals.length, "call")} to approve`;
    item.command = { title: "Show", command: "switchboard.openChat", arguments: [first.chat] };
    item.show();
  };
  return vscode.Disposable.from(item, chats.onDidChange(update));
}

function summarize({ all, problems }: Servers): Summary {
  const troubled = all.filter(({ state }) => look(state).isTrouble);
  const errors = problems.filter(
    ({ severity, server }) => severity === "error" && !troubled.some(({ name }) => name === server),
  );
  const details = [
    ...troubled.map(({ name, state }) => `${name}: ${look(state).words}`),
    ...errors.map(({ message }) => locate(message).reason),
  ];
  if (details.length > 0) {
    const isOneServer = details.length === 1 && troubled.length === 1;
    const what = isOneServer ? line(details.join(), 40) : count(details.length, "problem");
    return { text: `$(warning) swb ${what}`, details, severity: "warning" };
  }
  const running = all.filter(({ state }) => state === "ready").length;
  const usable = all.filter(isUsable).length;
  return {
    text: `$(plug) swb ${running}/${usable}`,
    details: [`${running} of ${count(usable, "server")} running. The others start when called.`],
  };
}
