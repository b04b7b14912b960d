"""Turns a question or a Nix trace into the words worth searching for."""

import sqlite3
from typing import NamedTuple

import re2

from genie_agent.core.text import encodable

TOKENIZER = "porter unicode61"

_WINDOW = 1500

# What says where Nix was rather than what went wrong: frames, source excerpts, store hashes.
_NOISE = re2.compile(
    r"(?m)(?:^[ \t┃]*(?:\d*[ \t]*\||at \S+:\d+:\d+:?$|… (?:while|from|in) ).*\n*)+"
    r"|\((?:stack trace truncated; )?use '--show-trace'[^)\n]*\)"
    r"|\b[0-9a-z]{32}-"
)

# Nix prints this before nearly every error in a flake that someone is working on.
_DIRTY_TREE = re2.compile(r"warning: Git tree '[^']*' is dirty")

# The wording around a name, as in "attribute 'foo' missing", is what identifies an error.
# People who retype a message change its quotes, or leave a dotted name bare.
_AROUND_NAME = re2.compile(r"""(\w+) (?:['`"][^'`\s]+['`"]|[\w-]+(?:\.[\w-]+)+'?) (\w+)""")

# Such an error names an arbitrary attribute, so no word of it leads to its cause.
OUT_OF_STEP = "flake input and nixpkgs out of step"
_SOMETHING_IS_MISSING = re2.compile(
    r"(?i)attribute \S+ (?:is )?missing|undefined variable|(?:required|unexpected) argument"
    r"|option \S+ (?:does not|doesn't) exist|has been (?:removed|renamed)"
)
_NOT_THE_ASKERS_CODE = re2.compile(
    r"(?i)«\w+:|\b(?:updat|upgrad|bump|follows|stable\b|\d\d\.(?:05|11)\b|master\b|pinned)"
    r"|\b(?:its|their)(?: own)? (?:module|file|lib|code|flake)"
    r"|(?:n't|not|never) (?:write|set|touch)"
    r"|\b(?:in|inside|from) [\w-]+'s\b"
)

# What everyday talk lacks: the trade's own words, an error line, a path or a dotted name.
_TECHNICAL = re2.compile(
    r"\bnix|-nix|flake|pkgs|darwin|home.manager|rebuild|overlay|derivation|sops|agenix"
    r"|config|devshell|install|error:|[a-z]{2}[./_][a-z]{2}"
)

_CONTRACTIONS = {
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "can't": "cannot",
    "won't": "will not",
    "n't": " not",
}

# Grammar, small talk and bare complaint. They count only in a phrase, such as "not found".
_FILLER = """
    a about actually after again all also always am an and another any anybody anyone anything are
    as at awesome back be because been before being between bot both but by bye can cannot cheers
    cool could d day did do does doing done each else error errors even evening ever every everyone
    fine fix fixed for from get gets getting give gives go goes going good got great had has have
    having he hello help her here hey hi him his how human i idea ideas if in into is issue it its
    just keep keeps know like ll lol lot m many may maybe me mean means might more morning much must
    my need never nice night no not nothing now of off ok okay on one only or other our out over
    perfect please problem question re really right s said same say saying says see seems she should
    so some someone something sorry still such sure t tell than thank thanks that the their them
    then there these they thing things think this those though thx time to today too tried try
    trying up us ve very want was way we well were what when where whether which while who why will
    with work worked working works would wow wrong yes yet you your
"""
_FILLER_WORDS = frozenset(_FILLER.split())

# What the asker runs and the story of how they got here. Few notes have some of these words,
# so BM25 would take them for telling ones.
_INCIDENTAL = """
    aarch64 arch catppuccin com config configuration darwin debian devenv emacs fedora firefox flake
    flakes github gnome hm home https hyprland kde linux mac macos manager neovim nix nixos nixpkgs
    nixvim nvim org plasma stylix sway ubuntu vscode wsl x86

    add added adding ago already although apparently bit change changed come comes complain
    complains copied correct currently dies end ends everything example fail failed failing fails
    few first follow followed following fresh happen happens instead last later latest little look
    looks made make makes most new once own possible put ran readme recently run running runs set
    setting setup simple since start started stop stops suddenly supposed switch take tells tutorial
    two understand until use used uses using wanted whole without write wrote
"""
_INCIDENTAL_WORDS = frozenset(_INCIDENTAL.split())


class Word(NamedTuple):
    text: str
    stem: str

    @property
    def is_filler(self) -> bool:
        return self.text in _FILLER_WORDS or self.text.isdigit()

    @property
    def is_telling(self) -> bool:
        return not self.is_filler and self.text not in _INCIDENTAL_WORDS


def gist(text: str) -> str:
    """A bounded extract: the opening, where the question is, and what surrounds the last error."""
    error = text.rfind("error:")
    focus = error if error >= 0 else len(text)
    opening = text[:_WINDOW]
    rest = text[max(_WINDOW, focus - _WINDOW) : focus + _WINDOW]
    # Lone surrogates, which JSON can carry, are not valid text to RE2 or SQLite.
    extract = encodable(f"{opening}\n{rest}")
    if error >= 0:
        extract = _DIRTY_TREE.sub("", extract)
    if _SOMETHING_IS_MISSING.search(extract) and _NOT_THE_ASKERS_CODE.search(extract):
        extract += f"\n{OUT_OF_STEP}"
    extract = spelt_out(_NOISE.sub("", extract.replace("\r", "")))
    return " ".join([extract, *map(" ".join, _AROUND_NAME.findall(extract))])


def is_technical(extract: str) -> bool:
    return _TECHNICAL.search(extract) is not None


def spelt_out(text: str) -> str:
    """`text` without contractions, so that "doesn't exist" meets "does not exist"."""
    text = text.lower()
    for short, long in _CONTRACTIONS.items():
        text = text.replace(short, long)
    return text


class Splitter:
    """Splits and stems as the index does. FTS5 shows its tokens only through a table."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.executescript(f"""
            CREATE VIRTUAL TABLE plain USING fts5(text, content='', tokenize='unicode61');
            CREATE VIRTUAL TABLE stemmed USING fts5(text, content='', tokenize='{TOKENIZER}');
            CREATE VIRTUAL TABLE plain_tokens USING fts5vocab(plain, instance);
            CREATE VIRTUAL TABLE stemmed_tokens USING fts5vocab(stemmed, instance);
        """)

    def words(self, text: str) -> list[Word]:
        return list(map(Word, self._tokens("plain", text), self.stems(text)))

    def stems(self, text: str) -> list[str]:
        return self._tokens("stemmed", text)

    def _tokens(self, table: str, text: str) -> list[str]:
        try:
            self._db.execute(f"INSERT INTO {table} VALUES (?)", (text,))
            rows = self._db.execute(f"SELECT term FROM {table}_tokens ORDER BY offset")
            return [term for (term,) in rows]
        finally:
            self._db.rollback()
