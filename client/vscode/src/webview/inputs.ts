// The controls that each hold one value: text, a number, a choice or JSON.

import { parseJson } from "swb/json";
import type { Schema } from "../mcp";
import { asText, pretty } from "../text";
import { element } from "./dom";
import { isOfType } from "./schema";

export interface Control {
  element: HTMLElement;
  /** The value, or `undefined` for none. It throws if what was typed is no value. */
  read(check: Check): unknown;
}

/** One reading of a form. */
export interface Check {
  /** Whether the form is about to be sent, so that what is missing is a fault too. */
  isFinal: boolean;
  /** The fields that have a fault. */
  faulty: HTMLElement[];
}

/** Every string has a text area, since a one-line input drops the line breaks of what is pasted. */
export function textInput(schema: Schema, initial: string | undefined): Control {
  const input = textArea(schema, initial ?? "");
  // A text area changes CRLF to LF, which must not happen to text that nobody has touched.
  const untouched = input.value;
  return {
    element: input,
    read: () => (input.value === untouched ? initial : input.value || undefined),
  };
}

export function numberInput(schema: Schema, type: string, initial: unknown): Control {
  const input = textArea(schema, initial === undefined ? "" : pretty(initial));
  input.classList.add("short");
  const read = ({ isFinal }: Check): unknown => {
    const text = input.value.trim();
    if (text === "") {
      return undefined;
    }
    const isNumber = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(text);
    const value = isNumber ? (parseJson(text) as number | bigint) : NaN;
    if (!isOfType(value, type)) {
      throw new Error(type === "integer" ? "Enter a whole number." : "Enter a number.");
    }
    if (isFinal && value < (schema.minimum ?? -Infinity)) {
      throw new Error(`The least is ${String(schema.minimum)}.`);
    }
    if (isFinal && value > (schema.maximum ?? Infinity)) {
      throw new Error(`The most is ${String(schema.maximum)}.`);
    }
    return value;
  };
  return { element: input, read };
}

export function choiceInput(choices: [string, unknown][], initial: unknown): Control {
  const select = dropDown(choices.map(([label]) => label));
  if (initial !== undefined) {
    select.selectedIndex = 1 + choices.findIndex(([, value]) => pretty(value) === pretty(initial));
  }
  return { element: select, read: () => choices[select.selectedIndex - 1]?.[1] };
}

export function jsonInput(schema: Schema, initial: unknown): Control {
  const input = textArea(schema, initial === undefined ? "" : pretty(initial));
  input.classList.add("json");
  input.placeholder = "default" in schema ? `JSON. ${input.placeholder}` : "JSON";
  const read = (): unknown => {
    let value: unknown;
    try {
      value = input.value.trim() === "" ? undefined : parseJson(input.value);
    } catch (error) {
      throw new Error(`This is not JSON: ${(error as Error).message}`, { cause: error });
    }
    if (hasInfinity(value)) {
      throw new Error("A number in this is too large to send.");
    }
    return value;
  };
  return { element: input, read };
}

/** Its first option stands for no choice. */
export function dropDown(labels: string[]): HTMLSelectElement {
  const options = ["(not set)", ...labels].map((label) => element("option", "", label));
  return element("select", "", ...options);
}

/** JSON has no infinity, so it would be sent as null. */
function hasInfinity(value: unknown): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).some(hasInfinity)
    : typeof value === "number" && !Number.isFinite(value);
}

function textArea(schema: Schema, text: string): HTMLTextAreaElement {
  const input = element("textarea");
  input.value = text;
  input.spellcheck = false;
  input.placeholder = schema.default === undefined ? "" : `Default: ${asText(schema.default)}`;
  return input;
}
