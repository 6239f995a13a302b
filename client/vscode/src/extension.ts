// Puts the extension together. All state is the daemon's: the parts here only show it and ask.

import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { approve } from "./commands/ask";
import { provideSchema } from "./commands/config";
import { Daemon, type State } from "./daemon/daemon";
import { Definitions, hostFiles, watchHostFiles } from "./definitions";
import { Servers } from "./servers";
import { Trust } from "./trust";
import { CallsView } from "./views/calls";
import { ServersView } from "./views/servers";
import { showStatus } from "./views/status";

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
  const daemon = new Daemon(version, output, approve);
  const servers = new Servers(daemon, () => hostFiles(context));
  const trust = new Trust(daemon, context.workspaceState);
  // A new connection ends what runs on the old one, so it takes a new project.
  const followWorkspace = (): void =>
    daemon.hasCurrentProject() ? servers.refreshStatus() : daemon.connect();

  context.subscriptions.push(
    output,
    daemon,
    daemon.onDidChangeState(announce),
    vscode.lm.registerMcpServerDefinitionProvider("switchboard", new Definitions(daemon, servers)),
    watchHostFiles(context, () => servers.refreshStatus()),
    showServers(daemon, servers),
    new CallsView(daemon),
    showStatus(daemon, servers),
    provideSchema(daemon),
    registerCommands(daemon, servers, trust, output),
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

/** Memory changes with no event of its own, so it is read after calls, while it is in sight. */
function showServers(daemon: Daemon, servers: Servers): vscode.Disposable {
  const treeDataProvider = new ServersView(daemon, servers);
  const view = vscode.window.createTreeView("switchboard.servers", { treeDataProvider });
  const refresh = (): void => {
    if (view.visible && daemon.state === "connected") {
      servers.refreshStatus();
    }
  };
  view.onDidChangeVisibility(refresh);
  daemon.onEvent(({ kind }) => {
    if (kind === "historyChanged") {
      refresh();
    }
  });
  return view;
}

async function announce(state: State): Promise<void> {
  await vscode.commands.executeCommand("setContext", "switchboard.state", state);
  const advice = ADVICE[state];
  if (advice && (await vscode.window.showErrorMessage(advice.message, advice.button))) {
    await vscode.commands.executeCommand(advice.command);
  }
}
