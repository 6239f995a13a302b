"""Measures swb beside its peers, and prints a Markdown table. Start it with bench/run."""

import argparse
import os
import platform
import resource
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from measures import (
    agent,
    calls,
    day,
    faults,
    instructions,
    lifecycle,
    memory,
    python_client,
    scale,
)
from report import HEADER, Row
from rig import FULL, QUICK, Rig

MEASURES: dict[str, Callable[[Rig], Iterator[Row]]] = {
    "instructions": instructions.native_call,
    "latency": calls.latency,
    "throughput": calls.throughput,
    "bridge": calls.bridge,
    "http": calls.http,
    "cli": calls.cli,
    "start": lifecycle.start,
    "edit": lifecycle.edit,
    "turn": agent.turn,
    "turns": agent.turns,
    "python": python_client.turn,
    "script": python_client.script,
    "large": memory.large,
    "idle": memory.idle,
    "day": day.working_day,
    "search": scale.search,
    "scale": scale.calls,
    "save": scale.save,
    "chat": scale.chat,
    "faults": faults.bystander,
}
PATIENCE_SECONDS = 900


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures swb beside its peers. A missed target is a row of the table; "
        "the exit status is 1 only if a measure could not be taken.",
        epilog="SWB names a binary to measure in place of a fresh release build.",
    )
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    parser.add_argument("--dry-run", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.measures if name not in MEASURES]:
        parser.error(f"no measure is called {unknown[0]}; choose from {', '.join(MEASURES)}")
    if options.dry_run:
        return 0

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGALRM, give_up)
    pace = QUICK if options.quick else FULL
    print(f"{machine()}\n\nMedians of {pace.rounds} interleaved rounds, with their range.\n")
    print(HEADER, flush=True)
    failed = False
    for name in options.measures or MEASURES:
        began = time.monotonic()
        signal.alarm(PATIENCE_SECONDS)
        try:
            with Rig(pace) as rig:
                for row in MEASURES[name](rig):
                    print(row, flush=True)
        except Exception:
            traceback.print_exc()
            print(f"| {name} | | | | | **not measured** |", flush=True)
            failed = True
        if not sys.stdout.isatty():
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    return int(failed)


def give_up(*_: object) -> None:
    raise TimeoutError(f"the measure took more than {PATIENCE_SECONDS} s")


def machine() -> str:
    def version(program: str) -> str:
        return subprocess.check_output([program, "--version"], text=True).strip()

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores, "
        f"{gigabytes:.0f} GB, Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the "
        f"start. {version(os.environ['SWB'])}, Node {version('node')}, "
        f"Python {platform.python_version()}."
    )


if __name__ == "__main__":
    sys.exit(main())
