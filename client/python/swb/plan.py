"""A request as plain data, which `Client` and `AsyncClient` each carry out in their own way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .exchange import Question, Reply

Result = TypeVar("Result", covariant=True)


class Callback:
    """A function of the program's that answers one question."""

    def __init__(self, question: Question, run: Callable[[], Any], is_async: bool = False) -> None:
        self.question, self.run, self.is_async = question, run, is_async

    def returned(self, value: Any) -> None:
        self.question.answer(value)

    def report(self, error: Exception) -> bool:
        """Returns whether the error went to the daemon. If not, it is for the program to catch."""
        return False


class Plan(Generic[Result]):
    """Params that are None are left out."""

    def __init__(
        self, method: str, read: Callable[[Any], Result] = lambda raw: raw, /, **params: Any
    ) -> None:
        self.method = method
        self.params = {key: value for key, value in params.items() if value is not None}
        self._read = read

    def result(self, reply: Reply) -> Result:
        if reply.error:
            raise reply.error
        return self._read(reply.result)

    def needs_event_loop(self) -> bool:
        return False

    def callback(self, question: Question) -> Callback | None:
        """Returns the function that answers the question, or else answers it here."""
        question.refuse(f"this client does not answer {question.method}")
        return None
