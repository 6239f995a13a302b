"""Runs the official suite and reads its verdicts.

A scenario passes only on evidence: it left checks, and none of them failed, warned or was skipped.
"""

import json
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

INAPPLICABLE = json.loads(Path(__file__).with_name("inapplicable.json").read_text())
# The suite notes these as skipped, in a revision that lacks what they check.
NOT_IN_REVISION = re.compile(
    r"Client did not send a (initialize |notifications/init)|sep-2106|not applicable on negotiated"
)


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

    def unscored(self, side: str, revision: str) -> list[str]:
        """The scenarios that the suite runs beside those, for extensions and later additions."""
        text = (self.package / "requirements" / f"{revision}.yaml").read_text()
        return re.findall(rf"- scenario: (\S+)\n +leg: {side}\n", text)

    def run(self, target: list[str], revision: str, scenario: str | None, results: Path) -> bool:
        """Runs one scenario or the whole set into `results`, and says if the suite was content."""
        chosen = ["--requirements", revision]
        if scenario:
            chosen = ["--spec-version", revision, "--scenario", scenario, "--force"]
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
    found = [it for it in found if not (it.startswith("SKIPPED") and NOT_IN_REVISION.search(it))]
    return found if checks else ["the suite saved no checks; see suite.log"]


def tally(verdicts: dict[str, list[str]], excuses: dict[str, str]) -> Counter[str]:
    """Prints each scenario that did not simply pass, and then the counts."""
    counts = Counter(judge(name, found, excuses.get(name)) for name, found in verdicts.items())
    words = ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "inapplicable"))
    print(f"  of {len(verdicts)}: {words}", flush=True)
    return counts


def judge(scenario: str, found: list[str], excuse: str | None) -> str:
    if excuse and found:
        print(f"  n/a  {scenario}: {excuse}")
        return "inapplicable"
    if excuse:
        print(f"  MISS {scenario}: it passes, so take it out of inapplicable.json")
        return "failed"
    if found:
        print(f"  MISS {scenario}", *found, sep="\n         ")
        return "failed"
    return "passed"
