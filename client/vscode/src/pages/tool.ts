// Run Tool: a page for each tool, with its form, its server's questions and its last result.
// Closing the page cancels its call.

import { CancelledError, stringifyJson } from "swb";
import type { Elicitation, ElicitationResult, Progress } from "swb";
import { type Advice, advise, adviseOn } from "../advice";
import { openInBrowser } from "../browser";
import type { Daemon } from "../daemon";
import type { Content, Tool, ToolResult } from "../mcp";
import { project } from "../project";
import { pretty } from "../text";
import type { Failure } from "../views/calls";
import { blob } from "./blob";
import type { FromTool, Notice, ResultPart } from "./messages";
import { Page } from "./page";

const CANCELLED = "The call was cancelled. The server may have done part of it.";

export class ToolPages {
  private readonly pages = new Map<string, ToolPage>();

  constructor(
    private readonly daemon: Daemon,
    private readonly onFailure: (failure: Failure) => void,
  ) {}

  /** A tool whose schema has changed gets a new page, and the old page keeps what was typed. */
  open(tool: Tool): void {
    const key = stringifyJson([project()?.uri.path, tool.server, tool.name, tool.inputSchema]);
    const open = this.pages.get(key);
    if (open) {
      open.page.panel.reveal();
      return;
    }
    const opened = new ToolPage(this.daemon, tool, this.onFailure);
    this.pages.set(key, opened);
    opened.page.panel.onDidDispose(() => this.pages.delete(key));
  }
}

class ToolPage {
  readonly page: Page<"tool">;
  private call: AbortController | undefined;
  private readonly questions = new Map<number, (answer: ElicitationResult) => void>();
  private lastQuestion = 0;
  /** In another project, the server's name may be that of another server. */
  private readonly project: string | undefined;

  constructor(
    private readonly daemon: Daemon,
    private readonly tool: Tool,
    private readonly onFailure: (failure: Failure) => void,
  ) {
    this.project = project()?.uri.path;
    this.page = new Page("tool", `${tool.server}.${tool.name}`, (it) => this.receive(it));
  }

  private async receive(message: FromTool | { kind: "ready" }): Promise<void> {
    switch (message.kind) {
      case "ready": {
        const { server, name, description, inputSchema } = this.tool;
        const form = { name: `${server}.${name}`, description: description ?? "" };
        this.page.post({ kind: "form", ...form, schema: inputSchema ?? {} });
        break;
      }
      case "run":
        await this.run(message.arguments);
        break;
      case "cancel":
        this.call?.abort();
        break;
      case "answer":
        this.questions.get(message.id)?.(message.answer);
    }
  }

  private async run(given: unknown): Promise<void> {
    const { server, name } = this.tool;
    const notices: Notice[] = [];
    const sentAt = Date.now();
    const remember = (advice: Advice): void =>
      this.onFailure({ server, tool: name, sentAt, endedAt: Date.now(), advice });
    this.call = new AbortController();
    try {
      if (this.project !== project()?.uri.path) {
        throw new Error("Nothing was sent, since this page was opened for another project.");
      }
      const result = (await this.daemon.request(
        "tools/call",
        { server, name, arguments: given },
        {
          signal: AbortSignal.any([this.call.signal, this.page.closed]),
          onProgress: (progress) => this.report(progress, notices),
          answers: {
            "input/request": ({ params }, signal) => this.ask(params as Elicitation, signal),
          },
        },
      )) as ToolResult;
      const parts = result.content?.map(resultPart) ?? [];
      if (result.isError) {
        const texts = parts.flatMap((part) => ("text" in part ? [part.text] : []));
        const text = "The tool reported an error.";
        remember({ text: texts.join("\n").slice(0, 2000) || text, actions: [] });
        notices.push({ severity: "error", text, actions: [] });
      }
      const structured = result.structuredContent ? pretty(result.structuredContent) : undefined;
      this.page.post({ kind: "result", notices, parts, structured });
    } catch (error) {
      const advice =
        error instanceof CancelledError ? { text: CANCELLED, actions: [] } : adviseOn(error);
      remember(advice);
      notices.push({ severity: "error", ...advice });
      this.page.post({ kind: "result", notices, parts: [] });
    }
  }

  private report(progress: Progress, notices: Notice[]): void {
    if (progress.kind === "starting") {
      this.page.post({ kind: "progress", text: `Starting ${progress.server}…` });
    } else if (progress.kind === "report") {
      const { message, total, progress: done } = progress;
      const text = message ?? (total ? `${done} of ${total}` : String(done));
      this.page.post({ kind: "progress", text });
    } else if (progress.kind === "warning") {
      notices.push({ severity: "warning", ...advise(progress.problem) });
    } else if (progress.kind === "reset") {
      const text = `${progress.server} has restarted and lost its state: ${progress.reason}`;
      notices.push({ severity: "warning", text, actions: [] });
    }
  }

  private async ask(question: Elicitation, withdrawal: AbortSignal): Promise<ElicitationResult> {
    const { message, url, requestedSchema: schema = {} } = question;
    const id = ++this.lastQuestion;
    const answer = await new Promise<ElicitationResult>((resolve) => {
      this.questions.set(id, resolve);
      withdrawal.addEventListener("abort", () => resolve({ action: "cancel" }));
      this.page.post({ kind: "question", id, server: this.tool.server, message, schema, url });
    });
    this.questions.delete(id);
    this.page.post({ kind: "withdrawn", id });
    if (url && answer.action === "accept") {
      await openInBrowser(url);
    }
    return answer;
  }
}

function resultPart(content: Content): ResultPart {
  const { text, data, blob: bytes, mimeType, uri } = content.resource ?? content;
  const base64 = data ?? bytes;
  if (typeof text === "string") {
    return { text };
  }
  return typeof base64 === "string"
    ? { blob: blob(base64, mimeType, uri) }
    : { text: pretty(content) };
}
