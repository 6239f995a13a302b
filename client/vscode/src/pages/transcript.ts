// Turns a chat's messages, which are worded for a model, into what a person reads.

import { type ChatMessage, parseJson, type ToolCall, type TurnEnd } from "swb";
import { CHOOSE_MODEL, OPEN_CONFIG } from "../advice";
import { joined } from "../text";
import { blob } from "./blob";
import type { Blob, CallItem, ChatItem, Notice } from "./messages";

const ENDINGS: Record<string, string> = {
  length: "The answer was cut at the model's limit.",
  refusal: "The model refused, or its provider filtered the reply.",
  empty: "The model's reply was empty.",
  max_rounds: "The turn reached its limit on rounds before the model had an answer.",
  repeated_failure: "The same call kept failing, so the turn was ended.",
  unparsed_call: "The model wrote a call as text, so it did not run.",
  timeout: "The turn ran out of time.",
  cancelled: "The turn was stopped.",
  error: "The turn failed.",
  unanswered: "The turn ended without an answer.",
};

/** The endings that a reply itself records, so that they show in earlier turns too. */
const ENDINGS_OF_REPLIES = ["length", "refusal"];

export function transcript(messages: ChatMessage[]): ChatItem[] {
  return messages.flatMap((message, index): ChatItem[] => {
    if (message.role === "assistant") {
      return replyItems(message, resultsAfter(messages, index));
    }
    return message.role === "tool" || message.role === "system" ? [] : [questionItem(message)];
  });
}

/** What to say of a turn's end, unless it ended well or its last reply says so already. */
export function endingNotice(end: TurnEnd, last: ChatMessage | undefined): Notice | undefined {
  const reason = end.finishReason ?? (last?.role === "assistant" ? "stop" : "unanswered");
  const isShown = ENDINGS_OF_REPLIES.includes(reason) && last?.finishReason === reason;
  return reason === "stop" || isShown ? undefined : notice(reason, end.finishDetail);
}

function notice(reason: string, detail: string | null | undefined): Notice {
  const words = ENDINGS[reason] ?? `The reply ended early (${reason}).`;
  return {
    severity: reason === "error" ? "error" : "warning",
    text: joined("\n", [words, reason !== "cancelled" && detail]),
    actions: reason === "error" ? [CHOOSE_MODEL, OPEN_CONFIG] : [],
  };
}

function questionItem(message: ChatMessage): ChatItem {
  const content = message.content ?? "";
  const [, context, text = content] = /^<context>\n(.*)\n<\/context>\s*(.*)$/s.exec(content) ?? [];
  return { kind: "question", text, context, blobs: blobsOf(message) };
}

function replyItems(reply: ChatMessage, results: ChatMessage[]): ChatItem[] {
  const items: ChatItem[] = [];
  if (reply.thinking) {
    items.push({ kind: "thinking", text: reply.thinking });
  }
  if (reply.content?.trim()) {
    items.push({ kind: "answer", text: reply.content });
  }
  for (const call of reply.toolCalls ?? []) {
    items.push(
      callItem(
        call,
        results.find(({ toolCallId }) => toolCallId === call.id),
      ),
    );
  }
  if (reply.finishReason && ENDINGS_OF_REPLIES.includes(reply.finishReason)) {
    items.push({ kind: "notice", notice: notice(reply.finishReason, reply.finishDetail) });
  }
  return items;
}

/** Some models use an id again in a later reply, so only these can be a reply's results. */
function resultsAfter(messages: ChatMessage[], reply: number): ChatMessage[] {
  let end = reply + 1;
  while (messages[end]?.role === "tool") {
    end++;
  }
  return messages.slice(reply + 1, end);
}

function callItem(call: ToolCall, result: ChatMessage | undefined): CallItem {
  const name = call.server && call.tool ? `${call.server}.${call.tool}` : call.name;
  const item = { kind: "call", name, arguments: parsed(call.arguments) } as const;
  if (!result) {
    return { ...item, state: "open", blobs: [] };
  }
  const text = result.content ?? "";
  const blobs = blobsOf(result);
  if (!result.isError) {
    return { ...item, state: "done", result: text, blobs };
  }
  // The lines after a refusal's first tell the model what to do.
  const [first = ""] = text.split("\n");
  const refusal = /^(?:Error: )?Not run: (.*?)(?: Do not try it again\.)?$/.exec(first)?.[1];
  return refusal
    ? { ...item, state: "refused", why: toTheUser(refusal), blobs }
    : { ...item, state: "failed", why: first.slice(0, 200), result: text, blobs };
}

function toTheUser(words: string): string {
  return words.replaceAll("the user's", "your").replaceAll("the user", "you");
}

/** A model's arguments are not always JSON. */
function parsed(text: string): unknown {
  try {
    return parseJson(text || "{}");
  } catch {
    return text;
  }
}

function blobsOf({ images = [], documents = [] }: ChatMessage): Blob[] {
  return [...images, ...documents].map(({ data, mimeType }) => blob(data, mimeType));
}
