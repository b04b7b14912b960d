"""Works out which files an asker has by now, from all that they sent: wholes, parts and fixes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from textwrap import dedent, indent

import re2

from genie_agent.core import nix_files
from genie_agent.core.clues import Clues
from genie_agent.core.nix_bindings import Binding, bindings, last_brace
from genie_agent.core.pasted import is_unnamed, without_code

_LARGEST = 64 * 1024
# Only the newest are compared, which bounds the work in a long thread.
_MOST_COMPARED = 24
_MOST_BINDINGS = 40
_ADDS = re2.compile(r"(?i)\b(?:add(?:ed|ing)?|append\w*|put|insert\w*)\b")
_CHANGES = re2.compile(
    r"(?i)\b(?:fix(?:ed)?|chang\w+|replac\w+|correct\w+|renam\w+|updated|instead|new version"
    r"|now (?:it.s|it (?:is|looks|reads)|i have)|(?:it.s|is|looks like this) now)\b"
)
_DEFINED = re2.compile(r"([\w.-]+)\s*=[^=]")
_WORD = re2.compile(r"[\w-]+")
_PLACE = re2.compile(
    r"(?i)\b(?:under|inside|within|in|into|to) (?:my |the )?`?([\w-]+(?:\.[\w-]+)+)"
)


@dataclass(frozen=True)
class Sent:
    name: str
    text: str
    # The message that it came with: its number, and its text.
    turn: int = 0
    message: str = ""
    attached: bool = False


@dataclass
class Current:
    # The newest comes last.
    texts: dict[str, str] = field(default_factory=dict)
    # For each thing sent, the file that it became or went into.
    names: list[str] = field(default_factory=list)
    # The files that Genie put together from several blocks.
    merged: set[str] = field(default_factory=set)
    turns: dict[str, int] = field(default_factory=dict)

    def put(self, name: str, text: str, turn: int, instead_of: str = "") -> None:
        for gone in (name, instead_of):
            self.texts.pop(gone, None)
            self.merged.discard(gone)
        self.names = [name if each == instead_of else each for each in self.names] + [name]
        self.texts[name], self.turns[name] = text, turn


def current_files(sent: Sequence[Sent], clues: Clues) -> Current:
    """`sent` is in the order of its messages."""
    current = Current()
    for number, file in enumerate(sent):
        is_small = len(file.text) <= _LARGEST and file.name.endswith(".nix")
        if not is_small or not current.texts or number < len(sent) - _MOST_COMPARED:
            current.put(file.name, file.text, file.turn)
            continue
        words, spare = without_code(file.message), f"pasted-{file.turn}-{100 + number}.nix"
        is_twin = current.turns.get(file.name) == file.turn and not file.attached
        if not file.attached and _is_part(file.text, current.texts.get(file.name, "")):
            if not _take_part(current, file, words, clues):
                taken = file.name in current.texts
                current.put(spare if taken else file.name, file.text, file.turn)
        elif is_twin and file.name != "flake.nix":
            _take_twin(current, file, spare)
        else:
            old = "" if file.name in current.texts else _earlier_version(current, file, words)
            name = old if old and is_unnamed(file.name) else file.name
            current.put(name, file.text, file.turn, instead_of=old)
    return current


def _is_part(text: str, earlier: str) -> bool:
    """People also put a header and braces around the few lines that they mean."""
    is_excerpt = "stateVersion" in earlier and "stateVersion" not in text
    return nix_files.is_part(text) or (is_excerpt and 2 * text.count("=") < earlier.count("="))


def _take_twin(current: Current, file: Sent, spare: str) -> None:
    """Of two in one message that have one name, neither may hide the other's error."""
    first = current.texts[file.name]
    if not nix_files.is_part(first):
        current.put(spare, file.text, file.turn)
        return
    current.put(file.name, file.text, file.turn)
    if not _quotes(first, file.text):
        current.texts[spare], current.turns[spare] = first, file.turn


def _earlier_version(current: Current, file: Sent, words: str) -> str:
    """A file from an earlier message that defines much the same, where one of them has no name."""
    new = set(_DEFINED.findall(file.text))

    def likeness(name: str) -> float:
        text = current.texts[name]
        old = set(_DEFINED.findall(text))
        lost, gained = (sorted(names)[:_MOST_BINDINGS] for names in (old - new, new - old))
        kept = len(old & new) + sum(_is_respelt(each, gained) for each in lost)
        return kept / max(len(old), 0 if nix_files.is_part(text) else len(new), 1)

    candidates = [
        name
        for name in _newest(current)
        if current.turns[name] < file.turn and (is_unnamed(name) or is_unnamed(file.name))
        if "flake.nix" not in (name, file.name)
    ]
    best = max(candidates, key=likeness, default="")
    return best if best and likeness(best) >= (0.5 if _CHANGES.search(words) else 0.7) else ""


def _take_part(current: Current, part: Sent, words: str, clues: Clues) -> bool:
    """Returns whether it belongs to a file that is there, which now has it."""
    is_named = not is_unnamed(part.name)
    names = [name for name in _newest(current) if name == part.name or not is_named]
    if quoted := next((name for name in names if _quotes(part.text, current.texts[name])), None):
        current.names.append(quoted)
        return True
    roles = set(nix_files.roles(part.name, part.text, clues))
    fitting = [
        name
        for name in names
        if (name == "flake.nix" and nix_files.is_of_a_flake(part.text))
        or (name != "flake.nix" and roles & set(nix_files.roles(name, current.texts[name], clues)))
    ]  # fmt: skip
    is_added = is_named or (len(fitting) == 1 and _ADDS.search(words) is not None)
    for name in [*fitting, *(name for name in names if name not in fitting)]:
        may_replace = current.turns[name] < part.turn
        may_add = is_added and (name in fitting or (is_named and bool(roles)))
        if text := _merged(current.texts[name], part.text, words, may_replace, may_add):
            current.put(name, text, part.turn)
            current.merged.add(name)
            return True
    return False


def _merged(whole: str, part: str, words: str, may_replace: bool, may_add: bool) -> str | None:
    """Each of the part's bindings takes the place of its earlier self, or else joins the rest."""
    data, source = whole.replace("\r\n", "\n").encode(), part.replace("\r\n", "\n").encode()
    news = [each for each in bindings(source) if len(each.path) == each.own]
    if not news or len(news) > _MOST_BINDINGS or not _are_all(news, source):
        return None
    olds, edits, added = bindings(data), {}, []
    for new in news:
        old = _earlier_binding(olds, new, is_fix=_CHANGES.search(words) is not None)
        text = source[new.start : new.stop]
        if old and _ADDS.search(words) and not _CHANGES.search(words):
            # Nix then finds it defined twice, unless it is the same binding grown longer.
            kept = set(_WORD.findall(data[old.equals : old.stop].decode()))
            old = old if kept <= set(_WORD.findall(text.decode())) else None
        if old and may_replace:
            if new.own > old.own:
                text = (
                    ".".join(new.path[-old.own :]).encode() + b" " + source[new.equals : new.stop]
                )
            start = old.equals if new.own < old.own else old.start
            edits[start, old.stop] = source[new.equals : new.stop] if new.own < old.own else text
        elif old or new.in_let or not may_add:
            return None
        else:
            margin = source[: new.start].rpartition(b"\n")[2]
            added.append(dedent((margin * margin.isspace() + text).decode()))
    if added:
        if (at := _end_of_set(data, olds, news[0], words)) is None:
            return None
        margin = data[:at].rpartition(b"\n")[2]
        inner = " " * (len(margin) - len(margin.lstrip()) + 2 * (at < len(data)))
        lines = indent("\n".join(added), inner).encode() + b"\n"
        at -= 0 if margin.strip() else len(margin)
        edits[at, at] = b"\n" * bool(margin.strip()) + lines
    limit = len(data)
    for (start, stop), text in sorted(edits.items(), reverse=True):
        if stop > limit:
            return None
        data, limit = data[:start] + text + data[stop:], start
    return data.decode().replace("\n", "\r\n" if "\r\n" in whole else "\n")


def _are_all(found: list[Binding], source: bytes) -> bool:
    """Whether they leave out nothing that could be the fault, as a binding that never ends."""
    return not _DEFINED.search(re2.sub(r"#[^\n]*", "", source[found[-1].stop :].decode()))


def _earlier_binding(olds: list[Binding], new: Binding, *, is_fix: bool) -> Binding | None:
    tails = [(old, old.path[-len(new.path) :]) for old in olds if len(old.path) >= len(new.path)]
    same = [old for old, _ in tails if old.path == new.path]
    same = same or [old for old, tail in tails if tail == new.path]
    if not same and is_fix:
        same = [old for old, tail in tails if _is_misspelling(tail, new.path)]
    return same[0] if len(same) == 1 else None


def _end_of_set(data: bytes, olds: list[Binding], new: Binding, words: str) -> int | None:
    """Of the set that the asker names, or that holds such bindings."""
    for place in map(str, _PLACE.findall(words)):
        names = tuple(place.split("."))
        inside = (old for old in olds if old.path[: len(names)] == names and old.brace)
        if new.path[: len(names)] != names and (old := next(inside, None)):
            return old.brace
    sets = {old.path: old.brace for old in olds if not old.in_let}
    if ("outputs",) in sets and new.path[0] not in ("inputs", "nixConfig", "description"):
        is_input = b".url" in data and ("inputs",) in sets and new.path[-1] in ("url", "follows")
        return sets["inputs",] if is_input else None
    if ("config",) in sets and new.path[0] not in ("config", "options", "imports"):
        return sets["config",]
    return last_brace(data) or (len(data) if data.rstrip().endswith(b";") else None)


def _newest(current: Current) -> list[str]:
    texts = current.texts
    names = [name for name in texts if name.endswith(".nix") and len(texts[name]) <= _LARGEST]
    return names[::-1][:6]


def _quotes(part: str, whole: str) -> bool:
    return "".join(part.split()) in "".join(whole.split())


def _is_respelt(name: str, names: Iterable[str]) -> bool:
    path = tuple(name.split("."))
    return any(_is_misspelling(tuple(each.split(".")), path) for each in names)


def _is_misspelling(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    differing = [pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]]
    if len(one) != len(other) or len(differing) != 1:
        return False
    return SequenceMatcher(None, differing[0][0][:60], differing[0][1][:60]).ratio() >= 0.75
