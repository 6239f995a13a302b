// The Recent Calls view: the latest calls of every client, newest first. The history is read only
// while the view is in sight.

import * as vscode from "vscode";
import { coalesce } from "../coalesce";
import type { Daemon } from "../daemon/daemon";
import type { CallRecord } from "../daemon/protocol";
import { line, visible } from "../text";
import { icon, look } from "./states";

const SHOWN_CALLS = 50;

export class CallsView implements vscode.TreeDataProvider<CallRecord>, vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changes.event;

  private readonly view: vscode.TreeView<CallRecord>;
  private calls: CallRecord[] = [];

  private readonly read = coalesce(async () => {
    const history =
      this.daemon.state === "connected"
        ? await this.daemon.request("history/list", { limit: SHOWN_CALLS })
        : { calls: [] };
    this.calls = history.calls.toReversed();
    this.changes.fire();
  });

  constructor(private readonly daemon: Daemon) {
    this.view = vscode.window.createTreeView("switchboard.calls", { treeDataProvider: this });
    this.view.onDidChangeVisibility(() => this.refresh());
    daemon.onDidChangeState(() => this.refresh());
    daemon.onEvent(({ kind }) => {
      if (kind === "historyChanged") {
        this.refresh();
      }
    });
  }

  getChildren(parent?: CallRecord): CallRecord[] {
    return parent ? [] : this.calls;
  }

  getTreeItem(call: CallRecord): vscode.TreeItem {
    const item = new vscode.TreeItem(line(`${call.server}.${call.tool}`));
    const started = new Date(call.startedAt);
    const duration = `${call.durationMs.toFixed(call.durationMs < 10 ? 1 : 0)} ms`;
    item.id = String(call.id);
    item.iconPath =
      call.outcome === "ok"
        ? icon("check", look("ready").color)
        : icon("close", look("failed").color);
    item.description = line(`${duration} · ${started.toLocaleTimeString()} · ${call.client}`);
    item.tooltip = visible(
      [
        `${call.server}.${call.tool}: ${call.outcome} after ${duration}`,
        `Called by ${call.client}${call.workspace ? ` in ${call.workspace}` : ""}`,
        started.toLocaleString(),
      ].join("\n"),
    );
    return item;
  }

  dispose(): void {
    this.view.dispose();
  }

  private refresh(): void {
    if (this.view.visible) {
      this.daemon.inBackground(this.read());
    }
  }
}
