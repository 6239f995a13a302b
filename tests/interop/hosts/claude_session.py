"""Drives one long run of Claude Code: typed lines such as `/clear`, and its sub-agents."""

import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import TextIO

from model import BUILT_IN, Step, strings
from sandbox import TIME_LIMIT, Agent, RunFailed, Sandbox, eventually

ARGUMENTS = ["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]


@dataclass
class SubAgent(Agent):
    id: str
    # The worktree that the host made for it, or else the host's own folder.
    folder: Path


class Session:
    def __init__(
        self,
        box: Sandbox,
        folder: Path,
        needs: list[Step],
        keyboard: TextIO,
        host_run: Future[CompletedProcess[str]],
    ) -> None:
        self.box = box
        self.folder = folder
        self.needs = needs
        self.keyboard = keyboard
        self.host_run = host_run
        self.main = self.start_chat()

    def clear(self) -> None:
        """Ends the main agent's turn, types `/clear`, and starts a new chat."""
        self.main.chat.orders.put(None)
        self.type("/clear")
        earlier, self.main = self.main, self.start_chat()
        if earlier.chat.prompt in json.dumps(self.main.chat.request):
            raise RunFailed("The model was still sent the earlier chat after /clear.")

    def spawn(self, in_worktree: bool) -> SubAgent:
        chat = self.box.model.expect(self.needs)
        arguments = {"description": "Use the tools", "prompt": chat.prompt}
        arguments |= {"isolation": "worktree"} if in_worktree else {}
        result = self.use("Agent", **arguments)
        found = re.search(r"agentId: (\w+)", result)
        if not found:
            raise RunFailed(f"The host started no sub-agent, but said: {result}")
        folder = self.worktree(f"agent-{found[1]}") if in_worktree else self.folder
        agent = SubAgent(chat, self.host_run, found[1], folder)
        agent.wait_for_tools()
        return agent

    def finish(self, agent: SubAgent) -> None:
        """Returns once the main agent has been told that the sub-agent has stopped."""

        def notices() -> int:
            texts = strings(self.main.chat.request["messages"])
            return sum(text.count(f"<task-id>{agent.id}</task-id>") for text in texts)

        def has_stopped() -> bool:
            self.use(str(self.box.host.idle_tool))
            return notices() > before

        before = notices()
        agent.chat.orders.put(None)
        if not eventually(has_stopped, TIME_LIMIT):
            raise RunFailed(f"The sub-agent {agent.id} did not stop.")

    def resume(self, agent: SubAgent) -> None:
        agent.chat.ended = agent.chat.has_tools = False
        self.use("SendMessage", to=agent.id, message="Go on.")
        agent.wait_for_tools()

    def use(self, tool: str, **arguments: object) -> str:
        """Has the main agent call one of the host's own tools."""
        return self.main.call(Step(BUILT_IN, tool, arguments))

    def worktree(self, name: str) -> Path:
        return self.folder / ".claude/worktrees" / name

    def start_chat(self) -> Agent:
        agent = Agent(self.box.model.expect(self.needs), self.host_run)
        self.type(agent.chat.prompt)
        agent.wait_for_tools()
        return agent

    def type(self, line: str) -> None:
        message = {"type": "user", "message": {"role": "user", "content": line}}
        print(json.dumps(message), file=self.keyboard, flush=True)


@contextmanager
def session(box: Sandbox, project: str, needs: list[Step]) -> Iterator[Session]:
    """Starts the host. Leaving ends every agent's chat, and waits for the host to exit."""
    folder = box.root / project
    first_chat = len(box.model.chats)
    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as pool, open(reading), open(writing, "w") as keyboard:
        host_run = pool.submit(box.check, [box.program, *ARGUMENTS], folder, None, reading)
        try:
            yield Session(box, folder, needs, keyboard, host_run)
        finally:
            for chat in box.model.chats[first_chat:]:
                chat.orders.put(None)
    host_run.result()
