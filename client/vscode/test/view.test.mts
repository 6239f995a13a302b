// The Servers and Recent Calls views, and the edits that are made from them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { configure, model, window, world } from "./shop.mts";
import { eventually } from "./window.mts";
import { fixture } from "./world.mts";

const DEMO = { command: "swb", args: ["demo-server"] };

test("Add Server reads its words as swb add does, and shows the new tools", async () => {
  world.write("shop/server.py", readFileSync(fixture("").args[0] ?? "", "utf8"));
  await window.run("addServer");
  await window.type(/command that starts/, "python3 server.py \\\n  --tag .");
  await window.type(/A name/, "typed");
  await window.pick("For every project");
  await window.row(/^addAdds two/).waitFor();
  assert.equal(await world.swb("call", "typed.tag"), world.path("shop"));

  await world.swbIn("shop", "add", "twin", "--", "python3", "server.py", "--tag", ".");
  const { mcpServers } = JSON.parse(world.read(world.config)) as {
    mcpServers: Record<string, object>;
  };
  assert.deepEqual(mcpServers.typed, mcpServers.twin);
});

test("a server is stopped, restarted, disabled, enabled and removed", async () => {
  configure({ extra: fixture("extra") });
  await window.row(/^extra/).waitFor();
  await window.run("restart", "extra");
  await window.row(/^extraready/).waitFor();
  await window.run("stop", "extra");
  await window.row(/^extrastopped/).waitFor();
  await window.run("disable", "extra");
  await window.row(/^extradisabled/).waitFor();
  await window.assertOffered(["notes"]);
  await window.click(/^extradisabled/, "Enable Server", window.row(/^extra(stopped|ready)/));
  await window.assertOffered(["extra", "notes"]);

  await window.run("removeServer", "extra");
  await window.dialog().getByText(world.path(world.config)).waitFor();
  await window.dialog().getByRole("button", { name: "Remove" }).click();
  await window.row(/^extra/).waitFor({ state: "detached" });
  assert.doesNotMatch(world.read(world.config), /extra/);
});

test("a server that has never run lists its tools on a click, and a tool is switched on its row", async () => {
  const bare = JSON.stringify({ name: "bare", description: null, inputSchema: { type: "object" } });
  configure({ fresh: fixture("fresh", "--extra-tool", bare) });
  await window.unfold(/^freshstopped/);
  await window.click(/^List Tools/, undefined, window.row(/^bare$/));
  await window.click(/^addAdds/, "Disable Tool", window.row(/^adddisabled/));
  await assert.rejects(world.swb("call", "fresh.add", "a=1", "b=2"), /ruled out/);
  await window.screenshot("disabled-tool");
  await window.click(/^adddisabled/, "Enable Tool", window.row(/^addAdds/));
  assert.equal(await world.swb("call", "fresh.add", "a=1", "b=2"), "3");
});

test("a server shows its scope and its instances", async () => {
  configure({ each: { ...fixture("each"), scope: "workspace" } });
  await window.row(/^each/).waitFor();
  world.write("blog/.mcp.json", {});
  world.write("shop/.mcp.json", {});
  const pids = [
    await world.swbIn("shop", "call", "each.pid"),
    await world.swbIn("blog", "call", "each.pid"),
  ];
  await window.unfold(/^eachready/);
  await window.unfold(/^Scope: workspace2 instances/);
  await window.row(new RegExp(`^workspace shop.*process ${pids[0] ?? ""}`)).waitFor();
  await window.row(new RegExp(`^workspace blog.*process ${pids[1] ?? ""}`)).waitFor();
});

test("the team's file is edited only when the user says so", async () => {
  const written = `{"mcpServers":{"team":${JSON.stringify(fixture("team"))}}}`;
  world.write("shop/.mcp.json", written);
  await window.respond(/wants to run/, "Trust");
  await window.row(/^teamstopped/).waitFor();
  await window.run("disable", "team", "Only for me");
  await window.row(/^teamdisabled/).waitFor();
  await window.run("enable", "team");
  await window.row(/^teamstopped/).waitFor();
  assert.equal(world.read("shop/.mcp.json"), written);

  await window.run("disable", "team", "For everyone");
  await window.row(/^teamdisabled/).waitFor();
  assert.match(world.read("shop/.mcp.json"), /"disabled": true/);
  await window.run("enable", "team");
  await window.dialog().getByRole("button", { name: "Edit the File" }).click();
  await window.row(/^teamstopped/).waitFor();
  await window.run("removeServer", "team");
  await window
    .dialog()
    .getByText(/\.mcp\.json, which your team may share/)
    .waitFor();
  await window.dialog().getByRole("button", { name: "Remove" }).click();
  await window.row(/^team/).waitFor({ state: "detached" });
  assert.doesNotMatch(world.read("shop/.mcp.json"), /team/);
});

test("a config error gives its reason first, and opens its line", async () => {
  world.write(world.config, '{\n  "mcpServers": {\n    "notes": ]\n  }\n}\n');
  const row = /^Unexpected.*config\.json:3$/;
  await window.click(row, undefined, window.page.locator(".tab").getByText("config.json"));
  await eventually(async () => {
    const place = await window.evaluate(({ window: { activeTextEditor: editor } }) => [
      editor?.document.uri.path,
      editor?.selection.start.line,
    ]);
    assert.deepEqual(place, [world.path(world.config), 2]);
  });
});

test("a failed call says why, whoever made it", async () => {
  await assert.rejects(world.swb("call", "notes.refuse"));
  await window.click(
    /^notes\.refusethe server refused it/,
    undefined,
    window.toast(/notes\.refuse failed/),
  );
  await window.respond(/notes\.refuse failed/, "Show Log");
  await window.page.locator(".panel .view-line").first().waitFor();
  await window.command("workbench.action.closePanel");

  await window.openTool("notes", "fail");
  await window.button("Run").click();
  await window.row(/^notes\.failthe disk is full/).waitFor();
});

test("hints are buttons, and not commands for a shell", async () => {
  await window.openTool("notes", "tag");
  await world.swb("disable", "notes.tag");
  await window.button("Run").click();
  await window.button("Enable notes.tag").waitFor();
  assert.doesNotMatch(await window.shown().innerText(), /swb enable/);
  await window.button("Enable notes.tag").click();
  await eventually(async () => assert.equal(await world.swb("call", "notes.tag"), "notes"));

  await window.run("addServer");
  await window.type(/command that starts/, "python3 other.py");
  await window.type(/A name/, "notes");
  await window.pick("For every project");
  const refusal = await window.notification(/already has a server named/);
  assert.doesNotMatch(await refusal.innerText(), /--replace/);

  await window.clearNotifications();
  await window.run("addServer");
  await window.page
    .locator(".quick-input-message")
    .getByText(/command that starts/)
    .waitFor();
  const kept = await window.page.locator(".quick-input-box input").inputValue();
  assert.equal(kept, "python3 other.py");
});

test("a missing secret is set from its hint", async () => {
  configure({ keyed: fixture("${secret:SHOP_KEY}") });
  await window.unfold(/^keyed/);
  await window.click(/^the secret SHOP_KEY is not set/, undefined, window.toast(/SHOP_KEY/));
  await window.respond(/SHOP_KEY/, "Show Fix");
  await window.respond(/SHOP_KEY/, "Set Secret");
  await window.type(/The value of SHOP_KEY/, "opened");
  await window.row(/^keyed(stopped|ready)/).waitFor();
  await world.swb("call", "keyed.pid");
});

test("changed tools are reviewed and accepted from their hint", async () => {
  configure({ pinned: { ...fixture("pinned"), pin: "block" } });
  await window.row(/^pinned/).waitFor();
  await world.swb("tools", "pinned");
  await world.swb("call", "pinned.grow", "name=sprout");
  await eventually(() => assert.rejects(world.swb("call", "pinned.sprout"), /swb review/));
  await window.run("refresh");
  await window.unfold(/^pinnedready/);
  await window.click(/changed/, undefined, window.toast(/changed/));
  await window.respond(/changed/, "Review Changes");
  await window
    .shown()
    .getByText(/sprout/)
    .waitFor();
  await window.button("Accept Changes").click();
  await window.shown().getByText("Accepted.").waitFor();
  assert.equal(await world.swb("call", "pinned.sprout"), "{}");
});

test("the pages are drawn in a dark and a light theme", async () => {
  const write = JSON.stringify({ name: "write_file", inputSchema: { type: "object" } });
  configure({
    demo: DEMO,
    files: fixture("files", "--extra-tool", write),
    archive: { ...fixture("archive"), disabled: true },
  });
  await window.row(/^archive/).waitFor();
  await world.swb("call", "demo.multiply", "a=6", "b=7");
  const order = { path: "orders/ada.md", content: "# Order for Ada\n\n96 eggs, in 8 boxes" };
  model.script.push(
    { call: ["demo_multiply", '{"a": 8, "b": 12}'] },
    {
      say: ["That is **96 eggs**. I will write the order to `orders/ada.md`."],
      call: ["files_write_file", JSON.stringify(order)],
    },
    { say: ["Done."] },
  );
  await window.unfold(/^demoready.*tools/);
  await window.click(/^add[A-Z]/, "Run Tool", window.page.locator("iframe.webview"));
  await window.field("a").fill("18");
  await window.field("b").fill("24");
  await window.button("Run").click();
  await window.shown().getByText("42", { exact: true }).waitFor();
  for (const theme of ["Dark", "Light"] as const) {
    await window.setTheme(theme);
    await window.screenshot(`tool-${theme}`);
  }

  await window.closeEditors();
  await window.run("newChat");
  await window.say("Ada wants 8 boxes of 12 eggs. Write up her order.");
  await window.button("Allow Once").click({ trial: true });
  for (const theme of ["Dark", "Light"] as const) {
    await window.setTheme(theme);
    await window.screenshot(`chat-${theme}`);
  }
  await window.button("Deny").click();
  await window.shown().getByText("Done.").waitFor();
});
