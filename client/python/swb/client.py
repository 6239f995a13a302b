"""The client for programs that block. A function of the program's runs on the thread that asked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from .exchange import Exchange, News, Question, Reply, Report, answering
from .operations import Operations
from .plan import Callback, Plan
from .results import Answer
from .turn import AskOptions, Turn

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from . import types

T = TypeVar("T")


class Client(Operations):
    """A connection to the daemon. Any number of threads may share it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def ask(
        self, question: str = "", *, output: type[T], **options: Unpack[AskOptions]
    ) -> Answer[T]: ...
    @overload
    def ask(
        self,
        question: str = "",
        *,
        output: Mapping[str, Any] | None = None,
        **options: Unpack[AskOptions],
    ) -> Answer[Any]: ...
    def ask(
        self, question: str = "", *, output: Any = None, **options: Unpack[AskOptions]
    ) -> Answer[Any]:
        """Runs one turn of the agent. `output` is a type or a JSON Schema for the answer to fit."""
        return self._run(Turn(question, output, options, self._own_servers))

    def stream(
        self, question: str = "", *, output: Any = None, **options: Unpack[AskOptions]
    ) -> Stream[Answer[Any]]:
        """As `ask`, but a loop over the stream gets the turn's events as they happen."""
        return Stream(self, Turn(question, output, options, self._own_servers))

    def follow(self, chat: str) -> Stream[types.TurnEnd]:
        """Streams the chat's running or detached turn from its start. Leaving does not end it."""
        return Stream(self, Plan("chats/attach", chat=chat))

    def _run(self, plan: Plan[T]) -> T:
        stream = Stream(self, plan, reports=False)
        for _ in stream:
            pass
        return stream.result


class Stream(Generic[T]):
    """A request that is sent when a loop over it begins, and cancelled if the loop is left."""

    result: T
    """Set once the loop has run to its end."""

    def __init__(self, client: Client, plan: Plan[T], reports: bool = True) -> None:
        if plan.needs_event_loop():
            raise TypeError("an async function needs AsyncClient")
        self._client, self._plan, self._reports = client, plan, reports
        self._has_begun = False

    def __iter__(self) -> Iterator[types.Progress]:
        if self._has_begun:
            raise RuntimeError("a stream can be read only once")
        self._has_begun = True
        inbox: SimpleQueue[News] = SimpleQueue()
        exchange = Exchange(self._plan.method, self._plan.params, self._reports, inbox.put)
        try:
            self._client._connection.submit(exchange)
            while not isinstance(news := inbox.get(), Reply):
                if isinstance(news, Report):
                    yield news.progress
                elif isinstance(news, Question) and not news.is_withdrawn:
                    if callback := self._plan.callback(news):
                        _answer(callback)
        finally:
            self._client._connection.cancel(exchange)
        self.result = self._plan.result(news)


def _answer(callback: Callback) -> None:
    token = answering.set(True)
    try:
        callback.returned(callback.run())
    except Exception as error:
        if not callback.report(error):
            raise
    finally:
        answering.reset(token)
