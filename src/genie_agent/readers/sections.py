"""Splits a Markdown document by heading, into pieces that fit a prompt."""

import json
import os
from collections.abc import Iterator
from pathlib import PurePosixPath

import re2
from markdown_it import MarkdownIt

from genie_agent.core.documents import is_document
from genie_agent.core.errors import Refused
from genie_agent.core.markdown import markdown_text
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import marked
from genie_agent.core.text import one_line, printable
from genie_agent.readers.files import names

_PIECE_LENGTH = 2000
# As in the Nix manuals: "## Overlays {#sec-overlays}".
_ANCHOR = re2.compile(r"\s*\{#[^}]*\}$")
_PARSER = MarkdownIt("commonmark").disable("inline")


def write_all(top: str, start: str, redactor: Redactor, bank: str) -> int:
    """Writes the sections of the documents under `start` as lines of JSON, and counts them."""
    count = 0
    with open(bank, "w") as lines:
        for path in filter(is_document, names(top)):
            if not PurePosixPath(path).is_relative_to(start) or os.path.islink(f"{top}/{path}"):
                continue
            try:
                with open(f"{top}/{path}", "rb") as file:
                    text = marked(redactor.redact(markdown_text(file.read())))
            except UnicodeDecodeError:
                raise Refused("invalid", f"{path!r} is not UTF-8. Save it as UTF-8") from None
            for section in sections(path, text):
                lines.write(json.dumps(section) + "\n")
                count += 1
    return count


def sections(path: str, text: str) -> Iterator[tuple[str, str, str]]:
    """Each piece's place (`FILE#HEADING`), title and text. `text` is from `markdown_text`."""
    lines, path = text.split("\n"), one_line(printable(path))
    trail: dict[int, str] = {}
    start = 0
    for level, heading, first, last in [*_headings(text), (0, "", len(lines), 0)]:
        names = list(trail.values())
        place = f"{path}#{names[-1]}" if names else path
        title = ": ".join(names[-2:]) or PurePosixPath(path).stem
        for piece in _pieces("\n".join(lines[start:first]).strip()):
            yield place, title, piece
        trail = {above: name for above, name in trail.items() if above < level} | {level: heading}
        start = last


def _headings(text: str) -> Iterator[tuple[int, str, int, int]]:
    """The level, the words, and the range of lines."""
    tokens = _PARSER.parse(text)
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            words = _ANCHOR.sub("", one_line(tokens[index + 1].content))[:200]
            yield int(token.tag[1]), words, token.map[0], token.map[1]


def _pieces(text: str) -> Iterator[str]:
    """Cut between paragraphs, or failing that between lines or words."""
    start = 0
    while start < len(text):
        end = start + _PIECE_LENGTH
        if end < len(text):
            cuts = (text.rfind(gap, end - _PIECE_LENGTH // 2, end) for gap in ("\n\n", "\n", " "))
            end = next((cut for cut in cuts if cut > 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
