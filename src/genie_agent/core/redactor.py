"""Replaces secrets: in text with `[redacted:<kind>]`, and in code with stand-ins.

One RE2 search finds every place where a secret may start. Python runs only at those places.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from hashlib import sha256
from secrets import token_bytes
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote

import re2

from genie_agent.core.secret_patterns import (
    BYTEWISE,
    KEY_PARTS,
    REACH,
    RULES,
    Span,
    compile_bytewise,
)
from genie_agent.core.stand_ins import is_stand_in, stand_in

T = TypeVar("T")

# A shorter line of a secret file (`true`, `root`, `}`) would match all over ordinary text.
MIN_SECRET_LENGTH = 6
_ANCHOR_LENGTH = 3
_COMMON_BYTES_FIRST = b' etaoinsrlcdpumh.-/gfbkywv=x"_:'
_MAX_PASSES = 8
_REMEMBERED_TEXTS = 1024
_REMEMBERED_FROM = 2 * REACH
_REPEATS_SOUGHT = 32
_REPEAT_LENGTH = 16
_KNOWN = "known-secret"
_UNSETTLED = "text"


def _marker(kind: str) -> bytes:
    return f"[redacted:{kind}]".encode()


_KINDS = sorted({rule.kind for rule in RULES} | {_KNOWN, _UNSETTLED})
_LONGEST_MARKER = max(len(_marker(kind)) for kind in _KINDS)
_MARKER = compile_bytewise(rf"\[redacted:(?:{'|'.join(_KINDS)})\]|redactedz|REDACTEDZ")
_ASSIGNMENT = re2.compile(rb"""(?:export +)?"?[\w.-]+"?\s*(?:=|: )\s*(.+?)[;,]?""", BYTEWISE)


# These take 2 MiB, which a daemon that never meets a secret is spared.
@cache
def _pattern(index: int) -> Any:
    return compile_bytewise(RULES[index].pattern)


@cache
def _triggers() -> Any:
    triggers = re2.Set.MatchSet(BYTEWISE)
    for rule in RULES:
        triggers.Add(rule.trigger)
    triggers.Compile()
    return triggers


class _Finding(NamedTuple):
    start: int
    end: int
    kind: str


_Rewrite = Callable[[bytes, list[_Finding]], bytes]


class Redactor:
    """Redacts by pattern, and by hash the `secrets` it is given, of which it keeps no copy."""

    def __init__(self, secrets: Iterable[str] = (), key: bytes | None = None) -> None:
        # It is never stored, so nothing on disk can confirm a guess at a stand-in's secret.
        self.key = key or token_bytes(32)
        self._harmless_keys: set[object] = set()
        # Of long results, so that storing one does not repeat the work. Python keys its hashes.
        self._clean: set[int] = set()
        # anchor -> (its offset in the secret, the secret's length) -> digests
        self._known: dict[bytes, dict[tuple[int, int], set[bytes]]] = {}
        for secret in secrets:
            for spelling in _spellings(secret):
                offset = _rarest_offset(spelling)
                windows = self._known.setdefault(spelling[offset : offset + _ANCHOR_LENGTH], {})
                windows.setdefault((offset, len(spelling)), set()).add(sha256(spelling).digest())
        anchors = ("".join(rf"\x{byte:02x}" for byte in anchor) for anchor in self._known)
        self._scanner = compile_bytewise("|".join([*(rule.trigger for rule in RULES), *anchors]))

    def redact(self, text: str) -> str:
        """Redact a message. A key of many lines becomes one marker."""
        if len(text) < MIN_SECRET_LENGTH:
            return text
        return self._settle_text(text, _with_markers)

    def redact_file(self, data: bytes) -> bytes:
        """Redact a file with stand-ins, which leave its lines, columns and syntax as they are."""
        return self._settle(data, self._with_stand_ins)

    def mark_file(self, data: bytes) -> bytes:
        """Redact a file for a reader: with markers, and with its line numbers kept."""
        return self._settle(data, _with_a_marker_per_line)

    def redact_code(self, text: str) -> str:
        """`redact_file` for text that is, or holds, a file."""
        return self._settle_text(text, self._with_stand_ins)

    def redact_json(self, value: T) -> T:
        """Redact every string in nested dicts and lists, keys included."""
        if isinstance(value, str):
            return cast(T, self.redact(value))
        if isinstance(value, list):
            return cast(T, [self.redact_json(item) for item in value])
        if isinstance(value, tuple):
            return cast(T, tuple(self.redact_json(item) for item in value))
        if isinstance(value, dict):
            return cast(T, {self._key(k): self._member(k, v) for k, v in value.items()})
        return value

    def _key(self, key: object) -> object:
        """The same few keys come again and again, so those found harmless are remembered."""
        if key in self._harmless_keys:
            return key
        redacted = self.redact_json(key)
        if redacted == key and len(str(key)) < 20 and len(self._harmless_keys) < 256:
            self._harmless_keys.add(key)
        return redacted

    def _member(self, key: object, value: object) -> object:
        """Redact a dict's value with its key as the label, as it would stand in JSON text."""
        if not (isinstance(key, str) and isinstance(value, str) and value):
            return self.redact_json(value)
        label = f'{self._key(key)}: "'
        if len(value) >= _REMEMBERED_FROM:  # Most keys are no label, and would only hide a repeat.
            hit = self._scanner.search(_encode(label + value[:REACH]))
            if not hit or hit.start() >= len(_encode(label)):
                return self.redact(value)
        labelled = self.redact(label + value)
        return labelled[len(label) :] if labelled.startswith(label) else self.redact(value)

    def _settle_text(self, text: str, rewrite: _Rewrite) -> str:
        data = _encode(text)
        if not self._scanner.search(data) or hash(data) in self._clean:
            return text
        redacted = self._settle(data, rewrite)
        if len(redacted) >= _REMEMBERED_FROM:
            if len(self._clean) >= _REMEMBERED_TEXTS:
                self._clean.clear()
            self._clean.add(hash(redacted))
        return text if redacted is data else redacted.decode(errors="surrogatepass")

    def _settle(self, data: bytes, rewrite: _Rewrite) -> bytes:
        """Repeat until nothing is found, since removing one secret can expose its neighbour."""
        regions: Iterable[Span] = [(0, len(data))]
        for _ in range(_MAX_PASSES):
            if not (findings := _merged(self._find(data, regions))):
                return data
            data = rewrite(data, findings)
            regions = _around_markers(data) if rewrite is _with_markers else [(0, len(data))]
        # Only text built for the purpose gets here. Withholding it keeps the time linear.
        return _marker(_UNSETTLED)

    def _with_stand_ins(self, data: bytes, findings: list[_Finding]) -> bytes:
        spans = [span for finding in findings for span in _secret_parts(data, finding)]
        found = dict.fromkeys(data[start:end] for start, end in spans)
        values = {secret: stand_in(secret, self.key) for secret in found}
        data = _spliced(data, ((span, values[data[slice(*span)]]) for span in spans))
        # Where a secret comes again without its label, the two must still be equal.
        for secret in [each for each in values if len(each) >= _REPEAT_LENGTH][:_REPEATS_SOUGHT]:
            data = data.replace(secret, values[secret])
        return data

    def _find(self, data: bytes, regions: Iterable[Span]) -> Iterator[_Finding]:
        # No rule reads the same bytes twice, nor those that its kind has already claimed.
        read_to = [0] * len(RULES)
        claimed_to: dict[str, int] = {}
        for position, end in regions:
            while hit := self._scanner.search(data, position, end + REACH):
                if (at := hit.start()) >= end:
                    break
                position = at + 1
                yield from self._known_at(data, at)
                yield from _rules_at(data, at, read_to, claimed_to)

    def _known_at(self, data: bytes, at: int) -> Iterator[_Finding]:
        windows = self._known.get(data[at : at + _ANCHOR_LENGTH], {})
        for (offset, length), digests in windows.items():
            start, end = at - offset, at - offset + length
            if (
                start >= 0
                and sha256(data[start:end]).digest() in digests
                and not _touches_marker(data, start, end)
            ):
                yield _Finding(start, end, _KNOWN)


def _rules_at(
    data: bytes, at: int, read_to: list[int], claimed_to: dict[str, int]
) -> Iterator[_Finding]:
    for index in sorted(_triggers().Match(data[at : at + REACH]) or ()):
        rule = RULES[index]
        if at < read_to[index] or at < claimed_to.get(rule.kind, 0):
            continue
        if match := _pattern(index).match(data, at):
            start, read_to[index] = match.span(1)
            if span := rule.confirm(data, start, read_to[index]):
                claimed_to[rule.kind] = span[1]
                if any(_secret_parts(data, finding := _Finding(span[0], span[1], rule.kind))):
                    yield finding


def _around_markers(data: bytes) -> Iterator[Span]:
    """The whole lines on which a replacement can have changed a verdict, without overlap."""
    margin = 2 * REACH
    end = 0
    while end < len(data) and (at := data.find(b"[redacted:", max(0, end - margin + 1))) >= 0:
        start = max(end, data.rfind(b"\n", end, max(0, at - margin)))
        line_end = data.find(b"\n", at + margin)
        end = len(data) if line_end < 0 else line_end
        yield start, end


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _spellings(secret: str) -> set[bytes]:
    """Each line and the value it assigns: as written, inside a JSON string and inside a URL."""
    spellings = set()
    for raw_line in _encode(secret.removeprefix("\ufeff")).splitlines():
        forms = [line := raw_line.strip()]
        if assignment := _ASSIGNMENT.fullmatch(line):
            forms.append(assignment[1].strip(b"\"'"))
        for form in forms:
            text = form.decode(errors="surrogatepass")
            if len(text) >= MIN_SECRET_LENGTH:
                spellings |= {form, json.dumps(text)[1:-1].encode(), quote(form, safe="").encode()}
    return spellings


def _rarest_offset(secret: bytes) -> int:
    """Where to take the anchor so that ordinary text seldom contains it."""
    rarity = [_COMMON_BYTES_FIRST.find(byte) % (len(_COMMON_BYTES_FIRST) + 1) for byte in secret]
    # From the end, because tokens of one service share their first bytes.
    offsets = range(len(secret) - _ANCHOR_LENGTH, -1, -1)
    return max(offsets, key=lambda offset: sum(rarity[offset : offset + _ANCHOR_LENGTH]))


def _touches_marker(data: bytes, start: int, end: int) -> bool:
    """A password such as `secret` must not be found again in the marker that replaced it."""
    nearby = _MARKER.finditer(data, start - _LONGEST_MARKER, end + _LONGEST_MARKER)
    return any(marker.start() < end and start < marker.end() for marker in nearby)


def _merged(findings: Iterable[_Finding]) -> list[_Finding]:
    """Overlapping findings become one, named after the first, or the most specific of equals."""
    merged: list[_Finding] = []
    for finding in sorted(findings, key=lambda f: (f.start, f.kind in ("secret", "password"))):
        if merged and finding.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, finding.end))
        else:
            merged.append(finding)
    return merged


def _secret_parts(data: bytes, finding: _Finding) -> Iterator[Span]:
    """All but what is a stand-in already, and a key's armour and margins."""
    start, end, kind = finding
    spans: Iterable[Span] = [(start, end)]
    if kind == "private-key":
        spans = (part.span(1) for part in KEY_PARTS.finditer(data, start, end) if part[1])
    return (span for span in spans if kind == _KNOWN or not is_stand_in(data[slice(*span)]))


def _with_markers(data: bytes, findings: list[_Finding]) -> bytes:
    return _spliced(data, (((start, end), _marker(kind)) for start, end, kind in findings))


def _with_a_marker_per_line(data: bytes, findings: list[_Finding]) -> bytes:
    parts = ((span, _marker(each.kind)) for each in findings for span in _secret_parts(data, each))
    return _spliced(data, parts)


def _spliced(data: bytes, replacements: Iterable[tuple[Span, bytes]]) -> bytes:
    pieces = []
    copied_to = 0
    for (start, end), replacement in replacements:
        pieces += [data[copied_to:start], replacement]
        copied_to = end
    return b"".join([*pieces, data[copied_to:]])
