"""Runs the Skills scenarios, which no revision requires, through each view of the gateway."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import endpoints
from pairings import REVISIONS
from suite import Suite, complaints, tally

SCENARIOS = [f"sep-2640-skills-{name}" for name in ("enumeration", "manifest", "directory")]


def main() -> int:
    suite = Suite(Path(os.environ["CONFORMANCE_SUITE"]))
    server = {"command": sys.argv[1], "args": [str(endpoints.HERE / "skills_server.py")]}
    kept = Path(os.environ["CONFORMANCE_RESULTS"])
    kept.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="skills-", dir=kept))
    verdicts = {}
    with endpoints.daemon(server, scratch) as url:
        for view, address in {"one": url, "merged": url.removesuffix("/fixture")}.items():
            for host, revision in REVISIONS.items():
                results = scratch / f"{host}-{view}"
                results.mkdir()
                for name in SCENARIOS:
                    suite.run(["server", "--url", address], revision, name, results)
                    verdicts[f"{results.name} {name}"] = complaints(results, f"server-{name}")
    if tally(verdicts, {})["failed"]:
        print(f"  checks and logs: {scratch}")
        return 1
    shutil.rmtree(scratch)
    return 0


if __name__ == "__main__":
    sys.exit(main())
