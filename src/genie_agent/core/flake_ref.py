"""Reads repositories as people write them: flake references and browser addresses."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import re2

from genie_agent.core.errors import Refused
from genie_agent.core.pasted import pasted_files, without_blocks, without_code

_SHORTHANDS = {"github": "github.com", "gitlab": "gitlab.com", "sourcehut": "git.sr.ht"}
_FORGES = {*_SHORTHANDS.values(), "codeberg.org"}
_FILE_VIEWS = ("tree", "blob", "commit", "src")
_LONGEST = 2000
_WRITTEN = re2.compile(
    r"(?i)\b(?:github:|gitlab:|sourcehut:|git\+https?://|https?://"
    r"|(?:www\.)?(?:github\.com|gitlab\.com|codeberg\.org|git\.sr\.ht)/)[^\s<>`'\"()\[\]]+"
)
_SEGMENT = re2.compile(r"~?[\w+@][\w.+@-]*|\.[\w][\w.-]*")
_HOST = re2.compile(r"(?:[A-Za-z0-9][\w.-]*|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?")
# In these lines a repository is an input, a source or part of a log.
_INCIDENTAL = re2.compile(
    r"""\b(?:url|homepage|changelog|src)\s*=|\binputs?(?:\.\w| ')|fetch(?:Tarball|Git|Tree)"""
    r"""|"url"|^\s*(?:[#>•→…]|at\b|(?:error|warning|trace):|unpacking|copying|'\w+[:+])|«"""
)
_COMMAND = re2.compile(r"(?:--flake|\bnix (?:build|develop|eval|flake \w+|run))[ =]+['\"]?$")
_CODE = (
    r"(?:repo(?:sitory)?|config(?:uration)?s?|dot(?:file)?s|flake(?:\.nix)?|code|set-?up|project"
    r"|branch|fork|files?|\w+\.nix|repro(?:duc\w+)?|attempt|system)"
)
# What may stand between the word for the code and its address.
_IS_AT = (
    r"(?:'s)?(?:\W+(?:is|are|lives?|can|be|found|available|hosted|pushed|public|over|here|at|on|in"
    r"|to|this|one|github|gitlab|codeberg|link|url|for|reference|if|it|that|helps))*\W*$"
)
_OWN = re2.compile(rf"(?i)\b(?:{_CODE}|it|everything|thing){_IS_AT}")
_CITED = re2.compile(
    r"(?i)\b(?:follow(?:ed|ing)|according to|based on|copied|inspired|like|similar to|from|guide"
    r"|example|docs|documentation|readme|tutorial|template|tried|us(?:e|ing)|add(?:ed|ing)?"
    r"|install(?:ed|ing)?|packag(?:e|ing)|upstream|wiki)\b(?:\W+\w+){0,4}\W*$"
)
_MINE = re2.compile(
    rf"(?i)\b(?:(?:my|our)(?: [\w-]+){{0,3}} {_CODE}|mine|ours"
    rf"|{_CODE} (?:that )?I(?:.m| am)? (?:use|using|have|wrote|working on)){_IS_AT}"
)
_MINE_FOLLOWS = re2.compile(rf"(?i)^\W*(?:for|is|has|holds) (?:my|our)(?: [\w-]+){{0,2}} {_CODE}\b")
# A part of what the asker has, what they moved to, or what they came across.
_NOT_THEIRS = re2.compile(
    r"(?i)\b(?:(?:plugin|theme|bar|editor|tool|library|input|dependency|extension|font|app|program"
    r"|terminal|prompt|shell|manager|wm|compositor|launcher|browser|driver|kernel|client|game)s?"
    r"(?: is| from| at)?|(?:switch|migrat|chang)\w+(?: \w+){0,3} to|moved(?: over)? to"
    r"|uses|needs|imports|depends on|pulls in|includes|requires|packaged|to get"
    r"|(?:cloned|found|saw|forked) (?:this|a|an|some)(?: \w+){0,2})\W*$"
)
_PART_FOLLOWS = re2.compile(r"(?i)^\W*as (?:an? |my )?(?:\w+ )?(?:input|dependency|overlay|base)")
_OF_ANOTHER = re2.compile(
    r"(?i)\b(?:(?:friend|colleague|coworker|someone|somebody|else|brother|sister|guy)\S*|his|her"
    rf"|their|[\w-]*(?:[^\Wet]|[^\Wr]e)['\x{{2019}}]s)(?: [\w-]+){{0,2}} {_CODE}{_IS_AT}"
)
_SENTENCE_END = re2.compile(r"(?s)^.*(?:[.?!;]\s|\n\n)")
# Askers link to these to say what they use.
_PROJECTS = re2.compile(
    r"(?i)/(?:nixos|nix-community|nix-darwin|lnl7|numtide|hercules-ci|cachix|catppuccin|hyprwm"
    r"|determinatesystems)/|/(?:nixpkgs|sops-nix|agenix|stylix|home-manager)(?:\.git)?$"
)
_MOST_LINKS = 20


class BadReference(Exception):
    pass


@dataclass(frozen=True)
class Repository:
    url: str
    # A branch, tag or commit. From a browser's address, a folder or file may follow it.
    ref: str = ""
    subfolder: str = ""
    attribute: str = ""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2].removesuffix(".git")[:60] or "repository"


def parse(written: str) -> Repository:
    """Raises BadReference."""
    if len(written := written.strip()) > _LONGEST:
        raise BadReference(f"That address is over {_LONGEST:,} characters long.")
    if not (written.isprintable() and unquote(written).isprintable()):
        raise BadReference("That address holds a character that cannot be seen. Type it anew.")
    location, _, attribute = written.partition("#")
    if location.partition("/")[0].lower().removeprefix("www.") in _FORGES:
        location = f"https://{location}"
    parts = _split(location)
    query = dict(parse_qsl(parts.query))
    host, scheme, path, ref = _locate(parts, query)
    ref, subfolder = query.get("rev") or query.get("ref") or ref, query.get("dir", "").strip("/")
    segments = [*path, *filter(None, f"{ref}/{subfolder}".split("/"))]
    if "@" in host:
        raise BadReference("Only public repositories work, so leave out the user name.")
    if not (path and _HOST.fullmatch(host) and all(map(_SEGMENT.fullmatch, segments))):
        raise BadReference("That does not name a repository, as github:OWNER/REPOSITORY does.")
    from_browser = parts.scheme in ("http", "https")
    anchor = from_browser and re2.fullmatch(r"L\d+(?:-L?\d+)?|readme", attribute)
    url = _split(f"{scheme}://{host.lower()}/{'/'.join(path)}").geturl()
    return Repository(url, ref, subfolder, "" if anchor else unquote(attribute))


def named_in(text: str, own_forges: Collection[str] = ()) -> str | None:
    """The repository that a question offers as its own, as written. `own_forges` are host:port."""
    has_code, words = bool(pasted_files(text)), without_blocks(text)
    ranked: list[tuple[bool, bool, int, str]] = []
    for before, word, after in islice(_links(without_code(text)), _MOST_LINKS):
        try:
            repository = parse(word)
        except BadReference:
            continue
        host = urlsplit(repository.url).netloc
        is_forge = host in _FORGES or not {host, f"{host}:443"}.isdisjoint(own_forges)
        is_certain = word.lower().startswith((*_SHORTHANDS, "git+")) or repository.url.endswith(
            ".git"
        )
        is_mine = _MINE.search(before) or _MINE_FOLLOWS.match(after)
        is_run = _COMMAND.search(before)
        if not (is_forge or is_certain) or not (is_run or word in words):
            continue
        is_foreign = _NOT_THEIRS.search(before) or _OF_ANOTHER.search(before)
        if not is_run and (is_foreign or _PART_FOLLOWS.match(after)):
            continue
        if repository.name.lower() == "nixpkgs" or (
            _PROJECTS.search(repository.url) and not is_mine
        ):
            continue
        is_cited = _CITED.search(before) and not (is_run or is_mine)
        is_offered = is_run or is_mine or _OWN.search(before)
        if not is_cited and (is_offered or not has_code):
            ranked.append((not repository.attribute, not is_offered, len(ranked), word))
    return min(ranked)[-1] if ranked else None


def _links(text: str) -> Iterator[tuple[str, str, str]]:
    """Each between the words that lead up to it and those that follow."""
    for found in islice(_WRITTEN.finditer(text), 10 * _MOST_LINKS):
        before = text[max(found.start() - 200, 0) : found.start()]
        line = before.rpartition("\n")[2]
        if not _INCIDENTAL.search(line + found[0]):
            sentence = _SENTENCE_END.sub("", before.rstrip())
            clause = sentence.rpartition(", ")[2]
            lead_in = clause if _OWN.match(clause) else sentence
            yield f"{lead_in} ", found[0].rstrip(".,;:!?*"), text[found.end() : found.end() + 60]


def _split(address: str) -> SplitResult:
    try:
        if (parts := urlsplit(address)).port != 0:
            return parts
    except ValueError:
        pass
    raise BadReference("That is not a valid address.")


def _locate(parts: SplitResult, query: dict[str, str]) -> tuple[str, str, list[str], str]:
    """The host, the scheme, the repository's path, and whatever ref the path goes on to."""
    path = [segment for segment in parts.path.split("/") if segment]
    if parts.scheme in _SHORTHANDS:
        # GitLab's subgroups are written with %2F.
        repository = unquote("/".join(path[:2])).split("/") if len(path) > 1 else []
        return query.get("host", _SHORTHANDS[parts.scheme]), "https", repository, "/".join(path[2:])
    scheme, path = parts.scheme.removeprefix("git+"), [unquote(segment) for segment in path]
    if scheme not in ("http", "https"):
        raise BadReference("Only public repositories over HTTP(S) work, such as github:o/r.")
    host = parts.netloc.lower().removeprefix("www.")
    if parts.scheme != scheme:
        return host, scheme, path, ""
    if "-" in path:  # GitLab: GROUP/…/PROJECT/-/tree/REF/FOLDER
        repository, view = path[: path.index("-")], path[path.index("-") + 1 :]
    elif (host in _FORGES and host != "gitlab.com") or set(path[2:3]) & set(_FILE_VIEWS):
        repository, view = path[:2] if len(path) > 1 else [], path[2:]
    else:
        repository, view = path, []
    if view and view[0] not in _FILE_VIEWS:
        raise BadReference("That page is not a repository, a branch or a folder.")
    # Forgejo: src/branch/REF/FOLDER. SourceHut: tree/REF/item/FOLDER.
    rest = view[2:] if view[:1] == ["src"] else view[1:]
    return host, scheme, repository, "/".join(s for s in rest if (host, s) != ("git.sr.ht", "item"))


def remote_reference(location: str, attribute: str) -> str:
    try:
        parse(reference := f"{location}#{attribute}".removesuffix("#"))
    except BadReference as error:
        raise Refused("invalid", str(error)) from None
    return reference
