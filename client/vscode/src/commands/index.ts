// The table of commands. Each failure is shown as text.

import * as vscode from "vscode";
import type { Daemon } from "../daemon/daemon";
import type { ListedServer } from "../daemon/protocol";
import { showingFailure } from "../failure";
import { isUsable, type Servers } from "../servers";
import type { Trust } from "../trust";
import type { Row } from "../views/servers";
import { ask } from "./ask";
import { addServer, openConfig } from "./config";
import { logIn } from "./login";
import { Logs } from "./logs";
import { pickServer } from "./pick";
import { runTool } from "./run-tool";

type Command = (row?: Row) => unknown;

export function registerCommands(
  daemon: Daemon,
  servers: Servers,
  trust: Trust,
  output: vscode.OutputChannel,
): vscode.Disposable {
  const logs = new Logs(daemon);
  const onServer =
    (fits: (server: ListedServer) => boolean, act: (server: string) => unknown): Command =>
    async (row) =>
      act(await pickServer(daemon, row, fits));

  const commands: Record<string, Command> = {
    runTool: (row) => runTool(daemon, row),
    ask: () => ask(daemon),
    restart: onServer(isUsable, (server) => daemon.request("servers/restart", { server })),
    stop: onServer(isUsable, (server) => daemon.request("servers/stop", { server })),
    enable: onServer(isDisabled, (name) => daemon.request("config/enable", { name })),
    disable: onServer(isUsable, (name) => daemon.request("config/disable", { name })),
    followLog: onServer(isUsable, (server) => logs.show(server)),
    logIn: onServer(isRemote, (server) => logIn(daemon, server)),
    addServer: () => addServer(daemon),
    openConfig: () => openConfig(daemon),
    reviewProject: () => trust.review(),
    refresh: () => servers.refresh(),
    connect: () => daemon.connect(),
    restartDaemon: () => daemon.restart(),
    setPath: () =>
      vscode.commands.executeCommand("workbench.action.openSettings", "switchboard.path"),
    showOutput: () => output.show(),
  };
  const registered = Object.entries(commands).map(([name, command]) =>
    vscode.commands.registerCommand(`switchboard.${name}`, (row?: Row) =>
      showingFailure(() => command(row)),
    ),
  );
  return vscode.Disposable.from(logs, ...registered);
}

function isDisabled({ state }: ListedServer): boolean {
  return state === "disabled";
}

function isRemote(server: ListedServer): boolean {
  return isUsable(server) && server.transport !== "stdio";
}
