// The Recent Calls view: the latest calls of every client, newest first. The history is read only
// while the view is in sight.

import type { CallRecord } from "swb";
import * as vscode from "vscode";
import type { Advice } from "../advice";
import { coalesce } from "../coalesce";
import { CLIENT_NAME, type Daemon } from "../daemon";
import { joined, line, visible } from "../text";
import { running } from "./rows";
import { icon, look } from "./states";

/** A failed call that this window made. The history keeps only the kind of a failure. */
export interface Failure {
  server: string;
  tool: string;
  /** In milliseconds since 1970, like `endedAt`. */
  sentAt: number;
  endedAt: number;
  advice: Advice;
}

const SHOWN_CALLS = 50;

const OUTCOMES: Record<string, string> = {
  tool_error: "the tool reported an error",
  cancelled: "it was cancelled",
  not_permitted: "it was forbidden or declined",
  invalid_arguments: "the arguments did not fit",
  unknown_name: "there is no such tool",
  unreachable: "the server could not be reached",
  needs_login: "the server needs a login",
  outcome_unknown: "no reply came, and it may have run",
  server_error: "the server refused it",
  config: "the server's entry has an error",
  limit: "it was over a limit",
};

export class CallsView implements vscode.TreeDataProvider<CallRecord>, vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changes.event;

  private readonly view: vscode.TreeView<CallRecord>;
  private calls: CallRecord[] = [];
  private failures: Failure[] = [];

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
    const name = `${call.server}.${call.tool}`;
    const started = new Date(call.startedAt);
    const duration = `${call.durationMs.toFixed(call.durationMs < 10 ? 1 : 0)} ms`;
    const why = call.outcome === "ok" ? undefined : this.explain(call);
    const facts = [duration, started.toLocaleTimeString(), call.client];
    const details = [
      why ? `${name} failed after ${duration}: ${why.text}` : `${name} took ${duration}`,
      `Called by ${call.client}${call.workspace ? ` in ${call.workspace}` : ""}`,
      started.toLocaleString(),
    ];
    return {
      id: String(call.id),
      label: line(name),
      description: joined(" · ", [why && line(why.text), line(facts.join(" · "))]),
      tooltip: visible(details.join("\n")),
      iconPath: why ? icon("close", look("failed").color) : icon("check", look("ready").color),
      command: why && running("explain", { ...why, text: `${name} failed: ${why.text}` }),
    };
  }

  remember(failure: Failure): void {
    this.failures = [failure, ...this.failures].slice(0, SHOWN_CALLS);
    this.changes.fire();
  }

  dispose(): void {
    this.view.dispose();
  }

  private explain({ server, tool, client, outcome, startedAt }: CallRecord): Advice {
    const started = Date.parse(startedAt);
    const own = this.failures.find(
      (it) =>
        it.server === server && it.tool === tool && it.sentAt <= started && started <= it.endedAt,
    );
    const advice = client === CLIENT_NAME ? own?.advice : undefined;
    const showLog = { title: "Show Log", command: "followLog", target: server };
    return {
      text: advice?.text ?? OUTCOMES[outcome] ?? outcome,
      actions: advice?.actions.length ? advice.actions : [showLog],
    };
  }

  private refresh(): void {
    if (this.view.visible) {
      this.daemon.inBackground(this.read());
    }
  }
}
