"""What a measure runs in: scratch homes, processes that end with it, and interleaved rounds."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from report import Figure

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "target/tmp/bench"
LOOPBACK = "127.0.0.1"

Command = Sequence[str | Path]
Process = subprocess.Popen[bytes]
Sampler = Callable[[], float]


@dataclass(frozen=True)
class Pace:
    rounds: int
    # For each contender in each round.
    seconds: float
    # For each contender before the first round. Node's compiler needs thousands of calls.
    warm_seconds: float
    idle_seconds: float


FULL = Pace(rounds=15, seconds=0.3, warm_seconds=1.5, idle_seconds=10)
QUICK = Pace(rounds=3, seconds=0.15, warm_seconds=0.3, idle_seconds=2)


class Rig(ExitStack):
    def __init__(self, pace: Pace) -> None:
        super().__init__()
        self.pace = pace

    def home(self) -> "Home":
        home = Home(self, Path(tempfile.mkdtemp(prefix="swb-bench-")))
        self.callback(shutil.rmtree, home.path, ignore_errors=True)
        return home

    def compare(self, unit: str, samplers: Mapping[str, Sampler]) -> list[Figure]:
        """Samples each once a round, taking turns to go first, so that drift favours none."""
        labels = list(samplers)
        values: dict[str, list[float]] = {label: [] for label in labels}
        for index in range(self.pace.rounds):
            first = index % len(labels)
            for label in labels[first:] + labels[:first]:
                values[label].append(samplers[label]())
        return [Figure(label, unit, values[label]) for label in labels]


@dataclass(frozen=True)
class Home:
    """One contender's HOME and working folder. Its programs inherit no variable but PATH."""

    rig: Rig
    path: Path

    @property
    def env(self) -> dict[str, str]:
        home = str(self.path)
        return {"PATH": os.environ["PATH"], "HOME": home, "SWB_HOME": f"{home}/swb"}

    def save(self, name: str, content: object) -> Path:
        """Saves JSON as an editor would, by renaming a new file over the old."""
        file, draft = self.path / name, self.path / "draft"
        file.parent.mkdir(mode=0o700, exist_ok=True)
        draft.write_text(json.dumps(content))
        return draft.replace(file)

    def start(self, command: Command, talk: bool = False) -> Process:
        with (self.path / "log").open("ab") as log:
            process = subprocess.Popen(
                command,
                cwd=self.path,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if talk else log,
                stderr=log,
            )
        self.rig.callback(stop, process)
        return process

    def run(self, command: Command, fds: Sequence[int] = ()) -> str:
        done = subprocess.run(
            command,
            cwd=self.path,
            env=self.env,
            pass_fds=fds,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr}")
        return done.stdout

    def connect(self, process: Process, address: Path | int) -> socket.socket:
        """Waits until `process` listens on a Unix socket or a loopback port."""
        unix = isinstance(address, Path)
        while True:
            client = socket.socket(socket.AF_UNIX if unix else socket.AF_INET)
            if client.connect_ex(str(address) if unix else (LOOPBACK, address)) == 0:
                return self.rig.enter_context(client)
            client.close()
            # Asked last, since to a forked copy of ours every process seems to have exited.
            if process.poll() is not None:
                break
            time.sleep(0.0002)
        raise RuntimeError(f"{process.args!r} exited: {(self.path / 'log').read_text()[-2000:]}")


class RpcError(Exception):
    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error)
        self.kind = error.get("data", {}).get("kind")


class Rpc:
    """A JSON-RPC client on lines, with one request open at a time."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies

    def call(self, method: str, **params: object) -> Any:
        self.send(id=1, method=method, params=params)
        return self.result()

    def send(self, **message: object) -> None:
        self.requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.requests.flush()

    def result(self) -> Any:
        for message in map(json.loads, self.replies):
            if "error" in message:
                raise RpcError(message["error"])
            if "result" in message:
                return message["result"]
        raise EOFError("the connection closed before the reply")

    def shake_hands(self) -> "Rpc":
        client = {"name": "bench", "version": "1"}
        self.call("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")
        return self

    def echo(self, tool: str) -> None:
        result = self.call("tools/call", name=tool, arguments={"message": "hi"})
        expect(result["content"][0]["text"], "Echo: hi")


def on_socket(client: socket.socket) -> Rpc:
    return Rpc(client.makefile("wb"), client.makefile("rb"))


def pipes(process: Process) -> tuple[IO[bytes], IO[bytes]]:
    assert process.stdin and process.stdout
    return process.stdin, process.stdout


def stop(process: Process) -> None:
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise RuntimeError(f"wanted {wanted!r}, but got {got!r}")


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1e3
