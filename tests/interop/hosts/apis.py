"""The four model APIs that the hosts speak: what a request offers and holds, and how to reply.

Each `reply` yields the events of one streamed turn, which either calls a tool or ends the chat.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]
FAREWELL = "Finished."


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: Json


class Api(Protocol):
    route: str

    def tools(self, request: Json) -> dict[str, Json]:
        """The definition of each tool on offer, by name."""

    def results(self, request: Json) -> list[Any]:
        """The result of each call so far, oldest first."""

    def reply(self, call: ToolCall | None, turn: int) -> Iterator[Json]: ...


class Messages:
    route = "/v1/messages"

    def tools(self, request: Json) -> dict[str, Json]:
        return {tool["name"]: tool for tool in request.get("tools", [])}

    def results(self, request: Json) -> list[Any]:
        contents = [m["content"] for m in request["messages"] if isinstance(m["content"], list)]
        return [b["content"] for blocks in contents for b in blocks if b["type"] == "tool_result"]

    def reply(self, call: ToolCall | None, turn: int) -> Iterator[Json]:
        usage = {"input_tokens": 10, "output_tokens": 10}
        head = {"id": f"msg_{turn}", "role": "assistant", "model": "scripted", "content": []}
        yield {"type": "message_start", "message": head | {"type": "message", "usage": usage}}
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": FAREWELL}
        if call:
            block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        reason = "tool_use" if call else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    """Codex puts each server's tools in a namespace, which becomes `NAMESPACE.TOOL` here."""

    route = "/v1/responses"

    def tools(self, request: Json) -> dict[str, Json]:
        # Tools of servers that were slow to start arrive as items of the conversation.
        late = [tool for item in request["input"] for tool in item.get("tools", [])]
        found = {}
        for tool in request.get("tools", []) + late:
            if tool["type"] != "namespace":
                found[tool.get("name", tool["type"])] = tool
                continue
            for member in tool["tools"]:
                about = {"namespace": tool.get("description")}
                found[f"{tool['name']}.{member['name']}"] = member | about
        return found

    def results(self, request: Json) -> list[Any]:
        return [i["output"] for i in request["input"] if i.get("type") == "function_call_output"]

    def reply(self, call: ToolCall | None, turn: int) -> Iterator[Json]:
        text = {"type": "output_text", "text": FAREWELL}
        item: Json = {"type": "message", "role": "assistant", "content": [text]}
        if call:
            item = {"type": "function_call", "call_id": call.id, "name": call.name}
            item["arguments"] = json.dumps(call.arguments)
            if "." in call.name:
                item["namespace"], item["name"] = call.name.split(".")
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": f"resp_{turn}"}}


class ChatCompletions:
    route = "/v1/chat/completions"

    def tools(self, request: Json) -> dict[str, Json]:
        return {tool["function"]["name"]: tool for tool in request.get("tools", [])}

    def results(self, request: Json) -> list[Any]:
        return [message["content"] for message in request["messages"] if message["role"] == "tool"]

    def reply(self, call: ToolCall | None, turn: int) -> Iterator[Json]:
        delta: Json = {"content": FAREWELL}
        if call:
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            item = {"index": 0, "id": call.id, "type": "function", "function": function}
            delta = {"tool_calls": [item]}
        reason = "tool_calls" if call else "stop"
        choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}
        yield {"id": f"chat_{turn}", "choices": [choice]}


class GenerateContent:
    route = ":streamGenerateContent"

    def tools(self, request: Json) -> dict[str, Json]:
        groups = [group.get("functionDeclarations", []) for group in request.get("tools", [])]
        return {tool["name"]: tool for group in groups for tool in group}

    def results(self, request: Json) -> list[Any]:
        parts = [part for content in request["contents"] for part in content["parts"]]
        return [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]

    def reply(self, call: ToolCall | None, turn: int) -> Iterator[Json]:
        part: Json = {"text": FAREWELL}
        if call:
            part = {"functionCall": {"name": call.name, "args": call.arguments}}
        content = {"role": "model", "parts": [part]}
        yield {"candidates": [{"content": content, "finishReason": "STOP"}]}
