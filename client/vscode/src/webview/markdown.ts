// Draws a model's Markdown. The library only parses it: the elements are made here from its tokens,
// with no HTML, no image, and no link but one to the web.

import MarkdownIt from "markdown-it";
import { element } from "./dom";
import { visible } from "../text";

const parser = new MarkdownIt({ html: false }).disable("image");
parser.validateLink = (url) => /^https?:\/\//i.test(url);

type Token = ReturnType<typeof parser.parse>[number];

export function markdown(text: string): HTMLElement {
  const root = element("div", "markdown");
  append(root, parser.parse(text, {}));
  return root;
}

function append(root: HTMLElement, tokens: Token[]): void {
  const open = [root];
  // The paragraphs of a tight list are hidden.
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    const parent = open.at(-1) ?? root;
    if (token.nesting === 1) {
      open.push(parent.appendChild(container(token)));
    } else if (token.nesting === -1) {
      open.pop();
    } else if (token.children) {
      append(parent, token.children);
    } else {
      parent.append(leaf(token));
    }
  }
}

function container(token: Token): HTMLElement {
  const made = document.createElement(token.tag);
  const href = token.attrGet("href");
  const start = token.attrGet("start");
  if (href !== null) {
    made.setAttribute("href", String(href));
    made.title = String(href);
  }
  if (start !== null) {
    made.setAttribute("start", String(start));
  }
  return made;
}

function leaf({ type, content }: Token): Node | string {
  switch (type) {
    case "code_inline":
      return element("code", "", content);
    case "fence":
    case "code_block":
      return element("pre", "", content.replace(/\n$/, ""));
    case "hardbreak":
      return element("br");
    case "softbreak":
      return "\n";
    case "hr":
      return element("hr");
    default:
      return visible(content);
  }
}
