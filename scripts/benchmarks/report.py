"""The rows of the benchmarks' tables, which print as Markdown."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"


@dataclass(frozen=True)
class Row:
    """Less is better: the target is met if genie / beside <= `target_ratio`."""

    name: str
    genie: float
    beside: float | None
    unit: str
    target_ratio: float | None = None

    @property
    def cells(self):
        ratio = target = ""
        if self.beside:
            ratio = f"{self.genie / self.beside:.2f}"
        if self.target_ratio is not None:
            met = self.genie <= self.beside * self.target_ratio
            target = f"{self.target_ratio:.3g}: {'met' if met else '**missed**'}"
        genie, beside = figure(self.genie, self.unit), figure(self.beside, self.unit)
        return {
            "Measure": self.name,
            "Genie": genie,
            "Beside": beside,
            "Ratio": ratio,
            "Target": target,
        }


def figure(value, unit):
    if value is None:
        return ""
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()


def print_tables(rows):
    columns = None
    for row in rows:
        if columns != (columns := list(row.cells)):
            print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        print(f"| {' | '.join(row.cells.values())} |", flush=True)


def elapsed_ms(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def median_ms(action, rounds):
    return statistics.median(elapsed_ms(action) for _ in range(rounds))
