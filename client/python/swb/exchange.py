"""A request on its way, and what the daemon sends back about it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from . import wire
from .errors import SwbError

# Set while the program's own function runs, since its turn then waits for any request it makes.
answering = ContextVar("answering", default=False)

_ids = itertools.count(1)


class Reply(NamedTuple):
    result: Any = None
    error: SwbError | None = None


class Report(NamedTuple):
    progress: Any


class Question:
    """A request from the daemon, to run a tool or to approve a call."""

    def __init__(self, message: dict[str, Any], send: Callable[[bytes], None]) -> None:
        self.id, self.method, self.params = message["id"], message["method"], message["params"]
        self.is_withdrawn = False
        self._send = send

    def answer(self, result: Any) -> None:
        self._send(wire.encode(id=self.id, result=result))

    def refuse(self, reason: str) -> None:
        printable = reason.encode(errors="replace").decode()
        self._send(wire.encode(id=self.id, error={"code": -32000, "message": printable}))


class Withdrawal(NamedTuple):
    question: Question


News = Reply | Report | Question | Withdrawal


class Exchange:
    """`deliver` is called on the connection's thread, and must not block. A `Reply` comes last."""

    def __init__(
        self, method: str, params: dict[str, Any], reports: bool, deliver: Callable[[News], None]
    ) -> None:
        self.id = next(_ids)
        if reports:
            params = {**params, "progressToken": self.id}
        self.line = wire.encode(id=self.id, method=method, params=params)
        self.deliver = deliver
        self.questions: dict[object, Question] = {}
        self.is_nested = answering.get()
        self.is_cancelled = False
        self.has_moved = False

    def finish(self, reply: Reply) -> None:
        for question in self.questions.values():
            question.is_withdrawn = True
        self.deliver(reply)
