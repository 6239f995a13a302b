// Everything that the package exports.

export { Client, type CallOptions } from "./client.js";
export { Connection } from "./connection.js";
export type { Answers, Params, RequestOptions, Result } from "./connection.js";
export * from "./errors.js";
export { parseJson, stringifyJson } from "./json.js";
export type { ClientOptions, ServerEntry } from "./link.js";
export type * from "./mcp.js";
export type * from "./protocol.js";
export { withJsonSchema, type Infer, type Schema, type StandardSchema } from "./schema.js";
export type { StreamEvent } from "./streams.js";
export { tool, type OwnTool, type ToolDefinition } from "./tool.js";
export type { Answer, ApprovalRequest, Approve, AskOptions, Attachment } from "./turn.js";
