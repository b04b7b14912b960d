"""Patches, as `git apply` takes them."""

import difflib
from collections.abc import Mapping

Changes = Mapping[str, tuple[str | None, str]]


def unified(changes: Changes) -> str:
    lines: list[str] = []
    for name, (before, after) in changes.items():
        old_name = "/dev/null" if before is None else f"a/{name}"
        lines += difflib.unified_diff(_lines(before or ""), _lines(after), old_name, f"b/{name}")
    return "".join(x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines)


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
