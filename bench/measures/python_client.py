"""A Python program on the client, beside the same program on LangChain.

Both run on one interpreter. Each turn calls a server twice, and the program's own function once.
"""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from contenders import EVERYTHING, Swb
from model import Model
from report import Row, speed
from rig import CACHE, ROOT, Command, Home, Rig, Rpc, milliseconds, pipes

from measures.agent import ask

PYTHON = CACHE / "langchain-agent/bin/python"


@dataclass(frozen=True)
class Program:
    home: Home
    command: Command
    # The server's echo, by the name that the model sees.
    tool: str

    def ask(self, rpc: Rpc) -> None:
        ask(rpc, rounds=3, tool=f"{self.tool}, the last to function_echo")

    def time_turn(self, rpc: Rpc) -> float:
        return statistics.median(milliseconds(partial(self.ask, rpc)) for _ in range(11))

    def start(self) -> Rpc:
        return Rpc(*pipes(self.home.start(self.command, talk=True)))

    def time_first_answer(self) -> float:
        began = time.perf_counter()
        rpc = self.start()
        self.ask(rpc)
        elapsed = (time.perf_counter() - began) * 1e3
        # The program exits before the next one is timed.
        rpc.requests.close()
        rpc.replies.read()
        return elapsed


def turn(rig: Rig) -> Iterator[Row]:
    samplers = {
        label: partial(program.time_turn, program.start())
        for label, program in programs(rig).items()
    }
    for warm_up in samplers.values():
        warm_up()
    measure = "Three-call turn from Python, one call to its own function"
    yield speed(measure, rig.compare("ms", samplers), target=5)


def script(rig: Rig) -> Iterator[Row]:
    """LangChain must start its server. The last figure is for a script that makes swb do so too."""
    contenders = programs(rig)
    ours = contenders["swb"]
    with_server = replace(ours, command=[*ours.command, *EVERYTHING], tool="own_echo")
    contenders["swb, starting a server of the script's own"] = with_server
    samplers = {label: program.time_first_answer for label, program in contenders.items()}
    for warm_up in samplers.values():
        warm_up()
    measure = "Python script from start to answer, with the daemon and its server running"
    yield speed(measure, rig.compare("ms", samplers), target=10)


def programs(rig: Rig) -> dict[str, Program]:
    model = Model(rig)
    swb = Swb(rig, {"ev": EVERYTHING}, models=model.config())
    swb.list_tools()
    variables = ["env", f"PYTHONPATH={ROOT / 'client/python'}", f"SWB_BIN={swb.binary}"]
    ours: Command = [*variables, PYTHON, ROOT / "bench/client_agent.py"]
    theirs: Command = [PYTHON, ROOT / "bench/langchain_agent.py", "--function", model.url]
    return {
        "swb": Program(swb.home, ours, "ev_echo"),
        "LangChain, explicit session": Program(rig.home(), [*theirs, *EVERYTHING], "echo"),
    }
