// One class for each kind of error in the protocol, and two for results that report a failure.

import type { ToolResult } from "./mcp.js";
import type { AskResult, ErrorData, ErrorKind } from "./protocol.js";

export interface ErrorDetails extends Omit<ErrorData, "kind" | "turn"> {
  turn?: AskResult | null;
}

export abstract class SwbError extends Error {
  abstract readonly kind: ErrorKind | "tool_error" | "incomplete_answer";
  /** The next step, for a person. */
  declare readonly hint?: string;
  /** For a turn that failed, its messages and usage so far. */
  declare readonly turn?: AskResult;
  /** For `server_error`, the server's error as it was sent. */
  declare readonly upstream?: unknown;
  /** Whether `config/trust` with `approveFolder` is all that is lacking. */
  declare readonly needsFolderTrust?: boolean;

  constructor(message: string, details: ErrorDetails = {}) {
    super(message);
    this.name = new.target.name;
    Object.assign(this, details);
  }
}

/** The tool ran, and reported an error. */
export class ToolError extends SwbError {
  readonly kind = "tool_error";

  constructor(readonly result: ToolResult) {
    super(result.text || "The tool reported an error, and gave no text.");
  }
}

/** The turn ended without a whole answer: it was cut short, refused or ran out of rounds. */
export class IncompleteAnswerError extends SwbError {
  readonly kind = "incomplete_answer";
  declare readonly turn: AskResult;

  constructor(turn: AskResult) {
    const detail = turn.finishDetail ? `: ${turn.finishDetail}` : ".";
    super(`The answer is not whole (${turn.finishReason})${detail}`, { turn });
  }
}

/** The daemon could not read a message. */
export class ParseError extends SwbError {
  readonly kind = "parse";
}

/** A message was not JSON-RPC. */
export class InvalidRequestError extends SwbError {
  readonly kind = "invalid_request";
}

/** The daemon has no such method, perhaps because it is older than this client. */
export class UnknownMethodError extends SwbError {
  readonly kind = "unknown_method";
}

/** A param is missing, unknown or of the wrong type. */
export class InvalidParamsError extends SwbError {
  readonly kind = "invalid_params";
}

/** There is no such server, tool or chat. Nothing was sent. */
export class UnknownNameError extends SwbError {
  readonly kind = "unknown_name";
}

/** The arguments do not fit the tool's schema. Nothing was sent. */
export class InvalidArgumentsError extends SwbError {
  readonly kind = "invalid_arguments";
}

/** The config, or an entry of `servers`, is wrong. Nothing was sent. */
export class ConfigError extends SwbError {
  readonly kind = "config";
}

/** A rule forbids the request. Nothing was sent. */
export class NotPermittedError extends SwbError {
  readonly kind = "not_permitted";
}

/** The request is over a limit. Nothing was sent. */
export class LimitError extends SwbError {
  readonly kind = "limit";
}

/** Another turn is running in that chat. Nothing was sent. */
export class BusyError extends SwbError {
  readonly kind = "busy";
}

/** The server wants a login. Nothing ran. */
export class NeedsLoginError extends SwbError {
  readonly kind = "needs_login";
}

/** Nothing was sent, so a retry is safe. */
export class UnreachableError extends SwbError {
  readonly kind = "unreachable";
}

/** The request was sent and got no usable reply. A retry may repeat its effect. */
export class OutcomeUnknownError extends SwbError {
  readonly kind = "outcome_unknown";
}

/** The server refused the request. `upstream` is its own error. */
export class ServerError extends SwbError {
  readonly kind = "server_error";
}

/** The model's API failed, or its answer did not fit `output`. */
export class ModelError extends SwbError {
  readonly kind = "model_error";
}

/** The database of chats cannot be used. */
export class StorageError extends SwbError {
  readonly kind = "storage";
}

/** The daemon failed, or gave a kind of error that this client does not know. */
export class InternalError extends SwbError {
  readonly kind = "internal";
}

/** The request was cancelled. */
export class CancelledError extends SwbError {
  readonly kind = "cancelled";
}

const CLASSES: Record<ErrorKind, new (message: string, details: ErrorDetails) => SwbError> = {
  parse: ParseError,
  invalid_request: InvalidRequestError,
  unknown_method: UnknownMethodError,
  invalid_params: InvalidParamsError,
  unknown_name: UnknownNameError,
  invalid_arguments: InvalidArgumentsError,
  config: ConfigError,
  not_permitted: NotPermittedError,
  limit: LimitError,
  busy: BusyError,
  needs_login: NeedsLoginError,
  unreachable: UnreachableError,
  outcome_unknown: OutcomeUnknownError,
  server_error: ServerError,
  model_error: ModelError,
  storage: StorageError,
  internal: InternalError,
  cancelled: CancelledError,
};

/** The error for a JSON-RPC error object from the daemon. */
export function errorFrom({ message, data }: { message: string; data?: ErrorData }): SwbError {
  const kind = data && Object.hasOwn(CLASSES, data.kind) ? data.kind : "internal";
  return new CLASSES[kind](message, data ?? {});
}
