// The pieces that pages are made of. Text only ever becomes text nodes, so none of it is markup.

import type { Blob, Notice } from "../pages/messages";
import { asText, pretty, visible } from "../text";
import { send } from "./host";

export type Child = Node | string | false | null | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  fill(made, ...children);
  return made;
}

/** Replaces the children, and spells out the characters that could hide or reorder their text. */
export function fill(parent: HTMLElement, ...children: Child[]): void {
  parent.replaceChildren();
  for (const child of children) {
    if (child) {
      parent.append(typeof child === "string" ? visible(child.replaceAll("\r\n", "\n")) : child);
    }
  }
}

export function button(label: string, press: () => void, className = ""): HTMLButtonElement {
  const made = element("button", className, label);
  made.addEventListener("click", press);
  return made;
}

export function folded(summary: Child, ...children: Child[]): HTMLDetailsElement {
  return element("details", "", element("summary", "", summary), ...children);
}

export function noticeBox({ severity, text, actions }: Notice): HTMLElement {
  const buttons = actions.map((action) =>
    button(action.title, () =>
      send(action.command === "chooseModel" ? { kind: "chooseModel" } : { kind: "act", action }),
    ),
  );
  const row = buttons.length > 0 && element("div", "buttons", ...buttons);
  return element("div", `notice ${severity}`, element("div", "text", text), row);
}

export function blobBox(blob: Blob): HTMLElement {
  const { data, mimeType } = blob;
  const padding = data.endsWith("==") ? 2 : Number(data.endsWith("="));
  const size = Math.floor(((data.length - padding) * 3) / 4);
  const words = `${size} bytes of ${mimeType ?? "unknown type"}`;
  const image = mimeType?.startsWith("image/") && element("img");
  if (image) {
    image.alt = "An image";
    image.src = `data:${mimeType ?? ""};base64,${data}`;
  }
  const save = button("Save…", () => send({ kind: "save", blob }));
  return element("div", "", image, element("div", "buttons", save, element("span", "note", words)));
}

/** A call's arguments, whole. A string shows as its own lines, and not as JSON's escapes. */
export function argumentList(value: unknown): HTMLElement {
  if (typeof value !== "object" || value === null || Object.keys(value).length === 0) {
    return element("pre", "", asText(value));
  }
  const members = Object.entries(value);
  if (Array.isArray(value) && members.every(([, it]) => typeof it !== "object")) {
    return element("pre", "", pretty(value));
  }
  const rows = members.flatMap(([key, member]) => [
    element("dt", "", Array.isArray(value) ? key : asText(key)),
    element("dd", "", argumentList(member)),
  ]);
  return element("dl", "", ...rows);
}

export function isEmptyObject(value: unknown): boolean {
  return pretty(value) === "{}";
}
