// Chats, and the approval of the agent's calls.

import assert from "node:assert/strict";
import { test } from "node:test";
import { configure, model, window, world } from "./shop.mts";
import { eventually } from "./window.mts";
import { fixture } from "./world.mts";

const COUNT = { call: ["notes_counter", "{}"] as [string, string] };

async function see(text: string | RegExp): Promise<void> {
  await window.shown().getByText(text).waitFor();
}

async function chatName(): Promise<string> {
  return (
    await window
      .shown()
      .getByText(/^Chat: /)
      .innerText()
  ).slice("Chat: ".length);
}

async function counter(): Promise<number> {
  return Number(await world.swb("call", "notes.counter"));
}

test("a chat about the selection streams, remembers, and is continued in a shell", async () => {
  world.write("shop/cart.py", "first = 1\nsecond = 2\n");
  await window.evaluate(async (api, path) => {
    await api.window.showTextDocument(api.Uri.file(path), { selection: new api.Range(1, 0, 2, 0) });
  }, world.path("shop/cart.py"));
  const seen = Promise.withResolvers<undefined>();
  model.script.push({ say: ["It is ", seen.promise, "an assignment."] }, { say: ["Two."] });
  await window.run("ask");
  await see("With cart.py, line 2");
  await window.shown().locator("textarea:focus").waitFor();
  await window.page.keyboard.type("What is this?\n");
  await see(/^It is$/);
  seen.resolve(undefined);
  await see("It is an assignment.");
  assert.match(model.heard().join(), /cart\.py, line 2:\nsecond = 2/);
  assert.doesNotMatch(model.heard().join(), /first = 1/);

  await window.say("Of what?");
  await see("Two.");
  assert.deepEqual(model.heard().slice(1), ["It is an assignment.", "Of what?"]);

  model.script.push({ say: ["From the shell."] });
  await world.swb("ask", "--chat", await chatName(), "And then?");
  assert.deepEqual(model.heard().slice(2), ["Of what?", "Two.", "And then?"]);
  await see("From the shell.");
  assert.equal(await window.shown().locator(".question").count(), 3);
});

test("a reload loses neither the running answer nor the chat", async () => {
  const reloaded = Promise.withResolvers<undefined>();
  model.script.push({ say: ["Before, ", reloaded.promise, "and after."] });
  await window.run("newChat");
  await window.say("Tell me slowly.");
  await see("Before,");
  await chatName();
  await window.reload();
  await see("Before,");
  reloaded.resolve(undefined);
  await see("Before, and after.");

  await window.closeEditors();
  await window.click(/^Tell me slowly/, undefined, window.page.locator("iframe.webview"));
  await see("Before, and after.");
  const name = await chatName();
  await window.click(/^Tell me slowly/, "Delete Chat", window.dialog());
  await window.dialog().getByRole("button", { name: "Delete" }).click();
  await window.row(/^Tell me slowly/).waitFor({ state: "detached" });
  await assert.rejects(world.swb("chats", "show", name), /no chat named/);
});

test("Markdown is drawn, without HTML, images or command links", async () => {
  const text = [
    "## Plan\n\n- **bold** and `code`\n- [docs](https://docs.test/a)\n",
    "| a | b |\n|--|--:|\n| 1 | 2 |\n\n```\nif a < b:\n```\n",
    "<b>raw</b> <img src=x> ![pixel](data:image/png;base64,AAAA)",
    "[run](command:workbench.action.closeWindow) <vscode://settings> The end.",
  ];
  model.script.push({ say: [text.join("\n")] });
  await window.run("newChat");
  await window.say("Plan it.");
  await see(/<b>raw<\/b>.*command:workbench.*The end/s);
  await window.button("Stop").waitFor({ state: "hidden" });
  const texts = (tags: string): Promise<string[]> => window.shown().locator(tags).allInnerTexts();
  const drawn = ["Plan", "bold", "code", "1", "2", "if a < b:"];
  assert.deepEqual(await texts("h2, li strong, li code, td, pre"), drawn);
  assert.deepEqual(await texts("a"), ["docs"]);
  assert.deepEqual(await texts("img, b"), []);
});

test("a reply that was filtered, cut, empty or stopped says so", async () => {
  await window.run("newChat");
  model.script.push({ finish: "content_filter" });
  await window.say("One.");
  await see(/provider filtered the reply/);
  model.script.push({ say: ["Half an"], finish: "length" });
  await window.say("Two.");
  await see(/cut at the model's limit/);
  model.script.push({});
  await window.say("Three.");
  await see(/reply was empty/);
  const never = Promise.withResolvers<undefined>();
  model.script.push({ say: ["Going on", never.promise] });
  await window.say("Four.");
  await see("Going on");
  await window.button("Stop").click();
  await see("The turn was stopped.");
  never.resolve(undefined);
  await see(/provider filtered the reply/);
});

test("a model that fails says why, and another can be chosen", async () => {
  await window.run("newChat");
  await window.say("Anybody?");
  await see(/The script has ended/);
  await window.button("Choose Model").click();
  await window.pick("spare");
  await window.button("Model: spare").waitFor();
  model.script.push({ say: ["Here."] });
  await window.say("Again.");
  await see("Here.");
  assert.equal(model.requests.at(-1)?.model, "spare");
});

test("typing in the editor answers no approval, whose long arguments stay readable", async () => {
  const write = JSON.stringify({ name: "write", inputSchema: { type: "object" } });
  configure({ files: fixture("files", "--extra-tool", write, "--log", world.path("files.log")) });
  await window.row(/^files/).waitFor();
  const content = Array.from({ length: 60 }, (_, line) => `line "${line}"`).join("\n");
  const given = `{"id": 1234567890123456789, "content": ${JSON.stringify(content)}}`;
  const typing = Promise.withResolvers<undefined>();
  model.script.push({ say: ["I will.", typing.promise], call: ["files_write", given] });
  model.script.push({ say: ["Written."] });
  world.write("shop/essay.txt", "");
  const edit = (): Promise<void> =>
    window.evaluate(async (api, path) => {
      await api.window.showTextDocument(api.Uri.file(path));
    }, world.path("shop/essay.txt"));
  await edit();
  await window.run("newChat");
  await window.say("Write it.");
  await see("I will.");
  await window.page.locator(".editor-instance .view-lines").click();

  typing.resolve(undefined);
  let typed = "";
  for (let after = 0; after < 5; after += await window.shown().locator(".card").count()) {
    await window.page.keyboard.type("1 2\n", { delay: 60 });
    typed += "1 2\n";
  }
  await eventually(async () => {
    const text = await window.evaluate((api) => api.window.activeTextEditor?.document.getText());
    assert.equal(text, typed);
  });
  await window.evaluate((api) => api.workspace.saveAll());
  assert.doesNotMatch(world.read("files.log"), /"call"/);
  const values = await window.shown().locator(".card dd").allInnerTexts();
  assert.deepEqual(values, ["1234567890123456789", content]);

  const heading = window.shown().getByRole("heading", { name: "files.write" });
  assert.ok(await heading.evaluate((it) => it.getBoundingClientRect().top >= 0));
  await window.screenshot("approval");
  await window.button("Allow Once").click();
  await see("Written.");
  await see("Called files.write");
  assert.match(world.read("files.log"), /"id": 1234567890123456789/);
});

test("an approval spells out what cannot be seen, and tells a string from what it looks like", async () => {
  const write = JSON.stringify({ name: "write", inputSchema: { type: "object" } });
  configure({ hiding: fixture("hiding", "--extra-tool", write) });
  await window.row(/^hiding/).waitFor();
  const shaped = "\u2764\ufe0f\u200d\u{1f525} \u0645\u06cc\u200c\u0631\u0648\u0645";
  const given = { path: "a\u200d\u2060\u3164\u{e0101}b", shaped, dir: "/ ", dry: "true", go: true };
  model.script.push({ call: ["hiding_write", JSON.stringify(given)] }, { say: ["Not written."] });
  await window.run("newChat");
  await window.say("Write it.");
  await window.button("Deny").waitFor();
  const spelled = String.raw`a\u{200d}\u{2060}\u{3164}\u{e0101}b`;
  const values = await window.shown().locator(".card dd").allTextContents();
  assert.deepEqual(values, [spelled, shaped, '"/ "', '"true"', "true"]);
  await window.button("Deny").click();
  await see("Not written.");
});

test("typing in the reply box answers no approval, and a denial is said plainly", async () => {
  const before = await counter();
  model.script.push(COUNT, { say: ["As you wish."] });
  await window.run("newChat");
  await window.field("Message").fill("Count.");
  await window.field("Message").press("Enter");
  await window.button("Deny").click({ trial: true });
  await window.page.keyboard.type("a b\n");
  assert.equal(await window.field("Message").inputValue(), "a b");
  await window.button("Deny").click();
  await see("As you wish.");
  await see(/^Did not run notes\.counter: you declined this call\.$/);
  assert.doesNotMatch((await window.shown().textContent()) ?? "", /notes_counter|Do not try/);
  assert.equal(await counter(), before + 1);
});

test("a tool that is allowed for a chat is not asked about again", async () => {
  const before = await counter();
  model.script.push(COUNT, COUNT, { call: ["notes_fail", "{}"] }, { say: ["Counted twice."] });
  await window.run("newChat");
  await window.say("Count twice.");
  await window.button("Allow for This Chat").click();
  await see("Counted twice.");
  await see(/^Error from notes\.fail: the disk is full$/);
  assert.equal(await counter(), before + 3);
});

test("a detached turn's approval shows, wherever the turn was started", async () => {
  const before = await counter();
  model.script.push(COUNT, { say: ["Tidied."] });
  await world.swb("ask", "--detach", "--chat", "tidy", "Tidy up.");
  await window.row(/^Tidy up\.needs approval/).waitFor();
  await window.notification(/The chat tidy waits for your approval to call notes\.counter/);
  await window.clearNotifications();
  await window.page.locator(".statusbar").getByText("1 call to approve").click();
  await window.button("Allow Once").click();
  await see("Tidied.");
  assert.equal(await counter(), before + 2);

  model.script.push(COUNT, { say: ["Left alone."] });
  await window.say("Once more.");
  await window.button("Deny").waitFor();
  const waiting = JSON.parse(await world.swb("approvals", "--json")) as {
    approvals: { id: string }[];
  };
  await world.swb("approvals", "deny", waiting.approvals[0]?.id ?? "");
  await window.button("Deny").waitFor({ state: "detached" });
  await window.page.locator(".statusbar").getByText("to approve").waitFor({ state: "hidden" });
  await see("Left alone.");
});

test("a chat whose turn ended with the daemon says so, and goes on", async () => {
  const never = Promise.withResolvers<undefined>();
  model.script.push({ say: ["So far", never.promise] }, { say: ["Back again."] });
  await window.run("newChat");
  await window.say("Will you last?");
  await see("So far");
  const name = await chatName();
  await window.run("restartDaemon");
  await window.dialog().getByText(`the turns of these chats: ${name}`).waitFor();
  await window.dialog().getByRole("button", { name: "Cancel" }).click();

  process.kill(await world.daemonPid(), "SIGKILL");
  await see("the daemon stopped before it ended");
  never.resolve(undefined);
  await window.say("And now?");
  await see("Back again.");
  await window.shown().locator(".notice").waitFor({ state: "detached" });
});
