"""Splits names, descriptions and questions into the same stems."""

import functools
import re
from pathlib import Path

_WORD = re.compile(r"[a-z0-9]+")
# Without lookarounds or nesting, these are linear.
_PART_OF_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_DOTTED = re.compile(r'"([^"]*)"|([^."]+)')
_MARKUP = re.compile(r"https?://\S+|\{[a-z]{1,12}\}`|</?[a-z]{1,12}>")
_DESCRIPTION_READ = 400
_ENDINGS = ("ations", "ation", "ings", "ing", "ies", "ers", "er", "ed", "es", "ly", "s", "e", "y")

FILLER = frozenset(
    """
    a about all also am an and any anybody anyone are as at be been but by can could do does doing
    for from get go has have hello help hi how i if in into is it its just know like m me my need
    of on one or please s should so some someone something t than thanks that the their them then
    there these they this to up ve want was way we what when where whether which while who why will
    with would you your
    """.split()  # noqa: SIM905
)


@functools.lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Cruder than Porter's, and quick enough for a few million words."""
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= (3 if ending == "s" else 4):
            if word.endswith("ss"):
                break
            word = word[: -len(ending)]
            word = word.removesuffix("e") if ending == "ly" and len(word) > 4 else word
            break
    if word.endswith("alias"):
        return word[:-1]
    return word[:-1] if len(word) > 4 and word[-1] == word[-2] and word[-1] != "s" else word


def split(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def dotted_names(name: str) -> list[str]:
    return [quoted or plain for quoted, plain in _DOTTED.findall(name)]


def is_placeholder(name: str) -> bool:
    return name == "*" or (name.startswith("<") and name.endswith(">"))


@functools.lru_cache(maxsize=10_000)
def stems_of_name(name: str) -> tuple[str, ...]:
    """`defaultEditor` gives `default` and `edit`."""
    pieces = (piece for piece in re.split(r"[^A-Za-z0-9]+", name) if piece)
    parts = (
        part
        for piece in pieces
        for part in ([piece] if piece.islower() else _PART_OF_NAME.findall(piece))
    )
    return tuple(stem(part.lower()) for part in parts)


def name_words(name: str) -> str:
    return "|".join(
        " ".join(stems_of_name(each)) for each in dotted_names(name) if not is_placeholder(each)
    )


def joined(stems: str, name: str) -> list[str]:
    """People also write `home-manager` and `initExtra` as one word."""
    wholes = (stem("".join(split(each))) for each in dotted_names(name) if not is_placeholder(each))
    return [whole for whole, own in zip(wholes, stems.split("|"), strict=False) if " " in own]


@functools.cache
def everyday() -> dict[str, str]:
    """Options that are often asked for, each with the stems of how people put it."""
    lines = Path(__file__).with_name("everyday.txt").read_text(encoding="utf-8").splitlines()
    pairs = (line.partition(" ")[::2] for line in lines if not line.startswith("#"))
    return {name: text_words(said) for name, said in pairs}


def text_words(description: str) -> str:
    words = split(_MARKUP.sub(" ", description[:_DESCRIPTION_READ]))
    return " ".join(dict.fromkeys(stem(word) for word in words if word not in FILLER))
