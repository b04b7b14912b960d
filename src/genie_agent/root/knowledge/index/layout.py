"""What the index's file holds. One of another version counts as missing, and is built anew."""

FILE_NAME = "index.sqlite"
VERSION = 1

SYSTEM_NAMES = {"nixos": "NixOS", "home": "Home Manager", "darwin": "nix-darwin"}
# Each has a full-text table. Members of package sets are many, and would drown the others.
SHELVES = ("options", "packages", "members")

SCHEMA = f"""
PRAGMA user_version = {VERSION};
CREATE TABLE about (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL, -- `nixpkgs`, or an option's module system
    name TEXT NOT NULL,
    last TEXT NOT NULL, -- the last of its dotted names, in lower case
    weight REAL NOT NULL,
    name_words TEXT NOT NULL, -- stems, with a bar between dotted names
    text_words TEXT NOT NULL,
    details TEXT NOT NULL -- JSON
);
CREATE TABLE programs (name TEXT, package TEXT, PRIMARY KEY (name, package)) WITHOUT ROWID;
-- The tree of options. `parent` is dotted, and `entry` is null for a group.
-- Under the source `pkgs` are the names in nixpkgs that its list of packages leaves out.
CREATE TABLE nodes (
    source TEXT, parent TEXT, name TEXT, entry INTEGER, PRIMARY KEY (source, parent, name)
) WITHOUT ROWID;
CREATE TABLE counts (word TEXT, shelf TEXT, count INTEGER, PRIMARY KEY (word, shelf)) WITHOUT ROWID;
-- Words of one length that begin or end alike, one to a line. A misspelling is sought in a few.
CREATE TABLE spellings (key TEXT PRIMARY KEY, words TEXT);
""" + "".join(
    f"CREATE VIRTUAL TABLE {shelf} USING fts5(name, text, content='', tokenize='ascii');"
    for shelf in SHELVES
)
INDEXES = """
CREATE INDEX by_name ON entries (name COLLATE NOCASE);
CREATE INDEX by_last ON entries (last, weight DESC);
"""


def spelling_keys(kind: str, word: str, length: int) -> tuple[str, str]:
    return f"{kind} {length} <{word[0]}", f"{kind} {length} >{word[-1]}"
