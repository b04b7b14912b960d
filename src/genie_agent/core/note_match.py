"""Whether a note is about the very error that someone has, and where it leads them."""

import functools
import re

import re2

_LOOKED_AT = 8000
_LEAST_WORDS = 3
_SPAN = re2.compile(r"`([^`\n]+)`")
# What differs from one occurrence of an error to the next.
_VARYING = re2.compile(
    r"""(?:^|\W)(?:['‘`][^'’]*['’]|"[^"]*")|…|<[^>]*>|\S*(?:/|\w\.\w|\d|\bfoo|\bbar\b)\S*"""
)
_LINK = re2.compile(r"(?m)^See: \[[^\]\n]*\]\((https://[^\s()]+)\)$")


def quotes_error(note: str, text: str) -> bool:
    """Whether the text has a message that the note's first paragraph gives as code."""
    said = _padded(text[:_LOOKED_AT] + " " + text[_LOOKED_AT:][-_LOOKED_AT:])
    return any(all(f" {part} " in said for part in parts) for parts in _messages(note))


def link(note: str) -> str | None:
    found = _LINK.search(note)
    return found[1] if found else None


@functools.lru_cache(maxsize=1024)
def _messages(note: str) -> list[list[str]]:
    """Each as its fixed parts."""
    spans = _SPAN.findall(note[:_LOOKED_AT].partition("\n\n")[0])
    messages = ([part for part in map(_plain, _VARYING.split(span)) if part] for span in spans)
    return [parts for parts in messages if len(" ".join(parts).split()) >= _LEAST_WORDS]


@functools.lru_cache(maxsize=1)
def _padded(text: str) -> str:
    """One text is held against several notes in a row."""
    return f" {_plain(text)} "


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+", text.lower()))
