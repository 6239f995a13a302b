// A day's use of the extension, in one window that stays open. Each test leaves `notes` working.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Model } from "./model.mts";
import { eventually, type Window } from "./window.mts";
import { fixture, World } from "./world.mts";

const world = new World();
const model = new Model();
let window: Window;
let baseUrl: string;

function configure(others: object = {}): void {
  world.write(world.config, {
    mcpServers: { notes: fixture("notes"), ...others },
    models: { scripted: { baseUrl, model: "scripted" } },
  });
}

async function assertOffered(where: Window, names: string[]): Promise<void> {
  await eventually(async () => assert.deepEqual(await where.offered(), names));
}

before(async () => {
  baseUrl = await model.start();
  configure();
  world.installSwb();
  await world.start("--disable-workspace-trust");
  window = await world.open("shop");
});
afterEach(async ({ name }) => {
  await window.screenshot(name.replace(/\W+/g, "-"));
  await window.page.keyboard.press("Escape");
  await window.command("notifications.clearAll");
  await window.command("workbench.action.closeAllEditors");
  configure();
});
after(() => world.stop());

test("VS Code's tool API and swb call advance one counter", async () => {
  await window.row(/^notesstopped$/).waitFor();
  assert.equal(await window.invoke("notes", "counter"), "1");
  assert.equal(await world.swb("call", "notes.counter"), "2");
  assert.equal(await window.invoke("notes", "counter"), "3");
  await window.row(/^notesready · \d+ MB · \d+ tools$/).waitFor();
  await window
    .row(/^notes\.counter/)
    .nth(2)
    .waitFor();
  await window.status(/swb 1\/1/).waitFor();
});

test("an edit of the config shows", async () => {
  configure({ added: fixture("new") });
  await window.row(/^added/).waitFor();
  assert.equal(await window.invoke("added", "tag"), "new");
  configure({ added: fixture("edited") });
  await eventually(async () => assert.equal(await window.invoke("added", "tag"), "edited"));
  world.write(world.config, "{ broken");
  await window.status(/1 problem/).waitFor();
  await window.row(/config\.json/).waitFor();
  configure();
  await window.row(/^added[a-z]/).waitFor({ state: "detached" });
  await assertOffered(window, ["notes"]);
});

test("no server appears twice beside swb install", async () => {
  await world.swb("install", "vscode", "--yes");
  const installed = readFileSync(world.path(`${world.userData}/User/mcp.json`), "utf8");
  const { servers } = JSON.parse(installed) as { servers: object };
  await window.row(/^notes(ready|stopped)/).hover();
  await assertOffered(window, Object.keys(servers));
  await world.swb("install", "vscode", "--undo", "--yes");
  await assertOffered(window, ["notes"]);
});

test("a server that VS Code's own files name is left to them", async () => {
  world.write("shop/.vscode/mcp.json", {
    servers: { notes: fixture("own"), till: fixture("till") },
  });
  await assertOffered(window, ["notes", "till"]);
  world.write(`${world.userData}/User/mcp.json`, { servers: { mine: fixture("mine") } });
  await world.swb("install", "vscode", "--share", "--yes");
  await window.row(/^mine/).waitFor();
  await assertOffered(window, ["mine", "notes", "till"]);
  await world.swb("install", "vscode", "--undo", "--yes");
  world.write(`${world.userData}/User/mcp.json`, {});
  rmSync(world.path("shop/.vscode"), { recursive: true });
  configure();
  await assertOffered(window, ["notes"]);
});

test("two windows get their own projects, once trusted", async () => {
  const entries = { shop: fixture("of the shop"), blog: fixture("of the blog") };
  world.write("shop/.mcp.json", { mcpServers: { local: entries.shop } });
  world.write("blog/.mcp.json", { mcpServers: { local: entries.blog, drafts: entries.blog } });
  const blog = await world.open("blog");
  await assertOffered(blog, ["notes"]);
  for (const [where, entry] of [
    [window, entries.shop],
    [blog, entries.blog],
  ] as const) {
    const notification = where.notification(/wants to run/);
    assert.ok((await notification.innerText()).includes(JSON.stringify(entry)));
    await where.screenshot("trust");
    await notification.getByRole("button", { name: "Trust" }).click();
  }
  assert.equal(await window.invoke("local", "tag"), "of the shop");
  assert.equal(await blog.invoke("local", "tag"), "of the blog");
  await assertOffered(window, ["local", "notes"]);
  await assertOffered(blog, ["drafts", "local", "notes"]);
  await blog.page.close();
  world.write("shop/.mcp.json", {});
  await assertOffered(window, ["notes"]);
});

test("trust goes only to what was shown, and a long entry needs a review", async () => {
  world.write("shop/.mcp.json", { mcpServers: { long: fixture("short") } });
  const outdated = window.notification(/"short"/);
  await outdated.waitFor();
  const tag = "word ".repeat(200);
  world.write("shop/.mcp.json", { mcpServers: { long: fixture(tag), other: fixture("other") } });
  const current = window.notification(/Review them/);
  await current.waitFor();
  assert.equal(await current.getByRole("button", { name: "Trust", exact: true }).count(), 0);
  await outdated.getByRole("button", { name: "Trust", exact: true }).click();
  await window.notification(/has changed since it was shown/).waitFor();

  await current.getByRole("button", { name: "Review", exact: true }).click();
  await window.shown().getByText(tag).waitFor();
  await window.screenshot("review");
  await window.pick("Trust");
  await window.page.getByText("Let other run as you?").waitFor();
  await window.pick("Skip");
  await assertOffered(window, ["long", "notes"]);
  world.write("shop/.mcp.json", {});
  await assertOffered(window, ["notes"]);
});

test("a crash shows, and so does the recovery", async () => {
  configure({ flaky: fixture("flaky", "--exit-if", world.path("broken")) });
  await window.row(/^flaky/).waitFor();
  await world.swb("call", "flaky.tag");
  world.write("broken", "");
  await assert.rejects(world.swb("call", "flaky.crash"));
  await window.status(/flaky: (crashed|failed)/).waitFor();
  await window.row(/^flaky(crashed|failed)/).waitFor();
  await window.screenshot("crash");
  configure({ flaky: fixture("mended") });
  await window.run("restart", "flaky");
  await window.row(/^flakyready/).waitFor();
  await window.status(/swb \d\/2/).waitFor();
});

test("a stopped daemon is waited for, and a killed one is replaced", async () => {
  await world.swb("daemon", "stop");
  await window.status(/swb stopped/).waitFor();
  await window.screenshot("stopped");
  await setTimeout(1500);
  assert.ok(await window.status(/swb stopped/).isVisible());
  assert.equal(await world.swb("call", "notes.counter"), "1");
  await window.row(/^notesready/).waitFor();
  assert.equal(await window.invoke("notes", "counter"), "2");

  process.kill(await world.daemonPid(), "SIGKILL");
  await window.row(/^notesstopped/).waitFor();
  assert.equal(await window.invoke("notes", "counter"), "1");
});

test("servers are added, stopped, restarted, disabled and enabled", async () => {
  const { command, args } = fixture("typed");
  await window.run("addServer");
  await window.type(/command that starts/, [command, ...args].join(" "));
  await window.type(/A name/, "extra");
  await window.pick("For every project");
  await window.row(/^extra/).waitFor();
  assert.equal(await world.swb("call", "extra.tag"), "typed");
  await window.row(/^extraready/).waitFor();
  await window.run("stop", "extra");
  await window.row(/^extrastopped/).waitFor();
  await window.run("restart", "extra");
  await window.row(/^extraready/).waitFor();
  await window.run("disable", "extra");
  await window.row(/^extradisabled/).waitFor();
  await assertOffered(window, ["notes"]);
  // A click is lost if the row is drawn again under it.
  await eventually(async () => {
    const row = window.row(/^extradisabled/);
    if (await row.isVisible()) {
      await row.hover({ timeout: 2000 });
      await row.getByRole("button", { name: "Enable Server" }).click({ timeout: 2000 });
      await row.waitFor({ state: "hidden", timeout: 5000 });
    }
  });
  await assertOffered(window, ["extra", "notes"]);
});

test("a log is followed", async () => {
  await window.run("followLog", "notes");
  // The first line may be among those that the log opens with.
  for (const word of ["spoken", "followed"]) {
    await world.swb("call", "notes.noise", "stream=stderr", `line=${word}`, "times=1");
    await window.page.locator(".panel .view-line").getByText(word).waitFor();
  }
  await window.command("workbench.action.closePanel");
});

test("a login ends by redirect, or by a pasted address", async () => {
  // code-server rewrites loopback addresses, so the page has a name that the test resolves.
  const url = await world.serveProtected("https://login.test/authorize");
  const queries: string[] = [];
  await window.page.context().route("https://login.test/**", async (route) => {
    queries.push(new URL(route.request().url()).search);
    await route.fulfill({ body: "" });
  });
  const begin = async (): Promise<string> => {
    const opened = window.page.context().waitForEvent("page");
    await window.run("logIn", "vault");
    await window.page.getByRole("button", { name: "Open", exact: true }).click();
    const query = await eventually(() => queries.pop() ?? assert.fail("No page was opened."));
    await (await opened).close();
    const reply = await fetch(new URL(`/authorize${query}`, url), { redirect: "manual" });
    return reply.headers.get("location") ?? "";
  };
  configure({ vault: { url } });
  await window.row(/^vault/).waitFor();
  await assert.rejects(world.swb("tools", "vault"));
  await window.status(/vault: needs login/).waitFor();
  await fetch(await begin());
  await window.notification(/Logged in to vault/).waitFor();
  await window.command("notifications.clearAll");

  await world.swb("logout", "vault");
  await window.type(/paste its address/, await begin());
  await window.notification(/Logged in to vault/).waitFor();
  await world.swb("tools", "vault");
  await window.row(/^vaultready/).waitFor();
});

test("the config opens with completion from its schema", async () => {
  await window.run("openConfig");
  await eventually(async () => {
    const labels = await window.evaluate(async (api) => {
      const list = await api.commands.executeCommand<{ items: { label: string }[] }>(
        "vscode.executeCompletionItemProvider",
        api.window.activeTextEditor?.document.uri,
        new api.Position(1, 0),
      );
      return list.items.map(({ label }) => label);
    });
    assert.ok(labels.includes("approvals"), labels.join());
  });
});

test("a tool runs from prompts, and its result shows", async () => {
  await window.run("runTool", "notes", "add");
  await window.type(/^a \(integer\)/, "two");
  await window.type(/Not a JSON integer/, "2");
  await window.type(/^b \(integer\)/, "40");
  await window.shown().getByText("42", { exact: true }).waitFor();

  await window.run("runTool", "notes", "typed", "id");
  await window.type(/^id \(string\)/, "007");
  await window.pick("flag", "true", "items");
  await window.type(/^items \(array\)/, '[1, "b"]');
  await window.pick("Run");
  await window.shown().getByText('{"id": "007", "flag": true, "items": [1, "b"]}').waitFor();

  await window.run("runTool", "notes", "image");
  const image = window.shown().locator("img");
  await eventually(async () => {
    assert.equal(await image.evaluate((image: HTMLImageElement) => image.naturalWidth), 1);
  });
});

test("null stands for what is absent, in a tool and in a result", async () => {
  const tool = { name: "bare", description: null, inputSchema: { type: "object" } };
  configure({ sloppy: fixture("sloppy", "--extra-tool", JSON.stringify(tool)) });
  await window.row(/^sloppy/).waitFor();
  const resource = { uri: "note://1", text: null, blob: "AAAA", mimeType: null };
  const result = { content: [{ type: "resource", resource }], structuredContent: null };
  await window.run("runTool", "sloppy", "raw");
  await window.type(/^members/, `"result": ${JSON.stringify(result)}`);
  await window.shown().getByText("3 bytes of unknown type").waitFor();
  await window.row(/^sloppyready.*tools/).click();
  await window.row(/^add[A-Z]/).waitFor();
  await window.page.keyboard.press("End");
  await window.row(/^bare$/).waitFor();
});

test("what a server says is never markup or a link", async () => {
  const bait = "<img src=x> [run](command:workbench.action.closeWindow) $(bug)";
  const field = { type: "string", description: bait };
  const inputSchema = { type: "object", properties: { value: field }, required: ["value"] };
  const tool = JSON.stringify({ name: "bait", description: bait, inputSchema });
  configure({ sly: fixture("sly", "--extra-tool", tool), dud: { command: bait.slice(12, -7) } });
  await window.row(/^sly/).waitFor();

  await window.run("runTool", "sly", "bait");
  await window.page
    .locator(".quick-input-message")
    .getByText(/command:workbench/)
    .waitFor();
  assert.equal(await window.page.locator(".quick-input-message :is(a, .codicon-bug)").count(), 0);
  await window.page.keyboard.press("Escape");

  await window.run("runTool", "dud");
  const error = window.notification(/command:workbench/);
  await error.waitFor();
  assert.equal(await error.locator(".notification-list-item-message a").count(), 0);

  await window.run("runTool", "sly", "echo");
  await window.type(/^value/, bait);
  await window.shown().getByText(bait, { exact: true }).waitFor();
  assert.equal(await window.shown().locator(":not(div)").count(), 0);
});

test("the agent is asked about the selection", async () => {
  world.write("shop/cart.py", "first = 1\nsecond = 2\n");
  await window.evaluate(async (api, path) => {
    await api.window.showTextDocument(api.Uri.file(path), { selection: new api.Range(1, 0, 2, 0) });
  }, world.path("shop/cart.py"));
  const count = Number(await world.swb("call", "notes.counter"));
  await window.run("ask");
  await window.type(/The agent/, "What is this?");
  const dialog = window.page.locator(".monaco-dialog-box");
  await dialog.getByText("Allow the agent to call notes.counter?").waitFor();
  await window.screenshot("approval");
  await dialog.getByRole("button", { name: "Allow Once" }).click();

  await window.shown().getByText("The first part.", { exact: true }).waitFor();
  model.firstPartSeen.resolve(undefined);
  await window.shown().getByText("The first part. The <b>second</b> part.").waitFor();
  const [question, , result] = model.requests[1]?.messages.slice(-3) ?? [];
  assert.match(question?.content ?? "", /cart\.py, line 2:\nsecond = 2/);
  assert.doesNotMatch(question?.content ?? "", /first = 1/);
  assert.equal(result?.content, String(count + 1));
});

test("a denied tool does not run", async () => {
  const count = Number(await world.swb("call", "notes.counter"));
  await window.run("ask");
  await window.type(/The agent/, "Count.");
  await window.page.locator(".monaco-dialog-box").getByRole("button", { name: "Deny" }).click();
  await window
    .shown()
    .getByText(/declined/)
    .waitFor();
  assert.equal(await world.swb("call", "notes.counter"), String(count + 1));
});

test("the view is drawn in a light and a dark theme", async () => {
  configure({
    demo: { command: "swb", args: ["demo-server"] },
    archive: { ...fixture("archive"), disabled: true },
    search: { command: "search-mcp" },
  });
  await window.row(/^search/).waitFor();
  await assert.rejects(world.swb("tools", "search"));
  await world.swb("call", "demo.multiply", "a=6", "b=7");
  for (const row of [/^demoready.*tools/, /^searchfailed/]) {
    await window.row(row).click();
  }
  await window.row(/^add[A-Z]/).hover();
  await window
    .row(/^add[A-Z]/)
    .getByRole("button", { name: "Run Tool" })
    .click();
  await window.type(/^a /, "18");
  await window.type(/^b /, "24");
  for (const [theme, className] of [
    ["Dark Modern", "vs-dark"],
    ["Light Modern", "vs"],
  ] as const) {
    await window.evaluate(
      (api, theme) => api.workspace.getConfiguration().update("workbench.colorTheme", theme, true),
      theme,
    );
    await window.page.locator(`.monaco-workbench.${className}`).waitFor();
    await window.shown().getByText("42", { exact: true }).waitFor();
    await setTimeout(1000);
    await window.screenshot(theme.replace(" ", "-"));
  }
});
