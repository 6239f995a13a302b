// Asks before a project's own servers run. Trust goes to the hashes of the entries that were shown,
// so an entry that changed meanwhile is not trusted.

import * as vscode from "vscode";
import { coalesce } from "./coalesce";
import { type Daemon, project } from "./daemon/daemon";
import type { TrustEntry } from "./daemon/protocol";
import { showingFailure } from "./failure";
import { count, line, plain, pretty } from "./text";
import { Page } from "./webview/panel";

/** VS Code cuts a notification at 1,000 characters. */
const LONGEST_NOTIFICATION = 950;
const ASKED_KEY = "askedToTrust";

export class Trust {
  private readonly notify = coalesce(async () => {
    const entries = await this.untrusted();
    const asked = this.memory.get<string[]>(ASKED_KEY, []);
    if (entries.some(({ hash }) => !asked.includes(hash))) {
      await this.memory.update(ASKED_KEY, hashes(entries));
      void showingFailure(() => this.ask(entries));
    }
  });

  constructor(
    private readonly daemon: Daemon,
    private readonly memory: vscode.Memento,
  ) {
    daemon.onDidChangeState((state) => {
      if (state === "connected") {
        daemon.inBackground(this.notify());
      }
    });
    daemon.onEvent(({ kind }) => {
      if (kind === "configReloaded" || kind === "missed") {
        daemon.inBackground(this.notify());
      }
    });
  }

  /** Shows each untrusted entry in full, and asks whether to trust it. */
  async review(): Promise<void> {
    const entries = await this.untrusted();
    if (entries.length === 0) {
      void vscode.window.showInformationMessage("No server of this project waits for your trust.");
      return;
    }
    // One at a time: a list of them all would cover the top of the page.
    for (const entry of entries) {
      const page = new Page(entry.name);
      page.add({ style: "heading", text: entry.name }, { style: "note", text: entry.file });
      page.add({ style: "code", text: pretty(entry.entry) });
      const choice = await vscode.window.showQuickPick(["Skip", "Trust"], {
        title: `Let ${line(entry.name)} run as you?`,
        ignoreFocusOut: true,
      });
      page.dispose();
      if (choice === undefined) {
        return;
      }
      if (choice === "Trust") {
        await this.approve([entry]);
      }
    }
  }

  private async untrusted(): Promise<TrustEntry[]> {
    if (!project()) {
      return [];
    }
    const { entries } = await this.daemon.request("config/trust", {});
    return entries.filter(({ trusted }) => !trusted);
  }

  private async ask(entries: TrustEntry[]): Promise<void> {
    const opening = `This project wants to run ${count(entries.length, "MCP server")} as you`;
    const listed = entries.map(({ name, entry }) => `${name} = ${JSON.stringify(entry)}`);
    const whole = plain(`${opening}: ${listed.join("; ")}`);
    // What cannot be shown whole cannot be trusted from here.
    const choice = await (whole.length <= LONGEST_NOTIFICATION
      ? vscode.window.showWarningMessage(whole, "Trust", "Review")
      : vscode.window.showWarningMessage(
          `${opening}. Review them to see what would run.`,
          "Review",
        ));
    if (choice === "Trust") {
      await this.approve(entries);
    } else if (choice === "Review") {
      await this.review();
    }
  }

  private async approve(entries: TrustEntry[]): Promise<void> {
    await this.daemon.request("config/trust", { approve: hashes(entries) });
  }
}

function hashes(entries: TrustEntry[]): string[] {
  return entries.map(({ hash }) => hash);
}
