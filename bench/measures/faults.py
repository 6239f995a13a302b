"""What a fault costs a bystander: a client that calls a healthy server once a millisecond."""

import ctypes
import json
import multiprocessing
import os
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import procfs
from contenders import ECHO, Swb
from report import Figure, Row, at_most
from rig import ROOT, Rig, RpcError, milliseconds

# Sets a fault up, and returns what to do over and over while the bystander is measured.
Fault = Callable[[Swb], Callable[[], object]]
MODES = ["schema", "stdout", "stderr", "announce"]
SERVERS = {mode: [sys.executable, str(ROOT / "bench/faulty.py"), mode] for mode in MODES}


def bystander(rig: Rig) -> Iterator[Row]:
    for name, fault in FAULTS.items():
        with Rig(rig.pace) as scope:
            swb = Swb(scope, {"ev": ECHO, **SERVERS}, imports=["../other.json"])
            quiet, _ = watch(swb, rig.pace.idle_seconds / 2)
            offender = multiprocessing.get_context("fork").Process(target=repeat, args=(fault, swb))
            offender.start()
            try:
                p99, memory = watch(swb, rig.pace.idle_seconds / 2)
                if not offender.is_alive():
                    raise RuntimeError(f"the fault did not last: {name}")
            finally:
                offender.kill()
                offender.join()
        ours, beside = Figure("swb", "ms", [p99]), [Figure("quiet", "ms", [quiet])]
        more = f"{p99 - quiet:+.2f} ms"
        yield Row(
            f"A bystander's p99 under {name}", ours, beside, more, "≤ +5 ms", p99 <= quiet + 5
        )
        yield at_most("The daemon's anonymous memory meanwhile", 150, Figure("swb", "MB", [memory]))


def watch(swb: Swb, seconds: float) -> tuple[float, float]:
    """The bystander's p99, and the most anonymous memory that was seen between its calls."""
    call = partial(swb.rpc.echo, "ev.echo")
    call()
    times, memory = [], 0.0
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        times.append(milliseconds(call))
        memory = max(memory, procfs.anonymous(swb.process.pid))
        time.sleep(0.001)
    return statistics.quantiles(times, n=100, method="inclusive")[-1], memory


def repeat(fault: Fault, swb: Swb) -> None:
    action = fault(swb)
    while True:
        action()


def calling(server: str, arguments: object, swb: Swb) -> Callable[[], object]:
    return partial(swb.connect().call, "tools/call", name=f"{server}.run", arguments=arguments)


def deep_typo(swb: Swb) -> Callable[[], object]:
    nested: object = "typo"
    for _ in range(12):
        nested = {"kind": "a", "of": nested}
    return calling("schema", nested, swb)


def saving(name: str, content: object, swb: Swb) -> Callable[[], object]:
    rpc = swb.connect()
    rpc.call("initialize", cwd=str(swb.home.path))
    text, draft = json.dumps(content), swb.home.path / "saved"

    def save() -> None:
        draft.write_text(text)
        draft.replace(swb.home.path / name)
        rpc.call("config/reload")
        time.sleep(0.5)

    return save


def hung_mount(swb: Swb) -> Callable[[], object]:
    """A FUSE mount that nobody serves. It ends with this process, which holds its device."""
    folder = swb.home.path / "nas"
    folder.mkdir()
    options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0"
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"nas", bytes(folder), b"fuse", 0, options.encode()):
        raise OSError(ctypes.get_errno(), "cannot mount")

    def visit() -> None:
        with suppress(RpcError):
            swb.connect().call("initialize", cwd=str(folder / "project"))
        time.sleep(0.1)

    return visit


def locked_database(swb: Swb) -> Callable[[], object]:
    database = sqlite3.connect(swb.home.path / "swb/swb.db", isolation_level=None)
    rpc = swb.connect()

    def ask_under_the_lock() -> None:
        if not database.in_transaction:
            database.execute("BEGIN IMMEDIATE")
        rpc.call("daemon/status")
        time.sleep(0.1)

    return ask_under_the_lock


def listing(swb: Swb) -> Callable[[], object]:
    host = swb.connect()
    host.call("gateway/open", servers=["announce"])
    return partial(host.shake_hands().call, "tools/list")


FAULTS: dict[str, Fault] = {
    "a typo under a recursive schema": deep_typo,
    "a project file with a long key": lambda swb: saving(
        ".mcp.json", {"k" * 100_000: dict.fromkeys(range(10_000), 0)}, swb
    ),
    "saves of a 10 MB import": lambda swb: saving(
        "other.json", {"mcpServers": {}, "history": [{"display": "x" * 76}] * 110_000}, swb
    ),
    "saves of an import of 5,000 servers": lambda swb: saving(
        "other.json", {"mcpServers": {f"s{n}": {"command": f"c{n}"} for n in range(5000)}}, swb
    ),
    "a hung mount": hung_mount,
    "a write lock on the database": locked_database,
    "a flood on stdout": partial(calling, "stdout", {}),
    "a flood on stderr": partial(calling, "stderr", {}),
    "a list that always announces a change": listing,
}
