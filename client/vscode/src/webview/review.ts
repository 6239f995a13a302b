// The page on which the user reads something in full, and accepts it.

import type { ReviewSection, ToReview } from "../pages/messages";
import { button, element, fill, noticeBox } from "./dom";
import { listen, send } from "./host";

export function reviewPage(main: HTMLElement): void {
  let shown: { section: ReviewSection; outcome: HTMLElement }[] = [];
  listen((message: ToReview) => {
    if (message.kind === "sections") {
      shown = message.sections.map((section, index) => {
        const accept = button(section.button, () => send({ kind: "accept", index }), "primary");
        return { section, outcome: element("div", "buttons", accept) };
      });
      fill(main, element("h1", "", message.title), ...shown.map(sectionBox));
      return;
    }
    const entry = shown[message.index];
    if (entry) {
      fill(entry.outcome, message.failure ? noticeBox(message.failure) : entry.section.done);
    }
  });
}

function sectionBox(shown: { section: ReviewSection; outcome: HTMLElement }): HTMLElement {
  const { heading, notes, warning, code } = shown.section;
  return element(
    "section",
    "",
    element("h2", "", heading),
    ...notes.map((note) => element("p", "note", note)),
    warning && noticeBox({ severity: "warning", text: warning, actions: [] }),
    element("pre", "", code),
    shown.outcome,
  );
}
