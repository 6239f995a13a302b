"""A model on loopback that makes the calls that a test hands it, and keeps what the host sent.

It holds each reply until the test has the next call, so a test can interleave several agents. It
makes no call until every tool that a chat needs is on offer, so a slow start changes no outcome.
"""

import itertools
import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import Any

from apis import Api, Json, ToolCall

# Seconds after which a tool that is still not on offer counts as missing.
GIVE_UP = 60
# Stands for the server of a tool that is the host's own.
BUILT_IN = ""
# No two turns have one number, since Switchboard tells agents' calls apart by their ids.
TURNS = itertools.count(1)


@dataclass
class Step:
    server: str
    tool: str
    arguments: Json = field(default_factory=dict)

    def name_in(self, offer: dict[str, Json]) -> str | None:
        """Each host has its own way to join the names of a server and a tool."""
        if self.server == BUILT_IN:
            return self.tool if self.tool in offer else None
        pattern = re.compile(rf"(^|[_.]){self.server}[_.-]+{self.tool}$")
        return next(filter(pattern.search, offer), None)


@dataclass
class Chat:
    """One agent's conversation. `offer` and `request` are those of its latest turn."""

    # The words by which the model tells this chat's requests from those of the others.
    prompt: str
    needs: list[Step]
    # The calls to make, and then None to end the chat.
    orders: SimpleQueue[Step | None] = field(default_factory=SimpleQueue)
    results: list[str] = field(default_factory=list)
    # For each result, the seconds from the reply that made the call to the request that held it.
    durations: list[float] = field(default_factory=list)
    offer: dict[str, Json] = field(default_factory=dict)
    request: Json = field(default_factory=dict)
    has_tools: bool = False
    called_at: float | None = None
    ended: bool = False
    deadline: float | None = None

    def missing(self) -> list[str]:
        return [f"{s.server}.{s.tool}" for s in self.needs if not s.name_in(self.offer)]

    def take_turn(
        self, api: Api, request: Json, idle_tool: str | None, turn: int
    ) -> ToolCall | None:
        offer = api.tools(request)
        if self.ended or not offer:  # A side request, such as for the chat's title, has no tools.
            return None
        self.offer = offer
        self.request = request
        self.deadline = self.deadline or time.monotonic() + GIVE_UP
        call_id = f"call_{turn}"
        if self.called_at is not None:
            self.durations.append(time.monotonic() - self.called_at)
            self.called_at = None
            self.results.append("\n".join(strings(api.results(request)[-1])))
        if self.missing():
            if not idle_tool or time.monotonic() > self.deadline:
                self.ended = True
                return None
            time.sleep(0.3)
            return ToolCall(call_id, idle_tool, {})
        self.has_tools = True
        step = self.orders.get()
        if step is None:
            self.ended = True
            return None
        self.called_at = time.monotonic()
        return ToolCall(call_id, str(step.name_in(offer)), step.arguments)


class Model(ThreadingHTTPServer):
    """Also serves `/page/TITLE`, which gives a browser somewhere to go."""

    # Nine agents may connect at once.
    request_queue_size = 64

    def __init__(self, api: Api, idle_tool: str | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.idle_tool = idle_tool
        self.chats: list[Chat] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, needs: list[Step]) -> Chat:
        self.chats.append(Chat(f"Use the tools, as agent number {len(self.chats)}.", needs))
        return self.chats[-1]

    def chat_of(self, body: str) -> Chat | None:
        """The first prompt counts, since a parent's request also holds those of its sub-agents."""
        number = re.search(r"as agent number (\d+)", body)
        return self.chats[int(number[1])] if number else None


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        if page := re.fullmatch(r"/page/([\w-]+)", self.path):
            self.respond("text/html", f"<title>{page[1]}</title><h1>{page[1]}</h1>")
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        model = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.split("?")[0].endswith(model.api.route):
            self.send_error(404)
            return
        chat = model.chat_of(body.decode())
        turn = next(TURNS)
        call = chat.take_turn(model.api, json.loads(body), model.idle_tool, turn) if chat else None
        stream = ""
        for event in model.api.reply(call, turn):
            if "type" in event:
                stream += f"event: {event['type']}\n"
            stream += f"data: {json.dumps(event)}\n\n"
        self.respond("text/event-stream", stream)

    def respond(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps a line for each request out of the suite's output."""


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings(member)
