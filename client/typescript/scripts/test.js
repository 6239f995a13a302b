// Runs the tests against dist. Node 20 cannot run TypeScript, so they are compiled into build first,
// and so is the example. Arguments go to Node's test runner.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import process from "node:process";
import { build } from "esbuild";

const tests = readdirSync("test").filter((file) => file.endsWith(".test.ts"));
await build({
  entryPoints: [...tests.map((file) => `test/${file}`), "../../examples/typescript/order.ts"],
  entryNames: "[name]",
  outdir: "build",
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
  sourcemap: "inline",
  // Without tsconfig.json's `paths`, "swb" is this package as its users import it.
  tsconfigRaw: {},
});

const files = tests.map((file) => `build/${file.replace(/\.ts$/, ".js")}`);
const flags = ["--enable-source-maps", "--test", "--test-reporter=spec", ...process.argv.slice(2)];
const { status } = spawnSync(process.execPath, [...flags, ...files], { stdio: "inherit" });
process.exitCode = status ?? 1;
