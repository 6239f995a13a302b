"""A user who exists for one test: a home folder, two git projects, a host and a model.

Nothing of the caller's environment gets in, apart from where Node is. Leaving stops the daemon,
and removes the folder unless a check failed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from apis import Json
from hosts import Host, Server
from model import Chat, Model, Step
from verdict import Verdict

ROOT = Path(__file__).resolve().parents[3]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
PROJECTS = ["alpha", "beta"]
TIME_LIMIT = 240
# Seconds for a process to end with its host. One that was only listed stops later in any case.
TIME_TO_END = 15


class RunFailed(Exception):
    """A program that had to succeed did not, so there is nothing to compare."""


def pinned(name: str) -> Path:
    installer = ROOT / "tests/interop/pins/install.py"
    command = [sys.executable, str(installer), str(TARGET / "tmp/pins"), name]
    return Path(subprocess.check_output(command, text=True).strip())


def eventually(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@dataclass
class Agent:
    """A chat in a running host, which waits for the test between calls."""

    chat: Chat
    host_run: Future[CompletedProcess[str]]

    def call(self, step: Step) -> str:
        """Returns the result as the model is shown it."""
        return call_together([self], [step])[0]

    def result(self, index: int) -> str:
        self.wait(f"the result of call {index + 1}", lambda: len(self.chat.results) > index)
        return self.chat.results[index]

    def wait_for_tools(self) -> None:
        self.wait("its tools", lambda: self.chat.has_tools or self.chat.ended)
        if not self.chat.has_tools:
            raise RunFailed(f"The model was not offered {self.chat.missing()}.")

    def wait(self, what: str, condition: Callable[[], bool]) -> None:
        eventually(lambda: condition() or self.host_run.done(), 2 * TIME_LIMIT)
        if not condition():
            done = self.host_run.result()
            output = done.stdout + done.stderr
            raise RunFailed(f"The host ended before the model had {what}.\n{output}")


def call_together(agents: list[Agent], steps: list[Step]) -> list[str]:
    """Each agent makes its call without waiting for the others."""
    counts = [len(agent.chat.results) for agent in agents]
    for agent, step in zip(agents, steps, strict=True):
        agent.chat.orders.put(step)
    return [agent.result(count) for agent, count in zip(agents, counts, strict=True)]


class Sandbox:
    def __init__(self, host: Host, swb: Path | None, root: Path, model: Model) -> None:
        self.host = host
        self.swb_binary = swb
        self.root = root
        self.model = model
        self.home = root / "home"
        # The shortest match is the plain build, where npm has also installed variants of it.
        builds = (pinned(host.name) / "node_modules").glob(host.program)
        self.program = min(map(str, builds), key=len)
        node = Path(str(shutil.which("node"))).parent
        self.env = {
            "HOME": str(self.home),
            "SWB_HOME": str(root / "swb"),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{node}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        } | host.variables(model.url)
        for name in ("HOME", "SWB_HOME", "TMPDIR"):
            Path(self.env[name]).mkdir(mode=0o700)
        for name in PROJECTS:
            (root / name / "src").mkdir(parents=True)
            self.check(["git", "init", "--quiet", f"--initial-branch={name}-main"], root / name)

    def configure(self, servers: dict[str, Server]) -> None:
        projects = [self.root / name for name in PROJECTS]
        for name, text in self.host.files(self.model.url, servers, projects).items():
            path = self.home / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    @contextmanager
    def editing(self, path: Path) -> Iterator[Json]:
        """Yields what a JSON file holds, and saves it afterwards."""
        content = json.loads(path.read_text()) if path.exists() else {}
        yield content
        path.write_text(json.dumps(content))

    def commit(self, project: str) -> None:
        """Commits all of a project's files. A repository needs a commit to have worktrees."""
        identity = "[user]\nname = Tester\nemail = tester@example.com\n"
        (self.home / ".gitconfig").write_text(identity)
        self.check(["git", "add", "--all"], self.root / project)
        self.check(["git", "commit", "--allow-empty", "--message=Start"], self.root / project)

    def share(self, *flags: str) -> str:
        """Shares the host's servers, and leaves the daemon for the host to start.

        Returns all that the install printed.
        """
        command = [str(self.swb_binary), "install", self.host.name, "--share", *flags, "--yes"]
        done = self.check(command, self.root / PROJECTS[0])
        self.swb("daemon", "stop")
        return done.stdout + done.stderr

    @contextmanager
    def agent(
        self, folder: str, needs: list[Step], variables: dict[str, str] | None = None
    ) -> Iterator[Agent]:
        """Starts the host. Leaving ends the chat, and waits for the host to exit."""
        chat = self.model.expect(needs)
        command = [self.program, *self.host.chat_arguments, chat.prompt]
        with ThreadPoolExecutor(1) as pool:
            agent = Agent(chat, pool.submit(self.check, command, self.root / folder, variables))
            try:
                agent.wait_for_tools()
                yield agent
            finally:
                chat.orders.put(None)
            agent.host_run.result()

    def chat(self, folder: str, steps: list[Step], variables: dict[str, str] | None = None) -> Chat:
        with self.agent(folder, steps, variables) as agent:
            for step in steps:
                agent.call(step)
        return agent.chat

    def leftovers(self) -> list[str]:
        """The command of each process, but for the daemon, that does not end soon."""
        eventually(lambda: not self.processes(), TIME_TO_END)
        return self.processes()

    def processes(self) -> list[str]:
        """Chromium overwrites its variables, so a command or a folder that is ours counts too."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It ended meanwhile, or it is another user's.
                command = (process / "cmdline").read_bytes().replace(b"\0", b" ")
                folder = bytes((process / "cwd").readlink())
                if bytes(self.root) in command + folder + (process / "environ").read_bytes():
                    found.append(command.decode(errors="replace"))
        return [line for line in found if not line.startswith(f"{self.swb_binary} daemon ")]

    def marks(self, names: list[str]) -> dict[str, str]:
        folder = self.root / PROJECTS[0]
        return self.host.marks(
            lambda words: self.run([self.program, *words], folder), self.home, names
        )

    def swb(self, *arguments: str, folder: str = "home") -> str:
        return self.check([str(self.swb_binary), *arguments], self.root / folder).stdout

    def check(
        self,
        command: list[str],
        folder: Path,
        variables: dict[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> CompletedProcess[str]:
        done = self.run(command, folder, variables, stdin)
        if done.returncode != 0:
            raise RunFailed(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def run(
        self,
        command: list[str],
        folder: Path,
        variables: dict[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> CompletedProcess[str]:
        # Files, because reading a pipe would also wait for whatever the command left running.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            status = subprocess.call(
                ["timeout", "--kill-after=10", str(TIME_LIMIT), *command],
                cwd=folder,
                env=self.env | {"PWD": str(folder)} | (variables or {}),
                stdin=stdin,
                stdout=out,
                stderr=err,
            )
            out.seek(0)
            err.seek(0)
            return CompletedProcess(command, status, out.read(), err.read())

    def portable(self, text: str) -> str:
        """Removes what tells one sandbox from another."""
        text = re.sub(r"codex-arg0\w+", "codex-arg0", text)
        return text.replace(str(self.root), "/sandbox").replace(self.model.url, "MODEL")


@contextmanager
def sandbox(host: Host, swb: Path | None, verdict: Verdict) -> Iterator[Sandbox]:
    # Not under `target`, where hosts would find this repository and a socket's path is too long.
    root = Path(tempfile.mkdtemp(prefix="hosts-")).resolve()
    failures = verdict.failed
    passed = False
    with Model(host.api, host.idle_tool) as model:
        box = Sandbox(host, swb, root, model)
        try:
            yield box
            passed = verdict.failed == failures
        finally:
            if swb:
                box.run([str(swb), "daemon", "stop"], box.home)
            model.shutdown()
            if passed:
                shutil.rmtree(root, ignore_errors=True)
            else:
                print(f"Configs and logs are kept in {root}")
