// A form for one JSON object, with a second view of the same value as raw JSON.

import type { Schema } from "../mcp";
import { button, element, fill } from "./dom";
import { checked, control, focusIn } from "./fields";
import { type Check, type Control, jsonInput } from "./inputs";
import { isObject, type Members, resolve } from "./schema";

export class Form {
  readonly element = element("div", "form");
  readonly toggle = button("Edit as JSON", () => this.switchView(), "link");
  private view: Control;
  private isRaw = false;

  constructor(
    private readonly schema: Schema,
    initial: Members = {},
  ) {
    this.view = this.show(initial);
  }

  /** The value, or `undefined` once its faults have been marked. */
  read(isFinal = true): Members | undefined {
    const check: Check = { isFinal, faulty: [] };
    const value = this.view.read(check);
    focusIn(check.faulty[0]);
    return check.faulty.length === 0 ? (value as Members) : undefined;
  }

  /** A fault keeps the view as it is, since the other view could not show what was typed. */
  private switchView(): void {
    const value = this.read(false);
    if (value) {
      this.isRaw = !this.isRaw;
      this.view = this.show(value);
      fill(this.toggle, this.isRaw ? "Edit as Form" : "Edit as JSON");
    }
  }

  private show(value: Members): Control {
    const slot = { path: "arguments", root: this.schema, depth: 0, isRequired: true };
    const schema = { type: "object", ...resolve(this.schema, this.schema) };
    const inner = this.isRaw ? jsonInput({}, value) : control(schema, value, slot);
    inner.element.ariaLabel = this.isRaw ? "JSON" : slot.path;
    const read = (check: Check): Members => {
      const members = inner.read(check) ?? {};
      if (!isObject(members)) {
        throw new Error("This must be a JSON object.");
      }
      return members;
    };
    const view = checked({ element: inner.element, read }, true);
    fill(this.element, view.element);
    return view;
  }
}
