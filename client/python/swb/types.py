"""The protocol's messages as typed dicts. Written by generate.py, so do not edit it."""

# ruff: noqa: E501
# fmt: off

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict


class ApprovalList(TypedDict):
    approvals: list[WaitingApproval]
    """The oldest first."""


class ApprovalResult(TypedDict):
    decision: Decision


class _AskResult(TypedDict):
    answer: str
    messages: list[ChatMessage]
    """The messages of this turn."""
    finishReason: str
    """`stop` for a whole answer. Otherwise `length`, `refusal`, `empty`, `max_rounds`, `unparsed_call`, `repeated_failure`, `detached`, or the provider's own word. The turn in an error has `error`, `timeout` or `invalid_output`."""


class AskResult(_AskResult, total=False):
    output: Any
    """With an `outputSchema`, the value that fits it. `answer` is then its JSON text."""
    chat: str | None
    """For a detached turn, the chat that it goes on in."""
    usage: Usage
    """Left out if the provider counted nothing."""
    finishDetail: str | None
    """What the provider said of an answer that is not whole."""
    problems: list[Problem]
    """What the turn lacked, such as a server that did not start or a call that was refused."""


class Attached(TypedDict):
    problems: list[Problem]
    """Why some entries were left out."""


class AttachedFile(TypedDict):
    name: str
    """What the model is told that it is called."""
    data: str
    """Base64. The bytes decide whether it is text, an image or a PDF."""


class _CallParams(TypedDict):
    name: str


class CallParams(_CallParams, total=False):
    """Names a tool or a prompt, and its arguments."""
    server: str | None
    """Without it, `name` is `server.name`."""
    arguments: Any
    """An object, passed on as it is."""
    textArguments: list[tuple[str, str]]
    """Key and value pairs as a person typed them. The schema gives each value its type, and they override `arguments`. A key that is repeated builds an array."""
    fileArguments: list[int]
    """The positions in `textArguments` of the values that are a file's content. Such a value stays text wherever the schema takes a string."""
    noCheck: bool
    """Sends a tool's arguments without checking them against its schema."""
    timeoutSeconds: float | None
    """The longest that a tool's call may take in all, in place of the entry's `callTimeout`."""
    trace: bool
    """Reports the messages to and from the server as progress of the kind `wire`."""
    session: str | None
    """Uses a private instance of the server that lives until `sessions/close`."""


class _CallRecord(TypedDict):
    id: int
    startedAt: str
    """RFC 3339, in UTC."""
    durationMs: float
    client: str
    clientId: int
    """Tells apart the clients of one name, within one run of the daemon."""
    server: str
    tool: str
    outcome: str
    """`ok`, `tool_error`, or the `kind` of the error."""


class CallRecord(_CallRecord, total=False):
    agent: str | None
    """The host's sub-agent or thread that made the call."""
    workspace: str | None
    arguments: str | None
    """The start of the arguments' JSON text, if `history.arguments` was on."""


class _Catalog(TypedDict):
    servers: list[str]
    """Every configured server, whether or not it has run."""
    items: list[Any]


class Catalog(_Catalog, total=False):
    profiles: list[str]
    disabled: list[DisabledTool]
    """The tools that are left out of `items` by a rule."""


class _Chat(TypedDict):
    chat: ChatInfo
    messages: list[ChatMessage]
    """The full record, whatever was capped or compacted for the model."""


class Chat(_Chat, total=False):
    system: str | None
    summary: str | None
    """What the model is given in place of the older messages, once the chat has been compacted."""


class _ChatInfo(TypedDict):
    name: str
    title: str
    """The start of its first question."""
    model: str
    """The model that its next turn uses, unless that names another."""
    createdAt: str
    """RFC 3339, in UTC."""
    updatedAt: str
    messageCount: int
    running: bool
    """Whether a turn is running, which `chats/attach` can follow."""


class ChatInfo(_ChatInfo, total=False):
    folder: str | None
    """Where its first turn was asked, if that is known."""


class ChatList(TypedDict):
    chats: list[ChatInfo]
    """The most recently used first."""


class ChatMessage(TypedDict, total=False):
    role: Role
    content: str
    thinking: str | None
    images: list[Image]
    documents: list[Image]
    """PDFs, in the form of images."""
    toolCalls: list[ToolCall]
    toolCallId: str | None
    """On a tool's message, the call that it answers."""
    name: str | None
    """On a tool's message, the tool as the model knows it."""
    isError: bool
    finishReason: str | None
    """On the assistant's message: as in the turn's result, or `tool_calls`."""
    finishDetail: str | None
    """What the provider said of a reply that is not whole."""
    usage: Usage | None
    model: str | None
    """On the assistant's message, the model that wrote it."""


class ChatParams(TypedDict):
    chat: str


class _Checked(TypedDict):
    servers: list[ServerCheck]
    """In the config's order."""


class Checked(_Checked, total=False):
    problems: list[Problem]
    """Rules of the config that match no tool, if all servers were checked."""


class ClientCapabilities(TypedDict, total=False):
    approvals: bool
    """The client answers `approval/request`."""
    elicitation: bool
    """The client answers `input/request` for `elicitation/create`."""
    sampling: bool
    """The client answers `input/request` for `sampling/createMessage`."""
    roots: bool
    """The client answers `input/request` for `roots/list`. Otherwise its workspace is its root."""


class _ClientInfo(TypedDict):
    id: int
    name: str
    uptimeSeconds: int


class ClientInfo(_ClientInfo, total=False):
    workspace: str | None


class _ClientTool(TypedDict):
    name: str
    """Up to 64 ASCII letters, digits, `_` and `-`. The model sees it as it is."""


class ClientTool(_ClientTool, total=False):
    description: str | None
    inputSchema: Any
    """The JSON Schema of its arguments, which are checked before the client is asked."""
    readOnly: bool
    """Whether its calls may run together, and a failed turn may safely be repeated."""


class ConfigDescription(TypedDict):
    file: str
    """It may not exist yet."""
    schema: Any


class Counts(TypedDict, total=False):
    """How much of each kind a server offers this client. A list that failed has no count."""
    tools: int | None
    resources: int | None
    resourceTemplates: int | None
    prompts: int | None


class DaemonCapabilities(TypedDict, total=False):
    methods: list[str]
    requestsInFlight: int
    """How many requests a connection may have running. One more is refused."""


class _DaemonInfo(TypedDict):
    pid: int
    version: str
    uptimeSeconds: int
    clients: int
    socket: str
    config: str


class DaemonInfo(_DaemonInfo, total=False):
    memoryBytes: int | None
    http: HttpInfo | None
    """The MCP gateway's HTTP listener, if it is on."""


class DefinitionChange(TypedDict, total=False):
    tool: str | None
    """Absent for the server's instructions."""
    before: Any
    after: Any


class DisabledTool(TypedDict):
    server: str
    name: str
    reason: str
    """The rule, and the file that has it."""


class Edited(TypedDict):
    file: str
    problems: list[Problem]
    """What is wrong with the entry that was written, if anything."""


class _ErrorData(TypedDict):
    kind: ErrorKind


class ErrorData(_ErrorData, total=False):
    hint: str
    """The next step."""
    needsFolderTrust: bool
    """Set if `config/trust` with `approveFolder` is all that is lacking."""
    upstream: Any
    """For `server_error`, the server's error as it was sent."""
    turn: AskResult


class ConfigReloadedEvent(TypedDict):
    kind: Literal["configReloaded"]
    report: ReloadReport


class ServerStateEvent(TypedDict):
    kind: Literal["serverState"]
    server: str
    state: ServerState


class ListChangedEvent(TypedDict):
    """`list` is `tools`, `resources` or `prompts`."""
    kind: Literal["listChanged"]
    server: str
    list: str


class ResourceUpdatedEvent(TypedDict):
    kind: Literal["resourceUpdated"]
    server: str
    uri: str


class LogEvent(TypedDict):
    """A server's log message that belongs to no one call."""
    kind: Literal["log"]
    server: str
    level: str
    message: str


class ApprovalsChangedEvent(TypedDict):
    """A detached turn's call has begun to wait, or waits no longer. Read `approvals/list`."""
    kind: Literal["approvalsChanged"]


class ChatsChangedEvent(TypedDict):
    """A stored chat's turn has begun or ended, or a chat was deleted. Read `chats/list`."""
    kind: Literal["chatsChanged"]


class HistoryChangedEvent(TypedDict):
    """Calls have ended since the last such event. Sent after `history/subscribe`."""
    kind: Literal["historyChanged"]


class StoppingEvent(TypedDict):
    """The daemon was told to stop, so the end of the connection that follows is no crash."""
    kind: Literal["stopping"]


class MissedEvent(TypedDict):
    """Events came too fast and some were dropped, so read again whatever you keep."""
    kind: Literal["missed"]


class UnknownEvent(TypedDict):
    """A kind that a later release added."""
    kind: Literal["unknown"]


class _FileChange(TypedDict):
    file: str
    diff: list[str]
    """The entries that go and come, as lines that start with `-` or `+`. Values that may be secret are hidden."""


class FileChange(_FileChange, total=False):
    backup: str | None
    """Where the earlier content is kept, if the file existed."""


class _Found(TypedDict):
    servers: list[FoundServer]
    """The best match first."""


class Found(_Found, total=False):
    cut: bool
    """Whether a word is in more names than were read, so that some matches may be missing."""


class FoundServer(TypedDict):
    id: str
    version: str
    description: str
    deprecated: bool


class History(TypedDict):
    calls: list[CallRecord]
    """In the order in which they ended."""


class _HttpInfo(TypedDict):
    url: str


class HttpInfo(_HttpInfo, total=False):
    tokenFile: str | None
    """Where the generated token is, if the config gives none."""


class Image(TypedDict):
    mimeType: str
    data: str
    """Base64."""


class _Implementation(TypedDict):
    name: str


class Implementation(_Implementation, total=False):
    version: str | None


class ImportResult(TypedDict):
    file: str
    servers: list[Imported]
    problems: list[Problem]


class _Imported(TypedDict):
    name: str
    source: str


class Imported(_Imported, total=False):
    project: str | None
    """The one project that it is kept for."""
    skipped: str | None
    """Why it was not copied."""


class InitializeResult(TypedDict):
    protocolVersion: int
    serverInfo: Implementation
    capabilities: DaemonCapabilities


class _InstallResult(TypedDict):
    editor: str
    """If none was named, those that it bears on, joined by commas."""
    changes: list[FileChange]
    """Empty if there is nothing to do."""
    servers: list[MovedServer]
    hash: str
    """Stands for these changes to the files as they are now."""
    written: bool
    problems: list[Problem]


class InstallResult(_InstallResult, total=False):
    notes: list[str]
    """What else the user may want to do."""


class _ListedServer(TypedDict):
    name: str
    state: ServerState
    scope: str
    """`user`, `workspace`, `host`, `client`, `call` or `session`."""
    clients: int
    """Connected clients that have used the instance."""
    inFlight: int
    calls: int
    restarts: int


class ListedServer(_ListedServer, total=False):
    transport: str | None
    """`stdio`, `http` or `sse`."""
    owner: str | None
    """The workspace, host, client or session that the instance belongs to."""
    agent: str | None
    """The sub-agent or thread of that host, if the instance is one's own."""
    source: str | None
    """The file that declares the server."""
    protocol: str | None
    """The MCP revision in use."""
    pid: int | None
    uptimeSeconds: int | None
    memoryBytes: int | None
    """Resident memory of the server and its children."""
    lastError: str | None
    sandboxed: bool
    """Whether it runs confined."""
    hostEntry: str | None
    """The entry of `hostFiles` that gives the client this server already."""
    projectFile: str | None
    """The project's file that declares it, which a team may share."""


class _LoggedIn(TypedDict):
    scopes: list[str]


class LoggedIn(_LoggedIn, total=False):
    tokenFile: str | None
    """Where the tokens are, if they are not in the keyring."""


class LoggedOut(TypedDict):
    wasLoggedIn: bool


class LoginStarted(TypedDict, total=False):
    url: str | None
    """The http or https page for the user to open. Without one the login is done already, because the server uses client credentials."""


class _Logs(TypedDict):
    file: str
    lines: list[str]


class Logs(_Logs, total=False):
    withheld: int
    """How many lines were left out because they are another account's or project's."""


class ModelList(TypedDict):
    models: list[ModelStatus]


class _ModelStatus(TypedDict):
    name: str
    default: bool
    """Whether it is used when none is named."""


class ModelStatus(_ModelStatus, total=False):
    api: str | None
    """`chat`, `responses` or `messages`. Like the next two, it is absent if the entry is broken."""
    baseUrl: str | None
    """Without its credentials and query."""
    model: str | None
    """The provider's name for it."""
    problem: Problem | None


class MovedKeys(TypedDict):
    keys: list[PlainKey]


class _MovedServer(TypedDict):
    name: str
    """Its name in the editor."""


class MovedServer(_MovedServer, total=False):
    editor: str
    project: str | None
    """The one project that the editor has it for."""
    stays: str | None
    """Why it stays where it is."""
    runs: str | None
    """Who shares an instance of it, if it goes into Switchboard."""


class _PlainKey(TypedDict):
    path: list[str]
    """The keys that lead to it in the file."""
    secret: str
    """The name of the secret that takes its place."""


class PlainKey(_PlainKey, total=False):
    """A key that stands in the config as plain text."""
    server: str | None
    """The server whose entry has it, unless a model's does."""


class _Problem(TypedDict):
    severity: Severity
    message: str
    """Names the file, line and column where they are known."""


class Problem(_Problem, total=False):
    """Something that is wrong without stopping the request that reports it."""
    server: str | None
    hint: str | None
    """The next step."""


class StartingProgress(TypedDict):
    """The request is waiting for a server to start."""
    kind: Literal["starting"]
    server: str


class _ReportProgress(TypedDict):
    kind: Literal["report"]
    server: str
    progress: float


class ReportProgress(_ReportProgress, total=False):
    """A server's own progress report. A slow reader may miss some."""
    total: float | None
    message: str | None


class LogProgress(TypedDict):
    """A server's log message."""
    kind: Literal["log"]
    server: str
    level: str
    message: str


class LineProgress(TypedDict):
    """A line of the log that is being followed."""
    kind: Literal["line"]
    text: str


class WireProgress(TypedDict):
    """A message to or from the server of a traced call, with its secrets blanked."""
    kind: Literal["wire"]
    sent: bool
    text: str


class ResetProgress(TypedDict):
    """The server has restarted, so what it remembered from earlier calls is gone."""
    kind: Literal["reset"]
    server: str
    reason: str


class WarningProgress(TypedDict):
    kind: Literal["warning"]
    problem: Problem


class TextProgress(TypedDict):
    """The next piece of the model's answer."""
    kind: Literal["text"]
    delta: str


class ThinkingProgress(TypedDict):
    """The next piece of the model's reasoning."""
    kind: Literal["thinking"]
    delta: str


class _WaitingProgress(TypedDict):
    kind: Literal["waiting"]
    callId: str
    server: str
    tool: str


class WaitingProgress(_WaitingProgress, total=False):
    """The model's call waits for the user's approval."""
    approval: str | None
    """In a detached turn, its id in `approvals/list`."""


class CallProgress(TypedDict):
    """The model's call has been approved, and is being made."""
    kind: Literal["call"]
    callId: str
    server: str
    tool: str
    readOnly: bool


class RetryingProgress(TypedDict):
    """The model's API failed, and is tried again after a wait."""
    kind: Literal["retrying"]
    reason: str
    seconds: float


class CompactingProgress(TypedDict):
    """The older messages are being summarised, to fit the model's context."""
    kind: Literal["compacting"]


class MessageProgress(TypedDict):
    """A finished message of the turn. In a stored chat it is on disk by now."""
    kind: Literal["message"]
    message: ChatMessage


class UnknownProgress(TypedDict):
    """A kind that a later release added."""
    kind: Literal["unknown"]


class PromptList(TypedDict):
    prompts: list[Any]
    pending: list[str]
    problems: list[Problem]


class _Proposal(TypedDict):
    server: FoundServer
    shown: Any
    """The entry with its secrets blanked."""
    missing: list[RegistryInput]
    """The inputs that have no value."""


class Proposal(_Proposal, total=False):
    entry: Any
    """For `config/add`. It is absent while a required input is missing."""


class RegistryInput(TypedDict):
    name: str
    description: str
    required: bool
    secret: bool
    choices: list[str]


class ReloadReport(TypedDict):
    """Server names, by what the reload did to them."""
    added: list[str]
    changed: list[str]
    removed: list[str]
    kept: list[str]
    problems: list[Problem]


class ResourceList(TypedDict):
    resources: list[Any]
    resourceTemplates: list[Any]
    pending: list[str]
    problems: list[Problem]


class Review(TypedDict):
    server: str
    hash: str
    changes: list[DefinitionChange]


class Reviews(TypedDict):
    servers: list[Review]
    """The servers that differ from what was accepted."""


class _RunningCall(TypedDict):
    client: str
    clientId: int
    server: str
    tool: str
    durationMs: float


class RunningCall(_RunningCall, total=False):
    agent: str | None
    """The host's sub-agent or thread that made the call."""


class _SecretInfo(TypedDict):
    name: str


class SecretInfo(_SecretInfo, total=False):
    """No method returns a secret's value."""
    file: str | None
    """The file that holds it, unless the keyring does."""


class SecretList(TypedDict):
    secrets: list[SecretInfo]


class _ServerCheck(TypedDict):
    name: str
    disabled: bool
    """A disabled server is not checked."""
    problems: list[Problem]


class ServerCheck(_ServerCheck, total=False):
    sandboxed: bool
    transport: str | None
    """`stdio`, `http` or `sse`. Like the next two, it is absent if the server did not answer."""
    protocol: str | None
    """The MCP revision in use."""
    tools: int | None
    """How many tools it offers, as `tools/list` counts them."""


class ServerInfo(TypedDict, total=False):
    name: str
    source: str | None
    """The file that declares it."""
    scope: str
    """`user`, `workspace`, `host`, `client` or `call`."""
    folder: str | None
    """Where a local server runs."""
    url: str | None
    """A remote server's address, without its credentials."""
    serverInfo: Any
    """Its own `name`, `version` and so on, as it sent them."""
    revision: str | None
    """The MCP revision that it speaks."""
    instructions: str | None
    counts: Counts | None


class ServerList(TypedDict):
    servers: list[ListedServer]
    problems: list[Problem]
    """What is wrong with the config, or with a server's pinned definitions."""


class _ServerStatus(TypedDict):
    name: str
    state: ServerState
    scope: str
    """`user`, `workspace`, `host`, `client`, `call` or `session`."""
    clients: int
    """Connected clients that have used the instance."""
    inFlight: int
    calls: int
    restarts: int


class ServerStatus(_ServerStatus, total=False):
    transport: str | None
    """`stdio`, `http` or `sse`."""
    owner: str | None
    """The workspace, host, client or session that the instance belongs to."""
    agent: str | None
    """The sub-agent or thread of that host, if the instance is one's own."""
    source: str | None
    """The file that declares the server."""
    protocol: str | None
    """The MCP revision in use."""
    pid: int | None
    uptimeSeconds: int | None
    memoryBytes: int | None
    """Resident memory of the server and its children."""
    lastError: str | None
    sandboxed: bool
    """Whether it runs confined."""


class SessionList(TypedDict):
    sessions: list[ServerStatus]


class _Status(TypedDict):
    daemon: DaemonInfo
    servers: list[ServerStatus]
    """One row for each instance, or for each server that has none."""
    problems: list[Problem]


class Status(_Status, total=False):
    clients: list[ClientInfo]
    calls: list[RunningCall]
    """The tool calls in flight, the oldest first."""


class Stopped(TypedDict, total=False):
    """Instances that were running, as they were before the request."""
    stopped: list[ServerStatus]
    kept: list[ServerStatus]
    """Those that still run, for want of `all`."""


class _ToolCall(TypedDict):
    id: str
    name: str
    """The tool as the model knows it: `server_tool`."""
    arguments: str
    """The text that the model wrote, which may not be JSON."""


class ToolCall(_ToolCall, total=False):
    server: str | None
    """The server that `name` stands for, if it stands for a server's tool."""
    tool: str | None
    """That tool's own name."""


class ToolList(TypedDict):
    tools: list[Any]
    pending: list[str]
    """Servers that are left out because they are still starting."""
    problems: list[Problem]


class _TrustEntry(TypedDict):
    name: str
    file: str
    entry: Any
    """All that the entry says, in Switchboard's own keys, with variables not yet filled in."""
    hash: str
    trusted: bool


class TrustEntry(_TrustEntry, total=False):
    replaces: bool
    """Whether it takes the place of the user's own server of that name, in this project."""


class _TrustReport(TypedDict):
    workspace: str
    entries: list[TrustEntry]
    problems: list[Problem]


class TrustReport(_TrustReport, total=False):
    folderServers: list[str]
    """The user's own servers that would run in this folder, and wait for its approval."""


class TurnEnd(TypedDict, total=False):
    finishReason: str | None
    """As in a turn's result, or `cancelled` or `error`. Absent if no turn was running."""
    finishDetail: str | None
    """Why the turn failed, or what the provider said of an answer that is not whole."""
    output: Any


class TypedEntry(TypedDict):
    text: str
    """A command line, a URL or JSON."""
    folder: str
    """The absolute folder that its relative paths start from."""


class Usage(TypedDict, total=False):
    inputTokens: int
    """Includes those that were read from a cache, or written to one."""
    outputTokens: int
    """Includes the reasoning."""
    cachedTokens: int
    cacheWriteTokens: int
    reasoningTokens: int
    cost: float | None
    """As the provider gave it, in its own currency."""


class UsageReport(TypedDict):
    total: UsageTotal
    models: list[UsageTotal]
    """By the name of each model in the config, the most tokens first."""
    clients: list[UsageTotal]
    """By the name of each client."""


class _UsageTotal(TypedDict):
    turns: int


class UsageTotal(_UsageTotal, total=False):
    name: str | None
    inputTokens: int
    """Includes those that were read from a cache, or written to one."""
    outputTokens: int
    """Includes the reasoning."""
    cachedTokens: int
    cacheWriteTokens: int
    reasoningTokens: int
    cost: float | None
    """As the provider gave it, in its own currency."""


class _WaitingApproval(TypedDict):
    id: str
    chat: str
    server: str
    tool: str
    callId: str
    arguments: Any
    askedAt: str
    """RFC 3339, in UTC."""
    expiresAt: str
    """When it is declined, if nobody has answered."""


class WaitingApproval(_WaitingApproval, total=False):
    """A call of a detached turn that waits for the user."""
    workspace: str | None
    """The project that the turn works in."""


class InitializeParams(TypedDict, total=False):
    """Introduces the client: its name, folder and environment. Optional, but first."""
    clientInfo: Implementation | None
    cwd: str | None
    """Decides the workspace: the nearest folder above with `.mcp.json` or `.git`, else this one."""
    env: dict[str, str] | None
    """Fills `${VAR}` and gives servers their PATH. Without it, the daemon's own is used."""
    umask: int | None
    """The umask of the servers that this client starts. Without it, the daemon's own is used."""
    session: str | None
    """The named session that this connection's requests go to, unless they name another."""
    identity: str | None
    """Any text that this program repeats when it connects again, and that no other sends. A host that sends one is told of the state that it lost with an earlier daemon."""
    capabilities: ClientCapabilities


class ToolsListParams(TypedDict, total=False):
    """Lists tools. Cached lists start no server."""
    server: str | None
    """Lists this server alone, and waits for it if it must start."""
    search: str | None
    """Lists only the tools that match these words, best first."""
    limit: int | None
    """The most tools to return."""


class _ToolsGetParams(TypedDict):
    name: str


class ToolsGetParams(_ToolsGetParams, total=False):
    """Describes one tool."""
    server: str | None
    """Without it, `name` is `server.tool`."""


class _ToolsCallParams(TypedDict):
    name: str


class ToolsCallParams(_ToolsCallParams, total=False):
    """Calls a tool, at most once, and returns the server's result as it was sent."""
    server: str | None
    """Without it, `name` is `server.name`."""
    arguments: Any
    """An object, passed on as it is."""
    textArguments: list[tuple[str, str]]
    """Key and value pairs as a person typed them. The schema gives each value its type, and they override `arguments`. A key that is repeated builds an array."""
    fileArguments: list[int]
    """The positions in `textArguments` of the values that are a file's content. Such a value stays text wherever the schema takes a string."""
    noCheck: bool
    """Sends a tool's arguments without checking them against its schema."""
    timeoutSeconds: float | None
    """The longest that a tool's call may take in all, in place of the entry's `callTimeout`."""
    trace: bool
    """Reports the messages to and from the server as progress of the kind `wire`."""
    session: str | None
    """Uses a private instance of the server that lives until `sessions/close`."""


class ResourcesListParams(TypedDict, total=False):
    """Lists resources and resource templates."""
    server: str | None
    """Lists this server alone, and waits for it if it must start."""


class _ResourcesReadParams(TypedDict):
    server: str
    uri: str


class ResourcesReadParams(_ResourcesReadParams, total=False):
    """Reads a resource and returns the server's result as it was sent."""
    session: str | None


class ResourcesSubscribeParams(TypedDict):
    """Follows a resource. Updates come as `events/event`."""
    server: str
    uri: str


class ResourcesUnsubscribeParams(TypedDict):
    """Stops following a resource."""
    server: str
    uri: str


class PromptsListParams(TypedDict, total=False):
    """Lists prompts."""
    server: str | None
    """Lists this server alone, and waits for it if it must start."""


class _PromptsGetParams(TypedDict):
    name: str


class PromptsGetParams(_PromptsGetParams, total=False):
    """Renders a prompt and returns the server's result as it was sent."""
    server: str | None
    """Without it, `name` is `server.name`."""
    arguments: Any
    """An object, passed on as it is."""
    textArguments: list[tuple[str, str]]
    """Key and value pairs as a person typed them. The schema gives each value its type, and they override `arguments`. A key that is repeated builds an array."""
    fileArguments: list[int]
    """The positions in `textArguments` of the values that are a file's content. Such a value stays text wherever the schema takes a string."""
    noCheck: bool
    """Sends a tool's arguments without checking them against its schema."""
    timeoutSeconds: float | None
    """The longest that a tool's call may take in all, in place of the entry's `callTimeout`."""
    trace: bool
    """Reports the messages to and from the server as progress of the kind `wire`."""
    session: str | None
    """Uses a private instance of the server that lives until `sessions/close`."""


class CatalogGetParams(TypedDict, total=False):
    """Returns what the servers were last known to offer. It starts none."""
    kind: CatalogKind | None
    """Without it, only the servers are named."""


class ChatsAskParams(TypedDict, total=False):
    """Runs one agent turn."""
    question: str
    chat: str | None
    """Continues the stored chat of this name, or creates it. Without it nothing is stored."""
    messages: list[ChatMessage]
    """Earlier messages, for a program that keeps the history itself. With no `question`, the model answers the last of them."""
    images: list[Image]
    files: list[AttachedFile]
    """Texts, images and PDFs to attach. The turn fails if the model cannot take one."""
    context: str | None
    """Text that the question is about."""
    model: str | None
    """A key of `models`, or a model's own name when the config has none."""
    system: str | None
    temperature: float | None
    maxTokens: int | None
    servers: list[str]
    """Offers the tools of these servers only."""
    noTools: bool
    """Offers no server's tools, and starts no server for its list."""
    tools: list[ClientTool]
    """The client's own tools, which it runs when it gets `tool/request`. They need no approval."""
    outputSchema: Any
    """A JSON Schema that the answer must fit. The checked value is the result's `output`."""
    session: str | None
    """Uses this named session's instances of the servers."""
    maxRounds: int | None
    """The most requests to the model, in place of `limits.modelRounds`."""
    timeoutSeconds: float | None
    """The longest that the whole turn may take."""
    detach: bool
    """Returns once the question is stored, and lets the turn go on without this client. It needs a `chat`. Its approvals wait in `approvals/list`."""
    resources: list[str]
    """Resources to attach, each a `URI` or a `SERVER:URI`."""
    prompt: CallParams | None
    """A prompt whose messages open the turn."""
    yes: bool
    """Approves every tool that no rule denies."""
    allow: list[str]
    """Approves the tools whose `server.tool` matches one of these globs."""
    retry: bool
    """Answers the chat's last question again, in place of a new one. Its tool results are kept."""


class ChatsListParams(TypedDict):
    """Lists the stored chats."""


class ChatsNameParams(TypedDict):
    """Proposes a name that no chat has. It stores nothing."""


class _ChatsGetParams(TypedDict):
    chat: str


class ChatsGetParams(_ChatsGetParams, total=False):
    """Returns a stored chat."""
    last: int | None
    """Returns only this many messages, from the end."""


class ChatsAttachParams(TypedDict):
    """Follows a chat's running turn, from its start, as `$/progress`. Returns at its end."""
    chat: str


class ChatsCancelParams(TypedDict):
    """Cancels a chat's running turn, whoever started it."""
    chat: str


class ChatsDeleteParams(TypedDict):
    """Deletes a stored chat."""
    chat: str


class ApprovalsListParams(TypedDict):
    """Lists the calls of detached turns that wait for approval."""


class ApprovalsAnswerParams(TypedDict):
    """Answers a call that waits. Only the first answer counts."""
    id: str
    decision: Decision


class UsageGetParams(TypedDict, total=False):
    """Totals the tokens and the cost of models' replies."""
    sinceSeconds: int | None
    """Only what was used in the last so many seconds, rounded up to a whole hour of the clock."""


class ServersAttachParams(TypedDict):
    """Sets the servers that this connection has beside the config's. They end with it."""
    servers: Object
    """Entries as under `mcpServers`, by name. Their text is literal: `${VAR}` is not filled in."""


class ServersCheckParams(TypedDict, total=False):
    """Starts servers and lists their tools afresh, and says what is wrong with each."""
    server: str | None
    """Checks this server only."""


class ModelsListParams(TypedDict, total=False):
    """Lists the configured models, and checks them on request."""
    name: str | None
    """Lists this model only."""
    check: bool
    """Asks each model's server whether its address and key are good. It costs no tokens."""


class _ModelsAddParams(TypedDict):
    name: str
    entry: Any
    """The entry as it would be written under `models`."""


class ModelsAddParams(_ModelsAddParams, total=False):
    """Adds a model to the config file, keeping its comments."""
    replace: bool
    """Replaces an entry of the same name."""


class _ServersRestartParams(TypedDict):
    server: str


class ServersRestartParams(_ServersRestartParams, total=False):
    """Restarts a server once its running calls have finished."""
    all: bool
    """Acts on those of other projects and of named sessions too."""


class _ServersStopParams(TypedDict):
    server: str


class ServersStopParams(_ServersStopParams, total=False):
    """Stops the instances that `servers/restart` acts on, until their next call."""
    all: bool
    """Acts on those of other projects and of named sessions too."""


class ServersListParams(TypedDict, total=False):
    """Lists the servers that this connection sees, one row for each. It starts nothing."""
    hostFiles: list[str]
    """The client's own config files for MCP servers, as absolute paths."""


class _ServersInfoParams(TypedDict):
    server: str


class ServersInfoParams(_ServersInfoParams, total=False):
    """Describes a server: its version, revision, instructions, folder, scope and counts."""
    noStart: bool
    """Reports only what the config says, and starts nothing."""


class ProfilesUseParams(TypedDict):
    """Limits this connection to a profile's tools, for good. Await it before sending more."""
    profile: str
    """A key of `profiles` in the config."""


class RegistryFindParams(TypedDict):
    """Searches the MCP registry."""
    words: str


class _RegistryProposeParams(TypedDict):
    id: str
    """A registry's name for a server, with `@VERSION` or else the latest."""


class RegistryProposeParams(_RegistryProposeParams, total=False):
    """Makes a pinned entry from the MCP registry's record of a server. It writes nothing."""
    inputs: dict[str, str]
    """Values by the inputs' names. They are config text, so `${VAR}` is filled in at each start."""
    remote: bool
    """Uses the server's hosted address, even if it has a package."""


class LoginsStartParams(TypedDict):
    """Begins a login to a remote server, and returns the page for the user to open."""
    server: str


class _LoginsFinishParams(TypedDict):
    server: str


class LoginsFinishParams(_LoginsFinishParams, total=False):
    """Waits for the browser to come back, or takes the address that it ended on."""
    redirect: str | None
    """The address that the browser ended on, if it could not reach the daemon's machine."""


class LoginsDeleteParams(TypedDict):
    """Logs out of a remote server, and ends its sessions."""
    server: str


class SecretsSetParams(TypedDict):
    """Stores a secret, and restarts the servers that use it."""
    name: str
    value: str


class SecretsListParams(TypedDict):
    """Lists the secrets' names."""


class SecretsDeleteParams(TypedDict):
    """Deletes a secret, and stops the servers that use it."""
    name: str


class SecretsMoveParams(TypedDict, total=False):
    """Turns the keys that stand in the config as plain text into secrets."""
    dryRun: bool
    """Reports the keys, and moves none."""


class PinsReviewParams(TypedDict, total=False):
    """Shows or accepts how servers differ from their pinned definitions."""
    server: str | None
    """Asks this server afresh. Without it, each is reported as it was last seen."""
    accept: list[str]
    """The `hash` of each review to accept, so that what is accepted is what was shown."""


class SessionsListParams(TypedDict):
    """Lists the instances of named sessions and of hosts."""


class _SessionsCloseParams(TypedDict):
    session: str


class SessionsCloseParams(_SessionsCloseParams, total=False):
    """Closes a named session and stops its servers."""
    server: str | None
    """Closes the session on this server only."""


class _ConfigAddParams(TypedDict):
    server: str


class ConfigAddParams(_ConfigAddParams, total=False):
    """Adds a server to the config file, keeping its comments."""
    entry: Any
    """The entry as it would be written under `mcpServers`. Give this or `typed`."""
    typed: TypedEntry | None
    """The entry as a person typed it. It means what it would mean to `swb add`."""
    replace: bool
    """Replaces an entry of the same name."""
    project: bool
    """Writes it to the workspace's `.mcp.json`, and trusts it there."""


class ConfigRemoveParams(TypedDict):
    """Removes a server from the config file, keeping its comments."""
    server: str


class ConfigRemoveFromProjectParams(TypedDict):
    """Removes a server from the workspace's `.mcp.json`, keeping its comments."""
    server: str


class _ConfigEnableParams(TypedDict):
    name: str
    """`server` or `server.tool`."""


class ConfigEnableParams(_ConfigEnableParams, total=False):
    """Turns a server or a tool on, in the config."""
    personal: bool
    """For a server of the project's `.mcp.json`, leaves that file alone and writes the switch in the user's own, for this project."""


class _ConfigDisableParams(TypedDict):
    name: str
    """`server` or `server.tool`."""


class ConfigDisableParams(_ConfigDisableParams, total=False):
    """Turns a server or a tool off, in the config."""
    personal: bool
    """For a server of the project's `.mcp.json`, leaves that file alone and writes the switch in the user's own, for this project."""


class ConfigScopeParams(TypedDict):
    """Sets who shares an instance of a server, in the config."""
    server: str
    scope: str
    """`user`, `workspace`, `host`, `client` or `call`."""


class ConfigImportParams(TypedDict, total=False):
    """Copies servers from other programs' config files."""
    sources: list[str]
    """Program names such as `cursor`, or file paths. Empty means every program that is found."""
    dryRun: bool
    """Reports what would be copied, and writes nothing."""


class ConfigInstallParams(TypedDict, total=False):
    """Adds the bridge to an editor's config, or takes it out again."""
    editor: str
    """A program's name, such as `cursor`. With `share` or `undo` it may be left out, for all."""
    command: str | None
    """The absolute path of `swb` for the editor to run. Without it, the daemon's own."""
    search: bool
    """Gives the bridge `--search`."""
    profile: str | None
    """Gives the bridge `--profile`."""
    share: bool
    """Copies the editor's servers into Switchboard's config, and leaves each an entry of its own name that runs the bridge for it."""
    follow: bool
    """With `share`, adds the hooks by which each sub-agent gets its own instances."""
    undo: bool
    """Removes the bridge and returns the servers that were shared."""
    dryRun: bool
    """Reports what would change, and writes and starts nothing."""
    expect: str | None
    """The `hash` of a dry run. Nothing is written if a file has changed since then."""


class ConfigDescribeParams(TypedDict):
    """Returns the path of the config file, and its JSON Schema."""


class ConfigReloadParams(TypedDict):
    """Reads the config files now and reports what that changed."""


class ConfigTrustParams(TypedDict, total=False):
    """Shows, approves or revokes what the workspace's files would run."""
    approve: list[str]
    """The `hash` of each entry to approve, from an earlier report, so that what is approved is what was shown."""
    approveFolder: bool
    """Lets a shell run the `folderServers` in this workspace."""
    revoke: bool
    """Withdraws every approval in this workspace."""


class EventsSubscribeParams(TypedDict):
    """Sends news of servers and the config to this connection, as `events/event`."""


class EventsUnsubscribeParams(TypedDict):
    """Undoes `events/subscribe` and `history/subscribe`."""


class GatewayOpenParams(TypedDict, total=False):
    """Turns this connection into an MCP server. Every later message is MCP."""
    servers: list[str]
    """These servers only. With exactly one, its names and URIs are left unchanged."""
    search: bool
    """Offers three tools that find, describe and call the others."""
    profile: str | None
    """Only the tools of this profile."""


class HistoryListParams(TypedDict, total=False):
    """Returns past tool calls."""
    server: str | None
    tool: str | None
    """A glob for `server`, `tool` or `server.tool`."""
    client: str | None
    """A glob for the client's name."""
    outcome: str | None
    """Only calls with this outcome. `failed` stands for every outcome but `ok`."""
    sinceSeconds: int | None
    """Only calls that began in the last so many seconds."""
    after: int | None
    """Only calls whose `id` is greater, which is how to follow the history."""
    limit: int | None
    """How many of the latest to return. The default is 50."""


class HistorySubscribeParams(TypedDict):
    """Sends the event `historyChanged` after calls end, until `events/unsubscribe`."""


class DaemonStatusParams(TypedDict):
    """Reports on the daemon, each server and the config."""


class DaemonLogsParams(TypedDict, total=False):
    """Returns the end of the daemon's log, or of one server's."""
    server: str | None
    lines: int | None
    """How many lines, from the end. The default is 100."""
    follow: bool
    """Then keeps running, and reports each new line as `$/progress` of the kind `line`."""
    allAccounts: bool
    """Also gives the lines of a server's instances that run for other accounts or projects."""


class DaemonShutdownParams(TypedDict):
    """Stops the servers, then the daemon. The connection closes when both are gone."""


class DaemonDrainParams(TypedDict):
    """Lets running calls and turns finish, within `drainTimeout`, and then shuts down."""


class RpcDiscoverParams(TypedDict):
    """Describes this protocol, as an OpenRPC document."""


class _ApprovalRequestParams(TypedDict):
    server: str
    tool: str
    callId: str
    arguments: Any


class ApprovalRequestParams(_ApprovalRequestParams, total=False):
    """Asks the client that started a turn whether a tool may run."""
    request: Id | None
    """The id of the `chats/ask` whose model made the call."""


class _ToolRequestParams(TypedDict):
    name: str
    callId: str
    arguments: Any


class ToolRequestParams(_ToolRequestParams, total=False):
    """Has the client run one of the `tools` of its `chats/ask`, at most once. The result is MCP's."""
    request: Id | None
    """The id of the `chats/ask` that offered the tool."""


class _InputRequestParams(TypedDict):
    server: str
    method: str
    """`elicitation/create`, `sampling/createMessage` or `roots/list`."""


class InputRequestParams(_InputRequestParams, total=False):
    """Passes on a server's question to the client whose call caused it. The result is MCP's."""
    request: Id | None
    """The id of the request that caused the question."""
    params: Any
    """As the server sent them."""


CatalogKind: TypeAlias = Literal["tools", "prompts", "resources"]
Decision: TypeAlias = Literal["once", "no", "chat", "always"]
Empty: TypeAlias = dict[str, Any]
ErrorKind: TypeAlias = Literal["unknown_method", "invalid_params", "config", "cancelled", "parse", "invalid_request", "unknown_name", "invalid_arguments", "not_permitted", "limit", "unreachable", "needs_login", "outcome_unknown", "server_error", "model_error", "busy", "storage", "internal"]
Event: TypeAlias = ConfigReloadedEvent | ServerStateEvent | ListChangedEvent | ResourceUpdatedEvent | LogEvent | ApprovalsChangedEvent | ChatsChangedEvent | HistoryChangedEvent | StoppingEvent | MissedEvent | UnknownEvent
Id: TypeAlias = float | str
Object: TypeAlias = dict[str, Any]
Progress: TypeAlias = StartingProgress | ReportProgress | LogProgress | LineProgress | WireProgress | ResetProgress | WarningProgress | TextProgress | ThinkingProgress | WaitingProgress | CallProgress | RetryingProgress | CompactingProgress | MessageProgress | UnknownProgress
Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
ServerState: TypeAlias = Literal["starting", "ready", "disabled", "stopped", "draining", "backing_off", "failed", "needs_login", "untrusted", "invalid", "unknown"]
Severity: TypeAlias = Literal["warning", "error"]
Method: TypeAlias = Literal["initialize", "tools/list", "tools/get", "tools/call", "resources/list", "resources/read", "resources/subscribe", "resources/unsubscribe", "prompts/list", "prompts/get", "catalog/get", "chats/ask", "chats/list", "chats/name", "chats/get", "chats/attach", "chats/cancel", "chats/delete", "approvals/list", "approvals/answer", "usage/get", "servers/attach", "servers/check", "models/list", "models/add", "servers/restart", "servers/stop", "servers/list", "servers/info", "profiles/use", "registry/find", "registry/propose", "logins/start", "logins/finish", "logins/delete", "secrets/set", "secrets/list", "secrets/delete", "secrets/move", "pins/review", "sessions/list", "sessions/close", "config/add", "config/remove", "config/removeFromProject", "config/enable", "config/disable", "config/scope", "config/import", "config/install", "config/describe", "config/reload", "config/trust", "events/subscribe", "events/unsubscribe", "gateway/open", "history/list", "history/subscribe", "daemon/status", "daemon/logs", "daemon/shutdown", "daemon/drain", "rpc.discover"]
