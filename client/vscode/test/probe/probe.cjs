// A second extension, through which the tests reach VS Code's API as any other extension would. It
// runs each function that is posted to a socket beside the window's workspace file or folder.

const { rmSync } = require("node:fs");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const vscode = require("vscode");

exports.activate = () => {
  const { workspaceFile, workspaceFolders } = vscode.workspace;
  const socket = `${(workspaceFile ?? workspaceFolders[0].uri).fsPath}.probe`;
  rmSync(socket, { force: true });
  createServer(async (request, response) => {
    const { source, argument } = await json(request);
    try {
      response.end(JSON.stringify({ value: await eval(source)(vscode, argument) }));
    } catch (error) {
      response.end(JSON.stringify({ error: String(error) }));
    }
  }).listen(socket);
};
