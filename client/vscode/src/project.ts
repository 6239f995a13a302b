// Which of the window's folders is its project. A connection to the daemon has one project, so a
// window with several folders uses the first until the user chooses another.

import * as vscode from "vscode";

const CHOICE_KEY = "projectFolder";

export class Project {
  constructor(private readonly memory: vscode.Memento) {}

  /** The folders that could be the project. There are none until VS Code trusts the workspace. */
  get candidates(): vscode.WorkspaceFolder[] {
    const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
    return folders.filter(({ uri }) => uri.scheme === "file");
  }

  get name(): string | undefined {
    return this.chosen?.name;
  }

  get folder(): vscode.Uri | undefined {
    return this.chosen?.uri;
  }

  async choose({ uri }: vscode.WorkspaceFolder): Promise<void> {
    await this.memory.update(CHOICE_KEY, uri.path);
  }

  private get chosen(): vscode.WorkspaceFolder | undefined {
    const path = this.memory.get<string>(CHOICE_KEY);
    return this.candidates.find(({ uri }) => uri.path === path) ?? this.candidates[0];
  }
}
