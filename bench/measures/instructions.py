"""The instructions that the relay thread spends on one native call, counted by callgrind.

A daemon is run with few calls and with many, so that what its start costs cancels out.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from contenders import ECHO, Swb
from report import Figure, Row, at_most
from rig import CACHE, Rig, expect

FEW, MANY = 200, 2200
TARGET = 28_000
# Kept after the run, for callgrind_annotate.
OUTPUT = CACHE / "callgrind"
APPROVALS = {"allow": ["ev.*"], "ask": ["*.write_*"], "deny": ["*.delete_*"]}
PROFILES = {"work": ["ev.*"]}


def native_call(rig: Rig) -> Iterator[Row]:
    if not shutil.which("valgrind"):
        raise RuntimeError("valgrind is needed on PATH. On Debian: apt-get install valgrind")
    OUTPUT.mkdir(exist_ok=True)
    for measure, with_rules in [
        ("Instructions for a native call, on the relay thread", False),
        ("The same with three approval rules and a profile", True),
    ]:
        few, many = (count(rig, calls, with_rules) for calls in (FEW, MANY))
        yield at_most(measure, TARGET, Figure("swb", "", [round((many - few) / (MANY - FEW))]))


def count(rig: Rig, calls: int, with_rules: bool) -> int:
    """All the relay thread's instructions in the life of a daemon that answers `calls` in turn."""
    # Callgrind writes a file for each thread. The relay thread is the main one, and so the first.
    counts = "callgrind.out-01"
    under = ["valgrind", "--tool=callgrind", "--separate-threads=yes"]
    under += ["--callgrind-out-file=callgrind.out"]
    if with_rules:
        swb = Swb(rig, {"ev": ECHO}, under=under, approvals=APPROVALS, profiles=PROFILES)
        swb.rpc.call("profiles/use", profile="work")
    else:
        swb = Swb(rig, {"ev": ECHO}, under=under)
    swb.list_tools()
    for _ in range(calls):
        swb.rpc.echo("ev.echo")
    swb.process.terminate()
    expect(swb.process.wait(), 0)
    kept = OUTPUT / f"{'rules' if with_rules else 'plain'}-{calls}.out"
    shutil.copy(swb.home.path / counts, kept)
    return total(kept)


def total(counts: Path) -> int:
    [instructions] = re.findall(r"^totals: (\d+)$", counts.read_text(), re.MULTILINE)
    return int(instructions)
