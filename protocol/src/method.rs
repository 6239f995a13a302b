//! The method table. Marker types, the daemon's dispatch and the OpenRPC document all come from
//! it, so they cannot drift apart. Rows are added, never changed or removed.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::*;

/// Ties a method's name to its params and its result.
pub trait Method {
    const NAME: &'static str;
    const SUMMARY: &'static str;
    type Params: Serialize + DeserializeOwned + JsonSchema + Send;
    type Result: Serialize + DeserializeOwned + JsonSchema + Send;
}

/// Ties a notification's name to its params.
pub trait Notification {
    const NAME: &'static str;
    const SUMMARY: &'static str;
    type Params: Serialize + DeserializeOwned + JsonSchema;
}

/// Hands the table of the daemon's methods to the macro `$then`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_methods {
    ($then:ident) => {
        $then! {
            /// Introduces the client: its name, folder and environment. Optional, but first.
            Initialize "initialize" (InitializeParams) -> InitializeResult;
            /// Lists tools. Cached lists start no server.
            ToolsList "tools/list" (ToolListParams) -> ToolList;
            /// Describes one tool.
            ToolsGet "tools/get" (ToolName) -> Listed;
            /// Calls a tool, at most once, and returns the server's result as it was sent.
            ToolsCall "tools/call" (CallParams) -> Json;
            /// Lists resources and resource templates.
            ResourcesList "resources/list" (ListParams) -> ResourceList;
            /// Reads a resource and returns the server's result as it was sent.
            ResourcesRead "resources/read" (ReadParams) -> Json;
            /// Follows a resource. Updates come as `events/event`.
            ResourcesSubscribe "resources/subscribe" (ResourceParams) -> Empty;
            /// Stops following a resource.
            ResourcesUnsubscribe "resources/unsubscribe" (ResourceParams) -> Empty;
            /// Lists prompts.
            PromptsList "prompts/list" (ListParams) -> PromptList;
            /// Renders a prompt and returns the server's result as it was sent.
            PromptsGet "prompts/get" (CallParams) -> Json;
            /// Returns what the servers were last known to offer. It starts none.
            CatalogGet "catalog/get" (CatalogParams) -> Catalog;
            /// Runs one agent turn.
            ChatsAsk "chats/ask" (AskParams) -> AskResult;
            /// Lists the stored chats.
            ChatsList "chats/list" (Empty) -> ChatList;
            /// Proposes a name that no chat has. It stores nothing.
            ChatsName "chats/name" (Empty) -> ChatParams;
            /// Returns a stored chat.
            ChatsGet "chats/get" (ChatGetParams) -> Chat;
            /// Follows a chat's running turn, from its start, as `$/progress`. Returns at its end.
            ChatsAttach "chats/attach" (ChatParams) -> TurnEnd;
            /// Cancels a chat's running turn, whoever started it.
            ChatsCancel "chats/cancel" (ChatParams) -> TurnEnd;
            /// Deletes a stored chat.
            ChatsDelete "chats/delete" (ChatParams) -> Empty;
            /// Lists the calls of detached turns that wait for approval.
            ApprovalsList "approvals/list" (Empty) -> ApprovalList;
            /// Answers a call that waits. Only the first answer counts.
            ApprovalsAnswer "approvals/answer" (ApprovalAnswer) -> Empty;
            /// Totals the tokens and the cost of models' replies.
            UsageGet "usage/get" (UsageParams) -> UsageReport;
            /// Sets the servers that this connection has beside the config's. They end with it.
            ServersAttach "servers/attach" (AttachParams) -> Attached;
            /// Starts servers and lists their tools afresh, and says what is wrong with each.
            ServersCheck "servers/check" (CheckParams) -> Checked;
            /// Lists the configured models, and checks them on request.
            ModelsList "models/list" (ModelListParams) -> ModelList;
            /// Adds a model to the config file, keeping its comments.
            ModelsAdd "models/add" (ModelAddParams) -> Edited;
            /// Restarts a server once its running calls have finished.
            ServersRestart "servers/restart" (InstancesParams) -> Empty;
            /// Stops the instances that `servers/restart` acts on, until their next call.
            ServersStop "servers/stop" (InstancesParams) -> Stopped;
            /// Lists the servers that this connection sees, one row for each. It starts nothing.
            ServersList "servers/list" (ServerListParams) -> ServerList;
            /// Describes a server: its version, revision, instructions, folder, scope and counts.
            ServersInfo "servers/info" (InfoParams) -> ServerInfo;
            /// Limits this connection to a profile's tools, for good. Await it before sending more.
            ProfilesUse "profiles/use" (ProfileParams) -> Empty;
            /// Searches the MCP registry.
            RegistryFind "registry/find" (FindParams) -> Found;
            /// Makes a pinned entry from the MCP registry's record of a server. It writes nothing.
            RegistryPropose "registry/propose" (ProposalParams) -> Proposal;
            /// Begins a login to a remote server, and returns the page for the user to open.
            LoginsStart "logins/start" (ServerParams) -> LoginStarted;
            /// Waits for the browser to come back, or takes the address that it ended on.
            LoginsFinish "logins/finish" (LoginFinishParams) -> LoggedIn;
            /// Logs out of a remote server, and ends its sessions.
            LoginsDelete "logins/delete" (ServerParams) -> LoggedOut;
            /// Stores a secret, and restarts the servers that use it.
            SecretsSet "secrets/set" (SetSecretParams) -> SecretInfo;
            /// Lists the secrets' names.
            SecretsList "secrets/list" (Empty) -> SecretList;
            /// Deletes a secret, and stops the servers that use it.
            SecretsDelete "secrets/delete" (SecretParams) -> Empty;
            /// Turns the keys that stand in the config as plain text into secrets.
            SecretsMove "secrets/move" (MoveKeysParams) -> MovedKeys;
            /// Shows or accepts how servers differ from their pinned definitions.
            PinsReview "pins/review" (ReviewParams) -> Reviews;
            /// Lists the instances of named sessions and of hosts.
            SessionsList "sessions/list" (Empty) -> SessionList;
            /// Closes a named session and stops its servers.
            SessionsClose "sessions/close" (SessionParams) -> SessionList;
            /// Adds a server to the config file, keeping its comments.
            ConfigAdd "config/add" (AddParams) -> Edited;
            /// Removes a server from the config file, keeping its comments.
            ConfigRemove "config/remove" (ServerParams) -> Edited;
            /// Removes a server from the workspace's `.mcp.json`, keeping its comments.
            ConfigRemoveFromProject "config/removeFromProject" (ServerParams) -> Edited;
            /// Turns a server or a tool on, in the config.
            ConfigEnable "config/enable" (SwitchParams) -> Edited;
            /// Turns a server or a tool off, in the config.
            ConfigDisable "config/disable" (SwitchParams) -> Edited;
            /// Sets who shares an instance of a server, in the config.
            ConfigScope "config/scope" (ScopeParams) -> Edited;
            /// Copies servers from other programs' config files.
            ConfigImport "config/import" (ImportParams) -> ImportResult;
            /// Adds the bridge to an editor's config, or takes it out again.
            ConfigInstall "config/install" (InstallParams) -> InstallResult;
            /// Returns the path of the config file, and its JSON Schema.
            ConfigDescribe "config/describe" (Empty) -> ConfigDescription;
            /// Reads the config files now and reports what that changed.
            ConfigReload "config/reload" (Empty) -> ReloadReport;
            /// Shows, approves or revokes what the workspace's files would run.
            ConfigTrust "config/trust" (TrustParams) -> TrustReport;
            /// Sends news of servers and the config to this connection, as `events/event`.
            EventsSubscribe "events/subscribe" (Empty) -> Empty;
            /// Undoes `events/subscribe` and `history/subscribe`.
            EventsUnsubscribe "events/unsubscribe" (Empty) -> Empty;
            /// Turns this connection into an MCP server. Every later message is MCP.
            GatewayOpen "gateway/open" (GatewayParams) -> Empty;
            /// Returns past tool calls.
            HistoryList "history/list" (HistoryParams) -> History;
            /// Sends the event `historyChanged` after calls end, until `events/unsubscribe`.
            HistorySubscribe "history/subscribe" (Empty) -> Empty;
            /// Reports on the daemon, each server and the config.
            DaemonStatus "daemon/status" (Empty) -> Status;
            /// Returns the end of the daemon's log, or of one server's.
            DaemonLogs "daemon/logs" (LogsParams) -> Logs;
            /// Stops the servers, then the daemon. The connection closes when both are gone.
            DaemonShutdown "daemon/shutdown" (Empty) -> Empty;
            /// Lets running calls and turns finish, within `drainTimeout`, and then shuts down.
            DaemonDrain "daemon/drain" (Empty) -> Empty;
            /// Describes this protocol, as an OpenRPC document.
            RpcDiscover "rpc.discover" (Empty) -> Json;
        }
    };
}

/// Hands the table of the requests that the daemon makes of its clients to the macro `$then`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_questions {
    ($then:ident) => {
        $then! {
            /// Asks the client that started a turn whether a tool may run.
            ApprovalRequest "approval/request" (ApprovalParams) -> ApprovalResult;
            /// Has the client run one of the `tools` of its `chats/ask`, at most once. The result is MCP's.
            ToolRequest "tool/request" (ClientToolCall) -> Json;
            /// Passes on a server's question to the client whose call caused it. The result is MCP's.
            InputRequest "input/request" (InputParams) -> Json;
        }
    };
}

/// Hands the table of notifications to the macro `$then`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_notifications {
    ($then:ident) => {
        $then! {
            /// Withdraws a request, in either direction. It still gets its one reply.
            CancelRequest "$/cancelRequest" (CancelParams);
            /// News of a running request whose params had a `progressToken`.
            ProgressReport "$/progress" (ProgressParams);
            /// News that the client has subscribed to.
            EventReport "events/event" (Event);
        }
    };
}

macro_rules! declare_methods {
    ($(#[doc = $doc:literal] $method:ident $name:literal ($params:ty) -> $result:ty;)*) => {$(
        #[doc = $doc]
        pub enum $method {}

        impl Method for $method {
            const NAME: &'static str = $name;
            const SUMMARY: &'static str = $doc.trim_ascii();
            type Params = $params;
            type Result = $result;
        }
    )*};
}

macro_rules! declare_notifications {
    ($(#[doc = $doc:literal] $notification:ident $name:literal ($params:ty);)*) => {$(
        #[doc = $doc]
        pub enum $notification {}

        impl Notification for $notification {
            const NAME: &'static str = $name;
            const SUMMARY: &'static str = $doc.trim_ascii();
            type Params = $params;
        }
    )*};
}

with_methods!(declare_methods);
with_questions!(declare_methods);
with_notifications!(declare_notifications);
