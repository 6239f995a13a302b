"""A scripted model on loopback. It makes a list of calls, and keeps what the host sent it.

It makes no call until every tool of its script is on offer, so a slow start changes no outcome.
"""

import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from apis import Api, Json, ToolCall

# Seconds after which a tool that is still not on offer counts as missing.
GIVE_UP = 60


@dataclass
class Step:
    server: str
    tool: str
    arguments: Json = field(default_factory=dict)

    def name_in(self, offer: dict[str, Json]) -> str | None:
        """Each host has its own way to join the names of a server and a tool."""
        pattern = re.compile(rf"(^|[_.]){self.server}[_.]+{self.tool}$")
        return next(filter(pattern.search, offer), None)


@dataclass
class Chat:
    """One run of a host. `offer` and `request` are those of its latest turn."""

    steps: list[Step]
    results: list[str] = field(default_factory=list)
    offer: dict[str, Json] = field(default_factory=dict)
    request: Json = field(default_factory=dict)
    turns: int = 0
    awaits_result: bool = False
    deadline: float | None = None

    def missing(self) -> list[str]:
        return [f"{s.server}.{s.tool}" for s in self.steps if not s.name_in(self.offer)]

    def take_turn(self, api: Api, request: Json, idle_tool: str | None) -> ToolCall | None:
        offer = api.tools(request)
        if not offer:  # A side request, such as for the chat's title.
            return None
        self.offer = offer
        self.request = request
        self.turns += 1
        self.deadline = self.deadline or time.monotonic() + GIVE_UP
        call_id = f"call_{self.turns}"
        if self.awaits_result:
            self.results.append("\n".join(strings(api.results(request)[-1])))
            self.awaits_result = False
        if self.missing():
            if not idle_tool or time.monotonic() > self.deadline:
                return None
            time.sleep(0.3)
            return ToolCall(call_id, idle_tool, {})
        if len(self.results) == len(self.steps):
            return None
        step = self.steps[len(self.results)]
        self.awaits_result = True
        return ToolCall(call_id, str(step.name_in(offer)), step.arguments)


class Model(ThreadingHTTPServer):
    """Also serves `/page/TITLE`, which gives a browser somewhere to go."""

    def __init__(self, api: Api, idle_tool: str | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.idle_tool = idle_tool
        self.chat = Chat([])
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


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
        call = model.chat.take_turn(model.api, json.loads(body), model.idle_tool)
        stream = ""
        for event in model.api.reply(call, model.chat.turns):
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
