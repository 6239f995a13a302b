// A first run, in a folder that VS Code does not trust: no swb, then an old one, then ours.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import type { Window } from "./window.mts";
import { fixture, World } from "./world.mts";

/** Stands for a daemon that lacks the methods which the extension needs. */
const OLD_SWB = `#!/usr/bin/env node
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  console.log(JSON.stringify({ id, result: { capabilities: { methods: ["daemon/shutdown"] } } }));
  if (method === "daemon/shutdown") process.stdin.destroy();
});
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
  await window.notification(/needs the swb program/);
  await window.status(/swb not found/).waitFor();
  await window.page.getByRole("button", { name: "Set Path to swb" }).waitFor();
});

test("Set Path takes a path, in a remote window too", async () => {
  world.write("tools/swb", OLD_SWB, 0o700);
  await window.respond(/needs the swb program/, "Set Path");
  await window.type(/full path of the swb/, world.path("tools/absent"));
  await window.type(/No program has that path/, world.path("tools/swb"));
  await window.status(/swb too old/).waitFor();
});

test("with an old daemon, it says what to do, and that works", async () => {
  world.installSwb("tools");
  await window.respond(/too old/, "Restart Daemon");
  await window.dialog().getByRole("button", { name: "Restart" }).click();
  await window.row(/^demo/).waitFor();
});

test("with no config file, Open Config starts one that is valid", async () => {
  await window.run("openConfig");
  await window.page.locator(".view-line").getByText("mcpServers").waitFor();
  assert.ok(!existsSync(world.path(world.config)));
  await window.command("workbench.action.files.save");
  await window.page.getByText("No servers yet.").waitFor();
});

test("with no model, a chat says so with a button, and keeps the question", async () => {
  await window.run("newChat");
  await window.say("Hello?");
  await window
    .shown()
    .getByText(/no model is set up/)
    .waitFor();
  await window.button("Open Config").waitFor();
  assert.doesNotMatch(await window.shown().innerText(), /swb models|--url/);
  assert.equal(await window.field("Message").inputValue(), "Hello?");
});

test("nothing of the project is offered until VS Code trusts it", async () => {
  const log = world.path("started");
  world.write("stranger/.mcp.json", { mcpServers: { local: fixture("local", "--log", log) } });
  // Even what Switchboard itself trusts.
  await world.swbIn("stranger", "trust", "--yes");
  world.write(world.config, { mcpServers: { notes: fixture("notes"), later: fixture("later") } });
  await window.row(/^later/).waitFor();
  assert.equal(await window.row(/^local/).count(), 0);
  await window.assertOffered(["later", "notes"]);
  assert.ok(!existsSync(log));

  await window.run("reviewProject");
  await window.respond(/Restricted Mode. Trust the workspace first/, "Manage Workspace Trust");
  await window.page
    .getByRole("button", { name: /^Trust/ })
    .first()
    .click();
  await window.row(/^local/).waitFor();
  await window.assertOffered(["later", "local", "notes"]);
});
