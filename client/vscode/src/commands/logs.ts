// Follow Server Log: one output channel for each server, fed until the window closes.

import type { Progress } from "swb";
import * as vscode from "vscode";
import type { Daemon } from "../daemon";
import { line, visible } from "../text";

const EARLIER_LINES = 500;

export class Logs implements vscode.Disposable {
  private readonly channels = new Map<string, vscode.OutputChannel>();
  private readonly followed = new Set<string>();

  constructor(private readonly daemon: Daemon) {
    daemon.onDidChangeState((state) => {
      this.followed.clear();
      if (state === "connected") {
        for (const [server, channel] of this.channels) {
          daemon.inBackground(this.follow(server, channel));
        }
      }
    });
  }

  show(server: string): void {
    const channel =
      this.channels.get(server) ?? vscode.window.createOutputChannel(`swb: ${line(server)}`, "log");
    this.channels.set(server, channel);
    channel.show(true);
    if (!this.followed.has(server)) {
      this.daemon.inBackground(this.follow(server, channel));
    }
  }

  dispose(): void {
    for (const channel of this.channels.values()) {
      channel.dispose();
    }
  }

  private async follow(server: string, channel: vscode.OutputChannel): Promise<void> {
    const onProgress = (progress: Progress): void => {
      if (progress.kind === "line") {
        channel.appendLine(visible(progress.text));
      }
    };
    this.followed.add(server);
    channel.clear();
    const params = { server, lines: EARLIER_LINES, follow: true };
    await this.daemon.request("daemon/logs", params, { onProgress });
  }
}
