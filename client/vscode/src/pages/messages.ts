// What the extension and its pages say to each other. Each message crosses as JSON text, since VS
// Code's own encoding cannot carry a bigint.

import type { Decision, ElicitationResult } from "swb";
import type { Action, Advice } from "../advice";
import type { Schema } from "../mcp";

/** For each kind of page, what is sent to it and what comes from it. */
export interface Messages {
  chat: { to: ToChat; from: FromChat };
  tool: { to: ToTool; from: FromTool };
  review: { to: ToReview; from: FromReview };
}

export type PageKind = keyof Messages;

/** Binary content. `data` is in base64. */
export interface Blob {
  mimeType: string | undefined;
  data: string;
  fileName: string;
}

export interface Notice extends Advice {
  severity: "error" | "warning";
}

/** What any page may send. */
export type Common =
  { kind: "ready" } | { kind: "act"; action: Action } | { kind: "save"; blob: Blob };

export interface CallItem {
  kind: "call";
  name: string;
  arguments: unknown;
  state: "open" | "done" | "failed" | "refused";
  /** Why it failed or did not run, in one line. */
  why?: string;
  result?: string;
  blobs: Blob[];
}

export type ChatItem =
  | { kind: "question"; text: string; context?: string; blobs: Blob[] }
  | { kind: "answer"; text: string }
  | { kind: "thinking"; text: string }
  | { kind: "notice"; notice: Notice }
  | CallItem;

export interface ChatUpdate {
  kind: "update";
  chat: string | undefined;
  /** Keeps the first `keep` items, and puts `items` after them. */
  keep: number;
  items: ChatItem[];
  /** The answer that is still streaming. */
  draft: string;
  activity: string;
  isRunning: boolean;
  notices: Notice[];
  /** `workspace` is given only if it is not the window's own project. */
  approvals: { id: string; name: string; arguments: unknown; workspace?: string | null }[];
  /** The place of the selection that goes with the next question. */
  attachment: string | undefined;
  model: string | undefined;
}

export type ToChat = ChatUpdate | { kind: "sent"; wasStored: boolean };

export type FromChat =
  | { kind: "send"; question: string }
  | { kind: "stop" }
  | { kind: "dropAttachment" }
  | { kind: "chooseModel" }
  | { kind: "decide"; id: string; decision: Decision };

export type ResultPart = { text: string } | { blob: Blob };

export type ToTool =
  | { kind: "form"; name: string; description: string; schema: Schema }
  | { kind: "progress"; text: string }
  | { kind: "question"; id: number; server: string; message: string; schema: Schema; url?: string }
  | { kind: "withdrawn"; id: number }
  | { kind: "result"; notices: Notice[]; parts: ResultPart[]; structured?: string };

export type FromTool =
  | { kind: "run"; arguments: unknown }
  | { kind: "cancel" }
  | { kind: "answer"; id: number; answer: ElicitationResult };

export interface ReviewSection {
  heading: string;
  notes: string[];
  warning?: string;
  code: string;
  button: string;
  /** What is said in place of the button once it has done its work. */
  done: string;
}

export type ToReview =
  | { kind: "sections"; title: string; sections: ReviewSection[] }
  | { kind: "outcome"; index: number; failure?: Notice };

export type FromReview = { kind: "accept"; index: number };
