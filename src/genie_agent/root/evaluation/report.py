"""Reads what one run of Nix printed: the driver's news, the value, the warnings and the error."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import re2
from pydantic import BaseModel, ValidationError

from genie_agent.core import text
from genie_agent.core.lockfile import LockedInput
from genie_agent.core.redactor import Redactor
from genie_agent.root.evaluation import diagnosis, trace
from genie_agent.root.evaluation.commands import NEWS, dotted
from genie_agent.sandbox.capture import Finished
from genie_agent.wire.results import LimitHit

_VALUE_KEPT = 64 * 1024
_NEWS_READ = 200
_CHECKS_ARE_RUN = re2.compile(r"(?m)^running \d+ flake checks")


@dataclass(frozen=True)
class Report:
    exit: int
    # As JSON. Empty after a failure, or if there is no such attribute.
    value: str
    trace: str
    blames_asker: bool = False
    limit_hit: LimitHit | None = None
    # What the egress filter last refused.
    cut_off: str | None = None
    # The output that the rest is about, those that passed beside it, and those not tried.
    attribute: str = ""
    passed: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    # The module's arguments that got stand-ins.
    supplied: list[str] = field(default_factory=list)
    # What a repair's probe found out.
    answers: list[Any] = field(default_factory=list)


class _News(BaseModel):
    """A flake can print these too, which misleads nobody but its author."""

    evaluates: list[str] | None = None
    lacks: list[str] | None = None
    finds: list[list[str]] = []
    supplies: list[str] = []
    answers: list[Any] = []


def read_report(
    finished: Finished, own: Sequence[str], inputs: Mapping[str, LockedInput], redactor: Redactor
) -> Report:
    """`own` are the names by which Nix may know the asker's folder."""

    def clean(output: str) -> str:
        return redactor.redact(trace.with_plain_paths(text.printable(output), own, inputs))

    stderr, checked = finished.stderr, _CHECKS_ARE_RUN.search(finished.stderr)
    status = 0 if checked and not finished.timed_out else finished.exit
    common, *pieces = f"\n{clean(stderr[: checked.start()] if checked else stderr)}".split(
        f"\ntrace: {NEWS}", _NEWS_READ
    )
    # What Nix printed while it was at each output.
    printed: dict[str, str] = {"": common}
    found: list[str] = []
    supplied: list[str] = []
    answers: list[Any] = []
    current = lacking = ""
    for piece in pieces:
        line, _, rest = piece.partition("\n")
        news = _news(line)
        if path := news.evaluates or news.lacks:
            current = dotted(path)[:512]
        lacking = current if news.lacks else lacking
        printed[current] = f"{printed.get(current, '')}\n{rest}"
        found += map(dotted, news.finds)
        supplied += news.supplies
        answers += news.answers
    tried = [name for name in printed if name in found]
    values = [] if status else _values(finished.stdout)
    subject = current if status or values else lacking
    if len(values) > 1 and len(tried) >= len(values):
        tried = tried[-len(values) :]
        subject = next((name for name in tried if "warning:" in printed[name]), tried[0])
        values = [values[tried.index(subject)]]
    elif values and tried:
        subject = tried[-1]
    value = trace.without_marks(clean(values[0])) if values else ""
    # Listing a set may print a warning that belongs to its members.
    said = "\n".join(
        words for name, words in printed.items() if name == subject or name not in tried
    )
    return Report(
        exit=status,
        value=text.tail(value, _VALUE_KEPT),
        trace=trace.shorten(said),
        blames_asker=trace.blames_asker(said),
        limit_hit=diagnosis.limit_hit(finished) if status else None,
        cut_off=finished.cut_off,
        attribute=subject,
        passed=[name for name in tried if name != subject],
        untried=[name for name in found if name not in printed],
        supplied=supplied,
        answers=answers,
    )


def _news(line: str) -> _News:
    try:
        return _News.model_validate_json(line)
    except ValidationError:
        return _News()


def _values(stdout: str) -> list[str]:
    try:
        values = json.loads(stdout or "[]") or []
        return [json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in values]
    except (ValueError, RecursionError):  # Its middle was cut.
        return [stdout.strip().removeprefix("[").removesuffix("]")]
