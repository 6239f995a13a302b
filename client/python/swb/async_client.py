"""The client for asyncio. A function of the program's runs in a task that ends with its turn."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from .exchange import Exchange, News, Question, Reply, Report, Withdrawal, answering
from .operations import Operations
from .plan import Callback, Plan
from .results import Answer
from .turn import AskOptions, Turn

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from . import types

T = TypeVar("T")


class AsyncClient(Operations):
    """A connection to the daemon. Cancelling a task cancels its request."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    @overload
    async def ask(
        self, question: str = "", *, output: type[T], **options: Unpack[AskOptions]
    ) -> Answer[T]: ...
    @overload
    async def ask(
        self,
        question: str = "",
        *,
        output: Mapping[str, Any] | None = None,
        **options: Unpack[AskOptions],
    ) -> Answer[Any]: ...
    async def ask(
        self, question: str = "", *, output: Any = None, **options: Unpack[AskOptions]
    ) -> Answer[Any]:
        """Runs one turn of the agent. `output` is a type or a JSON Schema for the answer to fit."""
        return await self._run(Turn(question, output, options, self._own_servers))

    def stream(
        self, question: str = "", *, output: Any = None, **options: Unpack[AskOptions]
    ) -> AsyncStream[Answer[Any]]:
        """As `ask`, but a loop over the stream gets the turn's events as they happen."""
        return AsyncStream(self, Turn(question, output, options, self._own_servers))

    def follow(self, chat: str) -> AsyncStream[types.TurnEnd]:
        """Streams the chat's running or detached turn from its start. Leaving does not end it."""
        return AsyncStream(self, Plan("chats/attach", chat=chat))

    async def _run(self, plan: Plan[T]) -> T:
        stream = AsyncStream(self, plan, reports=False)
        async for _ in stream:
            pass
        return stream.result


class AsyncStream(Generic[T]):
    """A request that is sent when a loop over it begins, and cancelled if the loop is left."""

    result: T
    """Set once the loop has run to its end."""

    def __init__(self, client: AsyncClient, plan: Plan[T], reports: bool = True) -> None:
        self._client, self._plan, self._reports = client, plan, reports
        self._has_begun = False
        self._inbox: asyncio.Queue[News | Exception] = asyncio.Queue()

    async def __aiter__(self) -> AsyncIterator[types.Progress]:
        if self._has_begun:
            raise RuntimeError("a stream can be read only once")
        self._has_begun = True
        loop = asyncio.get_running_loop()

        def deliver(news: News) -> None:
            # The reply to a cancelled request may come after the loop has closed.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(self._inbox.put_nowait, news)

        exchange = Exchange(self._plan.method, self._plan.params, self._reports, deliver)
        tasks: dict[Question, asyncio.Task[None]] = {}
        try:
            self._client._connection.submit(exchange)
            while not isinstance(news := await self._inbox.get(), Reply):
                match news:
                    case Report(progress):
                        yield progress
                    case Question(is_withdrawn=False):
                        if callback := self._plan.callback(news):
                            tasks[news] = loop.create_task(self._answer(callback))
                    case Withdrawal(question) if question in tasks:
                        tasks[question].cancel()
                    case Exception():
                        raise news
        finally:
            self._client._connection.cancel(exchange)
            for task in tasks.values():
                task.cancel()
        self.result = self._plan.result(news)

    async def _answer(self, callback: Callback) -> None:
        answering.set(True)
        try:
            # A plain function may block, so it gets a thread.
            value = callback.run() if callback.is_async else await asyncio.to_thread(_run, callback)
            callback.returned(await value if inspect.isawaitable(value) else value)
        except asyncio.CancelledError:
            # The function may have cancelled itself, and then the turn still waits for an answer.
            callback.question.refuse("the function was cancelled")
            raise
        except Exception as error:
            if not callback.report(error):
                self._inbox.put_nowait(error)


def _run(callback: Callback) -> Any:
    try:
        return callback.run()
    except StopIteration as error:
        # A future cannot hold this one, which a bare `next` raises, and would never finish.
        raise RuntimeError("the function raised StopIteration") from error
