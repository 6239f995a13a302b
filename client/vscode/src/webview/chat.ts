// The page of a chat: its messages, the calls that wait for approval, and the reply box.

import type { ChatUpdate, ToChat } from "../pages/messages";
import { pretty } from "../text";
import { approvalCard, itemBox } from "./chat-items";
import { button, element, fill, noticeBox } from "./dom";
import { listen, remember, send, state } from "./host";
import { markdown } from "./markdown";

/** Within this distance of the page's end, the page follows what is added. */
const NEAR_END_PX = 60;

export function chatPage(main: HTMLElement): void {
  const items = element("div");
  const draft = element("div");
  const activity = element("p", "note");
  const notices = element("div");
  const approvals = element("div");
  const composer = new Composer();
  activity.role = notices.role = "status";
  fill(main, element("div", "messages", items, draft, notices, approvals, activity), composer.box);
  composer.focus();

  const cards = new Map<string, HTMLElement>();
  let last: ChatUpdate | undefined;

  const draw = (update: ChatUpdate): void => {
    while (items.children.length > update.keep) {
      items.lastElementChild?.remove();
    }
    items.append(...update.items.map(itemBox));
    if (update.draft !== last?.draft) {
      fill(draft, update.draft && markdown(update.draft));
    }
    if (pretty(update.notices) !== pretty(last?.notices)) {
      fill(notices, ...update.notices.map(noticeBox));
    }
    // A card that is the same stays, with its selection and its focus.
    const wanted = new Map(update.approvals.map((approval) => [pretty(approval), approval]));
    for (const [key, card] of cards) {
      if (!wanted.delete(key)) {
        card.remove();
        cards.delete(key);
      }
    }
    for (const [key, approval] of wanted) {
      cards.set(key, approvals.appendChild(approvalCard(approval)));
    }
    const isWorking = update.isRunning && !update.draft && cards.size === 0;
    fill(activity, update.activity || (isWorking && "Working…"));
    composer.update(update);
    if (update.chat !== last?.chat) {
      remember({ chat: update.chat });
    }
    last = update;
  };

  listen((message: ToChat) => {
    const page = document.documentElement;
    const isAtEnd = scrollY + innerHeight >= page.scrollHeight - NEAR_END_PX;
    const lastCard = approvals.lastElementChild;
    if (message.kind === "update") {
      draw(message);
    } else {
      composer.settle(message.wasStored);
    }
    if (isAtEnd || message.kind === "sent") {
      scrollTo(0, page.scrollHeight);
      // A long card is read from its start, which names the tool.
      const card = approvals.lastElementChild;
      if (card && card !== lastCard && card.getBoundingClientRect().top < 0) {
        card.scrollIntoView();
      }
    }
  });
}

/** The reply box. A question stays in it until the daemon has stored the question. */
class Composer {
  private readonly input = element("textarea");
  private readonly place = element("span", "note");
  private readonly attachment = element(
    "div",
    "buttons",
    this.place,
    button("Remove", () => send({ kind: "dropAttachment" }), "link"),
  );
  private readonly sendButton = button("Send", () => this.submit(), "primary");
  private readonly stopButton = button("Stop", () => send({ kind: "stop" }));
  private readonly model = button("", () => send({ kind: "chooseModel" }), "link");
  private readonly name = element("span", "note");
  readonly box = element(
    "div",
    "composer",
    this.attachment,
    this.input,
    element("div", "buttons", this.sendButton, this.stopButton, this.model, this.name),
  );

  private isRunning = false;
  private sending: string | undefined;

  constructor() {
    this.attachment.hidden = this.stopButton.hidden = true;
    this.input.ariaLabel = "Message";
    this.input.placeholder = "Ask the agent. Shift+Enter starts a new line.";
    this.input.value = state().unsent ?? "";
    this.input.addEventListener("input", () => remember({ unsent: this.input.value }));
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
        event.preventDefault();
        this.submit();
      }
    });
  }

  /** A page that loads late must not take the focus back from an editor. */
  focus(): void {
    const take = (): void => {
      if (document.hasFocus() && document.activeElement === document.body) {
        this.input.focus({ preventScroll: true });
      }
    };
    take();
    addEventListener("focus", take, { once: true });
  }

  update({ attachment, chat, isRunning, model }: ChatUpdate): void {
    this.isRunning = isRunning;
    this.attachment.hidden = !attachment;
    this.stopButton.hidden = !isRunning;
    this.sendButton.disabled = isRunning || this.sending !== undefined;
    fill(this.place, `With ${attachment ?? ""}`);
    fill(this.model, `Model: ${model ?? "default"}`);
    fill(this.name, chat && `Chat: ${chat}`);
  }

  settle(wasStored: boolean): void {
    if (wasStored && this.sending && this.input.value.startsWith(this.sending)) {
      this.input.value = this.input.value.slice(this.sending.length);
      remember({ unsent: this.input.value });
    }
    this.sending = undefined;
  }

  private submit(): void {
    if (!this.isRunning && this.sending === undefined && this.input.value.trim()) {
      this.sending = this.input.value;
      this.sendButton.disabled = true;
      send({ kind: "send", question: this.sending });
    }
  }
}
