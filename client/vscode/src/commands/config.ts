// Opens config files. The daemon supplies their schema, so it always matches the `swb` that runs.

import { existsSync } from "node:fs";
import * as vscode from "vscode";
import type { Place } from "../advice";
import type { Daemon } from "../daemon";

/** The manifest ties this schema to the config file in its usual place. */
const SCHEMA = vscode.Uri.parse("switchboard-schema:/config.schema.json");
const USUAL_PLACE = "/swb/config.json";
/** An empty file is not a valid config. `$0` is where the cursor goes. */
const NEW_CONFIG = '{\n\t"mcpServers": {\n\t\t$0\n\t}\n}\n';

export async function openPlace({ file, line, column }: Place): Promise<void> {
  const position = new vscode.Position(Math.max(line - 1, 0), Math.max(column - 1, 0));
  const selection = new vscode.Range(position, position);
  await vscode.window.showTextDocument(vscode.Uri.file(file), { selection });
}

export async function openConfig(daemon: Daemon): Promise<void> {
  const { file } = await daemon.request("config/describe", {});
  const uri = vscode.Uri.file(file);
  if (!uri.path.endsWith(USUAL_PLACE)) {
    await tieSchemaTo(uri);
  }
  const editor = await vscode.window.showTextDocument(
    existsSync(file) ? uri : uri.with({ scheme: "untitled" }),
  );
  if (editor.document.isUntitled && editor.document.getText() === "") {
    await editor.insertSnippet(new vscode.SnippetString(NEW_CONFIG));
  }
}

export function provideSchema(daemon: Daemon): vscode.Disposable {
  const changes = new vscode.EventEmitter<vscode.Uri>();
  daemon.onDidChangeState((state) => {
    if (state === "connected") {
      changes.fire(SCHEMA);
    }
  });
  return vscode.workspace.registerTextDocumentContentProvider(SCHEMA.scheme, {
    onDidChange: changes.event,
    async provideTextDocumentContent(): Promise<string> {
      const described =
        daemon.state === "connected" ? await daemon.request("config/describe", {}) : undefined;
      const schema = described?.schema as object | undefined;
      return JSON.stringify({ ...schema, allowComments: true, allowTrailingCommas: true });
    },
  });
}

/** For a config that `SWB_HOME` has moved, a setting is the only way to name its schema. */
async function tieSchemaTo(file: vscode.Uri): Promise<void> {
  const settings = vscode.workspace.getConfiguration("json");
  const ties = settings.inspect<{ fileMatch?: string[] }[]>("schemas")?.globalValue ?? [];
  if (!ties.some(({ fileMatch }) => fileMatch?.includes(file.path))) {
    const tie = { fileMatch: [file.path], url: SCHEMA.toString() };
    await settings.update("schemas", [...ties, tie], vscode.ConfigurationTarget.Global);
  }
}
