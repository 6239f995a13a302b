// Follows one stored chat: its messages, and the turn that is running in it, whoever started that.

import type { ChatMessage, Progress } from "swb";
import { advise, adviseOn } from "../advice";
import type { Daemon } from "../daemon";
import type { Notice } from "./messages";
import { endingNotice } from "./transcript";

export class Follower {
  /** Replaced whenever it changes, so that a reader can tell by its identity. */
  messages: ChatMessage[] = [];
  /** The answer that is still streaming. */
  draft = "";
  activity = "";
  isRunning = false;
  /** How the last turn ended, if not well. */
  ending: Notice | undefined;
  /** Why the chat could not be read or followed. */
  failure: Notice | undefined;
  /** The warnings of the last turn that was seen running, by their text. */
  readonly warnings = new Map<string, Notice>();

  /** Where the next message of the turn belongs. A turn is replayed from its start. */
  private position: number | undefined;

  constructor(
    private readonly daemon: Daemon,
    private readonly onChange: () => void,
  ) {}

  /** Reads the chat, and returns once its turn has ended. Runs must not overlap. */
  async follow(chat: string, signal: AbortSignal): Promise<void> {
    try {
      const stored = await this.daemon.request("chats/get", { chat }, { signal });
      if (stored.chat.running || questions(stored.messages) !== questions(this.messages)) {
        this.ending = undefined;
      }
      this.messages = stored.messages;
      this.isRunning = stored.chat.running;
      this.position = this.failure = undefined;
      this.onChange();
      const onProgress = (progress: Progress): void => this.report(progress);
      const end = await this.daemon.request("chats/attach", { chat }, { signal, onProgress });
      const ending = endingNotice(end, this.messages.at(-1));
      // The daemon does not remember every ending, so one that was seen here stays.
      this.ending = end.finishReason ? ending : (this.ending ?? ending);
    } catch (error) {
      this.failure = { severity: "error", ...adviseOn(error) };
    }
    this.draft = this.activity = "";
    this.isRunning = false;
    this.onChange();
  }

  report(progress: Progress): void {
    switch (progress.kind) {
      case "message":
        this.place(progress.message);
        this.draft = this.activity = "";
        break;
      case "text":
        this.draft += progress.delta;
        this.activity = "";
        break;
      case "thinking":
        this.activity = "Thinking…";
        break;
      case "starting":
        this.activity = `Starting ${progress.server}…`;
        break;
      case "call":
        this.activity = `Running ${progress.server}.${progress.tool}…`;
        break;
      case "waiting":
        // A call that is in the queue has a card instead.
        this.activity = progress.approval
          ? ""
          : `${progress.server}.${progress.tool} waits for approval where this turn was started.`;
        break;
      case "compacting":
        this.activity = "Summarising the older messages…";
        break;
      case "retrying":
        this.draft = "";
        this.activity = `Trying again in ${progress.seconds} s: ${progress.reason}`;
        break;
      case "reset":
        this.warn({ message: `${progress.server} has lost its state: ${progress.reason}` });
        break;
      case "warning":
        this.warn(progress.problem);
        break;
      default:
        return;
    }
    this.onChange();
  }

  private place(message: ChatMessage): void {
    if (this.position === undefined) {
      const start = this.messages.findLastIndex(
        ({ role, content }) => role === message.role && content === message.content,
      );
      this.position = start < 0 ? this.messages.length : start;
    }
    this.messages = this.messages.toSpliced(this.position++, 1, message);
  }

  private warn(problem: { message: string; hint?: string | null }): void {
    this.warnings.set(problem.message, { severity: "warning", ...advise(problem) });
  }
}

function questions(messages: ChatMessage[]): number {
  return messages.filter(({ role }) => role === "user").length;
}
