// What the daemon says of this window's servers. It is read again when an event says that it has
// changed, and never on a timer.

import type { DisabledTool, Event, ListedServer, Problem, ServerStatus } from "swb";
import * as vscode from "vscode";
import { coalesce } from "./coalesce";
import type { Daemon } from "./daemon";
import type { Tool } from "./mcp";

/** Whether the daemon would start the server for a call. */
export function isUsable({ state }: ListedServer): boolean {
  return !["disabled", "untrusted", "invalid"].includes(state);
}

export class Servers {
  /** The last list read. It outlasts the connection, so that a restart takes no server away. */
  all: ListedServer[] = [];
  problems: Problem[] = [];

  private tools = new Map<string, Tool[]>();
  private disabledTools: DisabledTool[] = [];
  private instances: ServerStatus[] = [];
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;

  private readonly readList = coalesce(async () => {
    const hostFiles = this.hostFiles().map((file) => file.fsPath);
    const [list, status] = await Promise.all([
      this.daemon.request("servers/list", { hostFiles }),
      this.daemon.request("daemon/status", {}),
    ]);
    this.all = list.servers;
    this.problems = list.problems;
    this.instances = status.servers;
    this.changes.fire();
  });

  /** Reads everything again. */
  readonly read = coalesce(async () => {
    const catalog = await this.daemon.request("catalog/get", { kind: "tools" });
    this.tools = Map.groupBy(catalog.items as Tool[], (tool) => tool.server);
    this.disabledTools = catalog.disabled ?? [];
    await this.readList();
  });

  constructor(
    private readonly daemon: Daemon,
    private readonly hostFiles: () => vscode.Uri[],
  ) {
    daemon.onEvent((event) => this.follow(event));
    daemon.onDidChangeState((state) => {
      if (state === "connected") {
        this.refresh();
      }
      this.changes.fire();
    });
  }

  named(server: string): ListedServer | undefined {
    return this.all.find(({ name }) => name === server);
  }

  /** The tools that the server last listed. Asking starts nothing. */
  toolsOf(server: string): Tool[] {
    return this.tools.get(server) ?? [];
  }

  disabledToolsOf(server: string): DisabledTool[] {
    return this.disabledTools.filter((tool) => tool.server === server);
  }

  /** The server's running instances, whoever uses them. Another project may have a namesake. */
  instancesOf({ name, source }: ListedServer): ServerStatus[] {
    return this.instances.filter(
      (it) =>
        it.name === name &&
        it.source === source &&
        ["starting", "ready", "draining"].includes(it.state),
    );
  }

  refresh(): void {
    this.daemon.inBackground(this.read());
  }

  /** Reads state and memory, and leaves the tools as they are. */
  refreshStatus(): void {
    this.daemon.inBackground(this.readList());
  }

  private follow(event: Event): void {
    if (["configReloaded", "serverState", "listChanged", "missed"].includes(event.kind)) {
      this.refresh();
    }
  }
}
