// The page of one chat. Each turn is detached, so it belongs to the daemon and outlasts the page and
// the window, and its approvals wait in the daemon's queue until a button answers them.

import { type ChatMessage, stringifyJson, UnknownNameError } from "swb";
import type * as vscode from "vscode";
import { adviseOn } from "../advice";
import type { Chats } from "../chats";
import { coalesce } from "../coalesce";
import { pick } from "../commands/pick";
import type { Daemon } from "../daemon";
import { project } from "../project";
import { joined, line } from "../text";
import { Follower } from "./follower";
import type { ChatItem, FromChat, Notice } from "./messages";
import { Page } from "./page";
import { transcript } from "./transcript";

export interface Selection {
  place: string;
  text: string;
}

export interface ChatStart {
  chat?: string;
  selection?: Selection;
  restored?: vscode.WebviewPanel;
}

/** A model's pieces of text come far more often than is worth drawing. */
const DRAW_EVERY_MS = 50;

export class ChatPage {
  readonly page: Page<"chat">;
  /** A new chat has no name until its first question is stored. */
  chat: string | undefined;

  private readonly follower: Follower;
  private selection: Selection | undefined;
  private model: string | undefined;
  private failure: Notice | undefined;
  /** The chat's row in the list, when the chat was last read. */
  private version: string | undefined;
  private drawn: { messages?: ChatMessage[]; items: string[] } = { items: [] };
  private drawing: NodeJS.Timeout | undefined;

  private readonly follow = coalesce(async () => {
    if (this.chat !== undefined && !this.page.closed.aborted) {
      await this.follower.follow(this.chat, this.page.closed);
    }
  });

  constructor(
    private readonly daemon: Daemon,
    private readonly chats: Chats,
    { chat, selection, restored }: ChatStart,
  ) {
    this.chat = chat;
    this.selection = selection;
    this.follower = new Follower(daemon, () => this.drawSoon());
    const receive = (message: FromChat | { kind: "ready" }): unknown => this.receive(message);
    this.page = new Page("chat", chat ?? "New Chat", receive, restored);
    const listener = chats.onDidChange(() => this.followList());
    this.page.panel.onDidDispose(() => void listener.dispose());
    this.followList();
  }

  private followList(): void {
    const info = this.chats.named(this.chat);
    const version = info && stringifyJson(info);
    if (version !== this.version) {
      this.version = version;
      this.page.panel.title = info?.title ? line(info.title, 30) : this.page.panel.title;
      void this.follow();
    }
    this.drawSoon();
  }

  private async receive(message: FromChat | { kind: "ready" }): Promise<void> {
    switch (message.kind) {
      case "ready":
        this.drawn = { items: [] };
        break;
      case "send":
        await this.send(message.question);
        break;
      case "stop":
        await this.daemon.request("chats/cancel", { chat: this.chat ?? "" });
        break;
      case "dropAttachment":
        this.selection = undefined;
        break;
      case "chooseModel":
        await this.chooseModel();
        break;
      case "decide": {
        const { id, decision } = message;
        await this.daemon.request("approvals/answer", { id, decision }).catch((error: unknown) => {
          throw error instanceof UnknownNameError ? new Error("That call no longer waits.") : error;
        });
      }
    }
    this.drawSoon();
  }

  private async send(question: string): Promise<void> {
    const context = this.selection && `${this.selection.place}:\n${this.selection.text}`;
    this.failure = this.follower.ending = undefined;
    this.follower.warnings.clear();
    try {
      const chat = this.chat ?? (await this.daemon.request("chats/name", {})).chat;
      await this.daemon.request(
        "chats/ask",
        { chat, question, context, model: this.model, detach: true },
        {
          signal: this.page.closed,
          onProgress: (progress) => {
            // The rest of the turn is heard by following it.
            if (progress.kind === "starting" || progress.kind === "warning") {
              this.follower.report(progress);
            }
          },
        },
      );
      this.chat = chat;
      this.selection = this.model = undefined;
      this.followList();
    } catch (error) {
      this.failure = { severity: "error", ...adviseOn(error) };
      this.follower.activity = "";
    }
    this.page.post({ kind: "sent", wasStored: !this.failure });
  }

  private async chooseModel(): Promise<void> {
    const { models } = await this.daemon.request("models/list", {});
    const items = models.map(({ name, model, default: isDefault }) => ({
      label: line(name),
      description: line(joined(" · ", [model, isDefault && "default"])),
      name,
    }));
    this.model = (await pick("model", items)).name;
  }

  private drawSoon(): void {
    this.drawing ??= setTimeout(() => {
      this.drawing = undefined;
      this.draw();
    }, DRAW_EVERY_MS);
  }

  private draw(): void {
    const { draft, activity, isRunning, ending, failure, warnings } = this.follower;
    const approvals = this.chats.waitingIn(this.chat);
    this.page.post({
      kind: "update",
      chat: this.chat,
      ...this.changedItems(),
      draft,
      activity,
      isRunning,
      notices: [...warnings.values(), ending, failure, this.failure].filter(
        (it) => it !== undefined,
      ),
      approvals: approvals.map((it) => ({
        id: it.id,
        name: `${it.server}.${it.tool}`,
        arguments: it.arguments,
        workspace: it.workspace === project()?.uri.fsPath ? undefined : it.workspace,
      })),
      attachment: this.selection?.place,
      model: this.model ?? this.chats.named(this.chat)?.model,
    });
  }

  /** Items that have not changed are left alone, so that what the user has unfolded stays so. */
  private changedItems(): { keep: number; items: ChatItem[] } {
    const { messages } = this.follower;
    if (messages === this.drawn.messages) {
      return { keep: this.drawn.items.length, items: [] };
    }
    const items = transcript(messages);
    const texts = items.map((item) => stringifyJson(item));
    const changed = texts.findIndex((text, index) => text !== this.drawn.items[index]);
    const keep = changed < 0 ? texts.length : changed;
    this.drawn = { messages, items: texts };
    return { keep, items: items.slice(keep) };
  }
}
