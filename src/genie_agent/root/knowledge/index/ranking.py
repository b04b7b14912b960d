"""Finds entries by plain words. SQLite offers a few hundred, which are then scored here."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from genie_agent.root.knowledge.index import words
from genie_agent.root.knowledge.index.question import Question
from genie_agent.root.knowledge.index.store import Entry, Index

# How many of each shelf are scored, and how many SQLite may rank to find them.
_OFFERED = {"options": 120, "packages": 40, "members": 15}
_RANKED = {"options": 1500, "packages": 700, "members": 300}
_TELLING = 6
_SYNONYM = 0.6
_RESPELT = 0.75
_SYNONYMS = """
    env environment session, var variable, envvar variable,
    config settings configuration, conf config,
    keybinding keybind bind binding keymap shortcut hotkey, plugin extension addon,
    wallpaper background, dir directory folder, dotfile file, symlink link, location dir,
    theme colorscheme scheme, color colour, gc garbage, auto automatic automatically,
    cursor pointer, app application program, login start startup autostart, key identity,
    gpg gnupg, nvim neovim, vscode code, postgres postgresql, ssh openssh sshd, email mail,
    completion autocomplete autocompletion, abbreviation abbr abbrs, pkg package, install package,
    monitor output display, overwrite force clobber, ubuntu debian fedora distro generic,
    version release, mismatch check, numbering index, filetype mime, script activation,
    append extra, line extra, remap bind, length size limit, timeout ttl, repo repository,
    sign signing, username name, custom extra additional, hide disable, vi vim, args flags arguments
"""
_ALIKE: dict[str, set[str]] = {}
for _group in _SYNONYMS.split(","):
    _stems = set(map(words.stem, _group.split()))
    for _stem in _stems:
        _ALIKE.setdefault(_stem, set()).update(_stems - {_stem})
# Where a module has no option for the very thing, it goes into one of these.
_CATCH_ALLS = {"settings": 1.0, "extraConfig": 0.9, "config": 0.9, "enable": 0.5}
_ROOTS = ("program", "servic")


@dataclass(frozen=True)
class _Term:
    # The stems that stand for it, each with how well.
    stems: dict[str, float]
    rarity: float


def by_words(
    index: Index, question: Question, shelves: tuple[str, ...]
) -> list[tuple[float, Entry]]:
    """With scores, of which 1 means that an entry's name has every word."""
    counts: dict[str, dict[str, int]] = {}
    terms = list(_terms(index, question.words, shelves, counts))
    ids: set[int] = set()
    for shelf in shelves:
        held = {s: counts[s][shelf] for term in terms for s in term.stems if shelf in counts[s]}
        ids.update(_offered(index, shelf, held, terms))
    entries = index.by_id(ids)
    # No entry has all the words of a long question.
    total = sum(sorted(term.rarity for term in terms)[-_TELLING:]) or 1
    worth: dict[str, list[tuple[int, float]]] = {}
    for number, term in enumerate(terms):
        for stem, fit in term.stems.items():
            worth.setdefault(stem, []).append((number, fit * term.rarity / total))
    if "options" in shelves:
        entries += index.by_id(set(_catch_alls(index, entries, worth)) - ids)
    return [(_score(entry, worth), entry) for entry in entries]


def _terms(
    index: Index, said: list[str], shelves: tuple[str, ...], counts: dict[str, dict[str, int]]
) -> Iterator[_Term]:
    def count(stem: str) -> int:
        if stem not in counts:
            counts[stem] = index.counts(stem)
        return sum(counts[stem].get(shelf, 0) for shelf in shelves[:2])

    def halves(word: str) -> list[str]:
        """Such as `gitignore`, where few entries have the whole."""
        cuts = range(3, len(word) - 3) if len(word) < 20 and count(words.stem(word)) < 3 else ()
        pairs = ([word[:cut], word[cut:]] for cut in cuts)
        return next((pair for pair in pairs if min(count(words.stem(x)) for x in pair) > 9), [word])

    if "options" in shelves and len(said) > 1:
        said = [half for word in said for half in halves(word)]
    joins: dict[str, list[str]] = {word: [] for word in said}
    for first, second in pairwise(said):
        if count(whole := words.stem(first + second)):
            joins[first].append(whole)
            joins[second].append(whole)
    respellings = 2
    for word, wholes in joins.items():
        stem = words.stem(word)
        stems = dict.fromkeys(_ALIKE.get(stem, ()), _SYNONYM) | dict.fromkeys([stem, *wholes], 1.0)
        if word.endswith("rc"):
            stems["init"] = _SYNONYM
        if not (any(map(count, stems)) or counts[stem]) and len(stem) > 3 and respellings:
            respellings -= 1
            stems |= dict.fromkeys(index.spelt_like("word", stem, 2), _RESPELT)
        known = {each: fit for each, fit in stems.items() if count(each) or counts[each]}
        commonness = count(stem) or max(map(count, known), default=0)
        # A word that nothing has still counts against a match.
        yield _Term(known, math.log(2 + 20_000 / (commonness + 10)) if known else 2)


def _offered(index: Index, shelf: str, counts: dict[str, int], terms: list[_Term]) -> list[int]:
    """Ranking costs time for each entry that matches, so the commonest words cannot take part."""
    rare, room = [], _RANKED[shelf]
    for stem in sorted(counts, key=counts.__getitem__):
        if (room := room - counts[stem]) < 0:
            break
        rare.append(stem)
    most = _OFFERED[shelf]
    found = index.matching(shelf, _any_of(rare), most, ranked=True) if rare else []
    present = [stems for term in terms if (stems := [s for s in term.stems if s in counts])]
    present.sort(key=lambda stems: sum(map(counts.__getitem__, stems)))
    if len(rare) < len(counts):
        for size in {min(len(present), 2), len(present)}:
            both = " AND ".join(map(_any_of, present[:size]))
            found += index.matching(shelf, f"name: ({both})", most // 3, ranked=False)
            found += index.matching(shelf, both, most // 3, ranked=False)
    return found


def _any_of(stems: list[str]) -> str:
    return "(" + " OR ".join(f'"{stem}"' for stem in stems) + ")"


def _catch_alls(
    index: Index, entries: list[Entry], worth: dict[str, list[tuple[int, float]]]
) -> Iterator[int]:
    """Those of the modules that the question names."""
    modules = {
        (entry.source, *entry.name.split(".")[:2])
        for entry in entries
        if entry.source != "nixpkgs" and entry.name_words.count("|") > 1
        if all(stem in worth for stem in entry.name_words.split("|", 2)[1].split())
    }
    for system, *path in sorted(modules)[:8]:
        children = index.children(system, path)
        yield from filter(None, map(children.get, _CATCH_ALLS))


@functools.cache
def _everyday_modules() -> set[str]:
    return {".".join(name.split(".")[:2]) for name in words.everyday()}


def _score(entry: Entry, worth: dict[str, list[tuple[int, float]]]) -> float:
    """Mostly how much of the question the entry has, and then how much of its name is asked for."""
    is_package = entry.source == "nixpkgs"
    levels = [level.split() for level in entry.name_words.split("|")]
    if not is_package and levels[0] and levels[0][0] in _ROOTS and levels[0][0] not in worth:
        del levels[0]
    found: dict[int, float] = {}

    def credit(stems: set[str] | list[str], share: float) -> None:
        for stem in stems:
            for term, value in worth[stem]:
                found[term] = max(found.get(term, 0), value * share)

    description, example, everyday, *_ = f"{entry.text_words}||".split("|")
    credit(worth.keys() & everyday.split(), 0.9)
    text = description.split()
    credit(worth.keys() & example.split(), 0.45)
    credit(worth.keys() & text, 0.75 if len(text) < 12 else 0.6)
    shares = []
    for level in levels:
        asked = [stem for stem in level if stem in worth]
        whole = "".join(level)
        if len(level) > 1 and (wholes := worth.keys() & (whole, words.stem(whole))):
            credit(wholes, 1)
            asked = level
        else:
            credit(asked, 0.8 + 0.2 * len(asked) / (len(level) or 1))
        shares.append(len(asked) / (len(level) or 1))
    covered = min(sum(found.values()), 1)
    if is_package:
        return (covered * (0.8 + 0.2 * shares[-1]) - 0.002 * min(len(text), 20)) * entry.weight
    last = entry.name.rpartition(".")[2]
    if last == "enable" and len(shares) > 1:
        shares[-1] = max(shares[-1], 0.8 * shares[-2])
    if len(shares) == 2 and shares[0] == 1:
        covered += 0.35 * _CATCH_ALLS.get(last, 0) * covered * (1 - covered)
    # An option of a program that nobody named is rarely the one.
    named = max(
        shares[:3] if entry.name.startswith(("wayland.", "xsession.")) else shares[:1] or [0]
    )
    is_of_a_program = entry.name.startswith(("programs.", "services.", "wayland.", "xsession.w"))
    fit = 0.55 + 0.45 * named if is_of_a_program else 0.85 + 0.15 * named
    fit = 1 if entry.name.startswith(("home.", "xdg.")) else fit
    # What lies deep is seldom asked for.
    fit *= 0.96 ** max(len(shares) - (4 if "window" in entry.name_words else 2), 0)
    module = ".".join(entry.name.split(".")[:2])
    fit *= 1 if everyday else 0.85 if module in _everyday_modules() else 0.75
    return covered * fit * (0.7 + 0.3 * sum(shares) / (len(shares) or 1))
