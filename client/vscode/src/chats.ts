// What the daemon says of stored chats, and of the calls in them that wait for approval.

import type { ChatInfo, WaitingApproval } from "swb";
import * as vscode from "vscode";
import { coalesce } from "./coalesce";
import type { Daemon } from "./daemon";

export class Chats {
  /** The most recently used comes first. */
  all: ChatInfo[] = [];
  approvals: WaitingApproval[] = [];

  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;

  private readonly readChats = coalesce(async () => {
    const isConnected = this.daemon.state === "connected";
    this.all = isConnected ? (await this.daemon.request("chats/list", {})).chats : [];
    this.changes.fire();
  });

  private readonly readApprovals = coalesce(async () => {
    const isConnected = this.daemon.state === "connected";
    this.approvals = isConnected ? (await this.daemon.request("approvals/list", {})).approvals : [];
    this.changes.fire();
  });

  constructor(private readonly daemon: Daemon) {
    daemon.onDidChangeState(() => this.refresh());
    daemon.onEvent(({ kind }) => {
      if (kind === "chatsChanged") {
        daemon.inBackground(this.readChats());
      } else if (kind === "approvalsChanged") {
        daemon.inBackground(this.readApprovals());
      } else if (kind === "missed") {
        this.refresh();
      }
    });
  }

  named(chat: string | undefined): ChatInfo | undefined {
    return this.all.find(({ name }) => name === chat);
  }

  waitingIn(chat: string | undefined): WaitingApproval[] {
    return this.approvals.filter((approval) => approval.chat === chat);
  }

  private refresh(): void {
    this.daemon.inBackground(this.readChats());
    this.daemon.inBackground(this.readApprovals());
  }
}
