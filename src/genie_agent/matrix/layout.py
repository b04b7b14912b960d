"""Lays a post out as the contents of one or more events.

The same post always splits alike, since only its plain text decides. Fenced code is never parsed,
and stays byte for byte.
"""

import asyncio
import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import TypeVar

from genie_agent.core.errors import Refused
from genie_agent.core.text import without_middle
from genie_agent.matrix.api import Json
from genie_agent.readers import markup
from genie_agent.readers.runner import Bounds, Readers

Item = TypeVar("Item")

# An event holds 65,536 bytes. Encryption adds a third to the escaped JSON, and the rest is
# left for relations, signatures and the other fields that the server adds.
_BUDGET = 43_000
# The plain text's share. HTML that does not fit beside it is left out.
_PLAIN_SIZE = 16_000
_LONGEST_LINE = 38_000
_LANGUAGE_LENGTH = 32
_SMALL_PRINT_SIZE = 3000
_INLINE_CODE = re.compile(r"(?<!<pre>)<code>([^<]*+)</code>")
_FENCE = re.compile(r"(?m)^( {0,16})(`{3,999}+|~{3,999}+)([^`\n]*+)$")


@dataclass(frozen=True)
class Section:
    """Prose, or the lines of a fenced block, each with its line end."""

    text: str
    opener: str = ""
    closer: str = ""

    @property
    def is_code(self) -> bool:
        """An indented fence may be part of a list, so it is left to the parser."""
        return self.opener.startswith(("`", "~"))

    def __str__(self) -> str:
        return self.opener + self.text + self.closer


@dataclass(frozen=True)
class Piece:
    sections: list[Section]
    # What stands before it in the plain text, and in the HTML.
    heading: str = ""
    before: str = ""

    @property
    def plain(self) -> str:
        texts = (str(s) if s.opener else markup.defused(s.text) for s in self.sections)
        return self.heading + "".join(texts).strip("\n")


def post_pieces(parts: list[str], small_print: list[str]) -> list[Piece]:
    small = [
        fixed(markup.defused(line), f"<p><sub>{markup.to_inline_html(line)}</sub></p>")
        for line in (without_middle(each, _SMALL_PRINT_SIZE) for each in small_print if each)
    ]
    return [*(piece for part in parts for piece in pieces(part)), *small]


def pieces(markdown: str) -> list[Piece]:
    parts = [part for section in sections(markdown.strip("\n")) for part in _cut(section)]
    groups = _packed([(part, _size(str(part))) for part in parts])
    return [piece for piece in map(Piece, groups) if piece.plain.strip()]


def fixed(plain: str, html: str) -> Piece:
    """Words that code wrote in both forms."""
    return Piece([], plain, html)


async def contents(all_pieces: list[Piece], readers: Readers) -> list[Json]:
    runs = []
    for piece in all_pieces:
        runs.append(list(_runs(piece.sections)))
        await asyncio.sleep(0)  # A post may have dozens, of thousands of blocks each.
    prose = [run for each in runs for run in each if isinstance(run, str)]
    rendered = iter(await _render(prose, readers))
    shown = []
    for piece, each in zip(all_pieces, runs, strict=True):
        html = "\n".join(next(rendered) if isinstance(run, str) else _code(run) for run in each)
        shown.append((piece.plain, piece.before + html))
        await asyncio.sleep(0)
    return [_content(group) for group in _packed([(both, _size(both[0])) for both in shown])]


def for_bridges(content: Json) -> Json:
    """Bridges drop notices, and put code in quotes, which in Nix makes it a string."""
    if html := content.get("formatted_body"):
        content = content | {"formatted_body": _INLINE_CODE.sub(r"`\1`", html)}
    return content | {"msgtype": "m.text"}


def _content(group: list[tuple[str, str]]) -> Json:
    plain, html = "\n\n".join(each[0] for each in group), "\n".join(each[1] for each in group)
    content = {"msgtype": "m.notice", "body": plain, "m.mentions": {}}
    if _size(plain) + _size(html) <= _BUDGET:
        content |= {"format": "org.matrix.custom.html", "formatted_body": html}
    return content


async def _render(prose: list[str], readers: Readers) -> list[str]:
    if markup.is_light(prose):
        return markup.to_html(prose)
    with contextlib.suppress(Refused):
        bounds = Bounds(seconds=3, output=1024 * 1024)
        return await readers.run(markup.to_html, prose, doing="Rendering", bounds=bounds)
    return [f"<pre>{escape(markup.defused(text), quote=False)}</pre>" for text in prose]


def _code(block: Section) -> str:
    language = re.match(r"[`~]+ *([\w+-]{1,32})", block.opener)
    named = f' class="language-{language[1]}"' if language else ""
    return f"<pre><code{named}>{escape(block.text, quote=False)}</code></pre>"


def _runs(parts: list[Section]) -> Iterator[Section | str]:
    """Blocks of code, and the Markdown between them."""
    for is_code, run in itertools.groupby(parts, lambda section: section.is_code):
        if is_code:
            yield from run
        elif (text := "".join(map(str, run))).strip():
            yield text


def sections(markdown: str) -> Iterator[Section]:
    """A fence that is left open gets closed, so that it cannot swallow what follows."""
    start, opening = 0, None
    for fence in _FENCE.finditer(markdown):
        if opening is None:
            yield Section(markdown[start : fence.start()])
            start, opening = fence.end() + 1, fence
        elif _closes(fence, opening):
            yield _block(opening, markdown[start : fence.start()])
            start, opening = fence.end() + 1, None
    rest = markdown[start:]
    yield _block(opening, rest and f"{rest}\n") if opening else Section(rest)


def _closes(fence: re.Match[str], opening: re.Match[str]) -> bool:
    is_deeper = len(fence[1]) > len(opening[1]) + 3
    return fence[2].startswith(opening[2]) and not (fence[3].strip() or is_deeper)


def _block(opening: re.Match[str], text: str) -> Section:
    indent, marks, info = opening.groups()
    if len(info) > _LANGUAGE_LENGTH:  # Too long to repeat in each part, and no language's name.
        info, text = "", f"{info}\n{text}"
    return Section(text, f"{indent}{marks}{info}\n", f"{indent}{marks}\n")


def _cut(section: Section) -> Iterator[Section]:
    """Near the middle, at the strongest break there. A line of code stays whole if it can."""
    text, size = section.text, _size(section.text)
    third, middle = len(text) // 3, len(text) // 2
    if size <= _PLAIN_SIZE:
        cut = 0
    elif section.opener:
        cut = text.rfind("\n", 0, middle) + 1 or text.find("\n", middle, -1) + 1
        cut = cut or (middle if size > _LONGEST_LINE else 0)
    else:
        gaps = (text.rfind(gap, third, 2 * third) + 1 for gap in ("\n\n", "\n", " "))
        cut = next(filter(None, gaps), middle)
    if not cut:
        yield section
        return
    for half in (text[:cut], text[cut:]):
        ended = half if half.endswith("\n") or not section.opener else f"{half}\n"
        yield from _cut(Section(ended, section.opener, section.closer))


def _packed(sized: list[tuple[Item, int]]) -> list[list[Item]]:
    groups: list[list[Item]] = []
    room = -1
    for item, size in sized:
        if size > room:
            groups.append([])
            room = _PLAIN_SIZE
        groups[-1].append(item)
        room -= size
    return groups


def _size(text: str) -> int:
    """In an event, where each `defused` word grows, and a gap may follow."""
    return len(json.dumps(markup.defused(text))) + 2
