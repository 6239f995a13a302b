// Generated from docs/openrpc.json by `npm run generate`.

export type Severity = "warning" | "error";
export type CatalogKind = "tools" | "prompts" | "resources";
export type Role = "system" | "user" | "assistant" | "tool";
export type Decision =
  | "once"
  | "no"
  /**
   * This tool, for the rest of this chat.
   */
  | "chat"
  /**
   * This tool from now on: it is added to `approvals.allow`.
   */
  | "always";
export type ServerState =
  | "starting"
  | "ready"
  | "disabled"
  /**
   * It starts on first use.
   */
  | "stopped"
  /**
   * Its running calls are finishing before it stops.
   */
  | "draining"
  /**
   * It crashed, and will be started again shortly.
   */
  | "backing_off"
  /**
   * It could not be started or reached. The next use tries again.
   */
  | "failed"
  /**
   * It turned a request away, and waits for `swb login`.
   */
  | "needs_login"
  /**
   * It comes from a project's file and waits for `swb trust`.
   */
  | "untrusted"
  /**
   * Its entry is wrong, or needs a value that the caller lacks.
   */
  | "invalid"
  /**
   * A state that a later release added.
   */
  | "unknown";
export type Id = number | string;
export type Progress =
  /**
   * The request is waiting for a server to start.
   */
  | {
      kind: "starting";
      server: string;
    }
  /**
   * A server's own progress report. A slow reader may miss some.
   */
  | {
      kind: "report";
      server: string;
      progress: number;
      total?: number | null;
      message?: string | null;
    }
  /**
   * A server's log message.
   */
  | {
      kind: "log";
      server: string;
      level: string;
      message: string;
    }
  /**
   * A line of the log that is being followed.
   */
  | {
      kind: "line";
      text: string;
    }
  /**
   * A message to or from the server of a traced call, with its secrets blanked.
   */
  | {
      kind: "wire";
      sent: boolean;
      text: string;
    }
  /**
   * The server has restarted, so what it remembered from earlier calls is gone.
   */
  | {
      kind: "reset";
      server: string;
      reason: string;
    }
  | {
      kind: "warning";
      problem: Problem;
    }
  /**
   * The next piece of the model's answer.
   */
  | {
      kind: "text";
      delta: string;
    }
  /**
   * The next piece of the model's reasoning.
   */
  | {
      kind: "thinking";
      delta: string;
    }
  /**
   * The model's call waits for the user's approval.
   */
  | {
      kind: "waiting";
      callId: string;
      server: string;
      tool: string;
      /**
       * In a detached turn, its id in `approvals/list`.
       */
      approval?: string | null;
    }
  /**
   * The model's call has been approved, and is being made.
   */
  | {
      kind: "call";
      callId: string;
      server: string;
      tool: string;
      readOnly: boolean;
    }
  /**
   * The model's API failed, and is tried again after a wait.
   */
  | {
      kind: "retrying";
      reason: string;
      seconds: number;
    }
  /**
   * The older messages are being summarised, to fit the model's context.
   */
  | {
      kind: "compacting";
    }
  /**
   * A finished message of the turn. In a stored chat it is on disk by now.
   */
  | {
      kind: "message";
      message: ChatMessage;
    }
  /**
   * A kind that a later release added.
   */
  | {
      kind: "unknown";
    };
export type Event =
  | {
      kind: "configReloaded";
      report: ReloadReport;
    }
  | {
      kind: "serverState";
      server: string;
      state: ServerState;
    }
  /**
   * `list` is `tools`, `resources` or `prompts`.
   */
  | {
      kind: "listChanged";
      server: string;
      list: string;
    }
  | {
      kind: "resourceUpdated";
      server: string;
      uri: string;
    }
  /**
   * A server's log message that belongs to no one call.
   */
  | {
      kind: "log";
      server: string;
      level: string;
      message: string;
    }
  /**
   * A detached turn's call has begun to wait, or waits no longer. Read `approvals/list`.
   */
  | {
      kind: "approvalsChanged";
    }
  /**
   * A stored chat's turn has begun or ended, or a chat was deleted. Read `chats/list`.
   */
  | {
      kind: "chatsChanged";
    }
  /**
   * Calls have ended since the last such event. Sent after `history/subscribe`.
   */
  | {
      kind: "historyChanged";
    }
  /**
   * The daemon was told to stop, so the end of the connection that follows is no crash.
   */
  | {
      kind: "stopping";
    }
  /**
   * Events came too fast and some were dropped, so read again whatever you keep.
   */
  | {
      kind: "missed";
    }
  /**
   * A kind that a later release added.
   */
  | {
      kind: "unknown";
    };
export type ErrorKind =
  | "unknown_method"
  | "invalid_params"
  | "config"
  | "cancelled"
  /**
   * The message was not JSON, or its frame was broken.
   */
  | "parse"
  /**
   * The message was JSON but not JSON-RPC.
   */
  | "invalid_request"
  /**
   * No server, tool, prompt, model or session has that name.
   */
  | "unknown_name"
  /**
   * The arguments do not fit the tool's schema. Nothing was sent.
   */
  | "invalid_arguments"
  /**
   * Refused by a rule, by the user, or for want of trust.
   */
  | "not_permitted"
  /**
   * Past a configured limit. Nothing was sent.
   */
  | "limit"
  /**
   * Nothing was sent, so a retry is safe.
   */
  | "unreachable"
  /**
   * The server wants a login, or one with more scopes. Nothing ran.
   */
  | "needs_login"
  /**
   * The request was sent and no usable reply came. A retry may repeat its effect.
   */
  | "outcome_unknown"
  /**
   * The server answered with a JSON-RPC error.
   */
  | "server_error"
  /**
   * The model's API answered with an error.
   */
  | "model_error"
  /**
   * Another turn is running in that chat. Nothing was sent.
   */
  | "busy"
  /**
   * The database cannot be read or written.
   */
  | "storage"
  /**
   * Also stands for any kind that a later release adds.
   */
  | "internal";

export interface Protocol {
  Methods: Methods;
  Questions: Questions;
  Notifications: Notifications;
}
export interface Methods {
  /**
   * Introduces the client: its name, folder and environment. Optional, but first.
   */
  initialize: {
    params: {
      clientInfo?: Implementation | null;
      /**
       * Decides the workspace: the nearest folder above with `.mcp.json` or `.git`, else this one.
       */
      cwd?: string | null;
      /**
       * Fills `${VAR}` and gives servers their PATH. Without it, the daemon's own is used.
       */
      env?: {
        [k: string]: string;
      } | null;
      /**
       * The umask of the servers that this client starts. Without it, the daemon's own is used.
       */
      umask?: number | null;
      /**
       * The named session that this connection's requests go to, unless they name another.
       */
      session?: string | null;
      /**
       * Any text that this program repeats when it connects again, and that no other sends. A
       * host that sends one is told of the state that it lost with an earlier daemon.
       */
      identity?: string | null;
      capabilities?: ClientCapabilities;
    };
    result: InitializeResult;
  };
  /**
   * Lists tools. Cached lists start no server.
   */
  "tools/list": {
    params: {
      /**
       * Lists this server alone, and waits for it if it must start.
       */
      server?: string | null;
      /**
       * Lists only the tools that match these words, best first.
       */
      search?: string | null;
      /**
       * The most tools to return.
       */
      limit?: number | null;
    };
    result: ToolList;
  };
  /**
   * Describes one tool.
   */
  "tools/get": {
    params: {
      name: string;
      /**
       * Without it, `name` is `server.tool`.
       */
      server?: string | null;
    };
    result: unknown;
  };
  /**
   * Calls a tool, at most once, and returns the server's result as it was sent.
   */
  "tools/call": {
    params: {
      name: string;
      /**
       * Without it, `name` is `server.name`.
       */
      server?: string | null;
      /**
       * An object, passed on as it is.
       */
      arguments?: unknown;
      /**
       * Key and value pairs as a person typed them. The schema gives each value its type, and
       * they override `arguments`. A key that is repeated builds an array.
       */
      textArguments?: [string, string][];
      /**
       * The positions in `textArguments` of the values that are a file's content. Such a value
       * stays text wherever the schema takes a string.
       */
      fileArguments?: number[];
      /**
       * Sends a tool's arguments without checking them against its schema.
       */
      noCheck?: boolean;
      /**
       * The longest that a tool's call may take in all, in place of the entry's `callTimeout`.
       */
      timeoutSeconds?: number | null;
      /**
       * Reports the messages to and from the server as progress of the kind `wire`.
       */
      trace?: boolean;
      /**
       * Uses a private instance of the server that lives until `sessions/close`.
       */
      session?: string | null;
    };
    result: unknown;
  };
  /**
   * Lists resources and resource templates.
   */
  "resources/list": {
    params: {
      /**
       * Lists this server alone, and waits for it if it must start.
       */
      server?: string | null;
    };
    result: ResourceList;
  };
  /**
   * Reads a resource and returns the server's result as it was sent.
   */
  "resources/read": {
    params: {
      server: string;
      uri: string;
      session?: string | null;
    };
    result: unknown;
  };
  /**
   * Follows a resource. Updates come as `events/event`.
   */
  "resources/subscribe": {
    params: {
      server: string;
      uri: string;
    };
    result: Empty;
  };
  /**
   * Stops following a resource.
   */
  "resources/unsubscribe": {
    params: {
      server: string;
      uri: string;
    };
    result: Empty;
  };
  /**
   * Lists prompts.
   */
  "prompts/list": {
    params: {
      /**
       * Lists this server alone, and waits for it if it must start.
       */
      server?: string | null;
    };
    result: PromptList;
  };
  /**
   * Renders a prompt and returns the server's result as it was sent.
   */
  "prompts/get": {
    params: {
      name: string;
      /**
       * Without it, `name` is `server.name`.
       */
      server?: string | null;
      /**
       * An object, passed on as it is.
       */
      arguments?: unknown;
      /**
       * Key and value pairs as a person typed them. The schema gives each value its type, and
       * they override `arguments`. A key that is repeated builds an array.
       */
      textArguments?: [string, string][];
      /**
       * The positions in `textArguments` of the values that are a file's content. Such a value
       * stays text wherever the schema takes a string.
       */
      fileArguments?: number[];
      /**
       * Sends a tool's arguments without checking them against its schema.
       */
      noCheck?: boolean;
      /**
       * The longest that a tool's call may take in all, in place of the entry's `callTimeout`.
       */
      timeoutSeconds?: number | null;
      /**
       * Reports the messages to and from the server as progress of the kind `wire`.
       */
      trace?: boolean;
      /**
       * Uses a private instance of the server that lives until `sessions/close`.
       */
      session?: string | null;
    };
    result: unknown;
  };
  /**
   * Returns what the servers were last known to offer. It starts none.
   */
  "catalog/get": {
    params: {
      /**
       * Without it, only the servers are named.
       */
      kind?: CatalogKind | null;
    };
    result: Catalog;
  };
  /**
   * Runs one agent turn.
   */
  "chats/ask": {
    params: {
      question?: string;
      /**
       * Continues the stored chat of this name, or creates it. Without it nothing is stored.
       */
      chat?: string | null;
      /**
       * Earlier messages, for a program that keeps the history itself. With no `question`, the
       * model answers the last of them.
       */
      messages?: ChatMessage[];
      images?: Image[];
      /**
       * Texts, images and PDFs to attach. The turn fails if the model cannot take one.
       */
      files?: AttachedFile[];
      /**
       * Text that the question is about.
       */
      context?: string | null;
      /**
       * A key of `models`, or a model's own name when the config has none.
       */
      model?: string | null;
      system?: string | null;
      temperature?: number | null;
      maxTokens?: number | null;
      /**
       * Offers the tools of these servers only.
       */
      servers?: string[];
      /**
       * Offers no server's tools, and starts no server for its list.
       */
      noTools?: boolean;
      /**
       * The client's own tools, which it runs when it gets `tool/request`. They need no approval.
       */
      tools?: ClientTool[];
      /**
       * A JSON Schema that the answer must fit. The checked value is the result's `output`.
       */
      outputSchema?: unknown;
      /**
       * Uses this named session's instances of the servers.
       */
      session?: string | null;
      /**
       * The most requests to the model, in place of `limits.modelRounds`.
       */
      maxRounds?: number | null;
      /**
       * The longest that the whole turn may take.
       */
      timeoutSeconds?: number | null;
      /**
       * Returns once the question is stored, and lets the turn go on without this client. It
       * needs a `chat`. Its approvals wait in `approvals/list`.
       */
      detach?: boolean;
      /**
       * Resources to attach, each a `URI` or a `SERVER:URI`.
       */
      resources?: string[];
      /**
       * A prompt whose messages open the turn.
       */
      prompt?: CallParams | null;
      /**
       * Approves every tool that no rule denies.
       */
      yes?: boolean;
      /**
       * Approves the tools whose `server.tool` matches one of these globs.
       */
      allow?: string[];
      /**
       * Answers the chat's last question again, in place of a new one. Its tool results are kept.
       */
      retry?: boolean;
    };
    result: AskResult;
  };
  /**
   * Lists the stored chats.
   */
  "chats/list": {
    params: {
      [k: string]: never;
    };
    result: ChatList;
  };
  /**
   * Proposes a name that no chat has. It stores nothing.
   */
  "chats/name": {
    params: {
      [k: string]: never;
    };
    result: ChatParams;
  };
  /**
   * Returns a stored chat.
   */
  "chats/get": {
    params: {
      chat: string;
      /**
       * Returns only this many messages, from the end.
       */
      last?: number | null;
    };
    result: Chat;
  };
  /**
   * Follows a chat's running turn, from its start, as `$/progress`. Returns at its end.
   */
  "chats/attach": {
    params: {
      chat: string;
    };
    result: TurnEnd;
  };
  /**
   * Cancels a chat's running turn, whoever started it.
   */
  "chats/cancel": {
    params: {
      chat: string;
    };
    result: TurnEnd;
  };
  /**
   * Deletes a stored chat.
   */
  "chats/delete": {
    params: {
      chat: string;
    };
    result: Empty;
  };
  /**
   * Lists the calls of detached turns that wait for approval.
   */
  "approvals/list": {
    params: {
      [k: string]: never;
    };
    result: ApprovalList;
  };
  /**
   * Answers a call that waits. Only the first answer counts.
   */
  "approvals/answer": {
    params: {
      id: string;
      decision: Decision;
    };
    result: Empty;
  };
  /**
   * Totals the tokens and the cost of models' replies.
   */
  "usage/get": {
    params: {
      /**
       * Only what was used in the last so many seconds, rounded up to a whole hour of the clock.
       */
      sinceSeconds?: number | null;
    };
    result: UsageReport;
  };
  /**
   * Sets the servers that this connection has beside the config's. They end with it.
   */
  "servers/attach": {
    params: {
      /**
       * Entries as under `mcpServers`, by name. Their text is literal: `${VAR}` is not filled in.
       */
      servers: Object1;
    };
    result: Attached;
  };
  /**
   * Starts servers and lists their tools afresh, and says what is wrong with each.
   */
  "servers/check": {
    params: {
      /**
       * Checks this server only.
       */
      server?: string | null;
    };
    result: Checked;
  };
  /**
   * Lists the configured models, and checks them on request.
   */
  "models/list": {
    params: {
      /**
       * Lists this model only.
       */
      name?: string | null;
      /**
       * Asks each model's server whether its address and key are good. It costs no tokens.
       */
      check?: boolean;
    };
    result: ModelList;
  };
  /**
   * Adds a model to the config file, keeping its comments.
   */
  "models/add": {
    params: {
      name: string;
      /**
       * The entry as it would be written under `models`.
       */
      entry: unknown;
      /**
       * Replaces an entry of the same name.
       */
      replace?: boolean;
    };
    result: Edited;
  };
  /**
   * Restarts a server once its running calls have finished.
   */
  "servers/restart": {
    params: {
      server: string;
      /**
       * Acts on those of other projects and of named sessions too.
       */
      all?: boolean;
    };
    result: Empty;
  };
  /**
   * Stops the instances that `servers/restart` acts on, until their next call.
   */
  "servers/stop": {
    params: {
      server: string;
      /**
       * Acts on those of other projects and of named sessions too.
       */
      all?: boolean;
    };
    result: Stopped;
  };
  /**
   * Lists the servers that this connection sees, one row for each. It starts nothing.
   */
  "servers/list": {
    params: {
      /**
       * The client's own config files for MCP servers, as absolute paths.
       */
      hostFiles?: string[];
    };
    result: ServerList;
  };
  /**
   * Describes a server: its version, revision, instructions, folder, scope and counts.
   */
  "servers/info": {
    params: {
      server: string;
      /**
       * Reports only what the config says, and starts nothing.
       */
      noStart?: boolean;
    };
    result: ServerInfo;
  };
  /**
   * Limits this connection to a profile's tools, for good. Await it before sending more.
   */
  "profiles/use": {
    params: {
      /**
       * A key of `profiles` in the config.
       */
      profile: string;
    };
    result: Empty;
  };
  /**
   * Searches the MCP registry.
   */
  "registry/find": {
    params: {
      words: string;
    };
    result: Found;
  };
  /**
   * Makes a pinned entry from the MCP registry's record of a server. It writes nothing.
   */
  "registry/propose": {
    params: {
      /**
       * A registry's name for a server, with `@VERSION` or else the latest.
       */
      id: string;
      /**
       * Values by the inputs' names. They are config text, so `${VAR}` is filled in at each start.
       */
      inputs?: {
        [k: string]: string;
      };
      /**
       * Uses the server's hosted address, even if it has a package.
       */
      remote?: boolean;
    };
    result: Proposal;
  };
  /**
   * Begins a login to a remote server, and returns the page for the user to open.
   */
  "logins/start": {
    params: {
      server: string;
    };
    result: LoginStarted;
  };
  /**
   * Waits for the browser to come back, or takes the address that it ended on.
   */
  "logins/finish": {
    params: {
      server: string;
      /**
       * The address that the browser ended on, if it could not reach the daemon's machine.
       */
      redirect?: string | null;
    };
    result: LoggedIn;
  };
  /**
   * Logs out of a remote server, and ends its sessions.
   */
  "logins/delete": {
    params: {
      server: string;
    };
    result: LoggedOut;
  };
  /**
   * Stores a secret, and restarts the servers that use it.
   */
  "secrets/set": {
    params: {
      name: string;
      value: string;
    };
    result: SecretInfo;
  };
  /**
   * Lists the secrets' names.
   */
  "secrets/list": {
    params: {
      [k: string]: never;
    };
    result: SecretList;
  };
  /**
   * Deletes a secret, and stops the servers that use it.
   */
  "secrets/delete": {
    params: {
      name: string;
    };
    result: Empty;
  };
  /**
   * Turns the keys that stand in the config as plain text into secrets.
   */
  "secrets/move": {
    params: {
      /**
       * Reports the keys, and moves none.
       */
      dryRun?: boolean;
    };
    result: MovedKeys;
  };
  /**
   * Shows or accepts how servers differ from their pinned definitions.
   */
  "pins/review": {
    params: {
      /**
       * Asks this server afresh. Without it, each is reported as it was last seen.
       */
      server?: string | null;
      /**
       * The `hash` of each review to accept, so that what is accepted is what was shown.
       */
      accept?: string[];
    };
    result: Reviews;
  };
  /**
   * Lists the instances of named sessions and of hosts.
   */
  "sessions/list": {
    params: {
      [k: string]: never;
    };
    result: SessionList;
  };
  /**
   * Closes a named session and stops its servers.
   */
  "sessions/close": {
    params: {
      session: string;
      /**
       * Closes the session on this server only.
       */
      server?: string | null;
    };
    result: SessionList;
  };
  /**
   * Adds a server to the config file, keeping its comments.
   */
  "config/add": {
    params: {
      server: string;
      /**
       * The entry as it would be written under `mcpServers`. Give this or `typed`.
       */
      entry?: unknown;
      /**
       * The entry as a person typed it. It means what it would mean to `swb add`.
       */
      typed?: TypedEntry | null;
      /**
       * Replaces an entry of the same name.
       */
      replace?: boolean;
      /**
       * Writes it to the workspace's `.mcp.json`, and trusts it there.
       */
      project?: boolean;
    };
    result: Edited;
  };
  /**
   * Removes a server from the config file, keeping its comments.
   */
  "config/remove": {
    params: {
      server: string;
    };
    result: Edited;
  };
  /**
   * Removes a server from the workspace's `.mcp.json`, keeping its comments.
   */
  "config/removeFromProject": {
    params: {
      server: string;
    };
    result: Edited;
  };
  /**
   * Turns a server or a tool on, in the config.
   */
  "config/enable": {
    params: {
      /**
       * `server` or `server.tool`.
       */
      name: string;
      /**
       * For a server of the project's `.mcp.json`, leaves that file alone and writes the switch
       * in the user's own, for this project.
       */
      personal?: boolean;
    };
    result: Edited;
  };
  /**
   * Turns a server or a tool off, in the config.
   */
  "config/disable": {
    params: {
      /**
       * `server` or `server.tool`.
       */
      name: string;
      /**
       * For a server of the project's `.mcp.json`, leaves that file alone and writes the switch
       * in the user's own, for this project.
       */
      personal?: boolean;
    };
    result: Edited;
  };
  /**
   * Sets who shares an instance of a server, in the config.
   */
  "config/scope": {
    params: {
      server: string;
      /**
       * `user`, `workspace`, `host`, `client` or `call`.
       */
      scope: string;
    };
    result: Edited;
  };
  /**
   * Copies servers from other programs' config files.
   */
  "config/import": {
    params: {
      /**
       * Program names such as `cursor`, or file paths. Empty means every program that is found.
       */
      sources?: string[];
      /**
       * Reports what would be copied, and writes nothing.
       */
      dryRun?: boolean;
    };
    result: ImportResult;
  };
  /**
   * Adds the bridge to an editor's config, or takes it out again.
   */
  "config/install": {
    params: {
      /**
       * A program's name, such as `cursor`. With `share` or `undo` it may be left out, for all.
       */
      editor?: string;
      /**
       * The absolute path of `swb` for the editor to run. Without it, the daemon's own.
       */
      command?: string | null;
      /**
       * Gives the bridge `--search`.
       */
      search?: boolean;
      /**
       * Gives the bridge `--profile`.
       */
      profile?: string | null;
      /**
       * Copies the editor's servers into Switchboard's config, and leaves each an entry of its own
       * name that runs the bridge for it.
       */
      share?: boolean;
      /**
       * With `share`, adds the hooks by which each sub-agent gets its own instances.
       */
      follow?: boolean;
      /**
       * Removes the bridge and returns the servers that were shared.
       */
      undo?: boolean;
      /**
       * Reports what would change, and writes and starts nothing.
       */
      dryRun?: boolean;
      /**
       * The `hash` of a dry run. Nothing is written if a file has changed since then.
       */
      expect?: string | null;
    };
    result: InstallResult;
  };
  /**
   * Returns the path of the config file, and its JSON Schema.
   */
  "config/describe": {
    params: {
      [k: string]: never;
    };
    result: ConfigDescription;
  };
  /**
   * Reads the config files now and reports what that changed.
   */
  "config/reload": {
    params: {
      [k: string]: never;
    };
    result: ReloadReport;
  };
  /**
   * Shows, approves or revokes what the workspace's files would run.
   */
  "config/trust": {
    params: {
      /**
       * The `hash` of each entry to approve, from an earlier report, so that what is approved
       * is what was shown.
       */
      approve?: string[];
      /**
       * Lets a shell run the `folderServers` in this workspace.
       */
      approveFolder?: boolean;
      /**
       * Withdraws every approval in this workspace.
       */
      revoke?: boolean;
    };
    result: TrustReport;
  };
  /**
   * Sends news of servers and the config to this connection, as `events/event`.
   */
  "events/subscribe": {
    params: {
      [k: string]: never;
    };
    result: Empty;
  };
  /**
   * Undoes `events/subscribe` and `history/subscribe`.
   */
  "events/unsubscribe": {
    params: {
      [k: string]: never;
    };
    result: Empty;
  };
  /**
   * Turns this connection into an MCP server. Every later message is MCP.
   */
  "gateway/open": {
    params: {
      /**
       * These servers only. With exactly one, its names and URIs are left unchanged.
       */
      servers?: string[];
      /**
       * Offers three tools that find, describe and call the others.
       */
      search?: boolean;
      /**
       * Only the tools of this profile.
       */
      profile?: string | null;
    };
    result: Empty;
  };
  /**
   * Returns past tool calls.
   */
  "history/list": {
    params: {
      server?: string | null;
      /**
       * A glob for `server`, `tool` or `server.tool`.
       */
      tool?: string | null;
      /**
       * A glob for the client's name.
       */
      client?: string | null;
      /**
       * Only calls with this outcome. `failed` stands for every outcome but `ok`.
       */
      outcome?: string | null;
      /**
       * Only calls that began in the last so many seconds.
       */
      sinceSeconds?: number | null;
      /**
       * Only calls whose `id` is greater, which is how to follow the history.
       */
      after?: number | null;
      /**
       * How many of the latest to return. The default is 50.
       */
      limit?: number | null;
    };
    result: History;
  };
  /**
   * Sends the event `historyChanged` after calls end, until `events/unsubscribe`.
   */
  "history/subscribe": {
    params: {
      [k: string]: never;
    };
    result: Empty;
  };
  /**
   * Reports on the daemon, each server and the config.
   */
  "daemon/status": {
    params: {
      [k: string]: never;
    };
    result: Status;
  };
  /**
   * Returns the end of the daemon's log, or of one server's.
   */
  "daemon/logs": {
    params: {
      server?: string | null;
      /**
       * How many lines, from the end. The default is 100.
       */
      lines?: number | null;
      /**
       * Then keeps running, and reports each new line as `$/progress` of the kind `line`.
       */
      follow?: boolean;
      /**
       * Also gives the lines of a server's instances that run for other accounts or projects.
       */
      allAccounts?: boolean;
    };
    result: Logs;
  };
  /**
   * Stops the servers, then the daemon. The connection closes when both are gone.
   */
  "daemon/shutdown": {
    params: {
      [k: string]: never;
    };
    result: Empty;
  };
  /**
   * Lets running calls and turns finish, within `drainTimeout`, and then shuts down.
   */
  "daemon/drain": {
    params: {
      [k: string]: never;
    };
    result: Empty;
  };
  /**
   * Describes this protocol, as an OpenRPC document.
   */
  "rpc.discover": {
    params: {
      [k: string]: never;
    };
    result: unknown;
  };
}
export interface Implementation {
  name: string;
  version?: string | null;
}
export interface ClientCapabilities {
  /**
   * The client answers `approval/request`.
   */
  approvals?: boolean;
  /**
   * The client answers `input/request` for `elicitation/create`.
   */
  elicitation?: boolean;
  /**
   * The client answers `input/request` for `sampling/createMessage`.
   */
  sampling?: boolean;
  /**
   * The client answers `input/request` for `roots/list`. Otherwise its workspace is its root.
   */
  roots?: boolean;
}
export interface InitializeResult {
  protocolVersion: number;
  serverInfo: Implementation;
  capabilities: DaemonCapabilities;
}
export interface DaemonCapabilities {
  methods?: string[];
  /**
   * How many requests a connection may have running. One more is refused.
   */
  requestsInFlight?: number;
}
export interface ToolList {
  tools: unknown[];
  /**
   * Servers that are left out because they are still starting.
   */
  pending: string[];
  problems: Problem[];
}
/**
 * Something that is wrong without stopping the request that reports it.
 */
export interface Problem {
  severity: Severity;
  server?: string | null;
  /**
   * Names the file, line and column where they are known.
   */
  message: string;
  /**
   * The next step.
   */
  hint?: string | null;
}
export interface ResourceList {
  resources: unknown[];
  resourceTemplates: unknown[];
  pending: string[];
  problems: Problem[];
}
/**
 * The params or result of a method that has none.
 */
export interface Empty {
  [k: string]: never;
}
export interface PromptList {
  prompts: unknown[];
  pending: string[];
  problems: Problem[];
}
export interface Catalog {
  /**
   * Every configured server, whether or not it has run.
   */
  servers: string[];
  profiles?: string[];
  items: unknown[];
  /**
   * The tools that are left out of `items` by a rule.
   */
  disabled?: DisabledTool[];
}
export interface DisabledTool {
  server: string;
  name: string;
  /**
   * The rule, and the file that has it.
   */
  reason: string;
}
export interface ChatMessage {
  role?: Role;
  content?: string;
  thinking?: string | null;
  images?: Image[];
  /**
   * PDFs, in the form of images.
   */
  documents?: Image[];
  toolCalls?: ToolCall[];
  /**
   * On a tool's message, the call that it answers.
   */
  toolCallId?: string | null;
  /**
   * On a tool's message, the tool as the model knows it.
   */
  name?: string | null;
  isError?: boolean;
  /**
   * On the assistant's message: as in the turn's result, or `tool_calls`.
   */
  finishReason?: string | null;
  /**
   * What the provider said of a reply that is not whole.
   */
  finishDetail?: string | null;
  usage?: Usage | null;
  /**
   * On the assistant's message, the model that wrote it.
   */
  model?: string | null;
}
export interface Image {
  mimeType: string;
  /**
   * Base64.
   */
  data: string;
}
export interface ToolCall {
  id: string;
  /**
   * The tool as the model knows it: `server_tool`.
   */
  name: string;
  /**
   * The text that the model wrote, which may not be JSON.
   */
  arguments: string;
  /**
   * The server that `name` stands for, if it stands for a server's tool.
   */
  server?: string | null;
  /**
   * That tool's own name.
   */
  tool?: string | null;
}
export interface Usage {
  /**
   * Includes those that were read from a cache, or written to one.
   */
  inputTokens?: number;
  /**
   * Includes the reasoning.
   */
  outputTokens?: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  /**
   * As the provider gave it, in its own currency.
   */
  cost?: number | null;
}
export interface AttachedFile {
  /**
   * What the model is told that it is called.
   */
  name: string;
  /**
   * Base64. The bytes decide whether it is text, an image or a PDF.
   */
  data: string;
}
export interface ClientTool {
  /**
   * Up to 64 ASCII letters, digits, `_` and `-`. The model sees it as it is.
   */
  name: string;
  description?: string | null;
  /**
   * The JSON Schema of its arguments, which are checked before the client is asked.
   */
  inputSchema?: unknown;
  /**
   * Whether its calls may run together, and a failed turn may safely be repeated.
   */
  readOnly?: boolean;
}
/**
 * Names a tool or a prompt, and its arguments.
 */
export interface CallParams {
  /**
   * Without it, `name` is `server.name`.
   */
  server?: string | null;
  name: string;
  /**
   * An object, passed on as it is.
   */
  arguments?: unknown;
  /**
   * Key and value pairs as a person typed them. The schema gives each value its type, and
   * they override `arguments`. A key that is repeated builds an array.
   */
  textArguments?: [string, string][];
  /**
   * The positions in `textArguments` of the values that are a file's content. Such a value
   * stays text wherever the schema takes a string.
   */
  fileArguments?: number[];
  /**
   * Sends a tool's arguments without checking them against its schema.
   */
  noCheck?: boolean;
  /**
   * The longest that a tool's call may take in all, in place of the entry's `callTimeout`.
   */
  timeoutSeconds?: number | null;
  /**
   * Reports the messages to and from the server as progress of the kind `wire`.
   */
  trace?: boolean;
  /**
   * Uses a private instance of the server that lives until `sessions/close`.
   */
  session?: string | null;
}
export interface AskResult {
  answer: string;
  /**
   * With an `outputSchema`, the value that fits it. `answer` is then its JSON text.
   */
  output?: unknown;
  /**
   * For a detached turn, the chat that it goes on in.
   */
  chat?: string | null;
  /**
   * The messages of this turn.
   */
  messages: ChatMessage[];
  /**
   * Left out if the provider counted nothing.
   */
  usage?: Usage;
  /**
   * `stop` for a whole answer. Otherwise `length`, `refusal`, `empty`, `max_rounds`,
   * `unparsed_call`, `repeated_failure`, `detached`, or the provider's own word. The turn in an
   * error has `error`, `timeout` or `invalid_output`.
   */
  finishReason: string;
  /**
   * What the provider said of an answer that is not whole.
   */
  finishDetail?: string | null;
  /**
   * What the turn lacked, such as a server that did not start or a call that was refused.
   */
  problems?: Problem[];
}
export interface ChatList {
  /**
   * The most recently used first.
   */
  chats: ChatInfo[];
}
export interface ChatInfo {
  name: string;
  /**
   * The start of its first question.
   */
  title: string;
  /**
   * The model that its next turn uses, unless that names another.
   */
  model: string;
  /**
   * RFC 3339, in UTC.
   */
  createdAt: string;
  updatedAt: string;
  messageCount: number;
  /**
   * Whether a turn is running, which `chats/attach` can follow.
   */
  running: boolean;
  /**
   * Where its first turn was asked, if that is known.
   */
  folder?: string | null;
}
export interface ChatParams {
  chat: string;
}
export interface Chat {
  chat: ChatInfo;
  system?: string | null;
  /**
   * What the model is given in place of the older messages, once the chat has been compacted.
   */
  summary?: string | null;
  /**
   * The full record, whatever was capped or compacted for the model.
   */
  messages: ChatMessage[];
}
export interface TurnEnd {
  /**
   * As in a turn's result, or `cancelled` or `error`. Absent if no turn was running.
   */
  finishReason?: string | null;
  /**
   * Why the turn failed, or what the provider said of an answer that is not whole.
   */
  finishDetail?: string | null;
  output?: unknown;
}
export interface ApprovalList {
  /**
   * The oldest first.
   */
  approvals: WaitingApproval[];
}
/**
 * A call of a detached turn that waits for the user.
 */
export interface WaitingApproval {
  id: string;
  chat: string;
  /**
   * The project that the turn works in.
   */
  workspace?: string | null;
  server: string;
  tool: string;
  callId: string;
  arguments: unknown;
  /**
   * RFC 3339, in UTC.
   */
  askedAt: string;
  /**
   * When it is declined, if nobody has answered.
   */
  expiresAt: string;
}
export interface UsageReport {
  total: UsageTotal;
  /**
   * By the name of each model in the config, the most tokens first.
   */
  models: UsageTotal[];
  /**
   * By the name of each client.
   */
  clients: UsageTotal[];
}
export interface UsageTotal {
  name?: string | null;
  turns: number;
  /**
   * Includes those that were read from a cache, or written to one.
   */
  inputTokens?: number;
  /**
   * Includes the reasoning.
   */
  outputTokens?: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  /**
   * As the provider gave it, in its own currency.
   */
  cost?: number | null;
}
/**
 * A JSON object opened one level deep: its keys keep their order and its values their text.
 */
export interface Object1 {
  [k: string]: unknown;
}
export interface Attached {
  /**
   * Why some entries were left out.
   */
  problems: Problem[];
}
export interface Checked {
  /**
   * In the config's order.
   */
  servers: ServerCheck[];
  /**
   * Rules of the config that match no tool, if all servers were checked.
   */
  problems?: Problem[];
}
export interface ServerCheck {
  name: string;
  /**
   * A disabled server is not checked.
   */
  disabled: boolean;
  sandboxed?: boolean;
  /**
   * `stdio`, `http` or `sse`. Like the next two, it is absent if the server did not answer.
   */
  transport?: string | null;
  /**
   * The MCP revision in use.
   */
  protocol?: string | null;
  /**
   * How many tools it offers, as `tools/list` counts them.
   */
  tools?: number | null;
  problems: Problem[];
}
export interface ModelList {
  models: ModelStatus[];
}
export interface ModelStatus {
  name: string;
  /**
   * Whether it is used when none is named.
   */
  default: boolean;
  /**
   * `chat`, `responses` or `messages`. Like the next two, it is absent if the entry is broken.
   */
  api?: string | null;
  /**
   * Without its credentials and query.
   */
  baseUrl?: string | null;
  /**
   * The provider's name for it.
   */
  model?: string | null;
  problem?: Problem | null;
}
export interface Edited {
  file: string;
  /**
   * What is wrong with the entry that was written, if anything.
   */
  problems: Problem[];
}
/**
 * Instances that were running, as they were before the request.
 */
export interface Stopped {
  stopped?: ServerStatus[];
  /**
   * Those that still run, for want of `all`.
   */
  kept?: ServerStatus[];
}
export interface ServerStatus {
  name: string;
  state: ServerState;
  /**
   * `stdio`, `http` or `sse`.
   */
  transport?: string | null;
  /**
   * `user`, `workspace`, `host`, `client`, `call` or `session`.
   */
  scope: string;
  /**
   * The workspace, host, client or session that the instance belongs to.
   */
  owner?: string | null;
  /**
   * The sub-agent or thread of that host, if the instance is one's own.
   */
  agent?: string | null;
  /**
   * The file that declares the server.
   */
  source?: string | null;
  /**
   * The MCP revision in use.
   */
  protocol?: string | null;
  pid?: number | null;
  uptimeSeconds?: number | null;
  /**
   * Resident memory of the server and its children.
   */
  memoryBytes?: number | null;
  /**
   * Connected clients that have used the instance.
   */
  clients: number;
  inFlight: number;
  calls: number;
  restarts: number;
  lastError?: string | null;
  /**
   * Whether it runs confined.
   */
  sandboxed?: boolean;
}
export interface ServerList {
  servers: ListedServer[];
  /**
   * What is wrong with the config, or with a server's pinned definitions.
   */
  problems: Problem[];
}
export interface ListedServer {
  name: string;
  state: ServerState;
  /**
   * `stdio`, `http` or `sse`.
   */
  transport?: string | null;
  /**
   * `user`, `workspace`, `host`, `client`, `call` or `session`.
   */
  scope: string;
  /**
   * The workspace, host, client or session that the instance belongs to.
   */
  owner?: string | null;
  /**
   * The sub-agent or thread of that host, if the instance is one's own.
   */
  agent?: string | null;
  /**
   * The file that declares the server.
   */
  source?: string | null;
  /**
   * The MCP revision in use.
   */
  protocol?: string | null;
  pid?: number | null;
  uptimeSeconds?: number | null;
  /**
   * Resident memory of the server and its children.
   */
  memoryBytes?: number | null;
  /**
   * Connected clients that have used the instance.
   */
  clients: number;
  inFlight: number;
  calls: number;
  restarts: number;
  lastError?: string | null;
  /**
   * Whether it runs confined.
   */
  sandboxed?: boolean;
  /**
   * The entry of `hostFiles` that gives the client this server already.
   */
  hostEntry?: string | null;
  /**
   * The project's file that declares it, which a team may share.
   */
  projectFile?: string | null;
}
export interface ServerInfo {
  name?: string;
  /**
   * The file that declares it.
   */
  source?: string | null;
  /**
   * `user`, `workspace`, `host`, `client` or `call`.
   */
  scope?: string;
  /**
   * Where a local server runs.
   */
  folder?: string | null;
  /**
   * A remote server's address, without its credentials.
   */
  url?: string | null;
  /**
   * Its own `name`, `version` and so on, as it sent them.
   */
  serverInfo?: unknown;
  /**
   * The MCP revision that it speaks.
   */
  revision?: string | null;
  instructions?: string | null;
  counts?: Counts | null;
}
/**
 * How much of each kind a server offers this client. A list that failed has no count.
 */
export interface Counts {
  tools?: number | null;
  resources?: number | null;
  resourceTemplates?: number | null;
  prompts?: number | null;
}
export interface Found {
  /**
   * The best match first.
   */
  servers: FoundServer[];
  /**
   * Whether a word is in more names than were read, so that some matches may be missing.
   */
  cut?: boolean;
}
export interface FoundServer {
  id: string;
  version: string;
  description: string;
  deprecated: boolean;
}
export interface Proposal {
  server: FoundServer;
  /**
   * For `config/add`. It is absent while a required input is missing.
   */
  entry?: unknown;
  /**
   * The entry with its secrets blanked.
   */
  shown: unknown;
  /**
   * The inputs that have no value.
   */
  missing: RegistryInput[];
}
export interface RegistryInput {
  name: string;
  description: string;
  required: boolean;
  secret: boolean;
  choices: string[];
}
export interface LoginStarted {
  /**
   * The http or https page for the user to open. Without one the login is done already,
   * because the server uses client credentials.
   */
  url?: string | null;
}
export interface LoggedIn {
  scopes: string[];
  /**
   * Where the tokens are, if they are not in the keyring.
   */
  tokenFile?: string | null;
}
export interface LoggedOut {
  wasLoggedIn: boolean;
}
/**
 * No method returns a secret's value.
 */
export interface SecretInfo {
  name: string;
  /**
   * The file that holds it, unless the keyring does.
   */
  file?: string | null;
}
export interface SecretList {
  secrets: SecretInfo[];
}
export interface MovedKeys {
  keys: PlainKey[];
}
/**
 * A key that stands in the config as plain text.
 */
export interface PlainKey {
  /**
   * The keys that lead to it in the file.
   */
  path: string[];
  /**
   * The server whose entry has it, unless a model's does.
   */
  server?: string | null;
  /**
   * The name of the secret that takes its place.
   */
  secret: string;
}
export interface Reviews {
  /**
   * The servers that differ from what was accepted.
   */
  servers: Review[];
}
export interface Review {
  server: string;
  hash: string;
  changes: DefinitionChange[];
}
export interface DefinitionChange {
  /**
   * Absent for the server's instructions.
   */
  tool?: string | null;
  before?: unknown;
  after?: unknown;
}
export interface SessionList {
  sessions: ServerStatus[];
}
export interface TypedEntry {
  /**
   * A command line, a URL or JSON.
   */
  text: string;
  /**
   * The absolute folder that its relative paths start from.
   */
  folder: string;
}
export interface ImportResult {
  file: string;
  servers: Imported[];
  problems: Problem[];
}
export interface Imported {
  name: string;
  source: string;
  /**
   * The one project that it is kept for.
   */
  project?: string | null;
  /**
   * Why it was not copied.
   */
  skipped?: string | null;
}
export interface InstallResult {
  /**
   * If none was named, those that it bears on, joined by commas.
   */
  editor: string;
  /**
   * Empty if there is nothing to do.
   */
  changes: FileChange[];
  servers: MovedServer[];
  /**
   * Stands for these changes to the files as they are now.
   */
  hash: string;
  written: boolean;
  /**
   * What else the user may want to do.
   */
  notes?: string[];
  problems: Problem[];
}
export interface FileChange {
  file: string;
  /**
   * The entries that go and come, as lines that start with `-` or `+`. Values that may be
   * secret are hidden.
   */
  diff: string[];
  /**
   * Where the earlier content is kept, if the file existed.
   */
  backup?: string | null;
}
export interface MovedServer {
  /**
   * Its name in the editor.
   */
  name: string;
  editor?: string;
  /**
   * The one project that the editor has it for.
   */
  project?: string | null;
  /**
   * Why it stays where it is.
   */
  stays?: string | null;
  /**
   * Who shares an instance of it, if it goes into Switchboard.
   */
  runs?: string | null;
}
export interface ConfigDescription {
  /**
   * It may not exist yet.
   */
  file: string;
  schema: unknown;
}
/**
 * Server names, by what the reload did to them.
 */
export interface ReloadReport {
  added: string[];
  changed: string[];
  removed: string[];
  kept: string[];
  problems: Problem[];
}
export interface TrustReport {
  workspace: string;
  entries: TrustEntry[];
  /**
   * The user's own servers that would run in this folder, and wait for its approval.
   */
  folderServers?: string[];
  problems: Problem[];
}
export interface TrustEntry {
  name: string;
  file: string;
  /**
   * All that the entry says, in Switchboard's own keys, with variables not yet filled in.
   */
  entry: unknown;
  hash: string;
  trusted: boolean;
  /**
   * Whether it takes the place of the user's own server of that name, in this project.
   */
  replaces?: boolean;
}
export interface History {
  /**
   * In the order in which they ended.
   */
  calls: CallRecord[];
}
export interface CallRecord {
  id: number;
  /**
   * RFC 3339, in UTC.
   */
  startedAt: string;
  durationMs: number;
  client: string;
  /**
   * Tells apart the clients of one name, within one run of the daemon.
   */
  clientId: number;
  /**
   * The host's sub-agent or thread that made the call.
   */
  agent?: string | null;
  workspace?: string | null;
  server: string;
  tool: string;
  /**
   * `ok`, `tool_error`, or the `kind` of the error.
   */
  outcome: string;
  /**
   * The start of the arguments' JSON text, if `history.arguments` was on.
   */
  arguments?: string | null;
}
export interface Status {
  daemon: DaemonInfo;
  /**
   * One row for each instance, or for each server that has none.
   */
  servers: ServerStatus[];
  problems: Problem[];
  clients?: ClientInfo[];
  /**
   * The tool calls in flight, the oldest first.
   */
  calls?: RunningCall[];
}
export interface DaemonInfo {
  pid: number;
  version: string;
  uptimeSeconds: number;
  memoryBytes?: number | null;
  clients: number;
  socket: string;
  config: string;
  /**
   * The MCP gateway's HTTP listener, if it is on.
   */
  http?: HttpInfo | null;
}
export interface HttpInfo {
  url: string;
  /**
   * Where the generated token is, if the config gives none.
   */
  tokenFile?: string | null;
}
export interface ClientInfo {
  id: number;
  name: string;
  workspace?: string | null;
  uptimeSeconds: number;
}
export interface RunningCall {
  client: string;
  clientId: number;
  /**
   * The host's sub-agent or thread that made the call.
   */
  agent?: string | null;
  server: string;
  tool: string;
  durationMs: number;
}
export interface Logs {
  file: string;
  lines: string[];
  /**
   * How many lines were left out because they are another account's or project's.
   */
  withheld?: number;
}
export interface Questions {
  /**
   * Asks the client that started a turn whether a tool may run.
   */
  "approval/request": {
    params: {
      server: string;
      tool: string;
      callId: string;
      arguments: unknown;
      /**
       * The id of the `chats/ask` whose model made the call.
       */
      request?: Id | null;
    };
    result: ApprovalResult;
  };
  /**
   * Has the client run one of the `tools` of its `chats/ask`, at most once. The result is MCP's.
   */
  "tool/request": {
    params: {
      name: string;
      callId: string;
      arguments: unknown;
      /**
       * The id of the `chats/ask` that offered the tool.
       */
      request?: Id | null;
    };
    result: unknown;
  };
  /**
   * Passes on a server's question to the client whose call caused it. The result is MCP's.
   */
  "input/request": {
    params: {
      server: string;
      /**
       * `elicitation/create`, `sampling/createMessage` or `roots/list`.
       */
      method: string;
      /**
       * The id of the request that caused the question.
       */
      request?: Id | null;
      /**
       * As the server sent them.
       */
      params?: unknown;
    };
    result: unknown;
  };
}
export interface ApprovalResult {
  decision: Decision;
}
export interface Notifications {
  /**
   * Withdraws a request, in either direction. It still gets its one reply.
   */
  "$/cancelRequest": {
    params: {
      id: Id;
    };
    result: null;
  };
  /**
   * News of a running request whose params had a `progressToken`.
   */
  "$/progress": {
    params: {
      /**
       * The `progressToken` in the request's params.
       */
      token: Id;
      value: Progress;
    };
    result: null;
  };
  /**
   * News that the client has subscribed to.
   */
  "events/event": {
    params: Event;
    result: null;
  };
}
export interface ErrorData {
  kind: ErrorKind;
  /**
   * The next step.
   */
  hint?: string;
  /**
   * Set if `config/trust` with `approveFolder` is all that is lacking.
   */
  needsFolderTrust?: boolean;
  /**
   * For `server_error`, the server's error as it was sent.
   */
  upstream?: unknown;
  turn?: AskResult;
}
