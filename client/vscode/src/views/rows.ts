// The rows of the Servers view, and how each kind looks.

import { basename } from "node:path";
import type { DisabledTool, ListedServer, Problem, ServerStatus } from "swb";
import * as vscode from "vscode";
import { type Action, advise, locate } from "../advice";
import type { Tool } from "../mcp";
import { count, joined, line, visible } from "../text";
import { icon, look } from "./states";

/** A command that is run from a row gets the row as its argument. */
export type Row =
  | { kind: "project"; name: string }
  | { kind: "server"; server: ListedServer; tools: number; hasRows: boolean }
  | { kind: "scope"; server: ListedServer; instances: ServerStatus[] }
  | { kind: "instance"; instance: ServerStatus }
  | { kind: "unlisted"; server: ListedServer }
  | { kind: "tool"; tool: Tool }
  | { kind: "disabledTool"; tool: DisabledTool }
  | { kind: "problem"; problem: Problem; actions: Action[] };

const SCOPES: Record<string, string> = {
  user: "One instance for everyone",
  workspace: "One instance for each project",
  host: "One instance for each host",
  client: "One instance for each connection",
  call: "One instance for each call",
};

const { Collapsed, None } = vscode.TreeItemCollapsibleState;

export function treeItem(row: Row): vscode.TreeItem {
  switch (row.kind) {
    case "project":
      return {
        label: line(`Project: ${row.name}`),
        description: "the first folder",
        iconPath: icon("root-folder"),
        command: running("openOtherFolder"),
      };
    case "server":
      return serverItem(row);
    case "scope":
      return {
        id: `scope ${row.server.name}`,
        label: line(`Scope: ${row.server.scope}`),
        description: count(row.instances.length, "instance"),
        tooltip: SCOPES[row.server.scope],
        iconPath: icon("layers"),
        collapsibleState: row.instances.length > 0 ? Collapsed : None,
      };
    case "instance":
      return instanceItem(row.instance);
    case "unlisted":
      return {
        label: "List Tools",
        description: row.server.state === "ready" ? "" : "starts the server",
        iconPath: icon("list-unordered"),
        command: running("listTools", row.server.name),
      };
    case "tool":
      return {
        label: line(row.tool.name),
        description: line(row.tool.description ?? ""),
        tooltip: visible(row.tool.description || row.tool.name),
        iconPath: icon("tools"),
        contextValue: "tool",
      };
    case "disabledTool":
      return {
        label: line(row.tool.name),
        description: "disabled",
        tooltip: visible(row.tool.reason),
        iconPath: icon("circle-slash", look("disabled").color),
        contextValue: "disabledTool",
      };
    case "problem":
      return problemItem(row.problem, row.actions);
  }
}

/** What a click on a row does. */
export function running(command: string, ...targets: unknown[]): vscode.Command {
  return { title: command, command: `switchboard.${command}`, arguments: targets };
}

function serverItem({ server, tools, hasRows }: Row & { kind: "server" }): vscode.TreeItem {
  const appearance = look(server.state);
  const facts = [
    appearance.words,
    memory(server),
    tools && count(tools, "tool"),
    server.restarts && count(server.restarts, "restart"),
  ];
  const details = [
    `${server.name}: ${appearance.words}, ${count(server.calls, "call")}`,
    SCOPES[server.scope],
    server.source && `Defined in ${server.source}`,
    server.hostEntry && `VS Code has it from its own mcp.json, as "${server.hostEntry}"`,
    server.lastError && `Last error: ${server.lastError}`,
  ];
  return {
    id: `server ${server.name}`,
    label: line(server.name),
    description: joined(" · ", facts),
    tooltip: visible(joined("\n", details)),
    iconPath: icon(appearance.icon, appearance.color),
    contextValue: `server ${server.state} ${server.transport ?? "none"}`,
    collapsibleState: hasRows ? Collapsed : None,
  };
}

function instanceItem(instance: ServerStatus): vscode.TreeItem {
  const { scope, owner, agent, state, pid, calls } = instance;
  const facts = [memory(instance), count(calls, "call"), pid && `process ${pid}`];
  return {
    label: line(owner ? joined(" ", [scope, basename(owner), agent]) : "shared"),
    description: joined(" · ", facts),
    tooltip: visible(joined("\n", [owner, look(state).words, ...facts])),
    iconPath: icon(look(state).icon, look(state).color),
  };
}

/** A click opens the problem's line if that is the only next step, or else shows the buttons. */
function problemItem(problem: Problem, further: Action[]): vscode.TreeItem {
  const { reason, place } = locate(problem.message);
  const { text, actions } = advise(problem);
  const where = place && `${place.file}:${place.line}`;
  return {
    // The row above names the server.
    label: line(reason.replace(/^server "[^"]*":? /, "")),
    description: where && line(basename(where)),
    tooltip: visible(joined("\n", [text, where])),
    iconPath: icon(
      problem.severity,
      look(problem.severity === "error" ? "failed" : "backing_off").color,
    ),
    command:
      place && actions.length === 1
        ? running("openPlace", place)
        : running("explain", { text, actions: actions.length > 0 ? actions : further }),
  };
}

function memory({ memoryBytes }: ServerStatus): string | undefined {
  return memoryBytes ? `${Math.ceil(memoryBytes / 1e6)} MB` : undefined;
}
