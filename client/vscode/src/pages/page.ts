// The extension's side of a page beside the editor. A page stays alive while it is hidden, so that
// what was typed into it is kept.

import { homedir } from "node:os";
import { parseJson, stringifyJson } from "swb";
import * as vscode from "vscode";
import { act, showingFailure } from "../failure";
import { line } from "../text";
import type { Blob, Common, Messages, PageKind } from "./messages";

/** The bundle runs from dist/, beside the page's script. */
const EXTENSION = vscode.Uri.joinPath(vscode.Uri.file(__dirname), "..");

export class Page<Kind extends PageKind> {
  private readonly closing = new AbortController();
  /** Aborts when the page is closed. */
  readonly closed = this.closing.signal;
  readonly panel: vscode.WebviewPanel;

  /** `ready` comes each time that the page's script starts. `restored` is from before a reload. */
  constructor(
    kind: Kind,
    title: string,
    receive: (message: Messages[Kind]["from"] | { kind: "ready" }) => unknown,
    restored?: vscode.WebviewPanel,
  ) {
    this.panel =
      restored ??
      vscode.window.createWebviewPanel(`switchboard.${kind}`, line(title, 40), besideEditor(), {
        enableScripts: true,
        enableForms: false,
        enableFindWidget: true,
        retainContextWhenHidden: true,
      });
    this.panel.onDidDispose(() => this.closing.abort());
    this.panel.webview.onDidReceiveMessage((text: string) =>
      showingFailure(() => {
        const message = parseJson(text) as Common;
        if (message.kind === "act") {
          return act(message.action);
        }
        return message.kind === "save" ? save(message.blob) : receive(message);
      }),
    );
    this.panel.webview.html = shell(this.panel.webview, kind);
  }

  post(message: Messages[Kind]["to"]): void {
    if (!this.closed.aborted) {
      void this.panel.webview.postMessage(stringifyJson(message));
    }
  }
}

/** Pages share one editor group, so that each new one does not split the window again. */
function besideEditor(): vscode.ViewColumn {
  const { all } = vscode.window.tabGroups;
  const withPage = all.find(({ tabs }) =>
    tabs.some(
      ({ input }) =>
        input instanceof vscode.TabInputWebview && input.viewType.includes("switchboard."),
    ),
  );
  const isEmpty = all.every(({ tabs }) => tabs.length === 0);
  return withPage?.viewColumn ?? (isEmpty ? vscode.ViewColumn.Active : vscode.ViewColumn.Beside);
}

async function save({ data, fileName }: Blob): Promise<void> {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri ?? vscode.Uri.file(homedir());
  const defaultUri = vscode.Uri.joinPath(folder, fileName);
  const file = await vscode.window.showSaveDialog({ defaultUri });
  if (file) {
    await vscode.workspace.fs.writeFile(file, Buffer.from(data, "base64"));
  }
}

function shell(webview: vscode.Webview, kind: PageKind): string {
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
  <body><main id="${kind}"></main></body>
</html>`;
}
