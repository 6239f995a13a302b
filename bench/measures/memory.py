"""What swb holds: around a large result, and at rest."""

import time
from collections.abc import Iterator
from functools import partial

import contenders
import procfs
from contenders import ECHO, EVERYTHING, Route, Swb
from report import Figure, Row, at_most, cost
from rig import Command, Rig, Rpc, pipes

LARGE_MB = 10
# Time for the history to be written and for spare memory to be returned.
SETTLE_SECONDS = 2
# The daemon keeps a worker thread for this long after its last job.
WORKERS_LINGER_SECONDS = 10


def large(rig: Rig) -> Iterator[Row]:
    """server-everything only echoes, so its request is as large as its result."""

    def sample(route: Route, *options: str) -> float:
        size = str(LARGE_MB * 10**6)
        return route.load(rig.pace.seconds, 1, "--bytes", size, *options)["p50Ms"]

    def race(swb: Swb, upstream: Command, *options: str) -> list[Figure]:
        routes = {
            "socket": swb.native(),
            "bridge": swb.bridge(),
            "byte relay": contenders.byte_relay(rig, upstream),
            "direct stdio": contenders.direct(rig, upstream),
        }
        samplers = {label: partial(sample, route, *options) for label, route in routes.items()}
        return rig.compare("ms", samplers)

    name = f"A {LARGE_MB} MB result from native echo"
    socket, bridge, *floors = race(Swb(rig, {"ev": ECHO}), ECHO, "--repeat")
    yield cost(f"{name}, on the socket", [socket, *floors], 1.5)
    yield cost(f"{name}, through `swb mcp --server`", [bridge, *floors], 2.5)

    swb = Swb(rig, {"ev": EVERYTHING})
    swb.rpc.echo("ev.echo")
    time.sleep(SETTLE_SECONDS)
    pid, name = swb.process.pid, f"{LARGE_MB} MB each way with server-everything"
    before = megabytes("RSS before", procfs.rss(pid))
    socket, bridge, *floors = race(swb, EVERYTHING)
    yield cost(f"{name}, on the socket", [socket, *floors])
    yield cost(f"{name}, through `swb mcp --server`", [bridge, *floors])
    peak = megabytes("swb", procfs.peak_rss(pid) - before.median)
    yield at_most(f"{name}, the daemon's peak RSS over that before", 22, peak, before)
    time.sleep(SETTLE_SECONDS)
    kept = megabytes("swb", procfs.rss(pid) - before.median)
    yield Row(f"{name}, RSS kept {SETTLE_SECONDS} s later", kept, [before])


def idle(rig: Rig) -> Iterator[Row]:
    swb = Swb(rig, {f"s{index}": ECHO for index in range(10)})
    for tool in swb.list_tools():
        swb.rpc.echo(tool)
    time.sleep(WORKERS_LINGER_SECONDS + SETTLE_SECONDS)
    pid, name = swb.process.pid, "Idle daemon with 10 servers"
    before = procfs.context_switches(pid)
    time.sleep(rig.pace.idle_seconds)
    after = procfs.context_switches(pid)
    switches = sum(count - before.get(thread, 0) for thread, count in after.items())
    switches += len(before.keys() - after.keys())
    resident = megabytes("RSS, with mapped code", procfs.rss(pid))
    yield at_most(f"{name}, anonymous memory", 4, megabytes("swb", procfs.anonymous(pid)), resident)
    measure = f"{name}, context switches in {rig.pace.idle_seconds} s"
    yield at_most(measure, 0, Figure("swb", "", [switches]))

    bridge = swb.home.start([swb.binary, "mcp"], talk=True)
    host = Rpc(*pipes(bridge)).shake_hands()
    for tool in host.call("tools/list")["tools"] * 100:
        host.echo(tool["name"])
    private = megabytes("swb", procfs.private(bridge.pid))
    resident = megabytes("RSS", procfs.rss(bridge.pid))
    yield Row("`swb mcp` after 1,000 calls, private memory", private, [resident])


def megabytes(label: str, value: float) -> Figure:
    return Figure(label, "MB", [value])
