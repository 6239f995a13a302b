// Writes src/daemon/protocol.ts from docs/openrpc.json, so that a change to the protocol that the
// extension has not followed is a compile error.

import { readFile, writeFile } from "node:fs/promises";
import { compile, type JSONSchema } from "json-schema-to-typescript";

interface Param {
  name: string;
  required?: boolean;
  schema: JSONSchema;
}

interface Method {
  name: string;
  summary: string;
  params: (Param | { $ref: string })[];
  "x-params"?: JSONSchema;
  result?: { schema: JSONSchema };
}

interface OpenRpc {
  methods: Method[];
  "x-questions": Method[];
  "x-notifications": Method[];
  components: { schemas: Record<string, JSONSchema> };
}

function object(members: Param[]): JSONSchema {
  return {
    type: "object",
    properties: Object.fromEntries(members.map(({ name, schema }) => [name, schema])),
    required: members.filter(({ required }) => required).map(({ name }) => name),
  };
}

/** An interface that maps each method's name to its `params` and `result`. */
function table(title: string, methods: Method[]): Param {
  const rows = methods.map((method): Param => {
    // The one parameter given by reference is `progressToken`, which the connection adds.
    const params = method["x-params"] ?? object(method.params.filter((param) => "name" in param));
    const row = object([
      { name: "params", required: true, schema: params },
      { name: "result", required: true, schema: method.result?.schema ?? { type: "null" } },
    ]);
    return { name: method.name, required: true, schema: { ...row, description: method.summary } };
  });
  return { name: title, required: true, schema: { ...object(rows), title } };
}

const source = new URL("../../../docs/openrpc.json", import.meta.url);
const text = await readFile(source, "utf8");
const openRpc = JSON.parse(text.replaceAll("#/components/schemas/", "#/definitions/")) as OpenRpc;
const protocol = object([
  table("Methods", openRpc.methods),
  table("Questions", openRpc["x-questions"]),
  table("Notifications", openRpc["x-notifications"]),
]);
const types = await compile({ ...protocol, definitions: openRpc.components.schemas }, "Protocol", {
  additionalProperties: false,
  bannerComment: "// Generated from docs/openrpc.json by `npm run generate`.",
  unreachableDefinitions: true,
});
await writeFile(new URL("../src/daemon/protocol.ts", import.meta.url), types);
