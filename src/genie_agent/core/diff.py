"""Patches that `git apply` and `patch -p1` apply to the asker's own files, after being posted."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from itertools import takewhile

from genie_agent.core.stand_ins import holds_stand_in
from genie_agent.core.text import printable_with_crlf

Changes = Mapping[str, tuple[str | None, str]]

_MOST_STEPS = 3_000_000
_NO_NEWLINE = "\n\\ No newline at end of file\n"


class Matcher(SequenceMatcher[Hashable]):
    """Matching can take cubic time. Once its steps are used up, all that is left counts as changed,
    which is still a right diff, but a coarse one."""

    b2j: dict[Hashable, list[int]]
    a: Sequence[Hashable]

    def __init__(self, a: Sequence[Hashable], b: Sequence[Hashable], autojunk: bool = True) -> None:
        super().__init__(None, a, b, autojunk)
        self._steps = 0

    @property
    def gave_up(self) -> bool:
        return self._steps > _MOST_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if not self.gave_up:
            self._steps += sum(1 + len(self.b2j.get(item, ())) for item in self.a[alo:ahi])
        return (
            Match(alo, blo, 0) if self.gave_up else super().find_longest_match(alo, ahi, blo, bhi)
        )


@dataclass(frozen=True)
class Edit:
    """Lines replaced by others. The positions count from 0, in the old file and in the new."""

    start: int
    new_start: int
    removed: list[str]
    added: list[str]

    @property
    def stop(self) -> int:
        return self.start + len(self.removed)


def unified(changes: Changes, context: int = 3) -> str:
    shown: list[str] = []
    for name, (before, after) in changes.items():
        old = lines(before or "")
        if hunks := [
            line
            for group in _groups(old, edits(before, after), context)
            for line in _hunk(old, group, context)
        ]:
            old_name = "/dev/null" if before is None else _file_name(f"a/{name}")
            shown += [f"--- {old_name}\n", f"+++ {_file_name(f'b/{name}')}\n", *hunks]
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in shown)


def edits(before: str | None, after: str) -> list[Edit]:
    old, new = lines(before or ""), lines(after)
    steps = Matcher(old, new).get_opcodes()
    return [Edit(i, k, old[i:j], new[k:m]) for step, i, j, k, m in steps if step != "equal"]


def is_verbatim(line: str) -> bool:
    """Whether a post can show it as it stands in the asker's file."""
    undecodable = "\ufffd" in line
    return not (undecodable or printable_with_crlf(line) != line or holds_stand_in(line.encode()))


def _groups(old: list[str], found: list[Edit], context: int) -> Iterator[list[Edit]]:
    """Edits whose context would touch share a hunk."""
    group: list[Edit] = []
    for edit in found:
        if group:
            between = old[group[-1].stop : edit.start]
            if len(between) > 2 * context or not all(map(is_verbatim, between)):
                yield group
                group = []
        group.append(edit)
    if group:
        yield group


def _hunk(old: list[str], group: list[Edit], context: int) -> Iterator[str]:
    start, stop = group[0].start, group[-1].stop
    leading = list(takewhile(is_verbatim, reversed(old[max(start - context, 0) : start])))[::-1]
    trailing = list(takewhile(is_verbatim, old[stop : stop + context]))
    ending = [f" {line}" for line in trailing]
    if stop + len(trailing) < len(old):
        # Without trailing context, git takes a hunk for the file's last. An empty line that has no
        # newline is context to it and matches anywhere, and `patch` lets it pass as fuzz.
        ending = ending or [""]
        # `patch` does the same with less context after the change than before it.
        leading = leading[max(len(leading) - len(ending), 0) :]
    body = [f" {line}" for line in leading]
    for edit in group:
        body += [f" {line}" for line in old[start : edit.start]]
        body += [*(f"-{line}" for line in edit.removed), *(f"+{line}" for line in edit.added)]
        start = edit.stop
    body += ending
    old_span = _span(group[0].start - len(leading), sum(x[:1] != "+" for x in body))
    new_span = _span(group[0].new_start - len(leading), sum(x[:1] != "-" for x in body))
    if old_span == "1,0":  # Git would look for it at the file's start. It is at the end.
        old_span = "2,0"
    yield f"@@ -{old_span} +{new_span} @@\n"
    yield from body


def _span(start: int, length: int) -> str:
    return str(start + 1) if length == 1 else f"{start + 1 if length else start},{length}"


def _file_name(name: str) -> str:
    """As git writes it: a tab ends a name with spaces, and odd ones are quoted as in C."""
    if name.isprintable() and name == name.strip() and not {'"', "\\"} & set(name):
        return f"{name}\t" if " " in name else name
    data = name.encode(errors="surrogateescape")
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(x) if x in plain else f"\\{x:03o}" for x in data) + '"'


def lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
