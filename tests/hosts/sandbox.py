"""A user who exists for one test: a home folder, two git projects, a host and a model.

Nothing of the caller's environment gets in, apart from where Node is. Leaving stops the daemon,
and removes the folder unless a check failed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import CompletedProcess

from hosts import Host, Server
from model import Chat, Model, Step
from verdict import Verdict

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
PROJECTS = ["alpha", "beta"]
TIME_LIMIT = 240


class RunFailed(Exception):
    """A program that had to succeed did not, so there is nothing to compare."""


def pinned(name: str) -> Path:
    command = [sys.executable, str(ROOT / "tests/pins/install.py"), str(TARGET / "tmp/pins"), name]
    return Path(subprocess.check_output(command, text=True).strip())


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

    def share(self) -> None:
        """Shares the host's servers, and leaves the daemon for the host to start."""
        self.swb("install", self.host.name, "--share", "--yes", folder=PROJECTS[0])
        self.swb("daemon", "stop")

    def chat(self, folder: str, steps: list[Step], variables: dict[str, str] | None = None) -> Chat:
        chat = self.model.chat = Chat(steps)
        command = [self.program, *self.host.chat_arguments]
        done = self.check(command, self.root / folder, variables)
        if len(chat.results) < len(steps):
            raise RunFailed(
                f"In {folder}, the model made {len(chat.results)} of {len(steps)} calls. "
                f"It was not offered {chat.missing()}.\n{done.stdout}{done.stderr}"
            )
        return chat

    def marks(self, names: list[str]) -> dict[str, str]:
        self.model.chat = Chat([])
        folder = self.root / PROJECTS[0]
        return self.host.marks(lambda words: self.run([self.program, *words], folder), names)

    def swb(self, *arguments: str, folder: str = "home") -> str:
        return self.check([str(self.swb_binary), *arguments], self.root / folder).stdout

    def check(
        self, command: list[str], folder: Path, variables: dict[str, str] | None = None
    ) -> CompletedProcess[str]:
        done = self.run(command, folder, variables)
        if done.returncode != 0:
            raise RunFailed(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def run(
        self, command: list[str], folder: Path, variables: dict[str, str] | None = None
    ) -> CompletedProcess[str]:
        # Files, because reading a pipe would also wait for whatever the command left running.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            status = subprocess.call(
                ["timeout", "--kill-after=10", str(TIME_LIMIT), *command],
                cwd=folder,
                env=self.env | {"PWD": str(folder)} | (variables or {}),
                stdin=subprocess.DEVNULL,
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
