// Asks before a project's own servers run. Trust goes to the hashes of the entries that were shown,
// so an entry that changed meanwhile is not trusted.

import { stringifyJson, type TrustEntry } from "swb";
import * as vscode from "vscode";
import { coalesce } from "./coalesce";
import type { Daemon } from "./daemon";
import { notify, showingFailure } from "./failure";
import { type Proposal, showReview } from "./pages/review";
import { hasSeveralFolders, project } from "./project";
import { count, joined, plain, pretty } from "./text";

/** VS Code cuts a notification at 1,000 characters. */
const LONGEST_NOTIFICATION = 950;
const ASKED_KEY = "askedToTrust";

export class Trust {
  private readonly announce = coalesce(async () => {
    if (!project()) {
      return;
    }
    const report = await this.daemon.request("config/trust", {});
    const entries = report.entries.filter(({ trusted }) => !trusted);
    const asked = this.memory.get<string[]>(ASKED_KEY, []);
    if (entries.some(({ hash }) => !asked.includes(hash))) {
      await this.memory.update(ASKED_KEY, hashes(entries));
      void showingFailure(() => this.ask(report.workspace, entries));
    }
  });

  constructor(
    private readonly daemon: Daemon,
    private readonly memory: vscode.Memento,
  ) {
    daemon.onDidChangeState((state) => {
      if (state === "connected") {
        daemon.inBackground(this.announce());
      }
    });
    daemon.onEvent(({ kind }) => {
      if (kind === "configReloaded" || kind === "missed") {
        daemon.inBackground(this.announce());
      }
    });
  }

  /** Shows each untrusted entry in full, with a button that trusts it. */
  async review(): Promise<void> {
    const name = project()?.name;
    if (!vscode.workspace.isTrusted) {
      const text =
        "This window is in Restricted Mode. Trust the workspace first, then review its servers.";
      const actions = [{ title: "Manage Workspace Trust", command: "manageWorkspaceTrust" }];
      void notify("warning", { text, actions });
      return;
    }
    if (!name) {
      throw new Error("This window has no project. Open a folder first.");
    }
    const { workspace, entries, folderServers } = await this.daemon.request("config/trust", {});
    const proposals = entries.filter((it) => !it.trusted).map((it) => this.propose(workspace, it));
    if (folderServers?.length) {
      proposals.push({
        heading: "This folder",
        notes: [`These servers of yours would run in ${workspace}, and may run its files.`],
        code: folderServers.join("\n"),
        button: "Trust Folder",
        done: "Trusted.",
        accept: () => this.approve(workspace, { approveFolder: true }),
      });
    }
    if (proposals.length > 0) {
      showReview(`Servers of ${name}`, proposals);
      return;
    }
    const other = { title: "Open Other Folder as Project", command: "openOtherFolder" };
    void notify("information", {
      text: `No server of ${name} waits for your trust.`,
      actions: hasSeveralFolders() ? [other] : [],
    });
  }

  private propose(workspace: string, entry: TrustEntry): Proposal {
    return {
      heading: entry.name,
      notes: [`${entry.file} wants to run this as you.`],
      warning: entry.replaces ? replacement(entry) : undefined,
      code: pretty(entry.entry),
      button: `Trust ${entry.name}`,
      done: "Trusted.",
      accept: () => this.approve(workspace, { approve: [entry.hash] }),
    };
  }

  private async ask(workspace: string, entries: TrustEntry[]): Promise<void> {
    const opening = joined(" ", [
      `The project ${project()?.name ?? workspace} wants to run`,
      `${count(entries.length, "MCP server")} as you.`,
      ...entries.filter(({ replaces }) => replaces).map(replacement),
    ]);
    const listed = entries.map(({ name, entry }) => `${name} = ${stringifyJson(entry)}`);
    const whole = plain(`${opening} ${listed.join("; ")}`);
    // What cannot be shown whole cannot be trusted from here.
    const choice = await (whole.length <= LONGEST_NOTIFICATION
      ? vscode.window.showWarningMessage(whole, "Trust", "Review")
      : vscode.window.showWarningMessage(
          plain(`${opening} Review them to see what would run.`),
          "Review",
        ));
    if (choice === "Trust") {
      await this.approve(workspace, { approve: hashes(entries) });
    } else if (choice === "Review") {
      await this.review();
    }
  }

  /** A prompt outlasts a change of project, and an equal entry there would have the same hash. */
  private async approve(
    workspace: string,
    params: { approve: string[] } | { approveFolder: true },
  ): Promise<void> {
    if ((await this.daemon.request("config/trust", {})).workspace !== workspace) {
      throw new Error(`Nothing was trusted, since ${workspace} is no longer the project.`);
    }
    await this.daemon.request("config/trust", params);
  }
}

function replacement({ name }: TrustEntry): string {
  return `In this project, it replaces your own server "${name}".`;
}

function hashes(entries: TrustEntry[]): string[] {
  return entries.map(({ hash }) => hash);
}
