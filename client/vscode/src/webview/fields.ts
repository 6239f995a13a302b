// Builds a form's fields from a schema. Whatever value a field is given, it reads that value back:
// one that no control could hold is shown as JSON, and so is a key that the schema does not name.

import type { Schema } from "../mcp";
import { joined, pretty, visible } from "../text";
import { button, element, fill } from "./dom";
import { choiceInput, dropDown, jsonInput, numberInput, textInput } from "./inputs";
import type { Check, Control } from "./inputs";
import { alternatives, choicesOf, isObject, isOfType, labelOf, listed } from "./schema";
import { type Members, resembles, resolve, typeOf } from "./schema";

export interface Slot {
  /** The path to the value, as in `address.city`, which names its control for a screen reader. */
  path: string;
  root: Schema;
  depth: number;
  isRequired: boolean;
}

/** Below this depth even a required object waits for a click, since a schema may have no end. */
const DEEPEST_OPEN = 3;

export function control(schema: Schema, value: unknown, slot: Slot): Control {
  const made = controlOfKind(schema, value, slot);
  made.element.ariaLabel = visible(slot.path);
  return made;
}

/** Adds a place for the control's faults. Reading the result never throws. */
export function checked(inner: Control, isRequired: boolean, ...above: HTMLElement[]): Control {
  const fault = element("div", "fault");
  const box = element("div", "field", ...above, inner.element, fault);
  fault.role = "alert";
  const read = (check: Check): unknown => {
    fill(fault);
    try {
      const value = inner.read(check);
      if (value === undefined && isRequired && check.isFinal) {
        throw new Error("This is required.");
      }
      return value;
    } catch (error) {
      fill(fault, (error as Error).message);
      check.faulty.push(box);
      return undefined;
    }
  };
  return { element: box, read };
}

function controlOfKind(schema: Schema, value: unknown, slot: Slot): Control {
  const type = typeOf(schema);
  const choices = choicesOf(schema, slot.root);
  if (choices) {
    const only = slot.isRequired && choices.length === 1 ? choices[0]?.[1] : undefined;
    const fits = value === undefined || choices.some(([, it]) => pretty(it) === pretty(value));
    return fits
      ? choiceInput(choices, value === undefined ? only : value)
      : jsonInput(schema, value);
  }
  if (schema.oneOf) {
    return unionControl(schema, value, slot);
  }
  if (type === undefined || (value !== undefined && !isOfType(value, type))) {
    return jsonInput(schema, value);
  }
  if (type === "string") {
    return textInput(schema, value as string | undefined);
  }
  if (type === "integer" || type === "number") {
    return numberInput(schema, type, value);
  }
  if (type === "array") {
    // A tuple's `items` is not the schema of its first items.
    const items = schema.prefixItems ? {} : resolve(schema.items, slot.root);
    return listControl(items, value as unknown[] | undefined, slot);
  }
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  const isEmptyRoot = slot.depth === 0 && schema.properties && !schema.additionalProperties;
  if (type !== "object" || !(hasFields || isEmptyRoot)) {
    return jsonInput(schema, value);
  }
  return slot.isRequired && slot.depth <= DEEPEST_OPEN
    ? objectControl(schema, isObject(value) ? value : {}, slot)
    : optionalObject(schema, value as Members | undefined, slot);
}

function objectControl(schema: Schema, value: Members, slot: Slot): Control {
  const properties = new Map(Object.entries(schema.properties ?? {}));
  const given = new Map(Object.entries(value));
  const fields = [...new Set([...properties.keys(), ...given.keys()])].map((name) => {
    const property = resolve(properties.get(name), slot.root);
    const isNeeded = listed(schema.required).includes(name);
    // A key that must be there but may be null is filled in like an optional one.
    const blank = isNeeded && property.allowsNull ? null : undefined;
    const isRequired = isNeeded && blank === undefined;
    const path = slot.depth === 0 ? name : `${slot.path}.${name}`;
    const inner = { path, root: slot.root, depth: slot.depth + 1, isRequired };
    const initial = given.has(name) || !isNeeded ? given.get(name) : property.default;
    const need = isRequired ? "required" : isNeeded && "null if not set";
    const facts = joined(", ", [typeOf(property), need]);
    const above = [
      element("div", "label", name, element("span", "note", facts)),
      element("div", "note text", property.description),
    ];
    const input = control(property, initial === blank ? undefined : initial, inner);
    return { name, blank, field: checked(input, isRequired, ...above) };
  });
  const read = (check: Check): Members => {
    const members = fields.map(({ name, blank, field }) => {
      const member = field.read(check);
      return [name, member === undefined ? blank : member] as const;
    });
    return Object.fromEntries(members.filter(([, member]) => member !== undefined));
  };
  return { element: group(...fields.map(({ field }) => field.element)), read };
}

function optionalObject(schema: Schema, value: Members | undefined, slot: Slot): Control {
  const box = element("div");
  let inner: Control | undefined;
  const show = (members: Members | undefined): void => {
    inner = members && objectControl(schema, members, slot);
    const toggle = button(`${inner ? "Unset" : "Set"} ${slot.path}`, () =>
      show(inner ? undefined : {}),
    );
    fill(box, inner?.element, toggle);
  };
  show(value);
  return { element: box, read: (check) => inner?.read(check) };
}

function listControl(schema: Schema, value: unknown[] | undefined, slot: Slot): Control {
  const rows = group();
  const items = new Set<Control>();
  let added = 0;
  const add = (initial: unknown): HTMLElement => {
    const path = `${slot.path} ${++added}`;
    const inner = {
      path,
      root: slot.root,
      depth: Math.min(slot.depth + 1, DEEPEST_OPEN),
      isRequired: true,
    };
    const item = checked(control(schema, initial, inner), true);
    const remove = button(
      "Remove",
      () => {
        items.delete(item);
        row.remove();
      },
      "link",
    );
    const row = element("div", "item", item.element, remove);
    remove.ariaLabel = visible(`Remove ${path}`);
    items.add(item);
    return rows.appendChild(row);
  };
  value?.forEach(add);
  const more = button(`Add to ${slot.path}`, () => focusIn(add(undefined)));
  const read = (check: Check): unknown[] | undefined => {
    const values = [...items].map((item) => item.read(check)).filter((it) => it !== undefined);
    return values.length > 0 || slot.isRequired || value?.length === 0 ? values : undefined;
  };
  return { element: element("div", "", rows, more), read };
}

/** Each branch keeps what was typed into it while another is chosen. */
function unionControl(schema: Schema, value: unknown, slot: Slot): Control {
  const branches = alternatives(schema, slot.root);
  const fitting =
    value === undefined ? -1 : branches.findIndex((it) => resembles(value, it, slot.root));
  const isBlankRoot = slot.depth === 0 && isObject(value) && Object.keys(value).length === 0;
  if (value !== undefined && fitting < 0 && !isBlankRoot) {
    return jsonInput(schema, value);
  }
  const select = dropDown(branches.map((branch) => labelOf(branch, slot.root)));
  const body = element("div");
  const made = new Map<number, Control>();
  const chosen = (): Control | undefined => {
    const index = select.selectedIndex - 1;
    const branch = branches[index];
    if (branch && !made.has(index)) {
      const initial = index === fitting ? value : undefined;
      // A union within a union may be the same one again.
      made.set(
        index,
        branch.oneOf && initial !== undefined
          ? jsonInput(branch, initial)
          : control(branch, initial, { ...slot, isRequired: true }),
      );
    }
    return made.get(index);
  };
  select.ariaLabel = visible(`Kind of ${slot.path}`);
  select.selectedIndex = fitting + 1;
  select.addEventListener("change", () => fill(body, chosen()?.element));
  fill(body, chosen()?.element);
  return { element: element("div", "union", select, body), read: (check) => chosen()?.read(check) };
}

export function focusIn(box: HTMLElement | undefined): void {
  box?.querySelector<HTMLElement>("textarea, select, button")?.focus();
}

function group(...children: HTMLElement[]): HTMLElement {
  const box = element("div", "group", ...children);
  box.role = "group";
  return box;
}
