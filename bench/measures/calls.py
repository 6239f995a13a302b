"""The cost of one small call on each route, beside the peer that offers the same route."""

from collections.abc import Iterator, Mapping
from functools import partial

import contenders
from contenders import EVERYTHING, UPSTREAMS, Route, Swb
from report import Figure, Row, faster, within
from rig import CACHE, Command, Home, Rig

CLIENTS = 16


def latency(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        figures = median_call(rig, on_sockets(rig, upstream))
        yield within(f"Median call on the socket, {name}", 1, *figures)


def throughput(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        figures = call_rate(rig, on_sockets(rig, upstream))
        yield faster(f"{CLIENTS} clients on the socket, {name}", 1.2, *figures)


def bridge(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        routes = {
            "swb": Swb(rig, {"ev": upstream}).bridge(),
            "rmcp-mux-proxy": contenders.rmcp_mux_proxy(rig, upstream),
        }
        yield within(f"Median call through `swb mcp`, {name}", 1, *median_call(rig, routes))


def http(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        routes = {
            "swb": contenders.swb_http(rig, upstream),
            "mcp-hub": contenders.mcp_hub(rig, upstream),
        }
        yield faster(f"{CLIENTS} clients over HTTP, {name}", 3, *call_rate(rig, routes))


def cli(rig: Rig) -> Iterator[Row]:
    def spawn(home: Home, expected: str, *command: object) -> float:
        words = map(str, [CACHE / "bin/spawn", rig.pace.seconds, expected, *command])
        return float(home.run(list(words)))

    swb = Swb(rig, {"ev": EVERYTHING})
    home, mcporter = contenders.mcporter(rig, EVERYTHING)
    call = ["call", "ev.echo", "message=hi"]
    samplers = {
        "swb": partial(spawn, swb.home, "Echo: hi", swb.binary, *call),
        "mcporter": partial(spawn, home, "Echo: hi", *mcporter, *call),
        "`/bin/true`": partial(spawn, swb.home, "", "/bin/true"),
    }
    # mcporter makes about one call a round, and its daemon needs several to warm up.
    for warm_up in [*samplers.values()] * 8:
        warm_up()
    ours, peer, floor = rig.compare("ms", samplers)
    yield faster("Warm `swb call`, server-everything", 150, ours, peer, floor)


def on_sockets(rig: Rig, upstream: Command) -> dict[str, Route]:
    return {
        "swb": Swb(rig, {"ev": upstream}).native(),
        "rmcp-mux": contenders.rmcp_mux(rig, upstream),
        "byte relay": contenders.relay(rig, upstream),
        "direct stdio": contenders.direct(rig, upstream),
    }


def median_call(rig: Rig, routes: Mapping[str, Route]) -> list[Figure]:
    return race(rig, routes, 1, "p50Ms", "ms")


def call_rate(rig: Rig, routes: Mapping[str, Route]) -> list[Figure]:
    return race(rig, routes, CLIENTS, "perSecond", "calls/s")


def race(rig: Rig, routes: Mapping[str, Route], clients: int, key: str, unit: str) -> list[Figure]:
    def sample(route: Route) -> float:
        return route.load(rig.pace.seconds, clients)[key]

    for route in routes.values():
        route.load(rig.pace.warm_seconds, clients)
    return rig.compare(unit, {label: partial(sample, route) for label, route in routes.items()})
