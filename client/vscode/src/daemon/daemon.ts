// Keeps the window connected to the daemon. A daemon that crashed is started again. One that was
// stopped is waited for, since somebody meant it to stop.

import { homedir } from "node:os";
import * as vscode from "vscode";
import which from "which";
import { Connection, explain, type RequestOptions } from "./connection";
import type { Event, Methods, Questions } from "./protocol";

export type State = "connecting" | "connected" | "missing" | "outdated" | "stopped" | "failed";

type Approval = Questions["approval/request"];
type Approver = (request: Approval["params"]) => Promise<Approval["result"]>;

/** The newest method that the extension calls. A daemon without it is too old. */
const NEWEST_METHOD: keyof Methods = "servers/list";
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 30_000;

/** The window's project: its first folder, if VS Code trusts the workspace. */
export function project(): vscode.Uri | undefined {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  return vscode.workspace.isTrusted && folder?.scheme === "file" ? folder : undefined;
}

function findProgram(): string | undefined {
  const setting = vscode.workspace.getConfiguration("switchboard").get<string>("path") || "swb";
  return which.sync(setting.replace(/^~(?=[/\\])/, homedir), { nothrow: true }) ?? undefined;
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
  /** The project that the daemon was told of. */
  private cwd: string | undefined;

  constructor(
    private readonly version: string,
    private readonly log: vscode.LogOutputChannel,
    private readonly approve: Approver,
  ) {}

  /** Connects anew, and starts the daemon if none runs. */
  connect(): void {
    void this.run([]);
  }

  hasCurrentProject(): boolean {
    return this.cwd === project()?.fsPath;
  }

  /** Replaces the daemon with one started from the `swb` that is installed now. */
  async restart(): Promise<void> {
    const connection = this.connection;
    if (connection && (this.state === "connected" || this.state === "outdated")) {
      // It answers once other clients' calls have finished, and may close before the answer is read.
      await Promise.race([connection.request("daemon/drain", {}), connection.closed]);
      await connection.closed;
    }
    this.connect();
  }

  async request<Name extends keyof Methods>(
    method: Name,
    params: Methods[Name]["params"],
    options?: RequestOptions,
  ): Promise<Methods[Name]["result"]> {
    if (!this.connection || this.state !== "connected") {
      throw new Error("The daemon is not connected. The Switchboard view says what to do.");
    }
    return this.connection.request(method, params, options);
  }

  /** Runs work that nobody waits for. A failure goes to the output channel. */
  inBackground(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.log.warn(explain(error)));
  }

  dispose(): void {
    clearTimeout(this.retry);
    this.connection?.dispose();
    this.connection = undefined;
  }

  /** The life of one connection, up to the choice of what follows it. */
  private async run(flags: string[]): Promise<void> {
    this.dispose();
    this.program = findProgram();
    if (!this.program) {
      this.enter("missing");
      return;
    }
    if (this.state === "connected") {
      this.enter("connecting");
    }
    const connection = new Connection(this.program, flags);
    this.connection = connection;
    const heard = new Set<Event["kind"]>();
    connection.onEvent((event) => {
      heard.add(event.kind);
      this.events.fire(event);
    });
    connection.answer("approval/request", this.approve);
    this.initialize(connection).catch((error: unknown) => {
      this.log.warn(explain(error));
      connection.dispose();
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
    this.log.warn(lastWords || "swb rpc ended.");
    this.enter("failed");
    const delay = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, LONGEST_RETRY_MS);
    this.retry = setTimeout(() => this.connect(), delay);
  }

  private async initialize(connection: Connection): Promise<void> {
    this.cwd = project()?.fsPath;
    const { capabilities } = await connection.request("initialize", {
      clientInfo: { name: "switchboard-vscode", version: this.version },
      cwd: this.cwd ?? "",
      capabilities: { approvals: true },
    });
    const isRecent = capabilities.methods?.includes(NEWEST_METHOD);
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
