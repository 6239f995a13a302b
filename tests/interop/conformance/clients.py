"""Runs the client scenarios, required and unscored, through a real daemon, and tallies them.

A scenario passes if the suite passes it, which covers the driver's exit status, and if none of its
checks failed, warned or was skipped.
"""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pairings import REVISIONS
from suite import INAPPLICABLE, Suite, complaints, tally

DRIVER = Path(__file__).resolve().with_name("driver.py")


def main() -> int:
    parser = argparse.ArgumentParser(prog="run client", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="SCENARIO", help="a scenario to keep to")
    only = set(parser.parse_args().only)
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        parser.error("the suite's mocks listen on every interface, so use `run client`")

    suite = Suite(Path(os.environ["CONFORMANCE_SUITE"]))
    required = {
        revision: suite.required("client", revision) + suite.unscored("client", revision)
        for revision in REVISIONS.values()
    }
    if unknown := only.difference(*required.values()):
        parser.error(f"{', '.join(sorted(unknown))}: not a client scenario")
    failed = sum(
        measure(suite, revision, [name for name in names if not only or name in only])
        for revision, names in required.items()
    )
    return 1 if failed else 0


def measure(suite: Suite, revision: str, names: list[str]) -> int:
    """Prints a revision's tally, and returns its misses. Their checks and logs are kept."""
    kept = Path(os.environ["CONFORMANCE_RESULTS"])
    kept.mkdir(parents=True, exist_ok=True)
    results = Path(tempfile.mkdtemp(prefix=f"client-{revision}-", dir=kept))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = list(pool.map(partial(judge, suite, revision, results), names))
    print(f"client, {revision}")
    misses = tally(dict(zip(names, found, strict=True)), INAPPLICABLE["client"])["failed"]
    if misses:
        print(f"  checks and logs: {results}")
    else:
        shutil.rmtree(results)
    return misses


def judge(suite: Suite, revision: str, results: Path, name: str) -> list[str]:
    target = ["client", "--command", f"{sys.executable} {DRIVER}"]
    passed = suite.run(target, revision, name, results)
    found = complaints(results, name)
    return found if passed or found else ["the driver failed; see its stderr.txt"]


if __name__ == "__main__":
    sys.exit(main())
