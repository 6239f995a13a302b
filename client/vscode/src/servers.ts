// What the daemon says of this window's servers. It is read again when an event says that it has
// changed, and never on a timer.

import * as vscode from "vscode";
import { coalesce } from "./coalesce";
import type { Daemon } from "./daemon/daemon";
import type { Event, ListedServer, Problem } from "./daemon/protocol";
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
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;

  private readonly readList = coalesce(async () => {
    const hostFiles = this.hostFiles().map((file) => file.fsPath);
    const list = await this.daemon.request("servers/list", { hostFiles });
    this.all = list.servers;
    this.problems = list.problems;
    this.changes.fire();
  });

  private readonly readAll = coalesce(async () => {
    const catalog = await this.daemon.request("catalog/get", { kind: "tools" });
    this.tools = Map.groupBy(catalog.items as Tool[], (tool) => tool.server);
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

  /** The tools that the server last listed. Asking starts nothing. */
  toolsOf(server: string): Tool[] {
    return this.tools.get(server) ?? [];
  }

  refresh(): void {
    this.daemon.inBackground(this.readAll());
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
