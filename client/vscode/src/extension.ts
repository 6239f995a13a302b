// Puts the extension together. All state is the daemon's: the parts here only show it and ask.

import * as vscode from "vscode";
import { Chats } from "./chats";
import { registerCommands } from "./commands";
import { provideSchema } from "./commands/config";
import { Daemon, type State } from "./daemon";
import { Definitions, hostFiles, watchHostFiles } from "./definitions";
import { ChatPages } from "./pages/chats";
import { ToolPages } from "./pages/tool";
import { Servers } from "./servers";
import { Trust } from "./trust";
import { CallsView } from "./views/calls";
import { showChats } from "./views/chats";
import { ServersView } from "./views/servers";
import { showStatus, showWaiting } from "./views/status";

/** The states that only the user can end, with the command that helps. */
const ADVICE: Partial<Record<State, { message: string; button: string; command: string }>> = {
  missing: {
    message: "Switchboard needs the swb program. Install it, or say where it is.",
    button: "Set Path",
    command: "switchboard.setPath",
  },
  outdated: {
    message:
      "Switchboard is too old for this extension. Install a newer swb, then restart the daemon.",
    button: "Restart Daemon",
    command: "switchboard.restartDaemon",
  },
};

export function activate(context: vscode.ExtensionContext): void {
  const { version } = context.extension.packageJSON as { version: string };
  const output = vscode.window.createOutputChannel("Switchboard", { log: true });
  const daemon = new Daemon(version, output);
  const servers = new Servers(daemon, () => hostFiles(context));
  const trust = new Trust(daemon, context.workspaceState);
  const chats = new Chats(daemon);
  const chatPages = new ChatPages(daemon, chats);
  const serversView = new ServersView(daemon, servers);
  const callsView = new CallsView(daemon);
  const toolPages = new ToolPages(daemon, (failure) => callsView.remember(failure));
  // A new connection ends what runs on the old one, so it takes a new project.
  const followWorkspace = (): void =>
    daemon.hasCurrentProject() ? servers.refreshStatus() : daemon.connect();

  context.subscriptions.push(
    output,
    daemon,
    daemon.onDidChangeState(announce),
    vscode.lm.registerMcpServerDefinitionProvider("switchboard", new Definitions(daemon, servers)),
    watchHostFiles(context, () => servers.refreshStatus()),
    serversView,
    showChats(chats),
    callsView,
    vscode.window.registerWebviewPanelSerializer("switchboard.chat", chatPages),
    showWaiting(chats),
    showStatus(daemon, servers),
    provideSchema(daemon),
    registerCommands({ daemon, servers, serversView, trust, chatPages, toolPages, output }),
    vscode.workspace.onDidGrantWorkspaceTrust(followWorkspace),
    vscode.workspace.onDidChangeWorkspaceFolders(followWorkspace),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("switchboard.path")) {
        daemon.connect();
      }
    }),
  );
  daemon.connect();
}

async function announce(state: State): Promise<void> {
  await vscode.commands.executeCommand("setContext", "switchboard.state", state);
  const advice = ADVICE[state];
  if (advice && (await vscode.window.showErrorMessage(advice.message, advice.button))) {
    await vscode.commands.executeCommand(advice.command);
  }
}
