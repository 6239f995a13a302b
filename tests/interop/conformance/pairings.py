"""Runs the server scenarios for each pairing of host and server, and tallies them.

A pairing is named HOST-SERVER, where `legacy` is 2025-11-25 and `modern` is 2026-07-28. Every
scenario must pass, but for those in inapplicable.json, which must not. The unscored
scenarios are run where host and server are of one revision.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import endpoints
from suite import INAPPLICABLE, Suite, complaints, tally

REVISIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
MATCHED = ["legacy-legacy", "modern-modern"]
CROSSED = ["legacy-modern", "modern-legacy"]
MODES = {"server": (endpoints.gateway, MATCHED + CROSSED), "direct": (endpoints.direct, MATCHED)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument(
        "mode", choices=MODES, help="server: through the gateway; direct: the fixture by itself"
    )
    parser.add_argument(
        "only", nargs="*", default=[], metavar="NAME", help="a pairing or a scenario to keep to"
    )
    args = parser.parse_args()

    suite = Suite(Path(os.environ["CONFORMANCE_SUITE"]))
    offered = MODES[args.mode][1]
    pairings = [name for name in offered if name in args.only] or offered
    scenarios = set(args.only) - set(offered)
    known = {name for pairing in pairings for name in required(suite, pairing)}
    if unknown := scenarios - known:
        parser.error(
            f"{', '.join(sorted(unknown))}: neither a pairing ({', '.join(offered)}) "
            "nor a scenario that the chosen pairings require"
        )

    total: Counter[str] = Counter()
    for pairing in pairings:
        if not scenarios or scenarios.intersection(required(suite, pairing)):
            total += measure(suite, args.mode, pairing, scenarios)
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


def measure(suite: Suite, mode: str, pairing: str, only: set[str]) -> Counter[str]:
    """Runs one pairing and prints its tally. Checks and logs are kept only after a miss."""
    host, server = revisions(pairing)
    names = [name for name in required(suite, pairing) if not only or name in only]
    print(f"{pairing}: a {host} host and a {server} server", flush=True)

    kept = Path(os.environ["CONFORMANCE_RESULTS"])
    kept.mkdir(parents=True, exist_ok=True)
    results = Path(tempfile.mkdtemp(prefix=f"{pairing}-", dir=kept))
    endpoint = endpoints.gateway_to_http if pairing == "modern-legacy" else MODES[mode][0]
    with endpoint(server, results) as url:
        for scenario in names if only else [None]:
            suite.run(["server", "--url", url], host, scenario, results)

    verdicts = {name: complaints(results, f"server-{name}") for name in names}
    counts = tally(verdicts, INAPPLICABLE.get(pairing, {}))
    if counts["failed"]:
        print(f"  checks and logs: {results}")
    else:
        shutil.rmtree(results)
    return counts


def required(suite: Suite, pairing: str) -> list[str]:
    host = revisions(pairing)[0]
    unscored = suite.unscored("server", host) if pairing in MATCHED else []
    return suite.required("server", host) + unscored


def revisions(pairing: str) -> tuple[str, str]:
    host, server = pairing.split("-")
    return REVISIONS[host], REVISIONS[server]


if __name__ == "__main__":
    sys.exit(main())
