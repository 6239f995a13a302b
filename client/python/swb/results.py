"""The results that a program reads most, with attributes in place of keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from .types import AskResult

Output = TypeVar("Output", covariant=True)


class ToolResult:
    """What a tool returned. A tool that failed has `is_error`, and the reason in `text`."""

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw
        self.content: list[dict[str, Any]] = raw.get("content") or []
        self.structured: Any = raw.get("structuredContent")
        self.is_error = bool(raw.get("isError"))

    @property
    def text(self) -> str:
        return _joined_text(self.content)

    def __repr__(self) -> str:
        return f"ToolResult({self.raw!r})"


class Resource:
    """What a resource holds. A binary part of `contents` has a base64 `blob`, and no text."""

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw
        self.contents: list[dict[str, Any]] = raw.get("contents") or []

    @property
    def text(self) -> str:
        return _joined_text(self.contents)

    def __repr__(self) -> str:
        return f"Resource({self.raw!r})"


class Answer(Generic[Output]):
    """A turn's result. `problems` names what the turn lacked, such as a server that is broken."""

    def __init__(self, raw: AskResult, output: Output) -> None:
        self.raw = raw
        self.answer = raw["answer"]
        self.output = output
        self.chat = raw.get("chat")
        self.messages = raw["messages"]
        self.usage = raw.get("usage", {})
        self.finish_reason = raw["finishReason"]
        self.finish_detail = raw.get("finishDetail")
        self.problems = raw.get("problems", [])

    def __repr__(self) -> str:
        return f"Answer({self.answer!r}, finish_reason={self.finish_reason!r})"


def _joined_text(parts: list[dict[str, Any]]) -> str:
    return "\n".join(part["text"] for part in parts if "text" in part)
