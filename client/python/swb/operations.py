"""The methods that `Client` and `AsyncClient` share. Each is written once, and returns a plan."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from .binary import find_binary
from .connection import Connection
from .plan import Plan
from .results import Resource, ToolResult
from .settings import Entry, Settings
from .turn import decision

if TYPE_CHECKING:
    from . import types
    from .async_client import AsyncClient
    from .client import Client
    from .turn import Verdict

P = ParamSpec("P")
T = TypeVar("T")


class operation(Generic[P, T]):
    """Makes a method that returns its plan's result on `Client`, and awaits it on `AsyncClient`."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        @wraps(plan)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client._run(plan(client, *args, **kwargs))

        self._method: Any = method

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: object, owner: type) -> Any:
        return self._method.__get__(client, owner)


class Operations:
    def __init__(
        self,
        servers: Mapping[str, Entry] | None = None,
        *,
        session: str | None = None,
        profile: str | None = None,
        name: str = "python",
        cwd: str | os.PathLike[str] = ".",
        env: Mapping[str, str] | None = None,
        binary: str | os.PathLike[str] | None = None,
    ) -> None:
        """The first request connects, and starts the daemon if need be.

        Args:
            servers: Servers for this client alone, as in LangChain's dict of connections.
            session: The named session of every request that names none.
            profile: A key of `profiles` in the config, which limits the tools.
            name: What `swb history` and `swb usage` call this program.
            cwd: The folder that decides the workspace, and in which `servers` start.
            env: Variables to set beside the program's own, such as `SWB_HOME`.
            binary: The `swb` program.
        """
        variables = {**os.environ, **(env or {})}
        program = os.fspath(binary or find_binary(variables))
        if os.path.dirname(program):
            program = os.path.abspath(program)
        folder = os.path.abspath(cwd)
        settings = Settings(program, folder, variables, name, session, profile, servers)
        self._connection = Connection(settings)
        self._own_servers = None if servers is None else list(servers)
        weakref.finalize(self, self._connection.close)

    def close(self) -> None:
        """Cancels the open requests and stops the client's own servers. The daemon goes on."""
        self._connection.close()

    @operation
    def request(self, method: types.Method, /, **params: Any) -> Plan[Any]:
        """Sends any method of the protocol, with params under the protocol's own names."""
        return Plan(method, **params)

    @operation
    def tools(
        self, server: str | None = None, *, search: str | None = None, limit: int | None = None
    ) -> Plan[types.ToolList]:
        """Lists `tools`, beside the servers that are `pending` and those that have `problems`."""
        return Plan("tools/list", server=server, search=search, limit=limit)

    @operation
    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        session: str | None = None,
        timeout: float | None = None,
    ) -> Plan[ToolResult]:
        """Calls the tool `server.tool`, at most once. `timeout` is in seconds."""
        params = {"arguments": arguments, "session": session, "timeoutSeconds": timeout}
        return Plan("tools/call", ToolResult, name=name, **params)

    @operation
    def resources(self, server: str | None = None) -> Plan[types.ResourceList]:
        """Lists `resources` and `resourceTemplates`."""
        return Plan("resources/list", server=server)

    @operation
    def read(self, server: str, uri: str, *, session: str | None = None) -> Plan[Resource]:
        """Reads a resource."""
        return Plan("resources/read", Resource, server=server, uri=uri, session=session)

    @operation
    def prompts(self, server: str | None = None) -> Plan[types.PromptList]:
        """Lists `prompts`."""
        return Plan("prompts/list", server=server)

    @operation
    def prompt(
        self, name: str, arguments: Mapping[str, str] | None = None, *, session: str | None = None
    ) -> Plan[list[dict[str, Any]]]:
        """Renders the prompt `server.prompt`, and returns its MCP messages."""
        messages = itemgetter("messages")
        return Plan("prompts/get", messages, name=name, arguments=arguments, session=session)

    @operation
    def sessions(self) -> Plan[list[types.ServerStatus]]:
        """Lists the instances of servers that named sessions hold."""
        return Plan("sessions/list", itemgetter("sessions"))

    @operation
    def close_session(self, session: str, server: str | None = None) -> Plan[None]:
        """Stops a named session's instances, or its instance of one server."""
        return Plan("sessions/close", _nothing, session=session, server=server)

    @operation
    def chats(self) -> Plan[list[types.ChatInfo]]:
        """Lists the stored chats, the most recently used first."""
        return Plan("chats/list", itemgetter("chats"))

    @operation
    def chat(self, chat: str, *, last: int | None = None) -> Plan[types.Chat]:
        """Returns a stored chat with its messages, or with the `last` few."""
        return Plan("chats/get", chat=chat, last=last)

    @operation
    def wait(self, chat: str) -> Plan[types.TurnEnd]:
        """Waits for the chat's running or detached turn, and says how it ended."""
        return Plan("chats/attach", chat=chat)

    @operation
    def cancel_chat(self, chat: str) -> Plan[types.TurnEnd]:
        """Ends the chat's running turn, whoever started it."""
        return Plan("chats/cancel", chat=chat)

    @operation
    def delete_chat(self, chat: str) -> Plan[None]:
        """Deletes a stored chat."""
        return Plan("chats/delete", _nothing, chat=chat)

    @operation
    def approvals(self) -> Plan[list[types.WaitingApproval]]:
        """Lists the calls of detached turns that wait for approval."""
        return Plan("approvals/list", itemgetter("approvals"))

    @operation
    def answer_approval(self, id: str, verdict: Verdict) -> Plan[None]:
        """Allows or declines a call that waits. Only the first answer counts."""
        return Plan("approvals/answer", _nothing, id=id, decision=decision(verdict))

    @operation
    def usage(self, *, since: int | None = None) -> Plan[types.UsageReport]:
        """Totals the tokens and cost of every turn, or of those in the last `since` seconds."""
        return Plan("usage/get", sinceSeconds=since)


def _nothing(_: object) -> None:
    return None
