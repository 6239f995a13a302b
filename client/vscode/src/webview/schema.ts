// Reads a JSON Schema as far as a form needs to. The daemon has the last word on what fits, so what
// is not understood here is simply entered as JSON.

import type { Schema } from "../mcp";
import { asText, pretty } from "../text";

/** A schema may refer to itself. */
const DEEPEST_REFERENCE = 8;

export type Members = Record<string, unknown>;

export function isObject(value: unknown): value is Members {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Sees through references and `allOf`, and through the unions that only mean "or null". */
export function resolve(given: unknown, root: Schema, depth = 0): Schema {
  if (!isObject(given) || depth > DEEPEST_REFERENCE) {
    return {};
  }
  const { $ref, allOf, anyOf, oneOf, ...own } = given as Schema;
  const inner = (schema: unknown): Schema => resolve(schema, root, depth + 1);
  const union = listed(oneOf ?? anyOf);
  const branches = union.filter((branch) => !isObject(branch) || branch.type !== "null");
  const parts = [
    ...(typeof $ref === "string" ? [inner(pointedAt($ref, root))] : []),
    ...listed(allOf).map(inner),
    ...(branches.length === 1 ? branches.map(inner) : []),
    ...(branches.length > 1 ? [{ oneOf: branches }] : []),
    own,
    ...(branches.length < union.length || [own.type].flat().includes("null")
      ? [{ allowsNull: true }]
      : []),
  ];
  return parts.reduce(merge);
}

/** Each alternative of a `oneOf`, with what all of them share. */
export function alternatives({ oneOf, ...shared }: Schema, root: Schema): Schema[] {
  const common = { ...shared, title: undefined, description: undefined, default: undefined };
  return listed(oneOf).map((branch) => merge(common, resolve(branch, root)));
}

/** The one type that the schema allows beside null, if there is one. */
export function typeOf(schema: Schema): string | undefined {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return types.length === 1
    ? types[0]
    : types.length === 0 && schema.properties
      ? "object"
      : undefined;
}

/** The values that the schema allows, with their labels, if they can be listed. */
export function choicesOf(schema: Schema, root: Schema): [string, unknown][] | undefined {
  const branches = alternatives(schema, root);
  if (branches.length > 0 && branches.every((branch) => "const" in branch)) {
    return branches.map((branch) => [branch.title ?? asText(branch.const), branch.const]);
  }
  const booleans = typeOf(schema) === "boolean" ? [true, false] : undefined;
  const values = "const" in schema ? [schema.const] : (schema.enum ?? booleans);
  return Array.isArray(values) ? values.map((value) => [asText(value), value]) : undefined;
}

/** Whether `value` has the schema's type and constants, which is enough to tell branches apart. */
export function resembles(value: unknown, schema: Schema, root: Schema): boolean {
  const isAllowed = (it: unknown, where: Schema): boolean | undefined =>
    choicesOf(where, root)?.some(([, choice]) => pretty(choice) === pretty(it));
  const type = typeOf(schema);
  if (type === "object" && isObject(value)) {
    return (
      listed(schema.required).every((name) => Object.hasOwn(value, name)) &&
      Object.entries(schema.properties ?? {}).every(
        ([name, it]) =>
          !Object.hasOwn(value, name) || isAllowed(value[name], resolve(it, root)) !== false,
      )
    );
  }
  return isAllowed(value, schema) ?? (type === undefined || isOfType(value, type));
}

export function isOfType(value: unknown, type: string): boolean {
  switch (type) {
    case "integer":
      return typeof value === "bigint" || Number.isSafeInteger(value);
    case "number":
      return typeof value === "bigint" || Number.isFinite(value);
    case "array":
      return Array.isArray(value);
    case "object":
      return isObject(value);
    default:
      return typeof value === type;
  }
}

/** A branch's name: its title, or else the constant that marks it, its keys or its type. */
export function labelOf(branch: Schema, root: Schema): string {
  const properties = Object.entries(branch.properties ?? {});
  const marks = properties.map(([, it]) => choicesOf(resolve(it, root), root));
  const mark = marks.find((choices) => choices?.length === 1)?.[0]?.[0];
  const keys = branch.required?.length ? listed(branch.required) : properties.map(([key]) => key);
  return branch.title ?? mark ?? (keys.join(", ") || (typeOf(branch) ?? "JSON"));
}

/** A sloppy server may put anything where a list belongs. */
export function listed<Item>(list: Item[] | undefined): Item[] {
  return Array.isArray(list) ? list : [];
}

function merge(first: Schema, second: Schema): Schema {
  const properties = (first.properties ?? second.properties) && {
    ...first.properties,
    ...second.properties,
  };
  const required = [...listed(first.required), ...listed(second.required)];
  return { ...first, ...second, properties, required };
}

function pointedAt(reference: string, root: Schema): unknown {
  const [start, ...steps] = reference.split("/");
  return steps
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<unknown>(
      (at, step) => (typeof at === "object" && at ? (at as Members)[step] : undefined),
      start === "#" ? root : undefined,
    );
}
