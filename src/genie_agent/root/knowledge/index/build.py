"""Fills a new index. Each function is one step, run in a child with bounded memory.

`folder` holds the new index, and `name` is the name that a file had at its source.
"""

import contextlib
import json
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from genie_agent.core.draft_names import PACKAGES
from genie_agent.core.errors import Refused
from genie_agent.core.options import OptionPath
from genie_agent.root.knowledge.index import layout, sources, unlisted, words
from genie_agent.root.knowledge.index.sources import Details

# The weight of a package that is not at the top, by the size of its set.
_LARGE_SET, _IN_LARGE_SET, _IN_SMALL_SET = 100, 0.6, 0.85
_ALIAS_WEIGHT = 0.5
_EXAMPLE_READ = 200
_ALIASES = ("Alias of", "Deprecated alias")


def add_packages(folder: str, file: str, name: str) -> int:
    sets: Counter[str] = Counter()
    count = 0
    with _opened(folder) as index:
        for attribute, details in sources.packages(Path(file), name):
            holder = attribute.rpartition(".")[0]
            sets[holder] += 1
            shelf = "members" if holder else "packages"
            _add(index, shelf, "nixpkgs", attribute, details, _IN_LARGE_SET if holder else 1)
            if program := details["main_program"]:
                index.execute("INSERT OR IGNORE INTO programs VALUES (?, ?)", (program, attribute))
            count += 1
        if not count:
            raise Refused("index", f"{name} lists no packages.")
        index.create_function(
            "is_small", 1, lambda each: sets[each.rpartition(".")[0]] < _LARGE_SET
        )
        index.execute(
            "UPDATE entries SET weight = ? WHERE weight < 1 AND is_small(name)", (_IN_SMALL_SET,)
        )
    return count


def add_options(folder: str, file: str, name: str) -> int:
    if count := _add_options(folder, "nixos", sources.options(Path(file), name)):
        return count
    raise Refused("index", f"{name} lists no options.")


def add_evaluated_options(folder: str, file: str, system: str) -> int:
    return _add_options(folder, system, sources.evaluated_options(Path(file)))


def add_programs(folder: str, file: str, name: str) -> int:
    """The archive that has the programs also has the names that the lists leave out."""
    if name.endswith(".tar.xz"):
        _add_unlisted(folder, unlisted.names(Path(file), name))
    return _add_programs(folder, sources.programs(Path(file), name, Path(folder)))


def carry_over(folder: str, old_file: str, part: str) -> int:
    """Takes the programs, or one system's options, from the old index."""
    uri = f"{Path(old_file).as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as old:
        if part == "programs":
            _add_unlisted(folder, _unlisted_in(old))
            return _add_programs(folder, old.execute("SELECT name, package FROM programs"))
        rows = old.execute("SELECT name, details FROM entries WHERE source = ?", (part,))
        return _add_options(folder, part, ((name, json.loads(details)) for name, details in rows))


def finish(folder: str, origin: str) -> None:
    with _opened(folder) as index:
        index.executescript(layout.INDEXES)
        for shelf in layout.SHELVES:
            index.executescript(f"""
                INSERT INTO {shelf} ({shelf}) VALUES ('optimize');
                CREATE VIRTUAL TABLE temp.of_{shelf} USING fts5vocab(main, {shelf}, row);
                INSERT INTO counts SELECT term, '{shelf}', doc FROM temp.of_{shelf};
            """)
        _add_spellings(index, "word", "SELECT DISTINCT word FROM counts")
        _add_spellings(index, "name", "SELECT DISTINCT last FROM entries WHERE source = 'nixpkgs'")
        _add_spellings(index, "program", "SELECT DISTINCT name FROM programs")
        sizes = dict(index.execute("SELECT source, count(*) FROM entries GROUP BY source"))
        about = {"origin": origin, "built_at": time.time(), "sizes": json.dumps(sizes)}
        index.executemany("INSERT INTO about VALUES (?, ?)", about.items())


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[sqlite3.Connection]:
    file = Path(folder) / layout.FILE_NAME
    is_new = not file.exists()
    with contextlib.closing(sqlite3.connect(file)) as index:
        # A file that is not finished is thrown away.
        index.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
        index.executescript(layout.SCHEMA if is_new else "")
        try:
            yield index
            index.commit()
        except sqlite3.OperationalError as error:
            raise Refused("index", f"The index cannot be written: {error}.") from None


def _add(
    index: sqlite3.Connection,
    shelf: str | None,
    source: str,
    name: str,
    details: Details,
    weight: float,
) -> int | None:
    stems, text = words.name_words(name), words.text_words(details["description"])
    # An example has the words of what goes into a free-form option.
    if source != "nixpkgs":
        example = words.text_words((details.get("example") or "")[:_EXAMPLE_READ])
        text = f"{text}|{example}|{words.everyday().get(name, '')}"
    last = (words.dotted_names(name) or [""])[-1].lower()
    stored = json.dumps(details, separators=(",", ":"))
    id = index.execute(
        "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (source, name, last, weight, stems, text, stored),
    ).lastrowid
    if shelf:
        searched = " ".join([stems.replace("|", " "), *words.joined(stems, name)])
        index.execute(
            f"INSERT INTO {shelf} (rowid, name, text) VALUES (?, ?, ?)", (id, searched, text)
        )
    return id


def _add_options(folder: str, system: str, options: Iterable[tuple[str, Details]]) -> int:
    count = 0
    with _opened(folder) as index:
        for name, details in options:
            if not (path := words.dotted_names(name)) or "_module" in path:
                continue
            is_alias = details["description"].startswith(_ALIASES)
            # An old name leads to its successor, and people still ask by it.
            shelf = None if details.get("hidden") and not is_alias else "options"
            id = _add(index, shelf, system, name, details, _ALIAS_WEIGHT if is_alias else 1)
            groups = [(system, ".".join(path[:i]), path[i]) for i in range(len(path))]
            index.executemany("INSERT OR IGNORE INTO nodes VALUES (?, ?, ?, NULL)", groups[:-1])
            index.execute("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?)", (*groups[-1], id))
            count += not details.get("hidden")
    return count


def _add_unlisted(folder: str, names: Iterable[tuple[OptionPath, Details | None]]) -> None:
    options = {}
    with _opened(folder) as index:

        def is_listed(path: OptionPath) -> bool:
            query = "SELECT 1 FROM nodes WHERE source = 'nixos' AND parent = ? AND name = ?"
            return bool(index.execute(query, (".".join(path[:-1]), path[-1])).fetchone())

        for path, details in names:
            if details is None:
                node = (PACKAGES, ".".join(path[:-1]), path[-1])
                index.execute("INSERT OR IGNORE INTO nodes VALUES (?, ?, ?, NULL)", node)
            # A submodule's own renames begin with no name of the top.
            elif is_listed(path[:1]) and not is_listed(path):
                options[".".join(path)] = details
    _add_options(folder, "nixos", options.items())


def _unlisted_in(old: sqlite3.Connection) -> Iterator[tuple[OptionPath, Details | None]]:
    for parent, name in old.execute("SELECT parent, name FROM nodes WHERE source = ?", (PACKAGES,)):
        yield (*words.dotted_names(parent), name), None
    for name, stored in old.execute("SELECT name, details FROM entries WHERE source = 'nixos'"):
        if (details := json.loads(stored)).get("hidden"):
            yield tuple(words.dotted_names(name)), details


def _add_programs(folder: str, programs: Iterable[tuple[str, str]]) -> int:
    with _opened(folder) as index:
        index.executemany("INSERT OR IGNORE INTO programs VALUES (?, ?)", programs)
        return int(index.execute("SELECT count(DISTINCT name) FROM programs").fetchone()[0])


def _add_spellings(index: sqlite3.Connection, kind: str, query: str) -> None:
    buckets = defaultdict(list)
    for (word,) in index.execute(query):
        for key in layout.spelling_keys(kind, word, len(word)) if word else ():
            buckets[key].append(word)
    rows = ((key, "\n".join(bucket)) for key, bucket in buckets.items())
    index.executemany("INSERT INTO spellings VALUES (?, ?)", rows)
