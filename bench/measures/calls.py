"""The cost of one small call on each route, beside the peer that offers the same route."""

from collections.abc import Iterator, Mapping
from functools import partial

import contenders
from contenders import ECHO, EVERYTHING, UPSTREAMS, Route, Swb
from report import Figure, Row, cost, speed
from rig import CACHE, Command, Home, Rig

CLIENTS = 16


def latency(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        figures = median_call(rig, on_sockets(rig, upstream))
        yield cost(f"Median call on the socket, {name}", figures, 1 if upstream is ECHO else None)


def throughput(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        figures = call_rate(rig, on_sockets(rig, upstream))
        target = 1.6 if upstream is ECHO else None
        yield speed(f"{CLIENTS} clients on the socket, {name}", figures, target)


def bridge(rig: Rig) -> Iterator[Row]:
    routes = {
        "swb": Swb(rig, {"ev": ECHO}).bridge(),
        "rmcp-mux-proxy": contenders.rmcp_mux_proxy(rig, ECHO),
    }
    way = "through `swb mcp --server`, native echo"
    yield cost(f"Median call {way}", median_call(rig, routes))
    yield speed(f"{CLIENTS} hosts {way}", call_rate(rig, routes), 2.8)


def http(rig: Rig) -> Iterator[Row]:
    for name, upstream in UPSTREAMS.items():
        routes = {
            "swb": contenders.swb_http(rig, upstream),
            "mcp-proxy": contenders.mcp_proxy(rig, upstream),
        }
        target = 2 if upstream is ECHO else None
        yield speed(f"{CLIENTS} clients over HTTP, {name}", call_rate(rig, routes), target)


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
    yield speed("Warm `swb call`, server-everything", rig.compare("ms", samplers))


def on_sockets(rig: Rig, upstream: Command) -> dict[str, Route]:
    return {
        "swb": Swb(rig, {"ev": upstream}).native(),
        "rmcp-mux": contenders.rmcp_mux(rig, upstream),
        "id relay": contenders.id_relay(rig, upstream),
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
