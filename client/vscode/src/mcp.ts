// The parts of MCP's own objects that the extension reads. The daemon passes them on as the server
// wrote them, so docs/openrpc.json leaves them untyped. Some servers write null for what is absent.

export interface Schema {
  $ref?: string;
  type?: string | string[];
  title?: string | null;
  description?: string | null;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  minimum?: number | bigint;
  maximum?: number | bigint;
  items?: Schema;
  prefixItems?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  /** Not a keyword: the form notes it here when it takes null out of a union. */
  allowsNull?: boolean;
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
  uri?: string | null;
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
