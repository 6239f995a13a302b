"""Starts what the suite is aimed at, yields its URL, and stops it again."""

import json
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proxy import LOOPBACK, authorizing

HERE = Path(__file__).resolve().parent


@contextmanager
def direct(revision: str, scratch: Path) -> Iterator[str]:
    """The fixture by itself."""
    command = [sys.executable, "-m", "fixture", "--only", revision, "--http"]
    with (
        (scratch / "fixture.log").open("w") as log,
        subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE, stderr=log, text=True) as child,
    ):
        try:
            if not child.stdout or not (url := child.stdout.readline().strip()):
                raise SystemExit(f"the fixture did not start; see {log.name}")
            yield url
        finally:
            child.terminate()


@contextmanager
def gateway(revision: str, scratch: Path) -> Iterator[str]:
    """A private daemon with the fixture as a stdio server, whose revision it has to find out."""
    arguments = ["-m", "fixture", "--only", revision]
    with daemon({"command": sys.executable, "args": arguments, "cwd": str(HERE)}, scratch) as url:
        yield url


@contextmanager
def gateway_to_http(revision: str, scratch: Path) -> Iterator[str]:
    """The same with the fixture on HTTP, where each of its questions names its call.

    The suite's 2026-07-28 clients leave calls unanswered. An older stdio server's next question
    could then belong to several clients, and the gateway refuses to guess.
    """
    with direct(revision, scratch) as upstream, daemon({"url": upstream}, scratch) as url:
        yield url


@contextmanager
def daemon(fixture: dict[str, object], scratch: Path) -> Iterator[str]:
    port, token = free_port(), secrets.token_hex(16)
    config = {
        "mcpServers": {"fixture": fixture},
        "http": {"listen": f"{LOOPBACK}:{port}", "token": token},
    }
    home = scratch / "home"
    home.mkdir()
    (home / "config.json").write_text(json.dumps(config, indent=2))
    try:
        # Some checks allow half a second, which should not be spent on starting the fixture.
        swb(home, "tools", "fixture")
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)):
                raise SystemExit(f"the daemon does not listen on port {port}; see logs in {home}")
        with authorizing(port, token) as front:
            yield f"http://{LOOPBACK}:{front}/mcp/fixture"
    finally:
        swb(home, "daemon", "stop")


def swb(home: Path, *args: str) -> None:
    binary = Path(os.environ["SWB"]).resolve()
    if not binary.is_file():
        raise SystemExit(f"there is no binary at {binary}; set SWB to the path of swb")
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "SWB_HOME": str(home)}
    done = subprocess.run([binary, *args], cwd=home, env=env, stdout=subprocess.DEVNULL)
    if done.returncode:
        raise SystemExit(f"`swb {' '.join(args)}` exited with {done.returncode}; see {home}")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])
