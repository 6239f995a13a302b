"""JSON-RPC messages as lines of bytes."""

import json
import os
from typing import Any

from .errors import LimitError

# `swb rpc` refuses a larger message without reading its id, so the refusal would reach nobody.
LARGEST_MESSAGE = 64 << 20


def encode(**message: Any) -> bytes:
    line = to_json({"jsonrpc": "2.0", **message}).encode() + b"\n"
    if len(line) > LARGEST_MESSAGE:
        raise LimitError(f"the message has {len(line):,} bytes, and the limit is 64 MiB")
    return line


def decode(line: bytes) -> Any:
    text = line.decode(errors="replace")
    try:
        return json.loads(text)
    except ValueError:
        # `int` refuses a text of more than 4,300 digits, and `Decimal` does not.
        from decimal import Decimal

        return json.loads(text, parse_int=lambda digits: int(Decimal(digits)))


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    """Gives the JSON form of the common types that `json` does not know."""
    import dataclasses
    from collections.abc import Mapping, Set
    from datetime import date, time
    from decimal import Decimal
    from enum import Enum
    from uuid import UUID

    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    match value:
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return dict(value)
        case Set():
            return list(value)
        case Enum():
            return value.value
        case date() | time():
            return value.isoformat()
        case Decimal() | UUID():
            return str(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON")
