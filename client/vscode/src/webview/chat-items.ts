// How each part of a chat looks.

import type { Decision } from "swb";
import type { CallItem, ChatItem, ChatUpdate } from "../pages/messages";
import { argumentList, blobBox, button, element, folded, isEmptyObject, noticeBox } from "./dom";
import { send } from "./host";
import { markdown } from "./markdown";

const CALL_STATES = {
  open: "Asks to call",
  done: "Called",
  failed: "Error from",
  refused: "Did not run",
};

const DECISIONS: [string, Decision][] = [
  ["Allow Once", "once"],
  ["Allow for This Chat", "chat"],
  ["Always Allow", "always"],
  ["Deny", "no"],
];

/** A card may appear under the pointer, as between the two clicks of a double click. */
const ARMING_MS = 700;

export function itemBox(item: ChatItem): HTMLElement {
  switch (item.kind) {
    case "question": {
      const { context, text, blobs } = item;
      const place = context?.split("\n", 1).join().replace(/:$/, "").slice(0, 100);
      const quoted = context && folded(place, element("pre", "", context));
      return element(
        "div",
        "question",
        quoted,
        element("div", "text", text),
        ...blobs.map(blobBox),
      );
    }
    case "answer":
      return markdown(item.text);
    case "thinking":
      return folded("Thinking", element("div", "note text", item.text));
    case "notice":
      return noticeBox(item.notice);
    case "call":
      return callBox(item);
  }
}

/** Nothing gives a card the focus, so no key that was meant for something else can answer it. */
export function approvalCard(approval: ChatUpdate["approvals"][number]): HTMLElement {
  const { id, name, workspace } = approval;
  const buttons = DECISIONS.map(([label, decision], index) =>
    button(label, () => send({ kind: "decide", id, decision }), index === 0 ? "primary" : ""),
  );
  buttons.forEach((it) => (it.disabled = true));
  setTimeout(() => buttons.forEach((it) => (it.disabled = false)), ARMING_MS);
  return element(
    "section",
    "card",
    element("h2", "", `Allow the agent to call ${name}?`),
    workspace && element("p", "note", `It would run for the project ${workspace}.`),
    isEmptyObject(approval.arguments)
      ? element("p", "note", "It has no arguments.")
      : argumentList(approval.arguments),
    element("div", "buttons", ...buttons),
  );
}

function callBox(call: CallItem): HTMLElement {
  const name = element("code", "", call.name);
  const summary = element(
    "span",
    "",
    `${CALL_STATES[call.state]} `,
    name,
    call.why && `: ${call.why}`,
  );
  const details = folded(
    summary,
    !isEmptyObject(call.arguments) && argumentList(call.arguments),
    call.result && element("div", "note", "Result"),
    call.result && element("pre", "", call.result),
  );
  return element("div", `call ${call.state}`, details, ...call.blobs.map(blobBox));
}
