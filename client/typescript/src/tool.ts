// A function of the program's own, offered to the model as a tool.

import type { JsonSchema } from "./mcp.js";
import type { ClientTool } from "./protocol.js";
import { toJsonSchema, validate, type Infer, type Schema } from "./schema.js";

export interface ToolDefinition<Input extends Schema> {
  name: string;
  description?: string;
  /** The schema of the arguments, which must be an object. */
  input?: Input;
  /** Lets its calls run together, and says that a failed turn is safe to repeat. */
  readOnly?: boolean;
  /** Returns text, any JSON value or an MCP tool result. The model is told of an exception. */
  run: (input: Infer<Input, Record<string, unknown>>, context: { signal: AbortSignal }) => unknown;
}

export interface OwnTool {
  readonly offer: ClientTool;
  readonly run: (input: unknown, signal: AbortSignal) => Promise<unknown>;
}

export function tool<Input extends Schema = JsonSchema>(
  definition: ToolDefinition<Input>,
): OwnTool {
  const { name, description, input, readOnly } = definition;
  return {
    offer: { name, description, readOnly, inputSchema: input && toJsonSchema(input) },
    async run(given, signal) {
      const checked = await validate(input ?? {}, given);
      if ("misfit" in checked) {
        throw new Error(`The arguments do not fit: ${checked.misfit}`);
      }
      return await definition.run(checked.value as Parameters<typeof definition.run>[0], {
        signal,
      });
    },
  };
}
