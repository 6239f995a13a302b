// The Servers view: problems of the config, then each server with its error and its tools.

import * as vscode from "vscode";
import type { Daemon } from "../daemon/daemon";
import type { ListedServer, Problem } from "../daemon/protocol";
import type { Tool } from "../mcp";
import type { Servers } from "../servers";
import { count, line, visible, withHint } from "../text";
import { icon, look } from "./states";

/** A row of the view. A command that is run from a row gets it as its argument. */
export type Row =
  | { kind: "server"; server: ListedServer }
  | { kind: "tool"; tool: Tool }
  | { kind: "problem"; problem: Problem };

export class ServersView implements vscode.TreeDataProvider<Row> {
  readonly onDidChangeTreeData: vscode.Event<void>;

  constructor(
    private readonly daemon: Daemon,
    private readonly servers: Servers,
  ) {
    this.onDidChangeTreeData = servers.onDidChange;
  }

  getChildren(parent?: Row): Row[] {
    if (this.daemon.state !== "connected") {
      return [];
    }
    if (parent) {
      return parent.kind === "server" ? this.rowsUnder(parent.server) : [];
    }
    const { all, problems } = this.servers;
    const general = problems.filter(({ server }) => !all.some(({ name }) => name === server));
    return [...general.map(problemRow), ...all.map((server): Row => ({ kind: "server", server }))];
  }

  getTreeItem(row: Row): vscode.TreeItem {
    switch (row.kind) {
      case "server":
        return this.serverItem(row.server);
      case "tool":
        return toolItem(row.tool);
      case "problem":
        return problemItem(row.problem);
    }
  }

  private rowsUnder({ name, state, lastError }: ListedServer): Row[] {
    const problems = this.servers.problems.filter(({ server }) => server === name);
    if (lastError && problems.length === 0) {
      const isPast = !look(state).isTrouble;
      const message = isPast ? `Last error: ${lastError}` : lastError;
      problems.push({ severity: isPast ? "warning" : "error", message });
    }
    const tools = this.servers.toolsOf(name).map((tool): Row => ({ kind: "tool", tool }));
    return [...problems.map(problemRow), ...tools];
  }

  private serverItem(server: ListedServer): vscode.TreeItem {
    const { Collapsed, None } = vscode.TreeItemCollapsibleState;
    const hasRows = this.rowsUnder(server).length > 0;
    const item = new vscode.TreeItem(line(server.name), hasRows ? Collapsed : None);
    const appearance = look(server.state);
    const tools = this.servers.toolsOf(server.name).length;
    item.id = server.name;
    item.iconPath = icon(appearance.icon, appearance.color);
    item.contextValue = `server ${server.state} ${server.transport ?? "none"}`;
    item.description = joined(" · ", [
      appearance.words,
      server.memoryBytes && `${Math.ceil(server.memoryBytes / 1e6)} MB`,
      tools && count(tools, "tool"),
      server.restarts && count(server.restarts, "restart"),
    ]);
    item.tooltip = joined("\n", [
      `${server.name}: ${appearance.words}, ${count(server.calls, "call")}`,
      server.pid && `Process ${server.pid}`,
      server.source && `Defined in ${server.source}`,
      server.hostEntry && `VS Code has it from its own mcp.json, as "${server.hostEntry}"`,
      server.lastError && `Last error: ${server.lastError}`,
    ]);
    return item;
  }
}

function problemRow(problem: Problem): Row {
  return { kind: "problem", problem };
}

function toolItem({ name, description }: Tool): vscode.TreeItem {
  const item = new vscode.TreeItem(line(name));
  item.iconPath = icon("tools");
  item.contextValue = "tool";
  item.description = line(description ?? "");
  item.tooltip = visible(description || name);
  return item;
}

function problemItem({ severity, message, hint }: Problem): vscode.TreeItem {
  const item = new vscode.TreeItem(line(message));
  item.iconPath = icon(severity, look(severity === "error" ? "failed" : "backing_off").color);
  item.tooltip = visible(withHint(message, hint));
  return item;
}

/** The parts that say something, with `separator` between them. */
function joined(separator: string, parts: (string | 0 | null | undefined)[]): string {
  return visible(parts.filter(Boolean).join(separator));
}
