"""How rules combine into a verdict. The rules themselves are in `rules`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Context = TypeVar("Context")
Effect = Literal["allow", "pending", "deny"]

_STRENGTH: dict[Effect, int] = {"allow": 0, "pending": 1, "deny": 2}


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    # Words for whoever is refused. Rules write them, so they need no guard.
    reason: str = ""
    rule: str = ""

    @property
    def allowed(self) -> bool:
        return self.effect == "allow"


ALLOW = Verdict("allow")


def deny(reason: str) -> Verdict:
    return Verdict("deny", reason)


def combine(verdicts: Iterable[Verdict]) -> Verdict:
    """Deny over pending over allow. Equals are told apart by name, so order never matters."""
    return max(verdicts, key=lambda v: (_STRENGTH[v.effect], v.rule, v.reason), default=ALLOW)


@dataclass(frozen=True)
class Point(Generic[Context]):
    """A named place where root asks before it acts."""

    name: str
    # By the name that the ledger and the metrics keep, which therefore never changes.
    rules: Mapping[str, Callable[[Context], Verdict]]

    def decide(self, context: Context) -> Verdict:
        return combine(self._consult(name, context) for name in self.rules)

    def _consult(self, name: str, context: Context) -> Verdict:
        try:
            verdict = self.rules[name](context)
        except Exception as error:
            verdict = deny(f"A policy rule failed with {type(error).__name__}.")
        return ALLOW if verdict.allowed else Verdict(verdict.effect, verdict.reason, name)
