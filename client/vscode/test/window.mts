// One window of the editor: what a user sees and does in it, and its API through the probe.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import type { Locator, Page } from "playwright-core";
import type * as vscode from "vscode";

const PATIENCE_MS = 60_000;
/** For one try at something that `eventually` repeats. */
const ATTEMPT_MS = 5000;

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

  /** Takes over a page that is loading `folder`, or the workspace file of that name. */
  static async in(page: Page, folder: string): Promise<Window> {
    page.setDefaultTimeout(PATIENCE_MS);
    const window = new Window(page, folder);
    await window.showView();
    return window;
  }

  async reload(): Promise<void> {
    const before = await this.evaluate(() => process.pid);
    const loaded = this.page.waitForEvent("load");
    await this.command("workbench.action.reloadWindow");
    await loaded;
    await eventually(async () => assert.notEqual(await this.evaluate(() => process.pid), before));
    await this.showView();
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

  async assertOffered(names: string[]): Promise<void> {
    await eventually(async () => assert.deepEqual(await this.offered(), names));
  }

  /** The names of the servers in VS Code's own list. */
  private async offered(): Promise<string[]> {
    await this.command("workbench.mcp.listServer");
    // A row that is used again keeps the hidden detail of its last use.
    const rows = this.page.locator(".quick-input-list .label-name").filter({ visible: true });
    // This list closes if anything takes the focus, so the caller tries again.
    await rows.getByText("Add Server").waitFor({ timeout: ATTEMPT_MS });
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

  /** A click is lost if the row is drawn again under it, so this checks that it has unfolded. */
  async unfold(text: RegExp): Promise<void> {
    const row = this.row(text);
    await eventually(async () => {
      if ((await row.getAttribute("aria-expanded")) !== "true") {
        await row.click({ position: { x: 60, y: 10 }, timeout: ATTEMPT_MS });
      }
      await row.and(this.page.locator("[aria-expanded=true]")).waitFor({ timeout: 2000 });
    });
  }

  /** A row that is out of sight is not drawn, so this makes room for every server's. */
  async foldAll(): Promise<void> {
    await this.evaluate((api) =>
      api.commands.executeCommand("workbench.actions.treeView.switchboard.servers.collapseAll"),
    );
  }

  /** Clicks a row, or one of its buttons, until `effect` shows. */
  async click(text: RegExp, button: string | undefined, effect: Locator): Promise<void> {
    const row = this.row(text).first();
    await eventually(async () => {
      if (await row.isVisible()) {
        await row.hover({ position: { x: 60, y: 10 }, timeout: ATTEMPT_MS });
        const target = button ? row.getByRole("button", { name: button }) : row;
        await target.click({
          position: button ? undefined : { x: 60, y: 10 },
          timeout: ATTEMPT_MS,
        });
      }
      await effect.waitFor({ state: "attached", timeout: ATTEMPT_MS });
    });
  }

  /** A toast, which hides itself after some seconds. */
  toast(text: RegExp): Locator {
    return this.page.locator(".notification-toast").filter({ hasText: text });
  }

  /** Finds a notification in the list of them, where it stays however slow the test is. */
  async notification(text: RegExp, has?: Locator): Promise<Locator> {
    const row = this.page
      .locator(".notifications-center .monaco-list-row")
      .filter({ hasText: text, has });
    await eventually(async () => {
      await this.command("notifications.showList");
      await row.first().waitFor({ timeout: 2000 });
    });
    return row.first();
  }

  async clearNotifications(): Promise<void> {
    await eventually(async () => {
      await this.evaluate(async ({ commands }) => {
        await commands.executeCommand("notifications.clearAll");
        await commands.executeCommand("notifications.showList");
      });
      const empty = this.page.locator(".notifications-center").getByText("No new notifications");
      await empty.waitFor({ timeout: 2000 });
    });
    await this.evaluate((api) => api.commands.executeCommand("notifications.hideList"));
  }

  /** Presses a notification's button. */
  async respond(text: RegExp, name: string): Promise<void> {
    const button = this.page.getByRole("button", { name, exact: true });
    const row = await this.notification(text, button);
    await row.locator(button).click();
    await this.command("notifications.hideList");
  }

  dialog(): Locator {
    return this.page.locator(".monaco-dialog-box");
  }

  /** The page that is in sight beside the editor. */
  shown(): Locator {
    const frame = this.page.locator("iframe.webview").filter({ visible: true }).contentFrame();
    return frame.frameLocator("#active-frame").locator("main");
  }

  /** A button of that page. */
  button(name: string): Locator {
    return this.shown().getByRole("button", { name, exact: true });
  }

  /** A control of that page, by the path to its value. */
  field(path: string): Locator {
    return this.shown().getByLabel(path, { exact: true });
  }

  async closeEditors(): Promise<void> {
    await this.evaluate((api) => api.commands.executeCommand("workbench.action.closeAllEditors"));
    await this.page.locator("iframe.webview").first().waitFor({ state: "detached" });
  }

  /** Opens the form of a tool, in place of whatever is open. */
  async openTool(server: string, tool: string): Promise<void> {
    await this.closeEditors();
    await this.run("runTool", server, tool);
    await this.shown()
      .getByRole("heading", { name: `${server}.${tool}` })
      .waitFor();
  }

  async say(text: string): Promise<void> {
    await this.field("Message").fill(text);
    await this.button("Send").click();
  }

  async setTheme(theme: "Dark" | "Light"): Promise<void> {
    await this.evaluate(
      (api, theme) => api.workspace.getConfiguration().update("workbench.colorTheme", theme, true),
      `${theme} Modern`,
    );
    await this.shown()
      .locator(`xpath=parent::body[contains(@class, "vscode-${theme.toLowerCase()}")]`)
      .waitFor();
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
        await this.page.locator(".quick-input-box input").fill(label, { timeout: ATTEMPT_MS });
        await row.first().click({ timeout: ATTEMPT_MS });
      });
    }
  }

  async screenshot(name: string): Promise<void> {
    await this.page.screenshot({ path: `${process.env.SCREENSHOTS ?? "."}/${name}.png` });
  }

  private async showView(): Promise<void> {
    await this.status(/swb/).waitFor();
    await eventually(() => this.command("switchboard.servers.focus"));
  }
}
