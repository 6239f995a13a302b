"""A server dies between two calls, and the host's model must be shown that its state is gone.

Hosts differ in which part of a result they show, and they check structured content against its
schema, so each shape of result is tried. There is no direct half: the note is Switchboard's own.
"""

import os
import re
import signal
from pathlib import Path

import probes
from hosts import Host, Server
from sandbox import RunFailed, sandbox
from verdict import Verdict

# Each server's result, and the flags that give it that.
SHAPES = {
    "text": ("a text result", []),
    "open": ("a structured result", ["--open-schema"]),
    "closed": ("a structured result that allows no other member", ["--closed-schema"]),
}


def run(host: Host, swb: Path | None, verdict: Verdict) -> None:
    if not swb:
        return
    with sandbox(host, swb, verdict) as box:
        servers = {n: Server(probes.install(box, n) + flags) for n, (_, flags) in SHAPES.items()}
        box.configure(servers)
        box.share()
        with box.agent("alpha", [probes.ask(name) for name in SHAPES]) as agent:
            for name, (shape, _) in SHAPES.items():
                step = probes.ask(name)
                results = [agent.call(step)]
                kill(probes.last_pid(box, name))
                results += [agent.call(step), agent.call(step)]
                context = "\n".join(result[:200] + " … " + result[-400:] for result in results)
                told = ["restarted" in result for result in results]
                claim = f"the model is told once of lost state, in {shape}"
                verdict.equal(claim, [False, True, False], told, context)
                claim = f"the model sees each call's own answer too, in {shape}"
                verdict.equal(claim, [1, 1, 2], [count_in(result) for result in results], context)


def kill(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    if not probes.ends(pid):
        raise RunFailed(f"The daemon did not collect the exit status of the killed server {pid}.")


def count_in(result: str) -> int | None:
    """The count is under the same key in the text and in the structured content."""
    found = re.search(r'"reports\\?": ?(\d+)', result)
    return int(found[1]) if found else None
