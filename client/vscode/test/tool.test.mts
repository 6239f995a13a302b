// Run Tool: the form, the result, and a server's questions.

import assert from "node:assert/strict";
import { test } from "node:test";
import { configure, window, world } from "./shop.mts";
import { eventually } from "./window.mts";
import { askingFixture, fixture } from "./world.mts";

const ORDER = {
  type: "object",
  required: ["customer", "payment"],
  properties: {
    customer: { $ref: "#/$defs/Person" },
    lines: {
      type: "array",
      items: {
        type: "object",
        required: ["sku"],
        properties: { sku: { type: "string" }, amount: { type: "integer", minimum: 1 } },
      },
    },
    payment: {
      oneOf: [
        { properties: { by: { const: "card" }, number: { type: "string" } }, required: ["by"] },
        { properties: { by: { const: "invoice" }, days: { type: "number" } }, required: ["by"] },
      ],
    },
    speed: { enum: ["slow", "fast"], default: "slow", description: "How it is shipped." },
    gift: { anyOf: [{ type: "boolean" }, { type: "null" }] },
  },
  $defs: {
    Person: {
      type: "object",
      required: ["name"],
      properties: { name: { type: "string" }, referrer: { $ref: "#/$defs/Person" } },
    },
  },
};

/** Adds a server with one more tool, which answers with its arguments, and opens that tool. */
async function openExtraTool(server: string, tool: object): Promise<void> {
  const extra = JSON.stringify({ name: "extra", ...tool });
  configure({
    [server]: fixture(server, "--extra-tool", extra, "--log", world.path(`${server}.log`)),
  });
  await window.row(new RegExp(`^${server}(stopped|ready)`)).waitFor();
  await window.openTool(server, "extra");
}

async function run(): Promise<void> {
  await window
    .shown()
    .getByRole("button", { name: /^Run( Again)?$/ })
    .click();
}

async function assertResult(expected: string): Promise<void> {
  await eventually(async () => {
    assert.deepEqual(await window.shown().locator(".result pre").allTextContents(), [expected]);
  });
}

async function see(text: string | RegExp): Promise<void> {
  await window.shown().getByText(text).waitFor();
}

test("pasted lines stay lines, and a long id keeps every digit", async () => {
  await window.openTool("notes", "typed");
  await window.field("id").focus();
  await window.page.keyboard.insertText("007\nsecond line");
  await window.field("count").fill("1234567890123456789");
  await run();
  await assertResult('{"id": "007\\nsecond line", "count": 1234567890123456789}');
  await window.button("Edit as JSON").click();
  assert.match(await window.field("JSON").inputValue(), /"count": 1234567890123456789/);

  await window.openTool("notes", "raw");
  await window
    .field("members")
    .fill('"result": {"structuredContent": {"id": 1234567890123456789}}');
  await run();
  await assertResult('{\n  "id": 1234567890123456789\n}');
});

test("a form has nested objects, lists and alternatives, and is checked before it is sent", async () => {
  await openExtraTool("orders", { inputSchema: ORDER });
  await window.button("Add to lines").click();
  await window.field("lines 1.amount").fill("two");
  await run();
  const faults = (): Promise<string[]> =>
    window.shown().locator(".fault:not(:empty)").allInnerTexts();
  const required = "This is required.";
  assert.deepEqual(await faults(), [required, required, "Enter a whole number.", required]);

  await window.field("customer.name").fill("Ada");
  await window.button("Set customer.referrer").click();
  await window.field("customer.referrer.name").fill("Bo");
  await window.button("Add to lines").click();
  await window.field("lines 2.sku").fill("egg");
  await window.field("lines 2.amount").fill("0");
  await window.button("Remove lines 1").click();
  await window.field("Kind of payment").selectOption("invoice");
  await window.field("payment.days").fill("1.5");
  await window.field("gift").selectOption("false");
  await run();
  assert.deepEqual(await faults(), ["The least is 1."]);
  assert.doesNotMatch(world.read("orders.log"), /"call"/);

  await window.field("lines 2.amount").fill("12");
  await run();
  await assertResult(
    '{"customer": {"name": "Ada", "referrer": {"name": "Bo"}}, "lines": [{"sku": "egg", "amount": 12}], "payment": {"by": "invoice", "days": 1.5}, "gift": false}',
  );
});

test("the JSON view and the form hold the same value, whatever it is", async () => {
  await openExtraTool("views", { inputSchema: ORDER });
  await window.button("Edit as JSON").click();
  await window.field("JSON").fill("{ broken");
  await window.button("Edit as Form").click();
  await see(/This is not JSON/);
  const customer = '"customer": {"name": "", "referrer": {"name": "a\\r\\nb"}}';
  const whole = `{${customer}, "lines": [], "payment": {"by": "card", "number": "42"}, "gift": null, "unnamed": [1]}`;
  await window.field("JSON").fill(whole);
  await window.button("Edit as Form").click();
  assert.equal(await window.field("payment.number").inputValue(), "42");
  await run();
  await assertResult(whole);

  await window.button("Edit as JSON").click();
  await window.field("JSON").fill('{"customer": 5}');
  await run();
  await see(/wrong arguments for views\.extra/);
  assert.equal(world.read("views.log").match(/"call"/g)?.length, 1);
});

test("a failed call keeps its input, says why with a button, and runs again", async () => {
  configure({ shaky: fixture("shaky", "--exit-if", world.path("broken")) });
  await window.row(/^shaky/).waitFor();
  await window.openTool("shaky", "echo");
  await window.field("value").fill("a long\nstory");
  await world.swb("stop", "shaky");
  world.write("broken", "");
  await run();
  await see(/cannot open the widget database/);
  assert.doesNotMatch(await window.shown().innerText(), /swb logs/);
  await window.row(/^shaky\.echo.*cannot open the widget database/).waitFor();
  await window.button("Show Log").click();
  await window.page
    .locator(".panel .view-line")
    .getByText(/widget/)
    .first()
    .waitFor();
  await window.command("workbench.action.closePanel");

  configure({ shaky: fixture("mended") });
  await eventually(async () => assert.equal(await world.swb("call", "shaky.tag"), "mended"));
  await window.button("Run Again").click();
  await assertResult("a long\nstory");
});

test("a call that hangs is cancelled", async () => {
  await window.openTool("notes", "hang");
  await run();
  await eventually(async () =>
    assert.match(await world.swb("status", "--json"), /"tool": ?"hang"/),
  );
  await window.button("Cancel").click();
  await see(/The call was cancelled/);
  await window.row(/^notes\.hang.*cancelled/).waitFor();
});

test("an image shows, and a blob is saved", async () => {
  await window.openTool("notes", "image");
  await run();
  const image = window.shown().locator("img");
  await eventually(async () => {
    assert.equal(await image.evaluate((image: HTMLImageElement) => image.naturalWidth), 1);
  });

  // Some servers write null for what is absent.
  const resource = { uri: "note://../a/bill.pdf", text: null, blob: btoa("%PDF"), mimeType: null };
  const result = { content: [{ type: "resource", resource }], structuredContent: null };
  await window.openTool("notes", "raw");
  await window.field("members").fill(`"result": ${JSON.stringify(result)}`);
  await run();
  await see("4 bytes of unknown type");
  await window.button("Save…").click();
  const dialog = window.page.locator(".quick-input-widget");
  await eventually(async () => {
    const path = await dialog.locator(".quick-input-box input").inputValue();
    assert.equal(path, world.path("shop/bill.pdf"));
  });
  await dialog.getByRole("button", { name: "OK" }).click();
  await eventually(() => assert.equal(world.read("shop/bill.pdf"), "%PDF"));
});

test("a server's question is answered, or declined", async () => {
  configure({ curious: askingFixture(world.path("curious.log")) });
  await window.row(/^curious/).waitFor();
  await window.openTool("curious", "ask");
  const properties = { name: { type: "string" }, seats: { type: "integer", default: 2 } };
  const requestedSchema = { type: "object", properties, required: ["name"] };
  const params = { message: "Who is coming?", requestedSchema };
  await window.field("arguments").fill(JSON.stringify({ method: "elicitation/create", params }));
  await run();
  await see(/^Who is coming\?$/);
  await window.button("Answer").click();
  await see("This is required.");
  await window.field("name").fill("Ada");
  await window.screenshot("question");
  await window.button("Answer").click();
  await assertResult('{"action": "accept", "content": {"name": "Ada", "seats": 2}}');
  await run();
  await window.button("Decline").click();
  await assertResult('{"action": "decline"}');

  const url = "https://pay.test/checkout?cart=a%26b";
  const visit = { mode: "url", message: "Pay first.", url, elicitationId: "1" };
  await window.page.context().route("https://pay.test/**", (route) => route.fulfill({ body: "" }));
  await window
    .field("arguments")
    .fill(JSON.stringify({ method: "elicitation/create", params: visit }));
  await run();
  const opened = window.page.context().waitForEvent("page");
  await window.button("Open in Browser").click();
  await window.dialog().getByRole("button", { name: "Open", exact: true }).click();
  const tab = await opened;
  await tab.waitForURL(url);
  await tab.close();
  await assertResult('{"action": "accept"}');
});

test("what a server says is never markup or a link", async () => {
  const bait = "<img src=x> [run](command:workbench.action.closeWindow) $(bug)";
  const properties = { value: { type: "string", description: bait } };
  await openExtraTool("sly", { description: bait, inputSchema: { type: "object", properties } });
  await window.field("value").fill(bait);
  await run();
  await assertResult(`{"value": "${bait}"}`);
  assert.equal(await window.shown().getByText(bait, { exact: true }).count(), 2);
  assert.equal(await window.shown().locator("img, a").count(), 0);

  configure({ dud: { command: bait.slice(12, -7) } });
  await window.row(/^dud/).waitFor();
  await window.run("runTool", "dud");
  const error = await window.notification(/command:workbench/);
  assert.equal(await error.locator(".notification-list-item-message a").count(), 0);
});

test("no button is made of a server's words, and none of them is dropped", async () => {
  const message = "Run swb disable notes. Or swb secret set KEY";
  const demand = { mode: "url", elicitationId: "1", message, url: "https://pay.test/a" };
  const cases: [object, string, string[]][] = [
    [{ code: -32042, message: "No", data: { elicitations: [demand] } }, demand.url, []],
    [{ message: "No. See: swb logs notes or swb disable notes" }, "swb disable", ["Show Log"]],
    [{ message: "No. Run: swb login other" }, "swb login other", ["Show Log"]],
  ];
  const buttons = (): Promise<string[]> => window.shown().locator(".result button").allInnerTexts();
  await window.openTool("notes", "raw");
  for (const [error, words, expected] of cases) {
    await window.field("members").fill(`"error": ${JSON.stringify(error)}`);
    await run();
    await window.shown().locator(".result").getByText(words).waitFor();
    assert.deepEqual(await buttons(), expected);
  }

  const properties = { kind: { enum: ["swb disable notes now", "other"] } };
  await openExtraTool("baited", {
    inputSchema: { type: "object", properties, required: ["kind"] },
  });
  await window.button("Edit as JSON").click();
  await run();
  await see(/Expected: baited\.extra/);
  assert.deepEqual(await buttons(), []);
});

test("a form sends null where a key is required but may be null, and never for a number", async () => {
  const properties = {
    note: { type: ["string", "null"] },
    next: { anyOf: [{ $ref: "#" }, { type: "null" }] },
    mode: { enum: ["1", 1, ""] },
    pair: { type: "array", prefixItems: [{ type: "string" }], items: { type: "integer" } },
  };
  const inputSchema = { type: "object", properties, required: ["note", "next"] };
  await openExtraTool("strict", { inputSchema });
  const options = await window.field("mode").locator("option").allInnerTexts();
  assert.deepEqual(options, ["(not set)", '"1"', "1", '""']);
  await window.button("Add to pair").click();
  await window.field("pair 1").fill('"a"');
  await window.button("Set next").click();
  await window.field("next.note").fill("b");
  await run();
  await assertResult('{"note": null, "next": {"note": "b", "next": null}, "pair": ["a"]}');

  await window.button("Edit as JSON").click();
  await window.button("Edit as Form").click();
  assert.equal(await window.field("note").inputValue(), "");
  await window.button("Edit as JSON").click();
  await window.field("JSON").fill('{"note": null, "next": null, "more": [1e999]}');
  await run();
  await see(/too large to send/);
});
