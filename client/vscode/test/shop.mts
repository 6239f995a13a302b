// The setting of most tests: one window on the folder `shop`, which stays open for a whole file, a
// server `notes` and a scripted model. Importing it registers its hooks.

import { after, afterEach, before } from "node:test";
import { Model } from "./model.mts";
import type { Window } from "./window.mts";
import { fixture, World } from "./world.mts";

export const world = new World();
export const model = new Model();
export let window: Window;
let baseUrl: string;

/** Writes the user's config, with these servers beside `notes`. */
export function configure(others: object = {}): void {
  world.write(world.config, {
    mcpServers: { notes: fixture("notes"), ...others },
    models: { scripted: { baseUrl, model: "scripted" }, spare: { baseUrl, model: "spare" } },
    defaultModel: "scripted",
  });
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
  await window.clearNotifications();
  await window.closeEditors();
  await window.foldAll();
  model.script.length = 0;
  configure();
  world.write("shop/.mcp.json", {});
  await world.swb("reload");
});

after(() => world.stop());
