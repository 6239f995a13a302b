// Ask About Selection: one question to the daemon's agent, with the answer streamed to a page and
// each approval as a dialog. Closing the page cancels the question.

import * as vscode from "vscode";
import { explain } from "../daemon/connection";
import type { Daemon } from "../daemon/daemon";
import type { ApprovalResult, ChatMessage, Progress, Questions } from "../daemon/protocol";
import { line, plain, pretty, withHint } from "../text";
import { Page } from "../webview/panel";
import { answered } from "./pick";

/** More would push a dialog's buttons off the screen. */
const DIALOG_CHARACTERS = 1200;
const DIALOG_LINES = 20;

export async function ask(daemon: Daemon): Promise<void> {
  const selection = selected();
  const question = await answered(
    vscode.window.showInputBox({
      title: selection ? `Ask about ${line(selection.place)}` : "Ask",
      prompt: "The agent may call your servers' tools.",
      ignoreFocusOut: true,
      validateInput: (text) => (text.trim() ? undefined : "Type a question."),
    }),
  );
  const page = new Page(question);
  page.add({ style: "heading", text: question });
  if (selection) {
    page.add({ style: "note", text: selection.place });
  }
  try {
    const { finishReason } = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Asking the agent" },
      () =>
        daemon.request(
          "chats/ask",
          { question, context: selection && `${selection.place}:\n${selection.text}` },
          { cancellation: page.closed, onProgress: (progress) => show(page, progress) },
        ),
    );
    if (finishReason === "length") {
      page.add({ style: "note", text: "The answer was cut at the model's limit." });
    }
  } catch (error) {
    page.add({ style: "error", text: explain(error) });
  }
}

export async function approve(
  request: Questions["approval/request"]["params"],
): Promise<ApprovalResult> {
  const title = `Allow the agent to call ${line(`${request.server}.${request.tool}`)}?`;
  const text = pretty(request.arguments);
  let page: Page | undefined;
  if (text.length > DIALOG_CHARACTERS || text.split("\n").length > DIALOG_LINES) {
    page = new Page(title);
    page.add({ style: "heading", text: title }, { style: "code", text });
  }
  // A dialog would keep the user from scrolling through that page.
  const choice = await vscode.window.showWarningMessage(
    page ? `${title} Its arguments are open beside the editor.` : title,
    { modal: !page, detail: plain(text) },
    { title: "Allow Once", decision: "once" as const },
    { title: "Allow for This Question", decision: "chat" as const },
    { title: "Always Allow", decision: "always" as const },
    { title: "Deny", decision: "no" as const, isCloseAffordance: true },
  );
  page?.dispose();
  return { decision: choice?.decision ?? "no" };
}

function selected(): { place: string; text: string } | undefined {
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

function show(page: Page, progress: Progress): void {
  switch (progress.kind) {
    case "text":
      page.stream(progress.delta);
      break;
    case "reset":
      page.retract();
      break;
    case "call":
      page.add({ style: "note", text: `Calling ${progress.server}.${progress.tool}` });
      break;
    case "message":
      showResult(page, progress.message);
      break;
    case "retrying":
      page.retract();
      page.add({
        style: "note",
        text: `Trying again in ${progress.seconds} s: ${progress.reason}`,
      });
      break;
    case "warning":
      page.add({ style: "note", text: withHint(progress.problem.message, progress.problem.hint) });
      break;
    default:
  }
}

function showResult(page: Page, message: ChatMessage): void {
  if (message.role !== "tool") {
    return;
  }
  if (message.content) {
    page.add({ style: message.isError ? "error" : "code", text: line(message.content, 500) });
  }
  for (const { mimeType, data } of message.images ?? []) {
    page.add({ style: "image", mimeType, data });
  }
}
