"""Describes a Python function as a tool, from its signature and its docstring."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from .results import ToolResult
from .schemas import Schema, Shape, shape_of
from .wire import to_json


class Tool:
    """A function that the model may call. `ask` wraps a bare function in one of these.

    The daemon runs the calls of a `read_only` tool together, and those of any other one at a time.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        read_only: bool = False,
    ) -> None:
        # This takes longer to import than the rest of the client, so it waits until it is needed.
        import inspect

        inner: Any = function.func if isinstance(function, partial) else function
        self.function = function
        self.name: str = name or getattr(inner, "__name__", type(inner).__name__)
        summary, notes = _read_docstring(inspect.getdoc(inner) or "")
        routine = inner if inspect.isroutine(inner) else inner.__call__
        self.is_async = inspect.iscoroutinefunction(routine)
        defining = inspect.unwrap(inner.__init__ if inspect.isclass(inner) else routine)
        scope = getattr(defining, "__globals__", {})
        # The model must not see or replace what the program has bound, such as a user's id.
        bound = function.keywords if isinstance(function, partial) else {}

        self._shapes: dict[str, Shape] = {}
        self._defaults: dict[str, Callable[[], Any]] = {}
        required = []
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise TypeError(f"the tool {self.name} must take {key} by name")
            if key in bound or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            hint = Any if parameter.annotation is parameter.empty else parameter.annotation
            hint = _resolved(hint, scope, f"{key} of the tool {self.name}")
            default = parameter.default
            if _is_pydantic_field(default):
                for constraint in default.metadata:
                    hint = Annotated[hint, constraint]
                if default.description:
                    notes[key] = default.description
                if default.is_required():
                    required.append(key)
                else:
                    self._defaults[key] = partial(default.get_default, call_default_factory=True)
            elif default is parameter.empty:
                required.append(key)
            self._shapes[key] = shape_of(hint)
        self.definition = {
            "name": self.name,
            "description": description or summary or None,
            "inputSchema": _input_schema(self._shapes, required, notes),
            "readOnly": read_only,
        }

    def __call__(self, arguments: dict[str, Any]) -> Any:
        """Calls the function with the model's arguments, which the daemon has checked."""
        converted = {key: self._shapes[key].convert(value) for key, value in arguments.items()}
        defaults = {key: make() for key, make in self._defaults.items() if key not in arguments}
        return self.function(**converted, **defaults)


def as_tool_result(value: Any) -> dict[str, Any]:
    if isinstance(value, ToolResult):
        return value.raw
    text = value if isinstance(value, str) else to_json(value)
    # A file's name may hold bytes that are not UTF-8, and the function has run by now.
    return {"content": [{"type": "text", "text": text.encode(errors="replace").decode()}]}


def _resolved(annotation: Any, scope: dict[str, Any], owner: str) -> Any:
    """Takes one annotation alone, as the others may name types that only a type checker imports."""
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        return get_type_hints(holder, scope, include_extras=True)["it"]
    except NameError as error:
        raise TypeError(f"the type of {owner} must be known to its module: {error}") from error


def _is_pydantic_field(default: Any) -> bool:
    """In `eggs: int = Field(12, gt=0)`, Python's own default describes the real one."""
    fields = sys.modules.get("pydantic.fields")
    return fields is not None and isinstance(default, fields.FieldInfo)


def _input_schema(shapes: dict[str, Shape], required: list[str], notes: dict[str, str]) -> Schema:
    properties = {key: dict(shape.schema) for key, shape in shapes.items()}
    schema: Schema = {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
    for key, member in properties.items():
        # A model's references start from the root of the whole schema.
        if "$defs" in member:
            schema.setdefault("$defs", {}).update(member.pop("$defs"))
        if key in notes:
            member["description"] = notes[key]
    return schema


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """Parts the notes on parameters, under `Args:` or in `:param name:` lines, from the rest."""
    notes = {}
    if section := re.search(r"^(?:Args|Arguments|Parameters):\n((?: +.*\n?)+)", text, re.M):
        entries = re.findall(r"^( +)(\w+)(?: \(.*?\))?:(.*(?:\n\1 .*)*)", section[1], re.M)
        notes = {key: note for _, key, note in entries}
        text = text.replace(section[0], "")
    field = re.compile(r"^:param (?:[^:\n]* )?(\w+):(.*(?:\n +.*)*)\n?", re.M)
    notes.update(field.findall(text))
    return field.sub("", text).strip(), {key: " ".join(note.split()) for key, note in notes.items()}
