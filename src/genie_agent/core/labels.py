"""Keeps a model's words from reading as a label, which is root's alone to give.

The text is compared as a reader would see it: whatever Markdown, entities and invisible characters
could stand between the letters, and whichever script the letters come from.
"""
# ruff: noqa: RUF001

import html
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

import re2

from genie_agent.core.text import printable

_LABELS = {
    "fix verified": "proposed change",
    "verified fix": "proposed change",
    "evaluates with this patch": "should work once patched",
}
# Of the labels' letters, mostly from Unicode's confusables.txt. Latin forms go by their names.
_LOOK_ALIKES = {
    "a": "ɑΑαАаᎪᗅ⍺ꓮ",
    "c": "СсᏟⲤⲥꓚꮯ",
    "d": "ԁᎠᏧᑯᗞᗪꓒꓓ",
    "e": "єεЄΕЕеҽᎬ℮⋿ⴹꓰ",
    "f": "ҒғϝϜքᖴẝꓝ",
    "h": "нΗНһհᎻᏂᕼⲎꓧ",
    "i": "ƖǀɩΙιІіӀӏ۱Ꭵᛁ∣⍳⏽Ⲓⵏꓲꙇꭵ",
    "p": "ΡρРрᏢᑭ⍴Ⲣⲣꓑ",
    "r": "яЯƦгᎡᏒᖇᴦⲅꓣꮁ",
    "s": "ƽЅѕՏᏕᏚꓢꮪ",
    "t": "тτΤТᎢ⊤⟙Ⲧꓔ",
    "u": "ʋυՍսሀᑌ∪⋃ꓴꞟ",
    "v": "νѴѵ۷Ꮩᐯ∨⋁ⴸꓦꛟꮩ",
    "w": "ɯѡԜԝաᎳᏔꓪꮃ",
    "x": "χ✕✖❌×ΧХхᕁᕽ᙭᙮ᚷ╳⤫⤬⨯ⲬⵝꓫꞳ",
}
_LETTER_OF = {other: letter for letter, others in _LOOK_ALIKES.items() for other in others}
_LATIN = re.compile(r"(?:LATIN|INDICATOR).* (?:LETTER|CAPITAL) (?:\w+ )*?([A-Z])\b")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
# Anything but a letter or digit, a link's hidden half, or a tag.
_GAP = r"(?:[^a-zF0-9]|\]\((?s:.)*?\)|\]\[[^\]]*\]|<[^<>]*>)*"
_SPELLINGS = {"i": "[il1|!]", "l": "[il1|!]", "d": "(?:d|cl)", "w": "(?:w|vv)"}
_LIGATURE_FI, _OTHER_LETTER = "F", "z"
_MOST_REWORDED = 16


def unlabelled(words: str) -> str:
    words = printable(words)
    # An entity can spell the override that makes a line read backwards.
    words = _ENTITY.sub(
        lambda found: found[0] if printable(html.unescape(found[0])) else " ", words
    )
    seen = _as_seen(words)
    for _ in range(_MOST_REWORDED):
        if not (found := _labels().search(seen)):
            return words
        start, end = found.span(found.lastindex)
        wording = list(_LABELS.values())[found.lastindex - 1]
        words, seen = (
            words[:start] + wording + words[end:],
            seen[:start] + wording.encode() + seen[end:],
        )
    # Each search may read all that follows, so text that goes on like this is cut.
    return f"{words[:start]}…"


@cache
def _labels() -> Any:
    def spelt(label: str) -> str:
        letters = re.findall("fi|[a-z]", label)
        spellings = _SPELLINGS | {"fi": f"(?:{_LIGATURE_FI}|f{_GAP}{_SPELLINGS['i']})"}
        # "Unverified fix" says the opposite.
        before = "(?:^|[^n]|[^u]n|^n)" if label.startswith("verified") else ""
        return f"{before}({_GAP.join(spellings.get(each, each) for each in letters)})"

    return re2.compile("|".join(map(spelt, _LABELS)).encode())


def _as_seen(text: str) -> bytes:
    """One byte for each character, so that positions hold."""
    text = _ENTITY.sub(lambda found: html.unescape(found[0]).ljust(len(found[0])), text)
    return text.translate({ord(each): _letter(each) for each in set(text)}).encode()


@lru_cache(maxsize=1024)
def _letter(character: str) -> str:
    if character.isascii():
        return character.lower()
    plain = unicodedata.normalize("NFKD", character)
    if plain == "fi":
        return _LIGATURE_FI
    if letter := _LETTER_OF.get(character) or _LETTER_OF.get(plain[0]):
        return letter
    if plain[0].isascii() and plain[0].isalpha():
        return plain[0].lower()
    name = unicodedata.name(character, "")
    if latin := _LATIN.search(name):
        return latin[1].lower()
    is_visible = unicodedata.category(character) in ("Lu", "Ll", "Lo") and "FILLER" not in name
    return _OTHER_LETTER if is_visible else " "
