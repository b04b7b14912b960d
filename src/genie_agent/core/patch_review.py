"""Tells a repair from a patch that only makes the error go away. In doubt it objects."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import accumulate, groupby, pairwise

from genie_agent.core.diff import Changes, Matcher
from genie_agent.core.nix_tokens import Token, tokenize

REMOVES = "the patch removes code instead of repairing it"
REPLACES = "the patch replaces the failing value instead of repairing it"
MASKS = "the patch catches or switches off the error instead of repairing it"
INVENTS = "the patch only adds files that Genie made up"
TOO_LARGE = "the patch is too large to judge"
STILL_FAILS = "the evaluation fails with the patch too"
BREAKS = "the patch breaks what evaluates without it"

PROBE_MARK = "reached by the probe"

_FILE_SIZE = 256 * 1024
_CHANGED_TOKENS = 300
_CHECKS = {"throw", "abort", "assert"}
_CATCHERS = {"tryEval", "or", "_module", "disabledModules", "assertions"}
# A set that defines one of these is evaluated no further than it.
_STAND_INS = {"__toString", "outPath", "drvPath", "activationPackage"}
_OVERRIDES = {"mkForce", "mkOverride", "mkVMOverride"}
_CONDITIONALS = ("if", "mkIf", "optional", "optionals", "optionalAttrs", "optionalString")
_FIXED_CONDITIONS = {(word, value) for word in _CONDITIONALS for value in ("true", "false")}


class Objection(Exception):
    pass


@dataclass(frozen=True)
class Site:
    """A place in the unpatched files that the error's trace names."""

    file: str
    line: int
    column: int


class Comparison:
    def __init__(self, before: str, after: str) -> None:
        self.before, self.after = before.encode(), after.encode()
        if max(len(self.before), len(self.after)) > _FILE_SIZE:
            raise Objection(TOO_LARGE)
        self.old, self.new = tokenize(self.before), tokenize(self.after)
        self.hunks = list(_hunks(self.old, self.new))

    def index_at(self, site: Site) -> int | None:
        offset = sum(len(line) + 1 for line in self.before.split(b"\n")[: site.line - 1])
        return next(
            (i for i, t in enumerate(self.old) if t.offset >= offset + site.column - 1), None
        )

    def moved(self, index: int) -> int:
        """Where an old token, or whatever took its place, is now."""
        shift = 0
        for old, new in self.hunks:
            if index < old.stop:
                return new.start if index >= old.start else index + shift
            shift = new.stop - old.stop
        return index + shift


def review(changes: Changes, error: str = "") -> None:
    """Raises Objection on what the texts of the patch and the error give away."""
    files = [Comparison(before or "", after) for before, after in changes.values()]
    if all(before is None for before, _ in changes.values()):
        raise Objection(INVENTS)
    # What stands in any addition has been moved, not lost.
    kept = {token.text for file in files for _, new in file.hunks for token in file.new[new]}
    if "is not of type" in error and kept & _OVERRIDES:
        raise Objection(MASKS)  # The ill-typed value is still there, under another.
    for file in files:
        for old, new in file.hunks:
            _review_hunk(file, old, new, kept)


def review_site(file: Comparison, site: Site) -> None:
    """Raises Objection if nothing is left of the value that failed."""
    if (index := file.index_at(site)) is None or not (value := _value_around(file.old, index)):
        return
    was = [token for token in file.old[value.start : value.stop] if token.kind != "mark"]
    now = _value_around(file.new, file.moved(value.start - 1) + 1)
    words = [token.text for token in file.new[now.start : now.stop] if token.kind != "mark"]
    if not was or not set(words).isdisjoint(token.text for token in was[:50]):
        return
    # Likeness costs far more than equality, so it is sought among few and short words.
    starts = [word[:40] for word in words[:100]]
    if not any(get_close_matches(token.text[:40], starts) for token in was[:50]):
        raise Objection(REPLACES)


def probes(file: Comparison, site: Site) -> Iterator[str]:
    """The patched file, made to abort where it failed. If it still evaluates, that code is dead.

    A probe may be no valid Nix where it stands; the next is then coarser.
    """
    if (index := file.index_at(site)) is None:
        return
    value, alarm = _value_around(file.old, index), f'abort "{PROBE_MARK}"'
    # A fix may rightly keep a guarded `throw` from being reached.
    guarded = file.old[index].text in _CHECKS and index != value.start
    places = [] if guarded else [(index, f"({alarm}) ")]
    places += [(value.start, f"assert {alarm}; ")] if value else []
    for old_index, inserted in places:
        if (new_index := file.moved(old_index)) < len(file.new):
            offset = file.new[new_index].offset
            yield (file.after[:offset] + inserted.encode() + file.after[offset:]).decode(
                errors="replace"
            )


def _review_hunk(file: Comparison, old: slice, new: slice, kept: set[str]) -> None:
    lost = [t for t in file.old[old] if t.kind != "mark" and t.text not in kept]
    added = [t for t in file.new[new] if t.kind != "mark"]
    in_context = [t.text for t in file.new[max(new.start - 2, 0) : new.stop]]
    if (
        any(token.text in _CHECKS for token in lost)
        or any(token.text in _CATCHERS for token in file.new[new])
        or any(_defines_stand_in(file.new, index) for index in range(new.start, new.stop))
        or (added and _FIXED_CONDITIONS.intersection(pairwise(in_context)))
        or (lost and in_context[-3:] == ["enable", "=", "false"])
    ):
        raise Objection(MASKS)
    if len(lost) > len(added) and not _is_path_segment(file.old, old):
        raise Objection(REMOVES)
    spellings = {token.text for token in added}  # As in `True` becoming `true`.
    lost_code = any(t.kind != "literal" and t.text.lower() not in spellings for t in lost)
    if added and lost_code and all(token.kind == "literal" for token in added):
        raise Objection(REPLACES)


def _defines_stand_in(tokens: list[Token], index: int) -> bool:
    """`hello.outPath` only reads one."""
    if tokens[index].text not in _STAND_INS:
        return False
    following = [token.text for token in tokens[index + 1 : index + 2]]
    return tokens[index - 1].text != "." or following == ["="]


def _is_path_segment(tokens: list[Token], hunk: slice) -> bool:
    """As in `pkgs.gnome.nautilus` becoming `pkgs.nautilus`."""
    texts = [token.text for token in tokens[hunk.start : hunk.stop + 1]]
    return len(texts) == 3 and (texts[1] == "." or texts[::2] == [".", "."])


def _value_around(tokens: list[Token], index: int) -> range:
    """The tokens of the innermost binding's value that holds `index`, or else that it names."""
    texts = [token.text for token in tokens]
    name_end = index
    while name_end < len(texts) and (tokens[name_end].kind == "name" or texts[name_end] == "."):
        name_end += 1
    starts = [name_end + 1] if texts[name_end : name_end + 1] == ["="] else []
    starts += [i + 1 for i in range(min(index, len(texts)) - 1, -1, -1) if texts[i] == "="][:200]
    ends: dict[int, int] = {}
    for start in starts:
        ends[start] = _value_end(texts, start, ends)
        if index < ends[start]:
            return range(start, ends[start])
    return range(0)


def _value_end(texts: list[str], start: int, known_ends: dict[int, int]) -> int:
    """Values whose ends are known are stepped over, or nested ones would take quadratic time."""
    depth = own_semicolons = 0
    index = start
    while (index := known_ends.get(index, index)) < len(texts):
        text = texts[index]
        depth += (text in ("{", "${", "(", "[", "let")) - (text in ("}", ")", "]", "in"))
        if depth == 0:
            own_semicolons += (text in ("with", "assert")) - (text == ";")
        if depth < 0 or own_semicolons < 0:
            return index
        index += 1
    return len(texts)


def _hunks(old: list[Token], new: list[Token]) -> Iterator[tuple[slice, slice]]:
    """Lines are matched first. Matching tokens can take cubic time, so few may be left for it."""
    lines = [
        [tuple(t.text for t in line) for _, line in groupby(x, lambda t: t.line)]
        for x in (old, new)
    ]
    old_at, new_at = ([0, *accumulate(map(len, side))] for side in lines)
    budget = _CHANGED_TOKENS
    for i, j, k, m in _differences(lines[0], lines[1], autojunk=True):
        start, new_start = old_at[i], new_at[k]
        before, after = (
            [t.text for t in old[start : old_at[j]]],
            [t.text for t in new[new_start : new_at[m]]],
        )
        if (budget := budget - min(len(before), len(after))) < 0:
            raise Objection(TOO_LARGE)
        for p, q, r, s in _differences(before, after, autojunk=False):
            yield slice(start + p, start + q), slice(new_start + r, new_start + s)


def _differences(
    old: Sequence[Hashable], new: Sequence[Hashable], *, autojunk: bool
) -> list[tuple[int, int, int, int]]:
    matcher = Matcher(old, new, autojunk)
    found = [step[1:] for step in matcher.get_opcodes() if step[0] != "equal"]
    if matcher.gave_up:
        raise Objection(TOO_LARGE)
    return found
