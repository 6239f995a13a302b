"""Counts and prints one host's checks. A failed check does not stop those after it."""

import difflib
import json
from dataclasses import dataclass


@dataclass
class Verdict:
    host: str
    passed: int = 0
    failed: int = 0

    def equal(self, claim: str, expected: object, actual: object, context: str = "") -> None:
        if expected == actual:
            self.passed += 1
            print(f"ok    {self.host}: {claim}", flush=True)
            return
        changes = difflib.unified_diff(
            lines(expected), lines(actual), "expected", "actual", lineterm=""
        )
        self.fail(claim, "\n".join([*changes, context]))

    def figure(self, text: str) -> None:
        """Prints a measurement. It is no check, since a busy machine changes it."""
        print(f"time  {self.host}: {text}", flush=True)

    def fail(self, claim: str, detail: str) -> None:
        self.failed += 1
        print(f"FAIL  {self.host}: {claim}\n{detail}", flush=True)


def lines(value: object) -> list[str]:
    return json.dumps(value, indent=2, sort_keys=True).splitlines()
