// The shapes that MCP defines. The daemon passes them on as a server sent them, so the protocol's
// own document does not describe them.

import type { Problem } from "./protocol.js";

export type JsonSchema = Record<string, unknown>;

interface Listed {
  server: string;
  name: string;
  title?: string;
  description?: string;
}

export interface Tool extends Listed {
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  annotations?: { title?: string; readOnlyHint?: boolean; destructiveHint?: boolean };
}

export interface Resource extends Listed {
  uri: string;
  mimeType?: string;
}

export interface ResourceTemplate extends Listed {
  uriTemplate: string;
  mimeType?: string;
}

export interface Prompt extends Listed {
  arguments?: { name: string; description?: string; required?: boolean }[];
}

/** What a list lacks: the servers that are still starting, and those that failed. */
export interface Gaps {
  pending: string[];
  problems: Problem[];
}

export interface ResourceContents {
  uri: string;
  mimeType?: string;
  text?: string;
  /** Base64. */
  blob?: string;
}

export type Content =
  | { type: "text"; text: string }
  | { type: "image" | "audio"; data: string; mimeType: string }
  | { type: "resource"; resource: ResourceContents }
  | { type: "resource_link"; uri: string; name: string };

export interface ToolResult {
  /** The text blocks of `content`, joined by newlines. */
  text: string;
  content: Content[];
  structuredContent?: unknown;
  isError?: boolean;
}

export interface ResourceResult {
  /** The texts of `contents`, joined by newlines. */
  text: string;
  contents: ResourceContents[];
}

export interface PromptResult {
  description?: string;
  messages: { role: "user" | "assistant"; content: Content }[];
}

/** A server's question: a form to fill in, or with `url` a page to visit. */
export interface Elicitation {
  server: string;
  message: string;
  requestedSchema?: JsonSchema;
  url?: string;
}

export interface ElicitationResult {
  action: "accept" | "decline" | "cancel";
  content?: Record<string, unknown>;
}

export function toolResult(sent: unknown): ToolResult {
  const { content = [], ...rest } = sent as Partial<ToolResult>;
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  return { ...rest, content, text: texts.join("\n") };
}

export function resourceResult(sent: unknown): ResourceResult {
  const { contents = [], ...rest } = sent as Partial<ResourceResult>;
  return { ...rest, contents, text: contents.flatMap(({ text }) => text ?? []).join("\n") };
}
