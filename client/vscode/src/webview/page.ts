// The script of a page. It makes text nodes and images, so nothing that it is sent becomes markup.

import type { Block, Change } from "./blocks";

declare function acquireVsCodeApi(): { postMessage(message: "ready"): void };

function render(block: Block): HTMLElement {
  if (block.style === "image") {
    const image = document.createElement("img");
    image.alt = `An image (${block.mimeType})`;
    image.src = `data:${block.mimeType};base64,${block.data}`;
    return image;
  }
  const element = document.createElement("div");
  element.className = block.style;
  element.textContent = block.text;
  return element;
}

function apply(change: Change): void {
  const { body, documentElement } = document;
  if ("append" in change) {
    const isAtEnd = scrollY + innerHeight >= documentElement.scrollHeight - 40;
    body.lastElementChild?.append(change.append);
    if (isAtEnd) {
      scrollTo(0, documentElement.scrollHeight);
    }
    return;
  }
  while (body.children.length > change.keep) {
    body.lastElementChild?.remove();
  }
  body.append(...change.blocks.map(render));
}

addEventListener("message", ({ data }: MessageEvent<Change>) => apply(data));
acquireVsCodeApi().postMessage("ready");
