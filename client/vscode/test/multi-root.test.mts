// A window with two folders, each with servers of its own. The first is the project.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import { Model } from "./model.mts";
import type { Window } from "./window.mts";
import { fixture, World } from "./world.mts";

const world = new World();
const model = new Model();
let window: Window;

async function choose(folder: string): Promise<void> {
  const title = window.page.getByText("The first folder is").filter({ visible: true });
  await window.click(/^Project: /, undefined, title);
  await window.reload(() => window.pick(folder));
  await window.row(new RegExp(`^Project: ${folder}`)).waitFor();
}

before(async () => {
  const models = { scripted: { baseUrl: await model.start(), model: "scripted" } };
  world.write(world.config, { mcpServers: { notes: fixture("notes") }, models });
  world.write("shop/.mcp.json", { mcpServers: { local: fixture("of the shop") } });
  world.write("blog/.mcp.json", { mcpServers: { local: fixture("of the blog") } });
  world.installSwb();
  await world.start("--disable-workspace-trust");
  window = await world.open("shop", "blog");
});
afterEach(async ({ name }) => {
  await window.screenshot(name.replace(/\W+/g, "-"));
  await window.closeEditors();
  await window.foldAll();
});
after(() => world.stop());

test("the view names the project, and another folder can become it and be trusted", async () => {
  await window.row(/^Project: shop/).waitFor();
  await window.respond(/The project shop wants to run/, "Trust");
  assert.equal(await window.invoke("local", "tag"), "of the shop");
  await window.run("reviewProject");
  const calm = await window.notification(/No server of shop waits/);
  await calm.getByRole("button", { name: "Choose Project Folder" }).waitFor();
  await window.clearNotifications();
  await choose("blog");
  await window.row(/^localnot trusted/).waitFor();
  await window.respond(/The project blog wants to run/, "Trust");
  await window.row(/^localstopped/).waitFor();
  assert.equal(await window.invoke("local", "tag"), "of the blog");
});

test("a new server's paths start in the project, and its entry goes there", async () => {
  world.write("blog/server.py", readFileSync(fixture("").args[0] ?? "", "utf8"));
  await window.run("addServer");
  await window.type(/Paths start in .*blog/, "python3 server.py --tag drafts");
  await window.type(/A name/, "drafts");
  await window.pick("For this project");
  await window.row(/^addAdds two/).waitFor();
  assert.match(world.read("blog/.mcp.json"), /"\.\/server\.py"/);
  assert.doesNotMatch(world.read("shop/.mcp.json"), /drafts/);
});

test("a form reaches the project's server, and a turn keeps the project that it began in", async () => {
  await window.openTool("local", "tag");
  await window.button("Run").click();
  await window.shown().getByText("of the blog").waitFor();

  await window.closeEditors();
  model.script.push(
    { call: ["local_counter", "{}"] },
    { call: ["local_tag", "{}"] },
    { say: ["Told."] },
  );
  await window.run("newChat");
  await window.say("Whose are you?");
  await window.button("Allow Once").click({ trial: true });
  await choose("shop");
  await window
    .shown()
    .getByText(`for the project ${world.path("blog")}`)
    .waitFor();
  await window.clearNotifications();
  await window.button("Allow Once").click();
  await window.shown().getByText("Told.").waitFor();
  assert.equal(model.heard().at(-1), "of the blog");
});
