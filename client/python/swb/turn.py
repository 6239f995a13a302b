"""Turns the options of `ask` into a `chats/ask` request, and its result into an `Answer`."""

from __future__ import annotations

import binascii
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from .errors import IncompleteAnswerError, ModelError
from .exchange import Question
from .functions import Tool, as_tool_result
from .plan import Callback, Plan
from .results import Answer
from .schemas import Shape, shape_of

if TYPE_CHECKING:
    from . import types

    Verdict = bool | types.Decision
    Approver = Callable[[types.ApprovalRequestParams], Verdict | Awaitable[Verdict]]
    File = str | os.PathLike[str] | tuple[str, bytes]


class AskOptions(TypedDict, total=False):
    tools: Sequence[Callable[..., Any] | Tool]
    """The program's own functions. They need no approval, and an exception goes to the model."""
    approve: Approver | None
    """Decides on each call that needs approval. Without it, such a call is declined."""
    allow: Sequence[str]
    """Approves the tools whose `server.tool` matches one of these globs."""
    yes: bool
    """Approves every tool that no rule denies."""
    servers: Sequence[str] | None
    """Offers these servers' tools only. The default is the client's own servers, or else all."""
    no_tools: bool
    """Offers no server's tools."""
    chat: str | None
    """Continues the stored chat of this name, or creates it."""
    messages: Sequence[types.ChatMessage]
    """The history so far, for a program that keeps it."""
    session: str | None
    """Uses this named session's instances of the servers."""
    detach: bool
    """Returns at once, and leaves the turn running in its `chat`."""
    retry: bool
    """Answers the chat's last question again."""
    files: Sequence[File]
    """Texts, images and PDFs, each a path or a name with bytes."""
    images: Sequence[types.Image]
    resources: Sequence[str]
    """Resources to attach, each a `URI` or a `SERVER:URI`."""
    prompt: types.CallParams | None
    """A server's prompt, whose messages open the turn."""
    context: str | None
    """Text that the question is about."""
    model: str | None
    system: str | None
    temperature: float | None
    max_tokens: int | None
    max_rounds: int | None
    timeout: float | None
    """The most seconds that the whole turn may take."""


WIRE_NAMES = {
    "no_tools": "noTools",
    "max_tokens": "maxTokens",
    "max_rounds": "maxRounds",
    "timeout": "timeoutSeconds",
}
LISTS_OF_TEXT = ("allow", "files", "resources", "servers")


class Turn(Plan[Answer[Any]]):
    def __init__(
        self, question: str, output: Any, options: AskOptions, own_servers: Sequence[str] | None
    ) -> None:
        if unknown := options.keys() - AskOptions.__annotations__.keys():
            raise TypeError(f"there is no option called {min(unknown)!r}")
        params: dict[str, Any] = {WIRE_NAMES.get(key, key): value for key, value in options.items()}
        for key in LISTS_OF_TEXT:
            if isinstance(params.get(key), str | os.PathLike):
                raise TypeError(f"`{key}` takes a list, such as [{params[key]!r}]")
        self._approve = params.pop("approve", None)

        tools = [it if isinstance(it, Tool) else Tool(it) for it in params.get("tools") or ()]
        self._tools = {tool.name: tool for tool in tools}
        params["tools"] = [tool.definition for tool in tools]
        params["files"] = [_attachment(file) for file in options.get("files") or ()]

        if params.get("servers") is None:
            params["servers"] = own_servers
        # To the daemon, an empty list means every server.
        if params["servers"] is not None and not params["servers"]:
            params["noTools"] = True

        self._output: Shape | None = None
        if output is not None:
            self._output = Shape(dict(output)) if isinstance(output, Mapping) else shape_of(output)
            params["outputSchema"] = self._output.schema
        super().__init__("chats/ask", self._answer, question=question, **params)

    def needs_event_loop(self) -> bool:
        if self._approve:
            import inspect

            if inspect.iscoroutinefunction(self._approve):
                return True
        return any(tool.is_async for tool in self._tools.values())

    def callback(self, question: Question) -> Callback | None:
        if question.method == "tool/request":
            tool = self._tools[question.params["name"]]
            return ToolCall(question, partial(tool, question.params["arguments"]), tool.is_async)
        if question.method == "approval/request" and self._approve:
            return Approval(question, partial(self._approve, question.params))
        return super().callback(question)

    def _answer(self, raw: types.AskResult) -> Answer[Any]:
        turn = Answer(raw, None)
        if turn.finish_reason not in ("stop", "detached"):
            message = f"the turn ended without a whole answer ({turn.finish_reason})"
            raise IncompleteAnswerError(message, turn.finish_detail, turn)
        if self._output is None or turn.finish_reason == "detached":
            return turn
        try:
            return Answer(raw, self._output.convert(raw.get("output")))
        except ValueError as error:
            # A model's own validators can ask for more than its schema says.
            raise ModelError(f"the answer does not fit `output`: {error}", turn=turn) from error


class ToolCall(Callback):
    def returned(self, value: Any) -> None:
        self.question.answer(as_tool_result(value))

    def report(self, error: Exception) -> bool:
        self.question.refuse(f"{type(error).__name__}: {error}")
        return True


class Approval(Callback):
    def returned(self, value: Any) -> None:
        self.question.answer({"decision": decision(value)})


def decision(verdict: Verdict) -> types.Decision:
    if isinstance(verdict, bool):
        return "once" if verdict else "no"
    if verdict not in ("no", "once", "chat", "always"):
        raise TypeError(f'a decision is a bool, "no", "once", "chat" or "always", not {verdict!r}')
    return verdict


def _attachment(file: File) -> types.AttachedFile:
    if isinstance(file, tuple):
        name, content = file
    else:
        with open(file, "rb") as opened:
            name, content = os.path.basename(file), opened.read()
    return {"name": name, "data": binascii.b2a_base64(content, newline=False).decode()}
