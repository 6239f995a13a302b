// Gives VS Code each server as a command, `swb mcp --server=NAME`, unless one of VS Code's own
// mcp.json files gives it already.

import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { stringifyJson } from "swb";
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { project } from "./project";
import { isUsable, type Servers } from "./servers";

type Definition = vscode.McpStdioServerDefinition;

/** The files that VS Code reads servers from, and that `swb install` writes to. */
export function hostFiles(context: vscode.ExtensionContext): vscode.Uri[] {
  const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
  return [
    vscode.Uri.joinPath(context.globalStorageUri, "../../mcp.json"),
    ...folders.map(({ uri }) => vscode.Uri.joinPath(uri, ".vscode/mcp.json")),
  ];
}

export function watchHostFiles(
  context: vscode.ExtensionContext,
  onChange: () => void,
): vscode.Disposable {
  const userFolder = vscode.Uri.joinPath(context.globalStorageUri, "../..");
  const patterns = [new vscode.RelativePattern(userFolder, "mcp.json"), "**/.vscode/mcp.json"];
  const watchers = patterns.map((pattern) => vscode.workspace.createFileSystemWatcher(pattern));
  for (const watcher of watchers) {
    watcher.onDidCreate(onChange);
    watcher.onDidChange(onChange);
    watcher.onDidDelete(onChange);
  }
  return vscode.Disposable.from(...watchers);
}

export class Definitions implements vscode.McpServerDefinitionProvider<Definition> {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChangeMcpServerDefinitions = this.changes.event;

  private offered: Definition[] = [];
  /**
   * The version that each server had when VS Code started it. A new version tells VS Code that its
   * cached tools are stale, but also stops the bridge, which hears of new tools by itself.
   */
  private readonly started = new Map<string, string | undefined>();

  constructor(
    private readonly daemon: Daemon,
    private readonly servers: Servers,
  ) {
    servers.onDidChange(() => this.update());
  }

  provideMcpServerDefinitions(): Definition[] {
    return this.offered;
  }

  resolveMcpServerDefinition(definition: Definition): Definition {
    this.started.set(definition.label, definition.version);
    return definition;
  }

  private update(): void {
    const { program } = this.daemon;
    const wanted = this.servers.all.filter((server) => isUsable(server) && !server.hostEntry);
    const offered = program ? wanted.map(({ name }) => this.define(program, name)) : [];
    for (const name of this.started.keys()) {
      if (!offered.some(({ label }) => label === name)) {
        this.started.delete(name);
      }
    }
    if (summary(offered) !== summary(this.offered)) {
      this.offered = offered;
      this.changes.fire();
    }
  }

  private define(program: string, name: string): Definition {
    const version = this.started.get(name) ?? fingerprint(this.servers.toolsOf(name));
    const args = ["mcp", `--server=${name}`];
    const definition = new vscode.McpStdioServerDefinition(name, program, args, {}, version);
    definition.cwd = project()?.uri ?? vscode.Uri.file(homedir());
    return definition;
  }
}

function summary(definitions: Definition[]): string {
  return fingerprint(definitions.map((it) => [it.label, it.command, it.version, it.cwd?.path]));
}

function fingerprint(value: unknown): string {
  return createHash("sha256").update(stringifyJson(value)).digest("hex").slice(0, 12);
}
