// The Servers view: problems of the config, then each server with its errors, instances and tools.

import type { ListedServer, Problem } from "swb";
import * as vscode from "vscode";
import { type Action, OPEN_CONFIG } from "../advice";
import type { Daemon } from "../daemon";
import { hasSeveralFolders, project } from "../project";
import { isUsable, type Servers } from "../servers";
import { type Row, treeItem } from "./rows";
import { look } from "./states";

export class ServersView implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  readonly onDidChangeTreeData: vscode.Event<void>;
  readonly getTreeItem = treeItem;
  private readonly view: vscode.TreeView<Row>;

  constructor(
    private readonly daemon: Daemon,
    private readonly servers: Servers,
  ) {
    this.onDidChangeTreeData = servers.onDidChange;
    this.view = vscode.window.createTreeView("switchboard.servers", {
      treeDataProvider: this,
      showCollapseAll: true,
    });
    this.view.onDidChangeVisibility(() => this.refreshMemory());
    daemon.onEvent(({ kind }) => {
      if (kind === "historyChanged") {
        this.refreshMemory();
      }
    });
  }

  getChildren(parent?: Row): Row[] {
    if (this.daemon.state !== "connected") {
      return [];
    }
    if (parent?.kind === "scope") {
      return parent.instances.map((instance) => ({ kind: "instance", instance }));
    }
    if (parent) {
      return parent.kind === "server" ? this.rowsUnder(parent.server) : [];
    }
    const name = project()?.name;
    const general = this.servers.problems.filter(({ server }) => !this.servers.named(server ?? ""));
    return [
      ...(name && hasSeveralFolders() ? [{ kind: "project", name } as const] : []),
      ...general.map((problem) => problemRow(problem, [OPEN_CONFIG])),
      ...this.servers.all.map((server) => this.serverRow(server)),
    ];
  }

  /** VS Code asks this only of a row that is revealed, and those are at the top level. */
  getParent(): undefined {
    return undefined;
  }

  /** Brings a server's row into sight, with the rows under it. */
  async reveal(name: string): Promise<void> {
    const server = this.servers.named(name);
    if (server) {
      await this.view.reveal(this.serverRow(server), { expand: true });
    }
  }

  dispose(): void {
    this.view.dispose();
  }

  /** Memory changes with no event of its own, so it is read after calls, while it is in sight. */
  private refreshMemory(): void {
    if (this.view.visible && this.daemon.state === "connected") {
      this.servers.refreshStatus();
    }
  }

  private serverRow(server: ListedServer): Row {
    const tools = this.servers.toolsOf(server.name).length;
    return { kind: "server", server, tools, hasRows: this.rowsUnder(server).length > 0 };
  }

  private rowsUnder(server: ListedServer): Row[] {
    const rows = this.problemsOf(server).map((problem) => problemRow(problem, remedies(server)));
    if (!isUsable(server)) {
      return rows;
    }
    const tools = [
      ...this.servers.toolsOf(server.name).map((tool) => ({ kind: "tool", tool }) as const),
      ...this.servers
        .disabledToolsOf(server.name)
        .map((tool) => ({ kind: "disabledTool", tool }) as const),
    ];
    // By name, so that a tool keeps its place when it is disabled.
    tools.sort((a, b) => a.tool.name.localeCompare(b.tool.name));
    return [
      ...rows,
      { kind: "scope", server, instances: this.servers.instancesOf(server) },
      ...(tools.length > 0 ? tools : [{ kind: "unlisted", server } as const]),
    ];
  }

  private problemsOf({ name, state, lastError }: ListedServer): Problem[] {
    const problems = this.servers.problems.filter(({ server }) => server === name);
    if (!lastError || problems.length > 0) {
      return problems;
    }
    return look(state).isTrouble
      ? [{ severity: "error", message: lastError }]
      : [{ severity: "warning", message: `Last error: ${lastError}` }];
  }
}

function problemRow(problem: Problem, actions: Action[]): Row {
  return { kind: "problem", problem, actions };
}

/** The buttons for a server's problem that comes with no hint. */
function remedies({ name: target, state }: ListedServer): Action[] {
  if (state === "invalid") {
    // The daemon gives the hint for such an entry only to a request that tries to use it.
    return [{ title: "Show Fix", command: "listTools", target }, OPEN_CONFIG];
  }
  if (state === "needs_login") {
    return [{ title: "Log In", command: "logIn", target }];
  }
  return [
    { title: "Show Log", command: "followLog", target },
    { title: "Restart Server", command: "restart", target },
    OPEN_CONFIG,
  ];
}
