"""An instant model on the Chat Completions API, which does what the last question spells out.

It searches a request's bytes and parses none, so that a long chat is not slow on its account.
"""

import json
import re
import socketserver
import threading
from typing import Any

from rig import LOOPBACK, Rig, expect

ANSWER = "Done."
PLAN = re.compile(rb"Turn (\d+): (\d+) rounds of (\d+) calls to (\w+)(?:, the last to (\w+))?")


def question(turn: int, rounds: int, width: int = 1, tool: str = "ev_echo") -> str:
    return f"Turn {turn}: {rounds} rounds of {width} calls to {tool}"


class Model(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, rig: Rig, together: int = 1) -> None:
        """Answers only when `together` requests are open, which proves that turns overlap."""
        super().__init__((LOOPBACK, 0), Connection)
        self.barrier = threading.Barrier(together)
        self.last_request_bytes = 0
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()
        rig.enter_context(self)
        rig.callback(self.shutdown)

    def config(self, **settings: object) -> dict[str, object]:
        return {"instant": {"baseUrl": self.url, **settings}}


class Connection(socketserver.StreamRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def handle(self) -> None:
        length = 0
        for line in self.rfile:
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
            elif line == b"\r\n" and length == 0:
                # This asks for the list of models, and there is none.
                self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            elif line == b"\r\n":
                request = self.rfile.read(length)
                self.server.last_request_bytes = length
                self.server.barrier.wait()
                self.wfile.write(response(message(request), b'"stream":true' in request))
                length = 0


def message(request: bytes) -> dict[str, Any]:
    # A request with no tools is for a summary.
    if b'"tools":' not in request:
        return {"role": "assistant", "content": "Some echoes were asked for, and they came."}
    plan = PLAN.match(request, request.rindex(b"Turn "))
    assert plan
    turn, rounds, width = map(int, plan.groups()[:3])
    results = request.count(b"Echo: t%dc" % turn, plan.end())
    expect(results, request.count(b'"tool_call_id"', plan.end()))
    if results == rounds * width:
        return {"role": "assistant", "content": ANSWER}
    is_last_round = results == (rounds - 1) * width
    tool = plan[5] if is_last_round and plan[5] else plan[4]
    calls = []
    for index in range(width):
        name = f"t{turn}c{results + index}"
        function = {"name": tool.decode(), "arguments": json.dumps({"message": name})}
        calls.append({"index": index, "id": name, "type": "function", "function": function})
    return {"role": "assistant", "content": None, "tool_calls": calls}


def response(reply: dict[str, Any], stream: bool) -> bytes:
    reason = "tool_calls" if "tool_calls" in reply else "stop"
    choice = {"index": 0, "delta" if stream else "message": reply, "finish_reason": reason}
    body = json.dumps({"id": "reply", "model": "instant", "created": 0, "choices": [choice]})
    kind = "application/json"
    if stream:
        kind, body = "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n"
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()
