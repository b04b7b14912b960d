"""Values that take the place of secrets in code, so that it evaluates as it did.

A stand-in has its secret's length, alphabet, punctuation and public prefix. The rest is a tag, by
which any process knows it, and characters drawn by a keyed hash.
"""

import re
from hashlib import shake_256
from string import ascii_lowercase, ascii_uppercase, digits

from genie_agent.core.secret_patterns import compile_bytewise, public_prefix

_DIGITS, _LOWER, _UPPER = digits.encode(), ascii_lowercase.encode(), ascii_uppercase.encode()
_DRAWN = _DIGITS + _LOWER + _UPPER + bytes(range(128, 256))
_MASK = bytes(0xFF * (byte in _DRAWN) for byte in range(256))
_PUNCTUATION = bytes(byte for byte in range(256) if byte not in _DRAWN)
# Drawing their letters anew would make them invalid, so they are drawn whole.
_ESCAPE = re.compile(rb"(\\\\)|\\\w|%[0-9A-F]{2}")

# The last letter sets it apart from the word, which people write over secrets themselves.
_TAG, _HEX_TAG, _SHORT_TAG = b"redactedz", b"effaced0", b"zqx"
_FEWEST_DRAWN = 4
_LONG, _SHORT = "redactedz|REDACTEDZ|effaced0|EFFACED0", "(?:zqx|ZQX)[A-Za-z0-9]{0,9}"
_TAGS = rf"{_LONG}|(?:\b|_|\\[nrt]){_SHORT}(?:\b|_)"
_find_tag = compile_bytewise(_TAGS).search
_find_long_tag = compile_bytewise(_LONG).search
_has_long_word = compile_bytewise("[A-Za-z0-9]{13}").search
_find_tag_or_marker = compile_bytewise(rf"{_TAGS}|\[redacted:[a-z0-9-]+\]").search
_STAND_IN = re.compile(
    rf"(?:\d?(?:{_LONG})|(?<![A-Za-z0-9]){_SHORT}(?![A-Za-z0-9]))"
    r"(?:[\w+/=.~!#$%^*:-]*[\w+/=])?",
    re.ASCII,
)


def stand_in(secret: bytes, key: bytes) -> bytes:
    """Without `key`, it gives no way to test a guess at the secret."""
    prefix = public_prefix(secret)
    body = _ESCAPE.sub(lambda found: found[1] or b"x" * len(found[0]), secret[len(prefix) :])
    body = body.ljust(len(_SHORT_TAG) + 1, b"x")
    characters = body.translate(None, _PUNCTUATION)
    alphabet, tag = _alphabet(characters)
    noise = shake_256(key + secret).digest(len(body)).translate((alphabet * 256)[:256])
    mask = body.translate(_MASK)
    drawn = int.from_bytes(mask)
    mixed = int.from_bytes(noise) & drawn | int.from_bytes(body) & ~drawn
    result = bytearray(mixed.to_bytes(len(body)))
    # A word that begins with a digit is another token than one that begins with a letter.
    numeric = body[:1].isdigit()
    if mask[0]:
        result[0] = _DIGITS[noise[0] % len(_DIGITS)] if numeric else tag[0]
    at = mask.find(b"\xff" * len(tag), numeric)
    if at < 0 or len(characters) < len(tag) + _FEWEST_DRAWN:
        tag = _SHORT_TAG.upper() if tag.isupper() else _SHORT_TAG
        at = max(mask.find(b"\xff" * len(tag)), 0)
    result[at : at + len(tag)] = tag
    return prefix + result


def is_stand_in(value: bytes) -> bool:
    body = value[len(public_prefix(value)) :]
    # A long secret may hold the short tag by chance.
    return bool(_find_long_tag(body) or (_find_tag(body) and not _has_long_word(body)))


def holds_stand_in(data: bytes) -> bool:
    """Whether a secret was taken out of this file or line, for a stand-in or for a marker."""
    return _find_tag_or_marker(data) is not None


def marked(text: str) -> str:
    """For readers, who could take a stand-in for a real value."""
    return _STAND_IN.sub("[redacted:secret]", text)


def _alphabet(characters: bytes) -> tuple[bytes, bytes]:
    """The common alphabet that they are from, and the tag that it can spell."""
    for letters, tag in ((_LOWER, _HEX_TAG), (_UPPER, _HEX_TAG.upper())):
        if not characters.translate(None, _DIGITS + letters[:6]):
            return _DIGITS + letters[:6], tag
    used = [
        each for each in (_DIGITS, _LOWER, _UPPER) if characters.translate(None, each) != characters
    ]
    return b"".join(used) or _LOWER, _TAG.upper() if _UPPER in used else _TAG
