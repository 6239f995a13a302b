// The parts of MCP's own objects that the extension reads. The daemon passes them on as the server
// wrote them, so docs/openrpc.json leaves them untyped. Some servers write null for what is absent.

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  allOf?: Schema[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  $defs?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
}

/** A tool as the daemon lists it, with the name of its server. */
export interface Tool {
  server: string;
  name: string;
  description?: string | null;
  inputSchema?: Schema | null;
}

export interface Content {
  type: string;
  text?: string | null;
  data?: string | null;
  blob?: string | null;
  mimeType?: string | null;
  resource?: Omit<Content, "type">;
}

export interface ToolResult {
  content?: Content[] | null;
  structuredContent?: unknown;
  isError?: boolean;
}
