// Opens chats' pages, and points to a call that waits for approval where no page shows it. Nothing
// here takes the focus unless the user has asked for a page.

import * as vscode from "vscode";
import type { Chats } from "../chats";
import { confirm, pick } from "../commands/pick";
import type { Daemon } from "../daemon";
import { notify } from "../failure";
import { line } from "../text";
import { ChatPage, type ChatStart, type Selection } from "./chat";

export class ChatPages implements vscode.WebviewPanelSerializer<{ chat?: string } | undefined> {
  private readonly pages = new Set<ChatPage>();
  private announced = new Set<string>();

  constructor(
    private readonly daemon: Daemon,
    private readonly chats: Chats,
  ) {
    chats.onDidChange(() => this.announceApprovals());
  }

  start(start: ChatStart = {}): void {
    const opened = new ChatPage(this.daemon, this.chats, start);
    this.pages.add(opened);
    opened.page.panel.onDidDispose(() => this.pages.delete(opened));
  }

  askAboutSelection(): void {
    this.start({ selection: selected() });
  }

  async open(name: string | undefined): Promise<void> {
    const chat = name ?? (await this.pickChat());
    const open = this.pageOf(chat);
    if (open) {
      open.page.panel.reveal();
    } else {
      this.start({ chat });
    }
  }

  async delete(name: string | undefined): Promise<void> {
    const chat = name ?? (await this.pickChat());
    await confirm(`Delete the chat ${line(chat)}?`, "No client will have it any more.", "Delete");
    await this.daemon.request("chats/delete", { chat });
    this.pageOf(chat)?.page.panel.dispose();
  }

  deserializeWebviewPanel(restored: vscode.WebviewPanel, state?: { chat?: string }): Promise<void> {
    this.start({ chat: state?.chat, restored });
    return Promise.resolve();
  }

  private pageOf(name: string): ChatPage | undefined {
    return [...this.pages].find(({ chat }) => chat === name);
  }

  private async pickChat(): Promise<string> {
    const { chats } = await this.daemon.request("chats/list", {});
    const items = chats.map(({ name, title }) => ({
      label: line(title || name),
      description: line(name),
      name,
    }));
    return (await pick("chat", items)).name;
  }

  private announceApprovals(): void {
    for (const { id, chat, server, tool } of this.chats.approvals) {
      if (!this.announced.has(id) && !this.pageOf(chat)?.page.panel.visible) {
        void notify("warning", {
          text: `The chat ${chat} waits for your approval to call ${server}.${tool}.`,
          actions: [{ title: "Show", command: "openChat", target: chat }],
        });
      }
    }
    this.announced = new Set(this.chats.approvals.map(({ id }) => id));
  }
}

function selected(): Selection | undefined {
  const editor = vscode.window.activeTextEditor;
  if (!editor || editor.selection.isEmpty) {
    return undefined;
  }
  const { document, selection } = editor;
  const first = selection.start.line + 1;
  const last = selection.end.line + (selection.end.character > 0 ? 1 : 0);
  const lines = first === last ? `line ${first}` : `lines ${first} to ${last}`;
  const place = `${vscode.workspace.asRelativePath(document.uri)}, ${lines}`;
  return { place, text: document.getText(selection) };
}
