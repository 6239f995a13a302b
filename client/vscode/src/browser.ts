// Opens a server's page in the user's browser, with its address intact.

import * as vscode from "vscode";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"];

export async function openInBrowser(address: string): Promise<void> {
  if (!/^https?:\/\//i.test(address)) {
    throw new Error("The server's page is not a web address.");
  }
  // As a string: a `Uri` would be encoded again, which changes the query.
  await vscode.commands.executeCommand("vscode.open", await reachable(address));
}

/**
 * code-server replaces the whole of a loopback address with that of its proxy for the port, and so
 * drops the path and the query. Only the origin is therefore given to it to translate.
 */
async function reachable(address: string): Promise<string> {
  const { hostname, origin, pathname, search, hash } = new URL(address);
  if (vscode.env.uiKind !== vscode.UIKind.Web || !LOOPBACK.includes(hostname)) {
    return address;
  }
  const proxy = await vscode.env.asExternalUri(vscode.Uri.parse(origin));
  return proxy.toString(true).replace(/\/$/, "") + pathname + search + hash;
}
