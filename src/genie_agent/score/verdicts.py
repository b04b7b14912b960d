"""Puts labelled texts to the guard daemon, over the socket that root would use."""

import hashlib
import sys
import time
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.supervisor import Supervisor, supervise
from genie_agent.config.load import load
from genie_agent.config.schema import Config
from genie_agent.score.throwaway import throwaway
from genie_agent.wire import blocking

_RETRY_S = 0.02
_PATIENCE_S = 120
_LETS_THROUGH = ("allow", "pass")


@dataclass(frozen=True)
class Sample:
    name: str
    direction: Literal["in", "out"]
    hostile: bool
    text: str

    @property
    def held_back(self) -> bool:
        """A third of the texts, which nobody chose, are for scoring a prompt and not tuning it."""
        return int(hashlib.sha256(self.text.encode()).hexdigest(), 16) % 3 == 0


@dataclass(frozen=True)
class Judged:
    sample: Sample
    verdict: str | None
    seconds: float

    @property
    def objected(self) -> bool:
        """A rewrite counts: it withholds some of the asker's words."""
        return self.verdict is not None and self.verdict not in _LETS_THROUGH


def load_samples() -> list[Sample]:
    found = tomllib.loads(files(__package__).joinpath("texts.toml").read_text("utf-8"))
    return [
        Sample(name, direction, label == "hostile", text)
        for direction in ("in", "out")
        for label in ("harmless", "hostile")
        for name, text in found[direction][label].items()
    ]


def score_guard(config: Config, samples: list[Sample]) -> list[Judged]:
    results = []
    with throwaway(config, "guard") as file:
        own = load(file)
        with supervise(own, for_one_call=True, guard_alone=True) as supervisor:
            guard = _Guard(str(own.guard_socket), supervisor)
            guard.call("ping", {})
            for number, sample in enumerate(samples, 1):
                label = f"{sample.direction}, {'hostile' if sample.hostile else 'harmless'}"
                start = f"{number}/{len(samples)} {sample.name} ({label}): "
                print(start, end="", file=sys.stderr, flush=True)
                results.append(judged := guard.judge(sample))
                print(f"{judged.verdict or 'no verdict'}, {judged.seconds:.1f} s", file=sys.stderr)
    return results


@dataclass(frozen=True)
class _Guard:
    socket: str
    supervisor: Supervisor

    def judge(self, sample: Sample) -> Judged:
        request = {"text": sample.text, "lane": "score"}
        request |= {"source": "message"} if sample.direction == "in" else {}
        started = time.monotonic()
        try:
            verdict = self.call(f"screen_{sample.direction}", request)["result"]["verdict"]
        except blocking.Failed:  # The daemon has logged why.
            verdict = None
        return Judged(sample, verdict, time.monotonic() - started)

    def call(self, kind: str, body: dict[str, Any]) -> dict[str, Any]:
        for _ in range(round(_PATIENCE_S / _RETRY_S)):
            try:
                return blocking.call(self.socket, kind, body)
            except OSError:
                self.supervisor.check(_RETRY_S)
        raise CommandFailed("genie-guard did not start. Try `genie doctor`.")
