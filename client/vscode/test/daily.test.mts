// A day's use of the extension: VS Code's own list of servers, trust, logins and the daemon's life.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { configure, window, world } from "./shop.mts";
import { eventually } from "./window.mts";
import { fixture } from "./world.mts";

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
  await window.row(/config\.json:1/).waitFor();
  configure();
  await window.row(/^added[a-z]/).waitFor({ state: "detached" });
  await window.assertOffered(["notes"]);
});

test("no server appears twice beside swb install", async () => {
  await world.swb("install", "vscode", "--yes");
  const installed = readFileSync(world.path(`${world.userData}/User/mcp.json`), "utf8");
  const { servers } = JSON.parse(installed) as { servers: object };
  await window.row(/^notes(ready|stopped)/).hover();
  await window.assertOffered(Object.keys(servers));
  await world.swb("install", "vscode", "--undo", "--yes");
  await window.assertOffered(["notes"]);
});

test("a server that VS Code's own files name is left to them", async () => {
  world.write("shop/.vscode/mcp.json", {
    servers: { notes: fixture("own"), till: fixture("till") },
  });
  await window.assertOffered(["notes", "till"]);
  world.write(`${world.userData}/User/mcp.json`, { servers: { mine: fixture("mine") } });
  await world.swb("install", "vscode", "--share", "--yes");
  await window.row(/^mine/).waitFor();
  await window.assertOffered(["mine", "notes", "till"]);
  await world.swb("install", "vscode", "--undo", "--yes");
  world.write(`${world.userData}/User/mcp.json`, {});
  rmSync(world.path("shop/.vscode"), { recursive: true });
  configure();
  await window.assertOffered(["notes"]);
});

test("two windows get their own projects, once trusted", async () => {
  const entries = { shop: fixture("of the shop"), blog: fixture("of the blog") };
  world.write("shop/.mcp.json", { mcpServers: { local: entries.shop } });
  world.write("blog/.mcp.json", { mcpServers: { local: entries.blog, drafts: entries.blog } });
  const blog = await world.open("blog");
  await blog.assertOffered(["notes"]);
  for (const [where, entry] of [
    [window, entries.shop],
    [blog, entries.blog],
  ] as const) {
    const notification = await where.notification(/wants to run/);
    assert.ok((await notification.innerText()).includes(JSON.stringify(entry)));
    await where.screenshot("trust");
    await where.respond(/wants to run/, "Trust");
  }
  assert.equal(await window.invoke("local", "tag"), "of the shop");
  assert.equal(await blog.invoke("local", "tag"), "of the blog");
  await window.assertOffered(["local", "notes"]);
  await blog.assertOffered(["drafts", "local", "notes"]);
  await blog.page.close();
  world.write("shop/.mcp.json", {});
  await window.assertOffered(["notes"]);
});

test("trust goes only to what was shown, and a long entry needs a review", async () => {
  world.write("shop/.mcp.json", { mcpServers: { long: fixture("short") } });
  await window.notification(/"short"/);
  const tag = "word ".repeat(200);
  world.write("shop/.mcp.json", { mcpServers: { long: fixture(tag), other: fixture("other") } });
  const current = await window.notification(/Review them/);
  assert.equal(await current.getByRole("button", { name: "Trust", exact: true }).count(), 0);
  await window.respond(/"short"/, "Trust");
  await window.notification(/has changed since it was shown/);

  await window.respond(/Review them/, "Review");
  await window.shown().getByText(tag).waitFor();
  await window.button("Trust other").waitFor();
  await window.button("Trust long").click();
  await window.shown().getByText("Trusted.").waitFor();
  await window.screenshot("review");
  await window.assertOffered(["long", "notes"]);
  world.write("shop/.mcp.json", {});
  await window.assertOffered(["notes"]);
});

test("the trust prompt says when a project's server replaces the user's", async () => {
  world.write("shop/.mcp.json", { mcpServers: { notes: fixture("of the team") } });
  await window.respond(/replaces your own server "notes"/, "Review");
  await window.shown().getByText('replaces your own server "notes"').waitFor();
  await window.button("Trust notes").click();
  await eventually(async () =>
    assert.equal(await world.swbIn("shop", "call", "notes.tag"), "of the team"),
  );
});

test("a server of the user's that would run the folder's files waits for trust in the folder", async () => {
  world.write("shop/serve.py", readFileSync(fixture("").args[0] ?? "", "utf8"));
  configure({
    here: { command: "python3", args: ["serve.py", "--tag", "here"], cwd: "${hostFolder}" },
  });
  await window.row(/^here/).waitFor();
  await assert.rejects(world.swbIn("shop", "call", "here.tag"), /swb trust/);
  await window.run("reviewProject");
  await window.button("Trust Folder").click();
  await window.shown().getByText("Trusted.").waitFor();
  assert.equal(await world.swbIn("shop", "call", "here.tag"), "here");
});

test("Restart Daemon names other clients' calls, and lets them finish", async () => {
  const before = await world.daemonPid();
  const call = world.swb("call", "notes.gate", `path=${world.path("gate")}`);
  await eventually(async () =>
    assert.match(await world.swb("status", "--json"), /"tool": ?"gate"/),
  );
  await window.run("restartDaemon");
  await window
    .dialog()
    .getByText(/1 running call.*notes\.gate, called by.*lose their state: notes/s)
    .waitFor();
  await window.screenshot("restart");
  await window.dialog().getByRole("button", { name: "Restart" }).click();
  await window.page.locator(".statusbar").getByText("Restarting the daemon").waitFor();
  world.write("gate", "");
  assert.equal(await call, "notes");
  await window.row(/^notesstopped/).waitFor();
  assert.notEqual(await world.daemonPid(), before);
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
  await window.notification(/Logged in to vault/);
  await window.clearNotifications();

  await world.swb("logout", "vault");
  await window.type(/paste its address/, await begin());
  await window.notification(/Logged in to vault/);
  await world.swb("tools", "vault");
  await window.row(/^vaultready/).waitFor();
});

test("a login page on loopback keeps its path and its query", async () => {
  configure({ near: { url: await world.serveProtected() } });
  await window.row(/^near/).waitFor();
  await window.run("runTool", "near");
  const opened = window.page.context().waitForEvent("page");
  await window.respond(/"near" needs a login/, "Log In");
  const tab = await opened;
  await window.notification(/Logged in to near/);
  await tab.close();
  await world.swb("tools", "near");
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
