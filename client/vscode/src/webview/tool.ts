// The page that runs a tool. The form is built once, so no result and no failure disturbs it.

import type { ElicitationResult } from "swb";
import type { ToTool } from "../pages/messages";
import { blobBox, button, element, fill, folded, noticeBox } from "./dom";
import { focusIn } from "./fields";
import { Form } from "./form";
import { listen, send } from "./host";
import { resolve } from "./schema";

export function toolPage(main: HTMLElement): void {
  let form: Form | undefined;
  const run = button("Run", () => start(), "primary");
  const cancel = button("Cancel", () => send({ kind: "cancel" }));
  const progress = element("span", "note");
  const questions = element("div");
  const result = element("div", "result");
  const cards = new Map<number, HTMLElement>();
  progress.role = "status";

  const setRunning = (isRunning: boolean): void => {
    run.disabled = isRunning;
    cancel.hidden = !isRunning;
    fill(progress, isRunning && "Running…");
  };
  const start = (): void => {
    const value = run.disabled ? undefined : form?.read();
    if (value) {
      setRunning(true);
      fill(result);
      send({ kind: "run", arguments: value });
    }
  };
  setRunning(false);

  listen((message: ToTool) => {
    switch (message.kind) {
      case "form":
        form = new Form(message.schema);
        form.element.addEventListener("keydown", (event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
            start();
          }
        });
        fill(
          main,
          element("h1", "", message.name),
          element("p", "note text", message.description),
          form.element,
          element("div", "buttons", run, cancel, form.toggle, progress),
          questions,
          result,
        );
        if (document.hasFocus()) {
          focusIn(form.element);
        }
        break;
      case "progress":
        fill(progress, message.text);
        break;
      case "question":
        cards.set(message.id, questions.appendChild(questionCard(message)));
        questions.scrollIntoView({ block: "nearest" });
        break;
      case "withdrawn":
        cards.get(message.id)?.remove();
        cards.delete(message.id);
        break;
      case "result":
        setRunning(false);
        fill(run, "Run Again");
        showResult(result, message);
    }
  });
}

function showResult(box: HTMLElement, result: ToTool & { kind: "result" }): void {
  const { notices, parts, structured } = result;
  const json = structured && folded("Structured content", element("pre", "", structured));
  if (json) {
    // A server that gives structured content usually repeats it as text.
    json.open = !parts.some((part) => "text" in part);
  }
  const hasFailed = notices.some(({ severity }) => severity === "error");
  fill(
    box,
    element("h2", "", "Result"),
    ...notices.map(noticeBox),
    ...parts.map((part) => ("text" in part ? element("pre", "", part.text) : blobBox(part.blob))),
    json,
    parts.length === 0 && !json && !hasFailed && element("p", "note", "The result is empty."),
  );
  box.scrollIntoView({ block: "nearest" });
}

function questionCard(question: ToTool & { kind: "question" }): HTMLElement {
  const { id, server, message, schema, url } = question;
  const reply = (answer: ElicitationResult): void => send({ kind: "answer", id, answer });
  const defaults = Object.entries(schema.properties ?? {}).map(
    ([name, it]) => [name, resolve(it, schema).default] as const,
  );
  const form = url ? undefined : new Form(schema, Object.fromEntries(defaults));
  const accept = (): void => {
    const content = form?.read();
    if (content || !form) {
      reply({ action: "accept", content });
    }
  };
  return element(
    "section",
    "card",
    element("h2", "", `${server} asks`),
    element("p", "text", message),
    form?.element ?? element("pre", "", url),
    element(
      "div",
      "buttons",
      button(url ? "Open in Browser" : "Answer", accept, "primary"),
      button("Decline", () => reply({ action: "decline" })),
    ),
  );
}
