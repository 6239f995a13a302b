// Calls a tool as a VS Code extension would. Needs: npm install vscode-jsonrpc
// Usage: node call.cjs [SERVER.TOOL [ARGUMENTS_AS_JSON]]
const { spawn } = require("node:child_process");
const rpc = require("vscode-jsonrpc/node");

async function main(name = "demo.add", json = '{"a": 18, "b": 24}') {
  const swb = spawn("swb", ["rpc"], { stdio: ["pipe", "pipe", "inherit"] });
  const connection = rpc.createMessageConnection(
    new rpc.StreamMessageReader(swb.stdout),
    new rpc.StreamMessageWriter(swb.stdin),
  );
  // Disposing rejects the requests that are still open.
  connection.onClose(() => connection.dispose());
  connection.onNotification("events/event", (event) => console.error("event:", JSON.stringify(event)));
  connection.onProgress(new rpc.ProgressType(), "call", (value) => console.error("progress:", JSON.stringify(value)));
  connection.listen();

  try {
    await connection.sendRequest("initialize", { clientInfo: { name: "node-example" } });
    await connection.sendRequest("events/subscribe", {});
    const params = { name, arguments: JSON.parse(json), progressToken: "call" };
    const result = await connection.sendRequest("tools/call", params);
    for (const part of result.content) console.log(part.text ?? `[${part.type}]`);
    if (result.isError) process.exitCode = 1;
  } finally {
    swb.stdin.end();
  }
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(`${error.data?.kind ?? "error"}: ${error.message}`);
  process.exitCode = 1;
});
