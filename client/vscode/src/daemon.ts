// Keeps the window connected to the daemon. A daemon that crashed is started again. One that was
// stopped is waited for, since somebody meant it to stop.

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { homedir } from "node:os";
import spawn from "cross-spawn";
import { Connection } from "swb";
import type { Event, Methods, Params, RequestOptions, Result } from "swb";
import * as vscode from "vscode";
import which from "which";
import { adviseOn } from "./advice";
import { project } from "./project";

export type State = "connecting" | "connected" | "missing" | "outdated" | "stopped" | "failed";

/** The name under which the daemon lists this window and its calls. */
export const CLIENT_NAME = "switchboard-vscode";

/** The newest method that the extension calls. A daemon without it is too old. */
const NEWEST_METHOD: keyof Methods = "chats/name";
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

/** The full path of the program that `name` stands for, if there is one. */
export function findProgram(name: string): string | undefined {
  return which.sync(name.replace(/^~(?=[/\\])/, homedir), { nothrow: true }) ?? undefined;
}

export function pathSetting(): string {
  return vscode.workspace.getConfiguration("switchboard").get<string>("path") || "swb";
}

export class Daemon implements vscode.Disposable {
  state: State = "connecting";
  /** The full path of `swb`. */
  program: string | undefined;

  private readonly stateChanges = new vscode.EventEmitter<State>();
  private readonly events = new vscode.EventEmitter<Event>();
  readonly onDidChangeState = this.stateChanges.event;
  readonly onEvent = this.events.event;

  private connection: Connection | undefined;
  private retry: NodeJS.Timeout | undefined;
  private failures = 0;
  private methods: string[] = [];
  /** The project that the daemon was told of. */
  private cwd: string | undefined;

  constructor(
    private readonly version: string,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  /** Connects anew, and starts the daemon if none runs. */
  connect(): void {
    void this.run([]);
  }

  hasCurrentProject(): boolean {
    return this.cwd === project()?.uri.fsPath;
  }

  /** Replaces the daemon with one started from the `swb` that is installed now. */
  async restart(): Promise<void> {
    const connection = this.connection;
    if (connection && (this.state === "connected" || this.state === "outdated")) {
      const method = this.methods.includes("daemon/drain") ? "daemon/drain" : "daemon/shutdown";
      await connection.request(method, {}).catch((error: unknown) => {
        // The daemon may leave before its answer is read.
        if (connection.isOpen) {
          throw error;
        }
      });
      await connection.closed;
    }
    this.connect();
  }

  async request<Name extends keyof Methods>(
    method: Name,
    params: Params<Name>,
    options?: RequestOptions,
  ): Promise<Result<Name>> {
    if (!this.connection || this.state !== "connected") {
      throw new Error("The daemon is not connected. The Switchboard view says what to do.");
    }
    return this.connection.request(method, params, options);
  }

  /** Runs work that nobody waits for. A failure goes to the output channel. */
  inBackground(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.log.warn(adviseOn(error).text));
  }

  dispose(): void {
    clearTimeout(this.retry);
    void this.connection?.close();
    this.connection = undefined;
  }

  /** The life of one connection, up to the choice of what follows it. */
  private async run(flags: string[]): Promise<void> {
    this.dispose();
    this.program = findProgram(pathSetting());
    if (!this.program) {
      this.enter("missing");
      return;
    }
    if (this.state === "connected") {
      this.enter("connecting");
    }
    // Not in the project: `initialize` names that, and only if VS Code trusts it.
    const child = spawn(this.program, ["rpc", ...flags], { cwd: homedir(), windowsHide: true });
    const connection = new Connection(child as ChildProcessWithoutNullStreams);
    this.connection = connection;
    const heard = new Set<Event["kind"]>();
    connection.events.on("event", (event) => {
      heard.add(event.kind);
      this.events.fire(event);
    });
    this.initialize(connection).catch((error: unknown) => {
      this.log.warn(adviseOn(error).text);
      void connection.close();
    });

    const lastWords = await connection.closed;
    if (this.connection !== connection) {
      return;
    }
    if (heard.has("stopping")) {
      this.enter("stopped");
      void this.run(["--wait"]);
      return;
    }
    this.log.warn(lastWords);
    this.enter("failed");
    const delay = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, LONGEST_RETRY_MS);
    this.retry = setTimeout(() => this.connect(), delay);
  }

  private async initialize(connection: Connection): Promise<void> {
    this.cwd = project()?.uri.fsPath;
    const { capabilities } = await connection.initialize({
      clientInfo: { name: CLIENT_NAME, version: this.version },
      cwd: this.cwd ?? "",
      capabilities: { elicitation: true },
    });
    this.methods = capabilities.methods ?? [];
    const isRecent = this.methods.includes(NEWEST_METHOD);
    if (isRecent) {
      await connection.request("events/subscribe", {});
      await connection.request("history/subscribe", {});
    }
    if (this.connection === connection) {
      this.failures = 0;
      this.enter(isRecent ? "connected" : "outdated");
    }
  }

  private enter(state: State): void {
    if (state !== this.state) {
      this.log.info(`Daemon: ${state}`);
      this.state = state;
      this.stateChanges.fire(state);
    }
  }
}
