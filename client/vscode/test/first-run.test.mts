// A first run, in a folder that VS Code does not trust: no swb, then an old one, then ours.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { after, afterEach, before, test } from "node:test";
import { eventually, type Window } from "./window.mts";
import { fixture, World } from "./world.mts";

const JSON_RPC = createRequire(import.meta.url).resolve("vscode-jsonrpc/node");

/** Stands for a daemon from before `servers/list`. */
const OLD_SWB = `#!/usr/bin/env node
const rpc = require(${JSON.stringify(JSON_RPC)});
const peer = rpc.createMessageConnection(process.stdin, process.stdout);
peer.onRequest("initialize", () => ({ capabilities: { methods: ["daemon/shutdown"] } }));
peer.onRequest("daemon/shutdown", () => process.stdin.destroy() && {});
peer.listen();
`;

const world = new World();
let window: Window;

before(async () => {
  await world.start();
  window = await world.open("stranger");
});
afterEach(({ name }) => window.screenshot(name.replace(/\W+/g, "-")));
after(() => world.stop());

test("with no swb, it says what to do", async () => {
  await window.notification(/needs the swb program/).waitFor();
  await window.status(/swb not found/).waitFor();
  await window.page.getByRole("button", { name: "Set Path to swb" }).waitFor();
});

test("with an old daemon, it says what to do, and that works", async () => {
  world.write("bin/swb", OLD_SWB, 0o700);
  await window.page.getByRole("button", { name: "Try Again" }).click();
  await window.status(/swb too old/).waitFor();
  world.installSwb();
  await window
    .notification(/too old/)
    .getByRole("button", { name: "Restart Daemon" })
    .click();
  await window.row(/^demo/).waitFor();
});

test("with no config file, Open Config starts one that is valid", async () => {
  await window.run("openConfig");
  await window.page.locator(".view-line").getByText("mcpServers").waitFor();
  assert.ok(!existsSync(world.path(world.config)));
  await window.command("workbench.action.files.save");
  await window.page.getByText("No servers yet.").waitFor();
});

test("nothing of the project is offered until VS Code trusts it", async () => {
  const log = world.path("started");
  world.write("stranger/.mcp.json", { mcpServers: { local: fixture("local", "--log", log) } });
  // Even what Switchboard itself trusts.
  await world.swbIn("stranger", "trust", "--yes");
  world.write(world.config, { mcpServers: { notes: fixture("notes"), later: fixture("later") } });
  await window.row(/^later/).waitFor();
  assert.equal(await window.row(/^local/).count(), 0);
  assert.deepEqual(await window.offered(), ["later", "notes"]);
  assert.ok(!existsSync(log));

  await window.command("workbench.trust.manage");
  await window.page
    .getByRole("button", { name: /^Trust/ })
    .first()
    .click();
  await window.row(/^local/).waitFor();
  await eventually(async () =>
    assert.deepEqual(await window.offered(), ["later", "local", "notes"]),
  );
});
