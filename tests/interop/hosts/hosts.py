"""What differs between the hosts: how each is configured, run, and asked about its servers.

Every setting here is the host's own. Nothing in this file knows that Switchboard exists.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess

import apis
from apis import Json

# Runs the host with these arguments.
Runner = Callable[[list[str]], CompletedProcess[str]]


@dataclass
class Server:
    command: list[str]
    # Variables with a value written in the entry, and those that it takes from the host by name.
    literal: dict[str, str] = field(default_factory=dict)
    forwarded: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)

    def launch(self) -> Json:
        return {"command": self.command[0], "args": self.command[1:]}

    def env(self, reference: str) -> dict[str, str]:
        return self.literal | {name: reference % name for name in self.forwarded}


class Host(ABC):
    # The name of its pin, and the one that `swb install` takes.
    name: str
    # Under `node_modules`. No install script runs, so some programs have no link in `.bin`.
    program: str
    # The prompt follows these.
    chat_arguments: list[str]
    api: apis.Api
    has_roots = True
    shows_instructions = True
    can_deny_tools = True
    # Whether a server gets harmless variables that its entry does not name.
    passes_variables = True
    # A host that does not wait for its servers is kept busy with this built-in tool.
    idle_tool: str | None = None
    # Where each sub-agent has servers of its own, the namespace of the tools that manage them.
    sub_agent_tools: str | None = None

    @abstractmethod
    def variables(self, url: str) -> dict[str, str]:
        """Points the host at the model, and turns off updates and telemetry."""

    @abstractmethod
    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        """The text of each config file, by its path in the home folder."""

    def marks(self, run: Runner, home: Path, names: list[str]) -> dict[str, str]:
        """Whether the host calls each server `connected` or `failed`."""
        listing = run(["mcp", "list"])
        text = re.sub(r"\x1b\[[\d;]*m", "", listing.stdout + listing.stderr)
        marks = {}
        for name in names:
            row = rf"^\W*{name}\b.*?\b(connected|disconnected|failed)\b"
            found = re.search(row, text, re.IGNORECASE | re.MULTILINE)
            marks[name] = found[1].lower().replace("disconnected", "failed") if found else text
        return marks


class ClaudeCode(Host):
    name = "claude-code"
    program = "@anthropic-ai/claude-code-linux-*/claude"
    chat_arguments = ["--print"]
    api = apis.Messages()
    idle_tool = "CronList"

    def variables(self, url: str) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "unused",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",
        }

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        entries = {}
        denied = []
        for name, server in servers.items():
            entries[name] = server.launch() | {"env": server.env("${%s}")}
            denied += [f"mcp__{name}__{tool}" for tool in server.denied]
        rules = {"allow": [f"mcp__{name}" for name in servers], "deny": denied}
        # As after the user's first visit. In other folders `mcp list` checks nothing.
        trusted = {str(project): {"hasTrustDialogAccepted": True} for project in projects}
        return {
            ".claude.json": json.dumps({"mcpServers": entries, "projects": trusted}),
            ".claude/settings.json": json.dumps({"permissions": rules}),
        }


class Codex(Host):
    name = "codex"
    program = ".bin/codex"
    chat_arguments = ["exec"]
    api = apis.Responses()
    has_roots = False
    passes_variables = False
    idle_tool = "list_agent_models"
    sub_agent_tools = "multi_agent_v1"

    def variables(self, url: str) -> dict[str, str]:
        return {}

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        text = f"""\
model = "scripted"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.local = {{ name = "local", base_url = "{url}/v1", wire_api = "responses" }}
"""
        for name, server in servers.items():
            literal = ", ".join(f"{k} = {json.dumps(v)}" for k, v in server.literal.items())
            text += f"""
[mcp_servers.{name}]
command = {json.dumps(server.command[0])}
args = {json.dumps(server.command[1:])}
env = {{ {literal} }}
env_vars = {json.dumps(server.forwarded)}
disabled_tools = {json.dumps(server.denied)}
default_tools_approval_mode = "approve"
startup_timeout_sec = 60
"""
        return {".codex/config.toml": text}

    def marks(self, run: Runner, home: Path, names: list[str]) -> dict[str, str]:
        """Its `mcp list` starts nothing, but a chat names the required servers that failed."""
        required = [f"--config=mcp_servers.{name}.required=true" for name in names]
        output = run([*required, *self.chat_arguments, "Say nothing."]).stderr
        failures = output.partition("required MCP servers failed to initialize")[2]
        return {name: "failed" if f" {name}: " in failures else "connected" for name in names}


class Gemini(Host):
    name = "gemini"
    program = ".bin/gemini"
    chat_arguments = ["--model", "gemini-2.5-pro", "--yolo", "--prompt"]
    api = apis.GenerateContent()

    def variables(self, url: str) -> dict[str, str]:
        return {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "unused",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        entries = {
            name: server.launch() | {"env": server.env("$%s"), "excludeTools": server.denied}
            for name, server in servers.items()
        }
        settings = {
            "mcpServers": entries,
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        return {".gemini/settings.json": json.dumps(settings)}


class OpenCode(Host):
    name = "opencode"
    program = "opencode-linux-*/bin/opencode"
    chat_arguments = ["run"]
    api = apis.ChatCompletions()

    def variables(self, url: str) -> dict[str, str]:
        return {
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "unused"},
            "models": {"scripted": {}},
        }
        config: Json = {"model": "local/scripted", "provider": {"local": provider}}
        config |= {"mcp": {}, "tools": {}}
        for name, server in servers.items():
            env = server.env("{env:%s}")
            config["mcp"][name] = {"type": "local", "command": server.command, "environment": env}
            config["tools"] |= {f"{name}_{tool}": False for tool in server.denied}
        return {".config/opencode/opencode.json": json.dumps(config)}


class Cline(Host):
    name = "cline"
    program = "@cline/cli-linux-*/bin/cline"
    chat_arguments = ["--act", "--auto-approve", "true"]
    api = apis.ChatCompletions()
    has_roots = False
    shows_instructions = False
    can_deny_tools = False

    def variables(self, url: str) -> dict[str, str]:
        return {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_SESSION_BACKEND_MODE": "local"}

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        kind = "openai-compatible"
        model = {"provider": kind, "apiKey": "unused", "model": "scripted", "baseUrl": f"{url}/v1"}
        provider = {"settings": model, "updatedAt": "2026-01-01T00:00:00Z", "tokenSource": "manual"}
        providers = {"version": 1, "lastUsedProvider": kind, "providers": {kind: provider}}
        # As `cline mcp add` writes them. It has no variables, and passes on all of its own.
        entries = {
            name: {"transport": {"type": "stdio", **server.launch(), "env": server.literal}}
            for name, server in servers.items()
        }
        return {
            ".cline/data/settings/providers.json": json.dumps(providers),
            ".cline/data/settings/cline_mcp_settings.json": json.dumps({"mcpServers": entries}),
        }

    def marks(self, run: Runner, home: Path, names: list[str]) -> dict[str, str]:
        """Only its log says which servers failed in a chat."""
        log = home / ".cline/data/logs/cline.log"
        log.unlink(missing_ok=True)
        run([*self.chat_arguments, "Say nothing."])
        failed = re.findall(r"Failed to load tools from MCP server \W+(\w+)", log.read_text())
        return {name: "failed" if name in failed else "connected" for name in names}


class Qwen(Host):
    name = "qwen"
    program = ".bin/qwen"
    chat_arguments = ["--auth-type", "openai", "--yolo", "--prompt"]
    api = apis.ChatCompletions()

    def variables(self, url: str) -> dict[str, str]:
        return {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": "unused",
            "OPENAI_MODEL": "scripted",
        }

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        entries = {
            name: server.launch() | {"env": server.env("$%s"), "excludeTools": server.denied}
            for name, server in servers.items()
        }
        settings = {
            "mcpServers": entries,
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            # Otherwise the model is offered a server's tools only once it has searched for them.
            "tools": {"toolSearch": {"enabled": False}},
        }
        return {".qwen/settings.json": json.dumps(settings)}


class Copilot(Host):
    name = "copilot"
    program = "@github/copilot-linux-*/copilot"
    chat_arguments = ["--allow-all-tools", "--allow-all-mcp-server-instructions", "--prompt"]
    api = apis.ChatCompletions()
    has_roots = False

    def variables(self, url: str) -> dict[str, str]:
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
        }

    def files(self, url: str, servers: dict[str, Server], projects: list[Path]) -> dict[str, str]:
        entries = {}
        for name, server in servers.items():
            # It has only a list of allowed tools, and takes a variable's bare name for its value.
            tools = ["report"] if server.denied else ["*"]
            entries[name] = {"type": "local", **server.launch(), "env": server.env("%s")}
            entries[name]["tools"] = tools
        return {".copilot/mcp-config.json": json.dumps({"mcpServers": entries})}

    def marks(self, run: Runner, home: Path, names: list[str]) -> dict[str, str]:
        """Its `mcp list` starts nothing, but a chat's events have each server's status."""
        output = run(["--output-format=json", *self.chat_arguments, "Say nothing."]).stdout
        events = [json.loads(line) for line in output.splitlines()]
        changes = [e["data"] for e in events if e["type"] == "session.mcp_server_status_changed"]
        return {change["serverName"]: change["status"] for change in changes}


HOSTS = {
    host.name: host
    for host in (ClaudeCode(), Codex(), Gemini(), OpenCode(), Cline(), Qwen(), Copilot())
}
