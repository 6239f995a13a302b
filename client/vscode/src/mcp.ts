// The parts of MCP's own objects that the extension reads. The daemon passes them on as the server
// wrote them, so docs/openrpc.json leaves them untyped.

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
  description?: string;
  inputSchema?: Schema;
}

export interface Content {
  type: string;
  text?: string;
  data?: string;
  blob?: string;
  mimeType?: string;
  resource?: Omit<Content, "type">;
}

export interface ToolResult {
  content?: Content[];
  structuredContent?: unknown;
  isError?: boolean;
}
