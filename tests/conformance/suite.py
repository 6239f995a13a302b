"""Runs the official suite and reads its verdicts.

A scenario passes only on evidence: it left checks, and none of them failed, warned or was skipped.
"""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Suite:
    package: Path

    def required(self, side: str, revision: str) -> list[str]:
        """The scenarios that `revision` requires of a `server` or a `client`."""
        text = (self.package / "requirements" / f"{revision}.yaml").read_text()
        section = re.search(rf"^{side}:\n((?:  - .+\n)+)", text, re.MULTILINE)
        if section is None:
            raise SystemExit(f"the suite lists no {side} scenarios for {revision}")
        return [line.removeprefix("  - ") for line in section[1].splitlines()]

    def run(self, target: list[str], revision: str, scenario: str | None, results: Path) -> bool:
        """Runs one scenario or the whole set into `results`, and says if the suite was content."""
        chosen = ["--requirements", revision]
        if scenario:
            chosen = ["--spec-version", revision, "--scenario", scenario]
        command = ["node", str(self.package / "dist/index.js"), *target, *chosen]
        with (results / "suite.log").open("a") as log:
            # The exit status ignores warnings, so a verdict needs the checks too.
            done = subprocess.run([*command, "-o", results], stdout=log, stderr=log, check=False)
        return done.returncode == 0


def complaints(results: Path, name: str) -> list[str]:
    """What is wrong in the checks saved under `name`; empty for a pass."""
    checks = [
        check
        for saved in results.glob(f"{name}-????-??-??T*/checks.json")
        for check in json.loads(saved.read_text())
    ]
    found = [
        f"{check['status']} {check['id']}: {check.get('errorMessage') or check.get('details')}"
        for check in checks
        if check["status"] not in ("SUCCESS", "INFO")
    ]
    return found if checks else ["the suite saved no checks; see suite.log"]
