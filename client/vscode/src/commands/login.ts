// Log In to Server: opens the server's login page. The login ends when the browser returns to the
// daemon or, if the browser is on another machine, when the user pastes the address it ended at.

import * as vscode from "vscode";
import { openInBrowser } from "../browser";
import type { Daemon } from "../daemon";
import { line } from "../text";
import { answered } from "./pick";

export async function logIn(daemon: Daemon, server: string): Promise<void> {
  const { url } = await daemon.request("logins/start", { server });
  if (url) {
    await openInBrowser(url);
    await finish(daemon, server);
  }
  void vscode.window.showInformationMessage(`Logged in to ${line(server)}.`);
}

async function finish(daemon: Daemon, server: string): Promise<void> {
  const ended = new vscode.CancellationTokenSource();
  const waiting = new AbortController();
  const options = {
    title: `Log in to ${line(server)} in your browser`,
    prompt: "If the browser ends at a page that does not load, paste its address here.",
    ignoreFocusOut: true,
    validateInput: (text: string) => (URL.canParse(text) ? undefined : "Paste the whole address."),
  };
  try {
    const redirect = await Promise.race([
      answered(vscode.window.showInputBox(options, ended.token)),
      daemon.request("logins/finish", { server }, { signal: waiting.signal }),
    ]);
    if (typeof redirect === "string") {
      await daemon.request("logins/finish", { server, redirect });
    }
  } finally {
    ended.cancel();
    waiting.abort();
  }
}
