// A page that shows things in full before the user accepts them, each with a button of its own.

import { adviseOn } from "../advice";
import type { ReviewSection } from "./messages";
import { Page } from "./page";

export interface Proposal extends ReviewSection {
  accept: () => Promise<unknown>;
}

export function showReview(title: string, proposals: Proposal[]): void {
  const page = new Page("review", title, async (message) => {
    if (message.kind === "ready") {
      page.post({ kind: "sections", title, sections: proposals });
      return;
    }
    const { index } = message;
    try {
      await proposals[index]?.accept();
      page.post({ kind: "outcome", index });
    } catch (error) {
      page.post({ kind: "outcome", index, failure: { severity: "error", ...adviseOn(error) } });
    }
  });
}
