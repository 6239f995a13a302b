"""Carries many requests to the daemon at once, and connects again after the daemon has gone.

A request that may have reached a daemon is never sent again.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from . import errors, wire
from .bridge import NOTHING_OWED, Bridge
from .exchange import Exchange, Question, Reply, Report, Withdrawal
from .settings import Settings

MAY_HAVE_RUN = "The request may have run, so check before you repeat it. See: swb logs"


class Connection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_closed = False
        self._reset()

    def submit(self, exchange: Exchange) -> None:
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the client is closed")
            if self._bridge is None:
                self._connect()
            if exchange.is_nested:
                self._held.appendleft(exchange)
            else:
                self._held.append(exchange)
            self._send_held()

    def cancel(self, exchange: Exchange) -> None:
        """Does nothing to a request that has had its reply."""
        with self._lock:
            exchange.is_cancelled = True
            if self._bridge and exchange.id in self._open:
                self._bridge.send(wire.encode(method="$/cancelRequest", params={"id": exchange.id}))

    def close(self) -> None:
        """The daemon then cancels what the connection had running, and stops its servers."""
        if self._pid == os.getpid():
            with self._lock:
                self._is_closed = True
                if self._bridge:
                    self._bridge.kill()

    def _reset(self) -> None:
        """Also runs in a forked child, which has none of its parent's threads."""
        self._pid = os.getpid()
        # The garbage collector may cancel a dropped stream on a thread that holds the lock.
        self._lock = threading.RLock()
        self._bridge: Bridge | None = None
        self._limit = 0
        self._held: deque[Exchange] = deque()
        self._open: dict[int, Exchange] = {}

    def _connect(self) -> None:
        self._bridge = Bridge(self._settings.binary, self._settings.cwd, self._settings.env)
        reader = partial(self._read, self._bridge)
        threading.Thread(target=reader, name="swb-reader", daemon=True).start()

    def _send_held(self) -> None:
        """Stays within the daemon's limit, where `swb rpc` would stop reading even our answers.

        A quarter of the limit is kept for the requests of tool functions, whose turns wait on them.
        """
        while self._bridge and self._held:
            reserved = 0 if self._held[0].is_nested else self._limit // 4
            if len(self._open) >= self._limit - reserved:
                return
            exchange = self._held.popleft()
            if not exchange.is_cancelled:
                self._open[exchange.id] = exchange
                self._bridge.send(exchange.line)

    def _read(self, bridge: Bridge) -> None:
        messages, failure = bridge.messages(), None
        try:
            limit = self._settings.introduce(partial(_request_alone, bridge, messages))
            with self._lock:
                self._limit = limit
                self._send_held()
            for message in messages:
                with self._lock:
                    self._route(bridge, message)
        except EOFError:
            pass
        except errors.SwbError as error:
            failure = error
        except Exception as error:
            failure = errors.InternalError(f"the connection failed: {error!r}")
        status, last_words = bridge.finish()
        with self._lock:
            self._settle(status, failure, last_words or f"swb rpc exited with status {status}")

    def _route(self, bridge: Bridge, message: dict[str, Any]) -> None:
        match message:
            case {"method": "$/progress", "params": {"token": token, "value": progress}}:
                if exchange := self._open.get(token):
                    exchange.deliver(Report(progress))
            case {"method": "$/cancelRequest", "params": {"id": withdrawn}}:
                for exchange in self._open.values():
                    if question := exchange.questions.pop(withdrawn, None):
                        question.is_withdrawn = True
                        exchange.deliver(Withdrawal(question))
            case {"method": _, "id": _}:
                question = Question(message, bridge.send)
                if exchange := self._open.get(question.params.get("request")):
                    exchange.questions[question.id] = question
                    exchange.deliver(question)
                else:
                    question.refuse("the request that caused this question has ended")
            case {"id": None, "error": error}:
                # The daemon could not read some request, and there is no telling which.
                raise errors.from_wire(error)
            case {"id": answered}:
                self._open.pop(answered).finish(_reply(message))
                self._send_held()

    def _settle(self, status: int, failure: errors.SwbError | None, last_words: str) -> None:
        """Gives each request of a connection that has ended its error, or a new connection."""
        sent, unsent = list(self._open.values()), list(self._held)
        if status == NOTHING_OWED:
            sent, unsent = [], sent + unsent
        was_ready = self._limit > 0
        self._bridge, self._limit, self._open, self._held = None, 0, {}, deque()
        if self._is_closed:
            reason = "the client was closed"
        else:
            reason = failure.message if failure else last_words.partition("\n")[0]

        for exchange in sent:
            exchange.finish(Reply(error=errors.OutcomeUnknownError(reason, MAY_HAVE_RUN)))
        for exchange in unsent:
            if self._is_closed:
                exchange.finish(Reply(error=errors.CancelledError(reason)))
            elif was_ready and not exchange.has_moved:
                self._move_to_next_connection(exchange)
            else:
                exchange.finish(Reply(error=failure or errors.UnreachableError(last_words)))

    def _move_to_next_connection(self, exchange: Exchange) -> None:
        exchange.has_moved = True
        try:
            if not exchange.is_cancelled:
                self.submit(exchange)
        except errors.UnreachableError as error:
            exchange.finish(Reply(error=error))


def _request_alone(
    bridge: Bridge, messages: Iterator[dict[str, Any]], method: str, params: dict[str, Any]
) -> Any:
    bridge.send(wire.encode(id=0, method=method, params=params))
    for message in messages:
        if "method" not in message:
            result, error = _reply(message)
            if error:
                raise error
            return result
    raise EOFError


def _reply(message: dict[str, Any]) -> Reply:
    if "error" in message:
        return Reply(error=errors.from_wire(message["error"]))
    return Reply(message["result"])
