// The script of every page. The id of `main` says which page it is.

import type { PageKind } from "../pages/messages";
import { chatPage } from "./chat";
import { send } from "./host";
import { reviewPage } from "./review";
import { toolPage } from "./tool";

const PAGES = { chat: chatPage, tool: toolPage, review: reviewPage };

const main = document.querySelector("main");
if (main) {
  PAGES[main.id as PageKind](main);
  send({ kind: "ready" });
}
