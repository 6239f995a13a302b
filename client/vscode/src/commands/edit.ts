// The commands that have the daemon edit a config file. A project's file is a team's, so it is
// edited only after the user has been told so.

import { homedir } from "node:os";
import type { ListedServer } from "swb";
import type { Daemon } from "../daemon";
import { showProblems } from "../failure";
import { showReview } from "../pages/review";
import { project } from "../project";
import type { Servers } from "../servers";
import { joined, line, plain, pretty } from "../text";
import { askText, confirm, pick, type Target } from "./pick";

/** What Add Server was last given, until the daemon takes it, so that a refusal loses no input. */
let unadded: { text?: string; server?: string } = {};

/** Returns the new server's name, unless it was added with a warning. */
export async function addServer(daemon: Daemon, servers: Servers): Promise<string | undefined> {
  const title = "Add Server";
  const folder = project()?.uri.fsPath ?? homedir();
  const prompt = `The command that starts the server, its URL or its JSON. Paths start in ${folder}.`;
  const text = await askText({ title, prompt: plain(prompt), value: unadded.text });
  const server = (
    await askText({ title, prompt: "A name for the server", value: unadded.server })
  ).trim();
  const name = project()?.name;
  const places = [
    { label: "For every project", description: "your config", project: false },
    { label: "For this project", description: line(`${name ?? ""}/.mcp.json`), project: true },
  ];
  const isForProject = name !== undefined && (await pick("place", places, title)).project;
  const params = {
    server,
    typed: { text: withoutContinuations(text), folder },
    project: isForProject,
  };
  unadded = { text, server };
  const { problems } = await daemon.request("config/add", params);
  unadded = {};
  showProblems(problems);
  await servers.read();
  return problems.length === 0 ? server : undefined;
}

export async function removeServer(
  daemon: Daemon,
  servers: Servers,
  server: string,
): Promise<void> {
  await servers.read();
  const { projectFile, source } = servers.named(server) ?? {};
  const detail = projectFile
    ? `This edits ${projectFile}, which your team may share.`
    : `This deletes its entry from ${source ?? "your config"}.`;
  await confirm(`Remove the server ${line(server)}?`, plain(detail), "Remove");
  const method = projectFile ? "config/removeFromProject" : "config/remove";
  showProblems((await daemon.request(method, { server })).problems);
}

/** `name` is `server` or `server.tool`. */
export async function disable(daemon: Daemon, servers: Servers, name: string): Promise<void> {
  await servers.read();
  const file = serverOf(servers, name)?.projectFile;
  const choices = [
    { label: "Only for me", detail: "Edits your own config.", personal: true },
    { label: "For everyone", detail: line(`Edits ${file ?? ""}, which your team may share.`) },
  ];
  const { personal } = file ? await pick("place", choices, `Disable ${line(name)}`) : {};
  showProblems((await daemon.request("config/disable", { name, personal })).problems);
}

/** Takes back the user's own switch first, which may be all that is needed. */
export async function enable(daemon: Daemon, servers: Servers, name: string): Promise<void> {
  let { problems } = await daemon.request("config/enable", { name, personal: true });
  await servers.read();
  const server = serverOf(servers, name);
  if (server?.projectFile && isDisabled(servers, server, name)) {
    const detail = `You have not disabled it yourself. This edits ${server.projectFile}, which your team may share.`;
    await confirm(`Enable ${line(name)} for everyone?`, plain(detail), "Edit the File");
    ({ problems } = await daemon.request("config/enable", { name }));
  }
  showProblems(problems);
}

export async function pickDisabledTool(servers: Servers, target: Target): Promise<string> {
  if (typeof target === "object" && target.kind === "disabledTool") {
    return `${target.tool.server}.${target.tool.name}`;
  }
  const names = servers.all
    .flatMap(({ name }) => servers.disabledToolsOf(name))
    .map(({ server, name }) => `${server}.${name}`);
  const items = names.map((name) => ({ label: line(name), name }));
  return (await pick("tool", items)).name;
}

export async function setSecret(daemon: Daemon, target: Target): Promise<void> {
  const title = "Set Secret";
  const name = typeof target === "string" ? target : await askText({ title, prompt: "Its name" });
  const value = await askText({ title, prompt: `The value of ${line(name)}`, password: true });
  await daemon.request("secrets/set", { name, value });
}

/** Shows how a pinned server's tools have changed, with a button that accepts the change. */
export async function reviewChanges(daemon: Daemon, server: string): Promise<void> {
  const { servers: reviews } = await daemon.request("pins/review", { server });
  const [review] = reviews;
  if (!review?.changes.length) {
    throw new Error(`No change to the tools of ${server} waits for your review.`);
  }
  const changes = review.changes.map(({ tool, before, after }) =>
    joined("\n", [tool ?? "Instructions", `Before: ${pretty(before)}`, `After: ${pretty(after)}`]),
  );
  showReview(`Changes to ${server}`, [
    {
      heading: server,
      notes: ["Its tools have changed since you last accepted them."],
      code: changes.join("\n\n"),
      button: "Accept Changes",
      done: "Accepted.",
      accept: () => daemon.request("pins/review", { server, accept: [review.hash] }),
    },
  ]);
}

/**
 * A prompt turns pasted line breaks into spaces, so a backslash that continued a command's line would
 * escape a space, and make an argument of it.
 */
function withoutContinuations(text: string): string {
  return text.replace(/('[^']*'|"(?:\\.|[^"\\])*"|\\\S|(?<!\s)\\\s)|\\\s+/g, "$1");
}

/** As the daemon reads `name`: the longest server's name that begins it. */
function serverOf({ all }: Servers, name: string): ListedServer | undefined {
  const fitting = all.filter((server) => `${name}.`.startsWith(`${server.name}.`));
  return fitting.toSorted((a, b) => b.name.length - a.name.length)[0];
}

function isDisabled(servers: Servers, server: ListedServer, name: string): boolean {
  return name === server.name
    ? server.state === "disabled"
    : servers.disabledToolsOf(server.name).some((tool) => `${server.name}.${tool.name}` === name);
}
