// A private home with a code-server that has the packaged extension, and a browser to open it in.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { type Browser, chromium } from "playwright-core";
import { Window } from "./window.mts";

const { SWB = "", CHROMIUM = "", PATH = "" } = process.env;
const FIXTURES = resolve("../../tests/data/fixtures");
const run = promisify(execFile);

/** An entry for the fixture server, whose `tag` tool answers with `tag`. */
export function fixture(tag: string, ...flags: string[]): { command: string; args: string[] } {
  return { command: "python3", args: [join(FIXTURES, "server.py"), "--tag", tag, ...flags] };
}

/** An entry for the fixture whose `ask` tool puts its arguments to the client as a question. */
export function askingFixture(log: string): { command: string; args: string[] } {
  return {
    command: "python3",
    args: [join(FIXTURES, "rich_server.py"), "--tag", "r", "--log", log],
  };
}

export class World {
  readonly home = mkdtempSync("/tmp/swb-");
  /** A path in the home, like `config`. */
  readonly userData = ".config/Code";
  readonly config = "own/config.json";

  private readonly env = {
    HOME: this.home,
    SWB_HOME: this.path("own"),
    PATH: `${this.path("bin")}:${PATH}`,
  };
  private readonly children: ChildProcess[] = [];
  private browser: Browser | undefined;
  private url = "";

  async start(...flags: string[]): Promise<void> {
    this.write(`${this.userData}/User/settings.json`, {
      "workbench.startupEditor": "none",
      "workbench.secondarySideBar.defaultVisibility": "hidden",
      "security.workspace.trust.startupPrompt": "never",
      "files.autoSave": "off",
      // A tooltip would cover the row that is to be clicked next.
      "workbench.hover.delay": 3_600_000,
    });
    // The editor takes its PATH from a login shell.
    this.write(".profile", `PATH=${this.env.PATH}`);
    const probe = this.path("probe.vsix");
    const vsce = resolve("node_modules/.bin/vsce");
    const quietly = ["--no-dependencies", "--allow-missing-repository", "--skip-license"];
    await run(vsce, ["package", ...quietly, "--out", probe], { cwd: "test/probe", env: this.env });
    const folders = [
      "--user-data-dir",
      this.path(this.userData),
      "--extensions-dir",
      this.path("x"),
    ];
    const packages = [probe, "dist/switchboard.vsix"].flatMap((it) => ["--install-extension", it]);
    await run("code-server", [...folders, ...packages], { env: this.env });

    const quiet = ["--auth", "none", "--disable-telemetry", "--disable-update-check"];
    const args = [...folders, ...quiet, ...flags, "--bind-addr", "127.0.0.1:0"];
    this.url = await this.serve("code-server", args);
    this.browser = await chromium.launch({ executablePath: CHROMIUM, env: this.env });
  }

  /** Puts the build under test in a folder. `bin` is on the editor's PATH. */
  installSwb(folder = "bin"): void {
    mkdirSync(this.path(folder), { recursive: true });
    rmSync(this.path(`${folder}/swb`), { force: true });
    symlinkSync(SWB, this.path(`${folder}/swb`));
  }

  path(inHome: string): string {
    return join(this.home, inHome);
  }

  write(inHome: string, content: string | object, mode = 0o600): void {
    mkdirSync(dirname(this.path(inHome)), { recursive: true, mode: 0o700 });
    const text = typeof content === "string" ? content : JSON.stringify(content, null, 2);
    writeFileSync(this.path(inHome), text, { mode });
  }

  read(inHome: string): string {
    return readFileSync(this.path(inHome), "utf8");
  }

  swb(...args: string[]): Promise<string> {
    return this.swbIn(".", ...args);
  }

  async swbIn(folder: string, ...args: string[]): Promise<string> {
    const running = run(SWB, args, { cwd: this.path(folder), env: this.env, timeout: 120_000 });
    // `swb ask` reads its input to the end.
    running.child.stdin?.end();
    return (await running).stdout.trim();
  }

  async daemonPid(): Promise<number> {
    const status = JSON.parse(await this.swb("status", "--json")) as { daemon: { pid: number } };
    return status.daemon.pid;
  }

  /** Opens a window on one folder, or on a workspace of several. */
  async open(first: string, ...others: string[]): Promise<Window> {
    if (!this.browser) {
      throw new Error("The world has not been started.");
    }
    const folders = [first, ...others].map((folder) => ({ path: this.path(folder) }));
    for (const { path } of folders) {
      mkdirSync(path, { recursive: true });
    }
    const isWorkspace = others.length > 0;
    const opened = isWorkspace ? "all.code-workspace" : first;
    if (isWorkspace) {
      this.write(opened, { folders });
    }
    const query = `${isWorkspace ? "workspace" : "folder"}=${this.path(opened)}`;
    const page = await this.browser.newPage({ viewport: { width: 1280, height: 760 } });
    await page.goto(`${this.url}?${query}`, { timeout: 120_000 });
    return Window.in(page, this.path(opened));
  }

  /** Starts a server behind OAuth that has its login page on loopback, or at `page`. */
  serveProtected(page?: string): Promise<string> {
    const flags = ["--log", this.path("oauth"), ...(page ? ["--page", page] : [])];
    return this.serve("python3", [join(FIXTURES, "oauth_server.py"), ...flags]);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    for (const child of this.children) {
      // The whole group: code-server is a script that starts others.
      process.kill(-Number(child.pid));
      await once(child, "close");
    }
    await this.swb("daemon", "stop");
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Starts a program, and returns the first address that it prints. */
  private serve(program: string, args: string[]): Promise<string> {
    const child = spawn(program, args, { env: this.env, detached: true });
    child.stderr.resume();
    this.children.push(child);
    return new Promise((found, failed) => {
      child.on("exit", () => failed(new Error(`${program} ended.`)));
      createInterface(child.stdout).on("line", (line) => {
        const url = /http:\/\/127\.0\.0\.1:\S+/.exec(line);
        if (url) {
          found(url[0]);
        }
      });
    });
  }
}
