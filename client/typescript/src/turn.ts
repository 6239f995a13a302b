// One turn of the agent: the options become `chats/ask`, and only a whole answer comes back.

import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import type { Answers, Params } from "./connection.js";
import { IncompleteAnswerError, ModelError } from "./errors.js";
import type { Link } from "./link.js";
import type { AskResult, AttachedFile, Decision, Problem, Progress } from "./protocol.js";
import type { Questions } from "./protocol.js";
import { toJsonSchema, validate, type Infer, type Schema } from "./schema.js";
import type { OwnTool } from "./tool.js";

export type ApprovalRequest = Questions["approval/request"]["params"];

/** Decides on a call that needs approval. `true` means `"once"`, and `false` means `"no"`. */
export type Approve = (
  call: ApprovalRequest,
  context: { signal: AbortSignal },
) => Decision | boolean | Promise<Decision | boolean>;

/** A path, or a name with its content. */
export type Attachment = string | { name: string; data: Uint8Array | string };

type PassedOn = Omit<Params<"chats/ask">, "question" | "tools" | "outputSchema" | "files">;

export interface AskOptions<Output extends Schema | undefined = undefined> extends PassedOn {
  /** The program's own functions, each made by `tool`. */
  tools?: OwnTool[];
  /** The schema that the answer must fit. */
  output?: Output;
  /** Texts, images and PDFs. */
  files?: Attachment[];
  approve?: Approve;
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

export interface Answer<Output = unknown> extends AskResult {
  output: Output;
  problems: Problem[];
}

export async function runTurn<Output extends Schema | undefined>(
  link: Link,
  question: string,
  options: AskOptions<Output>,
): Promise<Answer<Infer<Output>>> {
  const { tools = [], output, files = [], approve, signal, onProgress, ...passedOn } = options;
  const servers = passedOn.servers ?? link.ownServers;
  // To the daemon an empty list means every server, which is the opposite of what was asked.
  const noTools = passedOn.noTools === true || servers?.length === 0;
  const params = {
    ...passedOn,
    question,
    noTools,
    servers: noTools ? passedOn.servers : servers,
    tools: tools.map(({ offer }) => offer),
    outputSchema: output && toJsonSchema(output),
    files: await Promise.all(files.map(attach)),
  };

  const unapproved: Problem[] = [];
  const answers: Answers = {
    "tool/request": async ({ name, arguments: input }, signal) =>
      tools.find(({ offer }) => offer.name === name)?.run(input, signal),
    "approval/request": async (call, signal) => {
      try {
        return { decision: await decide(approve, call, signal) };
      } catch (error) {
        unapproved.push(notApproved(call, error));
        return { decision: "no" };
      }
    },
  };
  const result = await link.request("chats/ask", params, { signal, onProgress, answers });
  const turn = { ...result, problems: [...(result.problems ?? []), ...unapproved] };
  if (turn.finishReason === "detached") {
    return { ...turn, output: undefined as Infer<Output> };
  }
  if (turn.finishReason !== "stop") {
    throw new IncompleteAnswerError(turn);
  }
  const checked = await validate(output ?? {}, turn.output);
  if ("misfit" in checked) {
    throw new ModelError(`The answer does not fit the schema: ${checked.misfit}`, {
      turn: { ...turn, finishReason: "invalid_output" },
    });
  }
  return { ...turn, output: checked.value as Infer<Output> };
}

async function decide(
  approve: Approve | undefined,
  call: ApprovalRequest,
  signal: AbortSignal,
): Promise<Decision> {
  if (!approve) {
    throw new Error("it needs approval, and the turn has no `approve` or `allow` that covers it");
  }
  const decision = await approve(call, { signal });
  if (typeof decision === "string") {
    return decision;
  }
  // Plain JavaScript may return anything, and only a clear yes approves.
  return (decision as unknown) === true ? "once" : "no";
}

function notApproved({ server, tool }: ApprovalRequest, error: unknown): Problem {
  const reason = error instanceof Error ? error.message : String(error);
  return { severity: "warning", server, message: `${server}.${tool} did not run: ${reason}` };
}

async function attach(file: Attachment): Promise<AttachedFile> {
  if (typeof file === "string") {
    return { name: basename(file), data: await readFile(file, "base64") };
  }
  return { name: file.name, data: Buffer.from(file.data).toString("base64") };
}
