"""A message's fenced blocks, as people type them: more loosely than Markdown allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import re2

_FENCE = re2.compile(r"`{3,}|^[\s>]*~{3,}")
_MARGIN = re2.compile(r"^((?:\s*>)*)(\s*(?:(?:[-*+]|\d{1,3}[.)]) +)?)")
_INFO = re2.compile(r"""^\s*(?:[\w+#./~:-]+(?: +[\w./~="'-]+){0,3})?\s*$""")
_LANGUAGE = re2.compile(r"(?i)^nix\s+")
_MOST_BLOCKS = 64
_DEEPEST_QUOTE = 4


@dataclass(frozen=True)
class Block:
    # The words that lead up to it, and those that follow its opening fence.
    label: str
    info: str
    # As the message has it, and without the margin of a list or a quote. Their lines correspond.
    written: str
    code: str


def fenced(text: str) -> list[Block]:
    """The last may be unclosed."""
    has_fence = "```" in text or "~~~" in text
    return list(islice(_blocks(text.split("\n")[::-1]), _MOST_BLOCKS)) if has_fence else []


def _blocks(lines: list[str]) -> Iterator[Block]:
    """`lines` has the first line last."""
    label = ""
    while lines:
        line = lines.pop()
        opening = _FENCE.search(line) if "```" in line or "~~~" in line else None
        if not opening:
            label = line if line.strip(" \t\r>") else label
            continue
        fence, before, info = opening[0].lstrip(" \t>"), *_around(line, opening)
        quote, indent = _MARGIN.match(line).groups()
        has_words = bool(line[len(quote + indent) : opening.start()].strip())
        if has_words and not _opens_block(fence, info, lines):
            label = line
            continue
        first: list[str] = []
        if not _INFO.match(info):
            language = _LANGUAGE.match(info)
            info, first = ("nix", [info[language.end() :]]) if language else ("", [info])
        lines += first
        written = _until(fence, lines)
        depth = min(quote.count(">"), _DEEPEST_QUOTE)
        code = _without_margin(written[len(first) :], depth, len(indent))
        code = [*written[: len(first)], *code]
        yield Block(
            before if has_words else label, info.strip(), "\n".join(written), "\n".join(code)
        )
        label = ""


def _around(line: str, fence: "re2._Match") -> tuple[str, str]:
    return line[: fence.start()], line[fence.end() :]


def _opens_block(fence: str, rest: str, lines: list[str]) -> bool:
    """Backticks in a sentence may be only talked about."""
    if fence in rest or rest.strip().lower() == "nix":
        return True
    following = next((line.strip(" \t\r>") for line in reversed(lines) if fence in line), None)
    is_closed = following is not None and (following.endswith(fence) or f"{fence} " in following)
    return is_closed and (len(rest.split()) < 2 or "{" in rest or "=" in rest)


def _until(fence: str, lines: list[str]) -> list[str]:
    """Takes the block's lines. What follows its closing fence goes back."""
    taken: list[str] = []
    in_string = False
    while lines:
        line = lines.pop()
        code, found, rest = line.partition(fence)
        rest = rest.lstrip(fence[0])
        is_alone = not code.strip(" \t>")
        in_string ^= code.replace("'''", "").replace("''$", "").count("''") % 2 == 1
        # In a string or a comment, backticks are the code's own.
        is_inert = in_string or code.count('"') % 2 == 1 or "#" in code or fence[0] == "~"
        if found and is_alone and not rest.strip():
            break
        if found and not is_inert and not (is_alone and rest[:1].isalnum()):
            taken += [] if is_alone else [code]
            lines.append(rest)
            break
        taken.append(line)
    return taken


def _without_margin(lines: list[str], quotes: int, indent: int) -> list[str]:
    for _ in range(quotes):
        lines = [line.lstrip()[1:] if line.lstrip()[:1] == ">" else line for line in lines]
    common = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return [line[min(indent, common) :] for line in lines]
