"""How costs grow with clients, servers, tools and messages, each beside a tenth of itself."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

import procfs
from contenders import ECHO, Route, Swb, entries
from model import Model
from report import Figure, Row, at_most, cost
from rig import Command, Rig, expect, milliseconds

from measures.agent import ask

TENTH = "a tenth as many"
# Clients, servers and tools in all: the whole, then the tenth.
SHAPES = {
    "500 clients": ((500, 1, 1), (50, 1, 1)),
    "100 servers": ((1, 100, 100), (1, 10, 10)),
    "10,000 tools": ((1, 1, 10_000), (1, 1, 1_000)),
    "All three": ((500, 100, 10_000), (50, 10, 1_000)),
}
# Long enough for a save to be applied, and for the clean-up after it.
SETTLE_SECONDS = 2
# A model is sent all of a chat that fits, so only the smaller window takes that growth away.
WINDOWS = {"the default window": {}, "an 8,192-token window": {"contextWindow": 8192}}


def search(rig: Rig) -> Iterator[Row]:
    swb = Swb(rig, {"ev": [*ECHO, "2000"]})
    expect(len(swb.list_tools()), 2000)

    def find(index: int) -> None:
        found = swb.rpc.call("tools/list", search=f"update the records of p{index}", limit=10)
        expect(found["tools"][0]["name"], f"tool_{index}")

    def sample() -> float:
        return statistics.median(milliseconds(partial(find, n)) for n in range(1, 2000, 100))

    first = Figure("swb", "ms", [milliseconds(partial(find, 1))])
    (later,) = rig.compare("ms", {"swb": sample})
    yield Row("Search over 2,000 tools", later)
    yield Row("The first such search, which builds the index", first)


def calls(rig: Rig) -> Iterator[Row]:
    """Every client calls without pause, and the calls go to every tool in turn."""

    def sample(route: Route, clients: int) -> float:
        return 1e6 / route.load(rig.pace.seconds, clients)["perSecond"]

    for name, shapes in SHAPES.items():
        with Rig(rig.pace) as scope:
            daemons, samplers = {}, {}
            for label, (clients, servers, tools) in zip(("swb", TENTH), shapes, strict=True):
                swb = daemons[label] = Swb(scope, distinct_servers(servers, tools // servers))
                names = swb.list_tools()
                expect(len(names), tools)
                # Calls in a row go to different servers, at either size.
                names.sort(key=lambda name: name.partition(".")[2])
                samplers[label] = partial(sample, swb.native(names), clients)
            yield cost(f"{name}, wall time over calls made", scope.compare("µs", samplers))
            row = growth(name, daemons)
            if name == "All three":
                measure = "500 clients, 100 servers and 10,000 tools, peak memory without code"
                row = at_most(measure, 45, row.ours, *row.beside)
            yield row


def save(rig: Rig) -> Iterator[Row]:
    """Each save changes a comment, or one server's description, while every host holds the list."""
    servers = distinct_servers(50, 100)
    swb = Swb(rig, servers)
    expect(len(swb.list_tools()), 5000)
    for _ in range(200):
        host = swb.connect()
        host.call("gateway/open")
        expect(len(host.shake_hands().call("tools/list")["tools"]), 5000)
    pid, grown, spent = swb.process.pid, [], []
    for number in range(rig.pace.rounds):
        time.sleep(SETTLE_SECONDS)
        procfs.reset_peak(pid)
        before, began = procfs.rss(pid), procfs.cpu_milliseconds(pid)
        config = entries(servers)
        config["s0"]["description"] = str(number // 2)
        swb.home.save("swb/config.json", {"mcpServers": config, "$comment": str(number)})
        time.sleep(SETTLE_SECONDS)
        grown.append(max(0, procfs.peak_rss(pid) - before))
        spent.append(procfs.cpu_milliseconds(pid) - began)
    name = "A save with 200 hosts and 5,000 tools"
    yield at_most(f"{name}, added to the peak", 10, Figure("swb", "MB", grown))
    yield at_most(f"{name}, CPU time", 50, Figure("swb", "ms", spent))


def chat(rig: Rig) -> Iterator[Row]:
    model = Model(rig)

    def sample(swb: Swb) -> float:
        turn = partial(ask, swb.rpc, rounds=0, chat="long")
        return statistics.median(milliseconds(turn) for _ in range(3))

    def sample_per_byte(swb: Swb) -> float:
        return sample(swb) * 1e6 / model.last_request_bytes

    for window, settings in WINDOWS.items():
        daemons = {}
        for label, messages in {"swb": 5000, TENTH: 500}.items():
            swb = daemons[label] = Swb(rig, {"ev": ECHO}, models=model.config(**settings))
            # A question, a round of 22 calls with their results, and an answer make 25 messages.
            for _ in range(messages // 25):
                ask(swb.rpc, rounds=1, width=22, chat="long")
        samplers = {label: partial(sample, swb) for label, swb in daemons.items()}
        name = f"A stored 5,000-message chat in {window}"
        yield cost(f"{name}, time per turn", rig.compare("ms", samplers))
        if not settings:
            samplers = {label: partial(sample_per_byte, swb) for label, swb in daemons.items()}
            yield cost(f"{name}, time for each byte sent", rig.compare("ns", samplers), 1)
        yield growth(name, daemons)
        # Only now, since reading a whole chat would raise the peak.
        stored = daemons["swb"].rpc.call("chats/get", chat="long")["messages"]
        expect(len(stored), 5000 + rig.pace.rounds * 3 * 2 * (1 if settings else 2))


def distinct_servers(count: int, tools_each: int) -> dict[str, Command]:
    """Equal lists would be held once, which real servers' are not."""
    return {f"s{n}": [*ECHO, str(tools_each), f"s{n}"] for n in range(count)}


def growth(name: str, daemons: dict[str, Swb]) -> Row:
    peaks = {label: procfs.peak_data(swb.process.pid) for label, swb in daemons.items()}
    figures = [Figure(label, "MB", [peak]) for label, peak in peaks.items()]
    return cost(f"{name}, peak memory without code", figures)
