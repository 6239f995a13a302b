// A page beside the editor, for results and answers. The blocks are kept here, because VS Code
// discards a page whenever it is hidden.

import * as vscode from "vscode";
import { line, visible } from "../text";
import type { Block, Change } from "./blocks";

/** The bundle runs from dist/, beside the page's script. */
const EXTENSION = vscode.Uri.joinPath(vscode.Uri.file(__dirname), "..");

export class Page implements vscode.Disposable {
  private readonly closing = new vscode.CancellationTokenSource();
  /** Cancelled when the page is closed. */
  readonly closed = this.closing.token;

  private readonly panel: vscode.WebviewPanel;
  private readonly blocks: Block[] = [];

  constructor(title: string) {
    this.panel = vscode.window.createWebviewPanel(
      "switchboard.page",
      line(title, 60),
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableScripts: true, enableForms: false, enableFindWidget: true },
    );
    this.panel.onDidDispose(() => this.closing.cancel());
    this.panel.webview.onDidReceiveMessage(() => this.post({ keep: 0, blocks: this.blocks }));
    this.panel.webview.html = shell(this.panel.webview);
  }

  add(...added: Block[]): void {
    const blocks = added.map((block) =>
      block.style === "image" ? block : { ...block, text: readable(block.text) },
    );
    this.post({ keep: this.blocks.length, blocks });
    this.blocks.push(...blocks);
  }

  /** Continues the text at the end of the page. */
  stream(text: string): void {
    const last = this.blocks.at(-1);
    if (last?.style === "text") {
      last.text += readable(text);
      this.post({ append: readable(text) });
    } else {
      this.add({ style: "text", text });
    }
  }

  /** Takes back the text at the end of the page. */
  retract(): void {
    if (this.blocks.at(-1)?.style === "text") {
      this.blocks.pop();
      this.post({ keep: this.blocks.length, blocks: [] });
    }
  }

  dispose(): void {
    this.panel.dispose();
  }

  private post(change: Change): void {
    if (!this.closed.isCancellationRequested) {
      void this.panel.webview.postMessage(structuredClone(change));
    }
  }
}

function readable(text: string): string {
  return visible(text.replaceAll("\r\n", "\n"));
}

function shell(webview: vscode.Webview): string {
  const url = (path: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(EXTENSION, path)).toString();
  const own = webview.cspSource;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src ${own}; script-src ${own}">
    <link rel="stylesheet" href="${url("media/page.css")}">
    <script defer src="${url("dist/page.js")}"></script>
  </head>
  <body></body>
</html>`;
}
