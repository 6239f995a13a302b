// The window's project: its first folder, if VS Code trusts the workspace. No other folder can be,
// since the daemon takes the first of the roots that VS Code gives to each server.

import * as vscode from "vscode";

export function project(): vscode.WorkspaceFolder | undefined {
  const folder = vscode.workspace.workspaceFolders?.[0];
  return vscode.workspace.isTrusted && folder?.uri.scheme === "file" ? folder : undefined;
}

export function hasSeveralFolders(): boolean {
  return (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
}
