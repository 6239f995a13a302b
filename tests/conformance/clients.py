"""Runs the required client scenarios through a real daemon, and tallies them.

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
from suite import Suite, complaints

DRIVER = Path(__file__).resolve().with_name("driver.py")
# The suite notes these as skipped, in a revision that has neither message.
NOT_IN_2026 = ("Client did not send a initialize ", "Client did not send a notifications/init")


def main() -> int:
    parser = argparse.ArgumentParser(prog="run client", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="SCENARIO", help="a scenario to keep to")
    only = set(parser.parse_args().only)
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        parser.error("the suite's mocks listen on every interface, so use `run client`")

    suite = Suite(Path(os.environ["CONFORMANCE_SUITE"]))
    required = {revision: suite.required("client", revision) for revision in REVISIONS.values()}
    if unknown := only.difference(*required.values()):
        parser.error(f"{', '.join(sorted(unknown))}: not a required client scenario")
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
        verdicts = zip(
            names, pool.map(partial(judge, suite, revision, results), names), strict=True
        )
        misses = {name: found for name, found in verdicts if found}
    print(f"client, {revision}: {len(names) - len(misses)} of {len(names)} passed", flush=True)
    for name, found in misses.items():
        print(f"  MISS {name}", *found, sep="\n         ")
    if misses:
        print(f"  checks and logs: {results}")
    else:
        shutil.rmtree(results)
    return len(misses)


def judge(suite: Suite, revision: str, results: Path, name: str) -> list[str]:
    target = ["client", "--command", f"{sys.executable} {DRIVER}"]
    passed = suite.run(target, revision, name, results)
    found = [
        complaint
        for complaint in complaints(results, name)
        if not (complaint.startswith("SKIPPED") and any(it in complaint for it in NOT_IN_2026))
    ]
    return found if passed or found else ["the driver failed; see its stderr.txt"]


if __name__ == "__main__":
    sys.exit(main())
