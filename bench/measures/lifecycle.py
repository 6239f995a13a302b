"""How soon a new daemon or an edited config answers, less the time of the server's own start."""

import itertools
import time
from collections.abc import Iterator

from contenders import ECHO, Swb
from report import Figure, Row
from rig import Rig, Rpc, RpcError, Sampler, milliseconds, pipes, stop


def start(rig: Rig) -> Iterator[Row]:
    swb = Swb(rig, {"ev": ECHO})
    swb.rpc.echo("ev.echo")

    def first_reply() -> None:
        swb.start()
        swb.rpc.echo("ev.echo")

    def sample() -> float:
        stop(swb.process)
        return milliseconds(first_reply)

    ours, *beside = less_server_start(rig, sample)
    yield Row("Daemon start to first reply", ours, beside)


def edit(rig: Rig) -> Iterator[Row]:
    swb = Swb(rig, {"ev": ECHO})
    swb.rpc.echo("ev.echo")
    versions = itertools.count(1)

    def gain_a_tool() -> None:
        version = next(versions)
        swb.configure({"ev": [*ECHO, str(version + 1)]})
        while True:
            try:
                return swb.rpc.echo(f"ev.tool_{version}")
            except RpcError as error:
                if error.kind != "unknown_name":
                    raise
            time.sleep(0.002)

    def sample() -> float:
        # An edit on the heels of another would be folded into its reload.
        time.sleep(0.3)
        return milliseconds(gain_a_tool)

    ours, *beside = less_server_start(rig, sample)
    yield Row("Config edit to the new server's reply", ours, beside)


def less_server_start(rig: Rig, sample: Sampler) -> tuple[Figure, Figure]:
    home = rig.home()

    def alone() -> None:
        Rpc(*pipes(home.start(ECHO, talk=True))).shake_hands().echo("echo")

    label = "the server's own start, left out"
    whole, server = rig.compare("ms", {"swb": sample, label: lambda: milliseconds(alone)})
    return Figure("swb", "ms", [value - server.median for value in whole.values]), server
