// Finds the `swb` binary, and starts `swb rpc`.

import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

export function spawnRpc(
  binary: string | undefined,
  env: NodeJS.ProcessEnv,
): ChildProcessWithoutNullStreams {
  const program = binary ?? (env.SWB_BIN || shippedBinary()) ?? "swb";
  return spawn(program, ["rpc"], { env, windowsHide: true });
}

/** The npm package has `bin` beside `dist`. */
function shippedBinary(): string | undefined {
  const name = process.platform === "win32" ? "swb.exe" : "swb";
  const path = fileURLToPath(new URL(`../bin/${name}`, import.meta.url));
  return existsSync(path) ? path : undefined;
}
