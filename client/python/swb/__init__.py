"""The Python client of Switchboard. The daemon holds the MCP sessions and runs the agent.

`AsyncClient` is imported on first use, so that a script does not wait for asyncio to load.
"""

from typing import TYPE_CHECKING

from .client import Client, Stream
from .errors import (
    BusyError,
    CancelledError,
    ConfigError,
    IncompleteAnswerError,
    InternalError,
    InvalidArgumentsError,
    InvalidParamsError,
    InvalidRequestError,
    LimitError,
    ModelError,
    NeedsLoginError,
    NotPermittedError,
    OutcomeUnknownError,
    ParseError,
    ServerError,
    StorageError,
    SwbError,
    UnknownMethodError,
    UnknownNameError,
    UnreachableError,
)
from .functions import Tool
from .results import Answer, Resource, ToolResult

if TYPE_CHECKING:
    from .async_client import AsyncClient, AsyncStream
else:

    def __getattr__(name: str) -> object:
        if name not in ("AsyncClient", "AsyncStream"):
            raise AttributeError(f"module 'swb' has no attribute {name!r}")
        from . import async_client

        return getattr(async_client, name)


__all__ = [
    "Answer",
    "AsyncClient",
    "AsyncStream",
    "BusyError",
    "CancelledError",
    "Client",
    "ConfigError",
    "IncompleteAnswerError",
    "InternalError",
    "InvalidArgumentsError",
    "InvalidParamsError",
    "InvalidRequestError",
    "LimitError",
    "ModelError",
    "NeedsLoginError",
    "NotPermittedError",
    "OutcomeUnknownError",
    "ParseError",
    "Resource",
    "ServerError",
    "StorageError",
    "Stream",
    "SwbError",
    "Tool",
    "ToolResult",
    "UnknownMethodError",
    "UnknownNameError",
    "UnreachableError",
]
