// The table of commands. Each failure is shown as text.

import type { ListedServer } from "swb";
import * as vscode from "vscode";
import type { Advice } from "../advice";
import type { Daemon } from "../daemon";
import { notify, showingFailure } from "../failure";
import type { ChatPages } from "../pages/chats";
import type { ToolPages } from "../pages/tool";
import { isUsable, type Servers } from "../servers";
import type { Trust } from "../trust";
import type { ServersView } from "../views/servers";
import { openConfig, openPlace } from "./config";
import { openOtherFolder, restartDaemon, setPath } from "./connection";
import * as edit from "./edit";
import { logIn } from "./login";
import { Logs } from "./logs";
import { listTools, pickServer, pickTool, type Target } from "./pick";

interface Parts {
  daemon: Daemon;
  servers: Servers;
  serversView: ServersView;
  trust: Trust;
  chatPages: ChatPages;
  toolPages: ToolPages;
  output: vscode.OutputChannel;
}

export function registerCommands(parts: Parts): vscode.Disposable {
  const { daemon, servers, serversView, trust, chatPages, toolPages, output } = parts;
  const logs = new Logs(daemon);
  const onServer =
    (fits: (server: ListedServer) => boolean, act: (server: string) => unknown) =>
    async (target: Target) =>
      act(await pickServer(daemon, target, fits));
  const showTools = async (server: string): Promise<void> => {
    const tools = await listTools(daemon, server);
    await servers.read();
    await serversView.reveal(server);
    if (tools.length === 0) {
      void notify("information", { text: `${server} offers no tools.`, actions: [] });
    }
  };

  const commands: Record<string, (target: never) => unknown> = {
    runTool: async (target: Target) => toolPages.open(await pickTool(daemon, target)),
    listTools: onServer(isUsable, showTools),
    ask: () => chatPages.askAboutSelection(),
    newChat: () => chatPages.start(),
    openChat: (name?: string) => chatPages.open(name),
    deleteChat: (name?: string) => chatPages.delete(name),
    restart: onServer(isUsable, (server) => daemon.request("servers/restart", { server })),
    stop: onServer(isUsable, (server) => daemon.request("servers/stop", { server })),
    enable: onServer(isDisabled, (name) => edit.enable(daemon, servers, name)),
    disable: onServer(isUsable, (name) => edit.disable(daemon, servers, name)),
    enableTool: async (target: Target) =>
      edit.enable(daemon, servers, await edit.pickDisabledTool(servers, target)),
    disableTool: async (target: Target) => {
      const { server, name } = await pickTool(daemon, target);
      await edit.disable(daemon, servers, `${server}.${name}`);
    },
    followLog: onServer(isUsable, (server) => logs.show(server)),
    logIn: onServer(isRemote, (server) => logIn(daemon, server)),
    addServer: async () => {
      const added = await edit.addServer(daemon, servers);
      if (added) {
        await showTools(added);
      }
    },
    removeServer: onServer(Boolean, (server) => edit.removeServer(daemon, servers, server)),
    reviewChanges: onServer(isUsable, (server) => edit.reviewChanges(daemon, server)),
    setSecret: async (target: Target) => {
      await edit.setSecret(daemon, target);
      servers.refresh();
    },
    openConfig: () => openConfig(daemon),
    reviewProject: () => trust.review(),
    openOtherFolder,
    refresh: () => servers.refresh(),
    connect: () => daemon.connect(),
    restartDaemon: () => restartDaemon(daemon),
    setPath: () => setPath(daemon),
    showOutput: () => output.show(),

    // Only rows and buttons run these, so the manifest does not list them.
    openPlace,
    explain: (advice: Advice) => notify("warning", advice),
    manageWorkspaceTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
  };
  const registered = Object.entries(commands).map(([name, command]) =>
    vscode.commands.registerCommand(`switchboard.${name}`, (target: never) =>
      showingFailure(() => command(target)),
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
