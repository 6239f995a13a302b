// A window with two folders, each with servers of its own. The first is the project.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, afterEach, before, test } from "node:test";
import { Model } from "./model.mts";
import { Window } from "./window.mts";
import { fixture, World } from "./world.mts";

const world = new World();
const model = new Model();
let window: Window;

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

test("the view names the project, and another folder gets a window of its own", async () => {
  await window.row(/^Project: shop/).waitFor();
  await window.respond(/The project shop wants to run/, "Trust");
  assert.equal(await window.invoke("local", "tag"), "of the shop");

  await window.run("reviewProject");
  await window.respond(/No server of shop waits/, "Open Other Folder as Project");
  const opened = window.page.context().waitForEvent("page");
  await window.pick("blog");
  const blog = await Window.in(await opened, world.path("blog"));
  await blog.respond(/The project blog wants to run/, "Trust");
  assert.equal(await blog.invoke("local", "tag"), "of the blog");
  await blog.page.close();
  assert.equal(await window.invoke("local", "tag"), "of the shop");
});

test("a new server's paths start in the project, and its entry goes there", async () => {
  world.write("shop/server.py", readFileSync(fixture("").args[0] ?? "", "utf8"));
  await window.run("addServer");
  await window.type(/Paths start in .*shop/, "python3 server.py --tag till");
  await window.type(/A name/, "till");
  await window.pick("For this project");
  await window.row(/^addAdds two/).waitFor();
  assert.match(world.read("shop/.mcp.json"), /"\.\/server\.py"/);
  assert.doesNotMatch(world.read("blog/.mcp.json"), /till/);
});

test("a form and a chat reach the project's server, whichever folder's file is open", async () => {
  await window.openTool("local", "tag");
  await window.button("Run").click();
  await window.shown().getByText("of the shop").waitFor();

  await window.closeEditors();
  world.write("blog/post.md", "Hello\n");
  await window.evaluate(async (api, path) => {
    await api.window.showTextDocument(api.Uri.file(path), { selection: new api.Range(0, 0, 1, 0) });
  }, world.path("blog/post.md"));
  model.script.push({ call: ["local_tag", "{}"] }, { say: ["Told."] });
  await window.run("ask");
  await window.say("Whose are you?");
  await window.shown().getByText("Told.").waitFor();
  assert.match(model.heard()[0] ?? "", /blog\/post\.md, line 1:\nHello/);
  assert.equal(model.heard().at(-1), "of the shop");
});

test("an approval says when its call would run for another project", async () => {
  await world.swbIn("blog", "trust", "--yes");
  model.script.push({ call: ["local_counter", "{}"] }, { say: ["Counted."] });
  await world.swbIn("blog", "ask", "--detach", "--chat", "posts", "Count.");
  await window.respond(/The chat posts waits for your approval/, "Show");
  await window
    .shown()
    .getByText(`for the project ${world.path("blog")}`)
    .waitFor();
  await window.button("Allow Once").click();
  await window.shown().getByText("Counted.").waitFor();
  assert.equal(await world.swbIn("blog", "call", "local.counter"), "2");
  assert.equal(await world.swbIn("shop", "call", "local.counter"), "1");
});
