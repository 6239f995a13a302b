"""Runs real MCP hosts directly and through Switchboard, and fails on any difference.

Installing and building come first. The program then starts again in a network namespace with
loopback alone, so no host, server or browser can reach anything but the suite's own listeners.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import ModuleType

import browser
import differential
import first_example
import hook
import lost_state
import namesakes
import project_servers
import real_servers
import real_sub_agents
import sub_agents
from hosts import HOSTS
from sandbox import ROOT, TARGET, RunFailed, pinned
from verdict import Verdict


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tests/interop/hosts/run", description=__doc__.split("\n")[0]
    )
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"any of: {', '.join(HOSTS)}")
    parser.add_argument(
        "--real-servers",
        action="store_true",
        help="use Playwright, git, sqlite, filesystem and memory (default host: claude-code)",
    )
    parser.add_argument("--direct", action="store_true", help="run only the half without swb")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = options.hosts or (["claude-code"] if options.real_servers else list(HOSTS))
    if unknown := [name for name in names if name not in HOSTS]:
        parser.error(f"no host is called {unknown[0]}; choose from {', '.join(HOSTS)}")
    if options.real_servers and not shutil.which("chromium"):
        parser.error("chromium is not on PATH; install it, on Debian with `apt install chromium`")

    swb = Path(os.environ.get("SWB_BIN") or TARGET / "debug/swb").resolve()
    if not options.isolated:
        for pin in [*names, *(real_servers.PINS if options.real_servers else [])]:
            pinned(pin)
        if not options.direct and not os.environ.get("SWB_BIN"):
            subprocess.run(["cargo", "build", "--locked"], cwd=ROOT, check=True)
        unshare = ["unshare", "--map-root-user", "--net"]
        os.execvp("unshare", [*unshare, sys.executable, "-B", *sys.argv, "--isolated"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    failed = False
    for name in names:
        started = time.monotonic()
        verdict = Verdict(name)
        for suite in suites_for(name, options.real_servers):
            try:
                suite.run(HOSTS[name], None if options.direct else swb, verdict)
            except RunFailed as error:
                verdict.fail(f"every run of {suite.__name__} completes", str(error))
        seconds = time.monotonic() - started
        print(f"{name}: {verdict.passed} passed, {verdict.failed} failed, in {seconds:.0f}s")
        failed |= verdict.failed > 0
    return int(failed)


def suites_for(host: str, has_real_servers: bool) -> list[ModuleType]:
    is_claude_code = host == "claude-code"
    if has_real_servers:
        own = [real_sub_agents, first_example] if is_claude_code else []
        return [browser, real_servers, *own]
    own = [project_servers, sub_agents, hook] if is_claude_code else [namesakes]
    return [differential, lost_state, *own]


if __name__ == "__main__":
    sys.exit(main())
