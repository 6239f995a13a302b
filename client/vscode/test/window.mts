// One window of the editor: what a user sees and does in it, and its API through the probe.

import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import type { Locator, Page } from "playwright-core";
import type * as vscode from "vscode";

const PATIENCE_MS = 60_000;

/** Repeats `check` until it stops throwing. */
export async function eventually<Value>(check: () => Value | Promise<Value>): Promise<Value> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) {
        throw error;
      }
      await setTimeout(200);
    }
  }
}

export class Window {
  readonly page: Page;
  private readonly folder: string;

  private constructor(page: Page, folder: string) {
    this.page = page;
    this.folder = folder;
  }

  static async open(page: Page, url: string, folder: string): Promise<Window> {
    page.setDefaultTimeout(PATIENCE_MS);
    await page.goto(`${url}?folder=${folder}`);
    const window = new Window(page, folder);
    await window.status(/swb/).waitFor();
    await eventually(() => window.command("switchboard.servers.focus"));
    return window;
  }

  /** Runs `work` in the extension host. It can use nothing from here but `argument`. */
  async evaluate<Value, Argument = undefined>(
    work: (api: typeof vscode, argument: Argument) => Value,
    argument?: Argument,
  ): Promise<Awaited<Value>> {
    const post = request({ socketPath: `${this.folder}.probe`, method: "POST" });
    post.end(JSON.stringify({ source: work.toString(), argument }));
    const [response] = (await once(post, "response")) as [IncomingMessage];
    const { value, error } = (await json(response)) as { value: Awaited<Value>; error?: string };
    if (error) {
      throw new Error(error);
    }
    return value;
  }

  /** Starts a command, which may go on to prompt. */
  async command(name: string): Promise<void> {
    await this.evaluate((api, name) => void api.commands.executeCommand(name), name);
  }

  /** The names of the servers in VS Code's own list. */
  async offered(): Promise<string[]> {
    await this.command("workbench.mcp.listServer");
    // A row that is used again keeps the hidden detail of its last use.
    const rows = this.page.locator(".quick-input-list .label-name").filter({ visible: true });
    await rows.getByText("Add Server").waitFor();
    const names = await rows.allInnerTexts();
    await this.page.keyboard.press("Escape");
    await rows.first().waitFor({ state: "hidden" });
    return names
      .map((name) => name.trim())
      .filter((name) => name !== "Add Server")
      .sort();
  }

  /** Calls a tool that takes no arguments as VS Code's agent would, and returns its text. */
  async invoke(server: string, tool: string): Promise<string> {
    const name = `mcp_${server}_${tool}`;
    const accept = this.page
      .locator(".monaco-dialog-box .monaco-button")
      .getByText(/^(Yes|Trust|Allow)/);
    const result = eventually(() =>
      this.evaluate(async (api, name) => {
        if (!api.lm.tools.some((tool) => tool.name === name)) {
          await api.commands.executeCommand("workbench.mcp.startServer", "*");
          throw new Error(`${name} is not among ${api.lm.tools.map((it) => it.name).join()}`);
        }
        const call = { input: {}, toolInvocationToken: undefined };
        const { content } = await api.lm.invokeTool(name, call);
        return (content[0] as vscode.LanguageModelTextPart).value;
      }, name),
    );
    while ((await Promise.race([result, setTimeout(200)])) === undefined) {
      if (await accept.first().isVisible()) {
        await accept.first().click();
      }
    }
    return result;
  }

  status(text: RegExp): Locator {
    return this.page.locator("[id='switchboard.switchboard.status']").filter({ hasText: text });
  }

  /** A row of the side bar. Its text is its label, with its description joined on. */
  row(text: RegExp): Locator {
    return this.page.locator(".sidebar .monaco-list-row").filter({ hasText: text });
  }

  notification(text: RegExp): Locator {
    return this.page.locator(".notification-toast").filter({ hasText: text });
  }

  /** The body of the page that is open beside the editor. */
  shown(): Locator {
    return this.page.frameLocator("iframe.webview").frameLocator("#active-frame").locator("body");
  }

  /** Types into the prompt whose message matches. */
  async type(prompt: RegExp, text: string): Promise<void> {
    await this.page.locator(".quick-input-message").getByText(prompt).waitFor();
    await this.page.locator(".quick-input-box input").fill(text);
    await this.page.keyboard.press("Enter");
  }

  /** Runs a command of the extension, and answers its quick picks. */
  async run(command: string, ...picks: string[]): Promise<void> {
    await this.command(`switchboard.${command}`);
    await this.pick(...picks);
  }

  async pick(...labels: string[]): Promise<void> {
    for (const label of labels) {
      await eventually(async () => {
        const row = this.page
          .locator(".quick-input-list .label-name")
          .getByText(label, { exact: true });
        await this.page.locator(".quick-input-box input").fill(label);
        await row.first().click({ timeout: 1000 });
      });
    }
  }

  async screenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: `${process.env.SCREENSHOTS ?? "."}/${name}.png` });
  }
}
