"""JSON Schemas for Python types. Only a type that JSON does not have needs pydantic."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from .wire import to_json

Schema = dict[str, Any]

JSON_TYPES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    dict: "object",
}


class Shape(NamedTuple):
    """A schema, and the way from a JSON value that fits it to a value of the type."""

    schema: Schema
    convert: Callable[[Any], Any] = lambda value: value


def shape_of(annotation: Any) -> Shape:
    schema = _plain_schema(annotation)
    if schema is None:
        return _pydantic_shape(annotation)
    return Shape(schema, partial(_with_integers, [schema]))


def _with_integers(schemas: list[Schema], value: Any) -> Any:
    """To JSON Schema 3.0 is an integer, and some models write one so. To `range` it is not."""
    options = [option for schema in schemas for option in _options(schema)]
    if isinstance(value, float) and value.is_integer():
        kinds = {option.get("type") for option in options}
        return int(value) if "integer" in kinds and "number" not in kinds else value
    if isinstance(value, list) and (inner := _members(options, "items")):
        return [_with_integers(inner, item) for item in value]
    if isinstance(value, dict) and (inner := _members(options, "additionalProperties")):
        return {key: _with_integers(inner, member) for key, member in value.items()}
    return value


def _options(schema: Schema) -> list[Schema]:
    return [option for part in schema.get("anyOf", ()) for option in _options(part)] or [schema]


def _members(schemas: list[Schema], keyword: str) -> list[Schema]:
    return [schema[keyword] for schema in schemas if keyword in schema]


def _plain_schema(annotation: Any) -> Schema | None:
    """Returns None unless JSON's own values are already of the type."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any:
        return {}
    if origin is Annotated:
        inner = _plain_schema(arguments[0])
        if inner is None or not all(isinstance(note, str) for note in arguments[1:]):
            return None
        return {**inner, "description": " ".join(arguments[1:])}
    if origin is Literal:
        kinds = {JSON_TYPES.get(type(value)) for value in arguments}
        if None in kinds:
            return None
        return {"enum": list(arguments), **({"type": kinds.pop()} if len(kinds) == 1 else {})}
    if origin in JSON_TYPES and not arguments:
        return {"type": JSON_TYPES[origin]}

    parts = [_plain_schema(argument) for argument in arguments]
    if None in parts:
        return None
    if origin in (Union, UnionType):
        return {"anyOf": parts}
    if origin is list:
        return {"type": "array", "items": parts[0]}
    if origin is dict and arguments[0] is str:
        return {"type": "object", "additionalProperties": parts[1]}
    return None


@lru_cache(maxsize=256)
def _pydantic_shape(annotation: Any) -> Shape:
    try:
        from pydantic import TypeAdapter
    except ImportError as error:
        raise TypeError(
            f"the type {annotation!r} needs pydantic 2: pip install pydantic"
        ) from error
    adapter = TypeAdapter(annotation)
    # A strict model takes a date or a tuple from JSON text, but not from the parsed value.
    return Shape(adapter.json_schema(), lambda value: adapter.validate_json(to_json(value)))
