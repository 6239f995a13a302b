"""What a client was made with, and the requests that give each new connection those settings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .errors import ConfigError

Entry = Mapping[str, Any]


class Settings(NamedTuple):
    binary: str
    cwd: str
    env: Mapping[str, str]
    name: str
    session: str | None
    profile: str | None
    servers: Mapping[str, Entry] | None

    def introduce(self, request: Callable[[str, dict[str, Any]], Any]) -> int:
        """Returns how many requests the daemon lets the connection have open."""
        hello = {
            "clientInfo": {"name": self.name},
            "session": self.session,
            "capabilities": {"approvals": True},
        }
        limit: int = request("initialize", hello)["capabilities"]["requestsInFlight"]
        if self.profile is not None:
            request("profiles/use", {"profile": self.profile})
        if self.servers:
            entries = {name: self._located(entry) for name, entry in self.servers.items()}
            _report(request("servers/attach", {"servers": entries})["problems"])
        return limit

    def _located(self, entry: Entry) -> Entry:
        """Starts a local server in the program's folder, as LangChain does."""
        given = {key: value for key, value in entry.items() if value is not None}
        if "command" in given:
            given["cwd"] = os.path.normpath(os.path.join(self.cwd, given.get("cwd", "")))
        return given


def _report(problems: list[dict[str, Any]]) -> None:
    errors = [problem for problem in problems if problem["severity"] == "error"]
    if errors:
        raise ConfigError("\n".join(error["message"] for error in errors), errors[0].get("hint"))
    for problem in problems:
        warnings.warn(problem["message"], stacklevel=1)
