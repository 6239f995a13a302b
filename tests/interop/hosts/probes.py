"""Puts probe servers in a sandbox, and reads what they say. Each has its own copy of the script."""

import json
import shutil
import sys
from pathlib import Path

import probe
from apis import Json
from model import Step, strings
from sandbox import TIME_TO_END, RunFailed, Sandbox, eventually


def install(box: Sandbox, name: str) -> list[str]:
    """Returns the server's command."""
    script(box, name).parent.mkdir(exist_ok=True)
    shutil.copy(probe.__file__, script(box, name))
    return [sys.executable, str(script(box, name)), name]


def break_script(box: Sandbox, name: str) -> None:
    script(box, name).write_text(f'raise SystemExit("{name} cannot start, as the test asked")\n')


def starts(box: Sandbox, name: str) -> int:
    return len(script(box, name).with_suffix(".starts").read_text().splitlines())


def last_pid(box: Sandbox, name: str) -> int:
    return int(script(box, name).with_suffix(".starts").read_text().splitlines()[-1])


def ends(pid: int) -> bool:
    return eventually(lambda: not Path(f"/proc/{pid}").exists(), TIME_TO_END)


def ask(name: str) -> Step:
    return Step(name, "report", {"note": "hello"})


def read_report(result: str) -> Json:
    if probe.PREFIX not in result:
        raise RunFailed(f"A server gave no report, but: {result}")
    if result.startswith("{"):  # Cline shows its model the whole result as JSON.
        result = "\n".join(strings(json.loads(result)))
    return json.JSONDecoder().raw_decode(result.partition(probe.PREFIX)[2])[0]


def script(box: Sandbox, name: str) -> Path:
    return box.root / "servers" / f"{name}.py"
