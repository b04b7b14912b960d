"""What the benchmarks share: a result's row, and a home for the peers."""

from dataclasses import dataclass
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"


@dataclass(frozen=True)
class Row:
    """Beside a peer, less is better: the target is met if genie / peer <= `target_ratio`."""

    name: str
    genie: float
    peer: float | None
    unit: str
    target_ratio: float | None = None

    def __str__(self) -> str:
        if self.peer is None:
            return f"| {self.name} | {self.genie:.4g} {self.unit} | | | none |"
        ratio, target = self.genie / self.peer, "none"
        if self.target_ratio is not None:
            target = f"{self.target_ratio:.3g}: {'met' if ratio <= self.target_ratio else 'missed'}"
        figures = [f"{value:.4g} {self.unit}" for value in (self.genie, self.peer)]
        return f"| {' | '.join([self.name, *figures, f'{ratio:.3g}', target])} |"
