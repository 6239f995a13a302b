// The schemas that a program may give: a Standard Schema (https://standardschema.dev), as zod,
// Valibot and ArkType make, or plain JSON Schema.

import type { JsonSchema } from "./mcp.js";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Validation<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

export interface StandardSchema<Value = unknown> {
  readonly "~standard": {
    readonly vendor: string;
    readonly validate: (value: unknown) => Validation<Value> | Promise<Validation<Value>>;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => JsonSchema };
  };
}

export type Schema = StandardSchema | JsonSchema;

/** The type of the values that fit a schema. Plain JSON Schema gives `Otherwise`. */
export type Infer<Given, Otherwise = unknown> =
  Given extends StandardSchema<infer Value> ? Value : Otherwise;

/** Pairs a Standard Schema that cannot describe itself with the JSON Schema for the model. */
export function withJsonSchema<Value>(
  schema: StandardSchema<Value>,
  jsonSchema: JsonSchema,
): StandardSchema<Value> {
  const standard = schema["~standard"];
  return {
    "~standard": {
      vendor: standard.vendor,
      validate: (value) => standard.validate(value),
      jsonSchema: { input: () => jsonSchema },
    },
  };
}

/** Describes what the model must write, which is the schema's input, before any transform. */
export function toJsonSchema(schema: Schema): JsonSchema {
  if (!isStandard(schema)) {
    return schema;
  }
  const { vendor, jsonSchema } = schema["~standard"];
  if (!jsonSchema) {
    throw new TypeError(
      `This ${vendor} schema cannot give its JSON Schema. Pass withJsonSchema(schema, jsonSchema).`,
    );
  }
  return jsonSchema.input({ target: "draft-2020-12" });
}

/** The daemon has checked the JSON Schema. This adds the library's refinements and transforms. */
export async function validate(
  schema: Schema,
  value: unknown,
): Promise<{ value: unknown } | { misfit: string }> {
  if (!isStandard(schema)) {
    return { value };
  }
  const result = await schema["~standard"].validate(value);
  return result.issues ? { misfit: result.issues.map(describe).join("; ") } : result;
}

function isStandard(schema: Schema): schema is StandardSchema {
  return "~standard" in schema;
}

function describe({ message, path = [] }: Issue): string {
  const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
