"""The agent's own cost, with a model that answers at once."""

import itertools
import statistics
from collections.abc import Iterator
from functools import partial

import procfs
from contenders import EVERYTHING, Swb
from model import ANSWER, Model, question
from report import Row, speed
from rig import CACHE, ROOT, Command, Rig, Rpc, expect, milliseconds, pipes

TURNS = itertools.count()
TOGETHER = 50


def turn(rig: Rig) -> Iterator[Row]:
    model = Model(rig)
    swb = Swb(rig, {"ev": EVERYTHING}, models=model.config())
    swb.list_tools()
    python = CACHE / "langchain-agent/bin/python"
    agent: Command = [python, ROOT / "bench/langchain_agent.py", model.url]
    langchain = Rpc(*pipes(rig.home().start([*agent, *EVERYTHING], talk=True)))

    def sample(rpc: Rpc, tool: str) -> float:
        three_calls = partial(ask, rpc, rounds=3, tool=tool)
        return statistics.median(milliseconds(three_calls) for _ in range(11))

    samplers = {
        "swb": partial(sample, swb.rpc, "ev_echo"),
        "LangChain, explicit session": partial(sample, langchain, "echo"),
    }
    for warm_up in samplers.values():
        warm_up()
    yield speed("Three-call agent turn, server-everything", rig.compare("ms", samplers))


def turns(rig: Rig) -> Iterator[Row]:
    model = Model(rig, together=TOGETHER)

    def sample() -> float:
        with Rig(rig.pace) as scope:
            swb = Swb(scope, {"ev": EVERYTHING}, models=model.config())
            swb.list_tools()
            clients = [swb.connect() for _ in range(TOGETHER)]
            for client in clients:
                params = {"question": question(next(TURNS), rounds=3), "yes": True}
                client.send(id=1, method="chats/ask", params=params)
            for client in clients:
                expect(client.result()["answer"], ANSWER)
            return procfs.peak_rss(swb.process.pid)

    (peak,) = rig.compare("MB", {"swb": sample})
    yield Row(f"{TOGETHER} concurrent turns, the daemon's peak RSS", peak)


def ask(rpc: Rpc, rounds: int, width: int = 1, tool: str = "ev_echo", **params: object) -> None:
    text = question(next(TURNS), rounds, width, tool)
    expect(rpc.call("chats/ask", question=text, yes=True, **params)["answer"], ANSWER)
