"""The README's example, read from the page, for a newcomer with Claude Code and no servers.

The lines run in a terminal, where each question is answered with yes. `npx` finds the pinned server
in a `node_modules` above the home folder, and `swb ask` gets a model that ends the chat at once.
"""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import apis
from hosts import Host
from model import Model, Step
from sandbox import ROOT, TIME_LIMIT, RunFailed, Sandbox, pinned, sandbox
from verdict import Verdict


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    if not swb:
        return
    with sandbox(host, swb, verdict) as box, Model(apis.ChatCompletions(), None) as model:
        box.configure({})
        (box.root / "node_modules").symlink_to(pinned("node-servers") / "node_modules")
        (box.root / "bin").mkdir()
        (box.root / "bin/swb").symlink_to(swb)
        box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
        for line in example():
            status, output = type_line(box, line, model.url)
            command = line.partition("#")[0].strip()
            warnings = re.findall("warning:.*", output, re.IGNORECASE)
            verdict.equal(f"README: `{command}` has no fault", [0, []], [status, warnings], output)
        model.shutdown()
        check_editor(box, verdict)


def example() -> list[str]:
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    found = [block for block in blocks if "swb add files" in block]
    if not found:
        raise RunFailed("The README has no example with `swb add files`.")
    return found[0].splitlines()


def type_line(box: Sandbox, line: str, model_url: str) -> tuple[int, str]:
    """Returns the line's exit status and what it showed."""
    variables = {"OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": "unused", "NO_COLOR": "1"}
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        ["timeout", "--foreground", str(TIME_LIMIT), "sh", "-c", line],
        cwd=box.home,
        env=box.env | variables,
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    shown = b""
    # Reading fails once the last process has closed the terminal.
    with open(screen, "r+b", buffering=0) as user, suppress(OSError):
        while more := user.read(4096):
            shown += more
            if shown.endswith(b"[y/N] "):
                user.write(b"y\n")
    return process.wait(), shown.decode()


def check_editor(box: Sandbox, verdict: Verdict) -> None:
    note = box.home / "notes/rust.md"
    note.write_text("Learn Rust.")
    read = Step("files", "read_text_file", {"path": str(note)})
    # This stands for the user's yes to the host's own question.
    with box.editing(box.home / ".claude/settings.json") as settings:
        settings["permissions"]["allow"] = ["mcp__files", "mcp__switchboard"]
    chat = box.chat("alpha", [read])
    claim = "README: from a project, Claude Code reads a file in ~/notes"
    verdict.equal(claim, True, "Learn Rust." in chat.results[0], chat.results[0])
    offered = [name for name in chat.offer if name.endswith(("read_text_file", "write_file"))]
    claim = "README: Claude Code has the tool once, and lacks the disabled one"
    verdict.equal(claim, [read.name_in(chat.offer)], offered)
