"""Figures, targets and the rows that show them. A verdict compares medians, before rounding."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

HEADER = "| Measure | swb | Beside | Result | Target | |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    """One value from each round."""

    label: str
    unit: str
    values: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        low, high = min(self.values), max(self.values)
        spread = f" ({number(low)} to {number(high)})" if low < high else ""
        return f"{number(self.median)}{self.unit and ' '}{self.unit}{spread}"


@dataclass(frozen=True)
class Row:
    measure: str
    ours: Figure
    beside: Sequence[Figure] = ()
    result: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        beside = "; ".join(f"{figure.label}: {figure}" for figure in self.beside)
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        cells = [self.measure, str(self.ours), beside, self.result, self.target, verdict]
        return f"| {' | '.join(cells)} |"


def at_most(measure: str, limit: float, ours: Figure, *beside: Figure) -> Row:
    target = f"≤ {limit:,g} {ours.unit}".strip()
    return Row(measure, ours, beside, "", target, ours.median <= limit)


def cost(measure: str, figures: Sequence[Figure], target: float | None = None) -> Row:
    """Our cost as a multiple of the peer's. `figures` are ours, the peer's and any others."""
    ours, peer, *_ = figures
    ratio = ours.median / peer.median
    row = Row(measure, ours, figures[1:], f"{ratio:.2f}x")
    return row if target is None else replace(row, target=f"≤ {target:g}x", met=ratio <= target)


def speed(measure: str, figures: Sequence[Figure], target: float | None = None) -> Row:
    """As `cost`, for how many times as fast we are, whether the figures are rates or times."""
    ours, peer, *_ = figures
    ratio = ours.median / peer.median if ours.unit.endswith("/s") else peer.median / ours.median
    row = Row(measure, ours, figures[1:], f"{number(ratio)}x as fast")
    return row if target is None else replace(row, target=f"≥ {target:g}x", met=ratio >= target)


def number(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    if value == int(value):
        return f"{value:,.0f}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
