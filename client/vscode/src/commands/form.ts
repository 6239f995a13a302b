// Asks for a tool's arguments, one prompt for each property of its schema. Answers stay text: the
// daemon gives them their types, as it does for `swb call`.

import * as vscode from "vscode";
import type { Schema } from "../mcp";
import { line } from "../text";
import { answered } from "./pick";

/** A schema may refer to itself. */
const DEEPEST_REFERENCE = 8;

/** Asks for the required arguments, then offers the others until the user chooses to run. */
export async function askArguments(title: string, schema: Schema): Promise<[string, string][]> {
  const properties = Object.entries(schema.properties ?? {}).map(([name, property]) => ({
    name,
    property: simplify(property, schema),
  }));
  const required = properties.filter(({ name }) => schema.required?.includes(name));
  const answers = new Map<string, string>();
  for (const { name, property } of required) {
    answers.set(name, await askValue(title, name, property));
  }
  while (properties.length > required.length) {
    const items = properties.map((field) => ({
      label: line(field.name),
      description: line(answers.get(field.name) ?? "not set"),
      detail: line(field.property.description ?? ""),
      field,
    }));
    const { field } = await answered(
      vscode.window.showQuickPick([{ label: "$(play) Run", field: undefined }, ...items], {
        title,
        placeHolder: "Run, or set another argument",
        ignoreFocusOut: true,
      }),
    );
    if (!field) {
      break;
    }
    const { name, property } = field;
    const value = await askValue(title, name, property, answers.get(name));
    if (value === "" && !required.includes(field)) {
      answers.delete(name);
    } else {
      answers.set(name, value);
    }
  }
  return [...answers];
}

async function askValue(
  title: string,
  name: string,
  property: Schema,
  earlier?: string,
): Promise<string> {
  const type = [property.type]
    .flat()
    .filter((type) => type !== "null")
    .join(" or ");
  const label = type ? `${name} (${type})` : name;
  const prompt = line(property.description ? `${label}: ${property.description}` : label, 400);
  const choices = property.enum ?? (type === "boolean" ? [true, false] : undefined);
  if (choices) {
    const items = choices.map(asText).map((text) => ({ label: line(text), text }));
    const options = { title, placeHolder: prompt, ignoreFocusOut: true };
    return (await answered(vscode.window.showQuickPick(items, options))).text;
  }
  return answered(
    vscode.window.showInputBox({
      title,
      prompt,
      value: earlier ?? asText(property.default ?? ""),
      placeHolder: type === "array" || type === "object" ? `A JSON ${type}` : "",
      ignoreFocusOut: true,
      validateInput: (text) =>
        text === "" || isOfType(text, type) ? undefined : `Not a JSON ${type}.`,
    }),
  );
}

/** Sees through references, and through the unions that only mean "or null". */
function simplify(property: Schema, root: Schema, depth = 0): Schema {
  const definition = property.$ref?.split("/").at(-1) ?? "";
  const branches = (property.anyOf ?? property.allOf)?.filter(({ type }) => type !== "null");
  const inner =
    branches?.length === 1 ? branches[0] : (root.$defs ?? root.definitions)?.[definition];
  if (!inner || depth === DEEPEST_REFERENCE) {
    return property;
  }
  return { ...simplify(inner, root, depth + 1), ...property };
}

/** Catches a slip while it can still be corrected. The daemon has the last word. */
function isOfType(text: string, type: string): boolean {
  if (!["integer", "number", "array", "object"].includes(type)) {
    return true;
  }
  try {
    const value: unknown = JSON.parse(text);
    const actual = Array.isArray(value) ? "array" : typeof value;
    return type === "integer" ? Number.isInteger(value) : actual === type;
  } catch {
    return false;
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
