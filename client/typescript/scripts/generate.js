// Writes src/protocol.ts from docs/openrpc.json. With --check it fails if that file is out of date.

import { readFile, writeFile } from "node:fs/promises";
import process from "node:process";
import { URL } from "node:url";
import { compile } from "json-schema-to-typescript";

function object(members) {
  return {
    type: "object",
    properties: Object.fromEntries(members.map(({ name, schema }) => [name, schema])),
    required: members.filter(({ required }) => required).map(({ name }) => name),
  };
}

/** An interface that maps each method's name to its `params` and `result`. */
function table(title, methods) {
  const rows = methods.map((method) => {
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

const source = await readFile(new URL("../../../docs/openrpc.json", import.meta.url), "utf8");
const openRpc = JSON.parse(source.replaceAll("#/components/schemas/", "#/definitions/"));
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

const target = new URL("../src/protocol.ts", import.meta.url);
if (!process.argv.includes("--check")) {
  await writeFile(target, types);
} else if ((await readFile(target, "utf8")).replaceAll("\r\n", "\n") !== types) {
  process.stderr.write(
    "src/protocol.ts is out of date. Run: npm --prefix client/typescript run generate\n",
  );
  process.exitCode = 1;
}
