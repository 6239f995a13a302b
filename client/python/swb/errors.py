"""An exception for each kind of error that the daemon reports."""

from __future__ import annotations

from typing import Any, ClassVar

from .results import Answer


class SwbError(Exception):
    """What happened. `hint` gives the next step.

    A turn that fails has its messages and usage so far in `turn`. When a server refuses a request,
    `upstream` is its JSON-RPC error.
    """

    kind: ClassVar[str]

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        turn: Answer[None] | None = None,
        upstream: Any = None,
    ) -> None:
        super().__init__(message)
        self.message, self.hint, self.turn, self.upstream = message, hint, turn, upstream

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class ParseError(SwbError):
    """The daemon could not read a message as JSON."""

    kind = "parse"


class InvalidRequestError(SwbError):
    """A message was not JSON-RPC."""

    kind = "invalid_request"


class UnknownMethodError(SwbError):
    """The daemon has no such method."""

    kind = "unknown_method"


class InvalidParamsError(SwbError):
    """A param is missing, unknown or of the wrong type."""

    kind = "invalid_params"


class UnknownNameError(SwbError):
    """No server, tool, prompt, model, chat or session has that name."""

    kind = "unknown_name"


class InvalidArgumentsError(SwbError):
    """The arguments do not fit the tool's schema. Nothing was sent."""

    kind = "invalid_arguments"


class ConfigError(SwbError):
    """The config, or an entry of `servers`, is wrong."""

    kind = "config"


class NotPermittedError(SwbError):
    """A rule or the user refused, or the project is not trusted."""

    kind = "not_permitted"


class LimitError(SwbError):
    """The request is past a limit. Nothing was sent."""

    kind = "limit"


class BusyError(SwbError):
    """Another turn is running in that chat. Nothing was sent."""

    kind = "busy"


class NeedsLoginError(SwbError):
    """The server wants a login. Nothing ran."""

    kind = "needs_login"


class UnreachableError(SwbError):
    """Nothing was sent, so a retry is safe."""

    kind = "unreachable"


class OutcomeUnknownError(SwbError):
    """The request was sent and no usable reply came. A retry may repeat its effect."""

    kind = "outcome_unknown"


class ServerError(SwbError):
    """The server refused the request."""

    kind = "server_error"


class ModelError(SwbError):
    """The model's API failed, or the model gave no value that fits `output`."""

    kind = "model_error"


class StorageError(SwbError):
    """The database cannot be read or written."""

    kind = "storage"


class CancelledError(SwbError):
    """The request was cancelled."""

    kind = "cancelled"


class InternalError(SwbError):
    """The daemon failed."""

    kind = "internal"


class IncompleteAnswerError(ModelError):
    """The turn ended without a whole answer. `turn.finish_reason` says why."""


KINDS = {exception.kind: exception for exception in SwbError.__subclasses__()}


def from_wire(error: dict[str, Any]) -> SwbError:
    """A kind that a later daemon adds becomes `InternalError`."""
    data = error.get("data", {})
    exception = KINDS.get(data.get("kind"), InternalError)
    turn = Answer(data["turn"], None) if "turn" in data else None
    return exception(error["message"], data.get("hint"), turn, data.get("upstream"))
