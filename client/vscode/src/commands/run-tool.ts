// Run Tool: asks for the arguments, makes the call and shows its result.

import * as vscode from "vscode";
import type { Daemon } from "../daemon/daemon";
import type { Progress } from "../daemon/protocol";
import type { Content, ToolResult } from "../mcp";
import { line, pretty } from "../text";
import type { Row } from "../views/servers";
import type { Block } from "../webview/blocks";
import { Page } from "../webview/panel";
import { askArguments } from "./form";
import { pickTool } from "./pick";

/** The page of the last result, which the next one replaces. */
let lastPage: Page | undefined;

export async function runTool(daemon: Daemon, row?: Row): Promise<void> {
  const { server, name, inputSchema } = await pickTool(daemon, row);
  const title = `${server}.${name}`;
  const textArguments = await askArguments(line(title), inputSchema ?? {});
  const result = (await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: line(title), cancellable: true },
    (notification, cancellation) =>
      daemon.request(
        "tools/call",
        { server, name, textArguments },
        {
          cancellation,
          onProgress: (progress) => {
            if (progress.kind === "report") {
              notification.report({ message: line(progressText(progress)) });
            }
          },
        },
      ),
  )) as ToolResult;

  lastPage?.dispose();
  lastPage = new Page(title);
  lastPage.add({ style: "heading", text: title });
  if (textArguments.length > 0) {
    lastPage.add({ style: "note", text: textArguments.map((pair) => pair.join(" = ")).join("\n") });
  }
  lastPage.add(...resultBlocks(result));
}

function progressText({ message, progress, total }: Progress & { kind: "report" }): string {
  return message ?? (total ? `${progress} of ${total}` : String(progress));
}

function resultBlocks({ content, structuredContent, isError }: ToolResult): Block[] {
  const blocks = content?.map(contentBlock) ?? [];
  // A server that gives structured content usually repeats it as text.
  if (structuredContent && !content?.some(({ type }) => type === "text")) {
    blocks.push({ style: "code", text: pretty(structuredContent) });
  }
  if (isError) {
    return [{ style: "error", text: "The tool reported an error." }, ...blocks];
  }
  return blocks.length > 0 ? blocks : [{ style: "note", text: "The result is empty." }];
}

function contentBlock(content: Content): Block {
  const { text, data, blob, mimeType } = content.resource ?? content;
  const base64 = data ?? blob;
  if (typeof text === "string") {
    return { style: "code", text };
  }
  if (typeof base64 !== "string") {
    return { style: "code", text: pretty(content) };
  }
  if (mimeType?.startsWith("image/")) {
    return { style: "image", mimeType, data: base64 };
  }
  const size = Buffer.byteLength(base64, "base64");
  return { style: "note", text: `${size} bytes of ${mimeType ?? "unknown type"}` };
}
