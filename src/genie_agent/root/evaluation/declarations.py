"""A configuration's option declarations, read without the asker's definitions, which may be broken.

`drivers/option_*.nix` hold the Nix half. What Nix cannot get past, such as a file that does not
parse, is mended here in a copy, and the reading is tried again.
"""

import asyncio
import hashlib
import json
import posixpath
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import re2

from genie_agent.core import nix_files
from genie_agent.core.errors import Refused
from genie_agent.core.lockfile import nix_literal
from genie_agent.core.options import Lookup, Option, OptionPath
from genie_agent.core.text import one_line, without_middle
from genie_agent.root.evaluation import commands, diagnosis, nar, nix, overlay, trace
from genie_agent.root.evaluation.attempt import Attempt, Command
from genie_agent.root.evaluation.memo import Memo
from genie_agent.root.evaluation.query import NOBODY, Asker, Query
from genie_agent.root.evaluation.report import Report
from genie_agent.root.evaluation.resources import Resources
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.post import EvalEvidence

_FLAKE_COPY = "flake-of-genie.nix"
_MODULE = "declarations-of-genie.nix"
_MOST_FILES_MENDED = 6
_MOST_ADVICE = 3
_TEXT_SIZE = 4000
# Under a `with`, an undefined variable is an error only once its value is needed.
_LENIENT = "with { }; "
# Home Manager's result evaluates these as soon as it is touched.
UNCHECKED = """({ lib, ... }: {
  options = lib.genAttrs [ "assertions" "warnings" ] (_: lib.mkOption { apply = _: [ ]; });
})"""
_FORMALS = r"\{(?:#[^\n]*|\{\s*\}|[^{}#])*\}"
_HEADER = rf"(?:[\w'-]+\s*@\s*)?(?:{_FORMALS}|[\w'-]+)(?:\s*@\s*[\w'-]+)?\s*:"
_OUTPUTS = re2.compile(rf"(?m)^(?:[^#\n]*[\s;{{])?outputs\s*=(?:\s|#[^\n]*|\()*{_HEADER}")
_MODULE_HEADER = re2.compile(rf"^(?:\s|#[^\n]*)*({_HEADER})")
_IMPORTS = re2.compile(r"\bimports\s*=(?:\s|#[^\n]*)*\[(?:#[^\n]*|[\w\s./<>'-])*\]\s*;")
_DECLARES = re2.compile(
    r"\bmk\w*Option|\b(?:options|imports|(?:shared|disabled)Modules|modules|_module|overlays)\s*[.=]"
    r"|[sS]pecialArgs|\bhome-manager\s*(?:\.users|=)"
)
_ALIAS = re2.compile(r"^Alias of (?:\{option\}`|<option>)([^`<]+)")


class Declarations:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._known: Memo[Lookup] = Memo(4096)

    async def look_up(
        self,
        tree: Tree,
        top: Path,
        evidence: EvalEvidence,
        paths: Sequence[Sequence[str]],
        asker: Asker = NOBODY,
        *,
        advice: bool = False,
    ) -> list[Lookup]:
        """In the subject of that evidence, all in one run. Raises Refused if it has no options.

        A path that begins with `pkgs` is looked up among the configuration's packages. `advice`
        costs one more run for each removed option.
        """
        query = _subject(evidence)
        declaring = await asyncio.to_thread(_declaring_text, top)
        # One thread's files must not decide what another is told.
        subject = top.parent, tree.subfolder, query, declaring, *sorted(evidence.inputs.items())

        async def read(wanted: list[OptionPath], *, advises: bool = False) -> "_Reading":
            reading = _Reading(self._resources, tree, top, query, asker)
            await reading.read(wanted, evidence.result.stderr_tail, advises=advises)
            return reading

        asked = [tuple(path) for path in paths]
        found = {path: known for path in asked if (known := self._known.get((subject, path)))}
        if new := [path for path in dict.fromkeys(asked) if path not in found]:
            found |= {each.path: each for each in (await read(new)).lookups()}
        removed = [(path, each.option) for path, each in found.items() if each.option]
        removed = [(path, each) for path, each in removed if each.removed and not each.advice]
        for path, option in removed[: _MOST_ADVICE * advice]:
            said = (await read([path], advises=True)).advice()
            found[path] = replace(found[path], option=replace(option, advice=said))
        for path, each in found.items():
            if not each.partial:
                self._known.put((subject, path), each)
        return [found[path] for path in asked]


class _Reading(Attempt):
    """Gets the subject's inputs as an evaluation does, and then runs a command of its own."""

    async def read(self, paths: list[OptionPath], known_error: str, *, advises: bool) -> None:
        self._paths, self._known_error, self._advises = paths, known_error, advises
        self._thorough, self._bare = True, False
        self._mended: list[str] = []
        self._partial = False
        self._report = (await self.run()).report

    def lookups(self) -> list[Lookup]:
        try:
            result = json.loads(self._report.value)
            return [
                _lookup(path, found, result, partial=self._partial)
                for path, found in zip(self._paths, result["found"], strict=True)
            ]
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = without_middle(one_line(self._report.trace.rpartition("error:")[2]), 400)
            raise Refused("options", f"The options cannot be read. {cause}".strip()) from None

    def advice(self) -> str:
        return one_line(self._report.trace.rpartition("it's been removed.")[2])

    async def _settled(
        self, command: Command, key: Hashable, remedy: Callable[[str], Awaitable[bool]]
    ) -> Report:
        async def remedy_or_mend(error: str) -> bool:
            is_the_advice = self._advises and "it's been removed." in error
            return not is_the_advice and (await remedy(error) or self._get_past(error))

        if self._query.file:
            self._overlaid[_MODULE] = self._stripped_module()
        else:
            self._set_outputs_aside()
        if "syntax error" in self._known_error or "undefined variable" in self._known_error:
            self._mend_blamed_file(self._known_error)
        command = self._in_file if self._query.file else self._in_a_flake
        return await super()._settled(command, _Current(self._request), remedy_or_mend)

    def _request(self) -> dict[str, Any]:
        firsts = {path[0] for path in self._paths if path}
        return {
            "paths": self._paths,
            "thorough": self._thorough,
            "advises": self._advises,
            "bare": self._bare,
            "keepsHomeManager": "home-manager" in firsts and not self._is_home,
            "keepsOverlays": "pkgs" in firsts,
        }

    @property
    def _walk(self) -> str:
        return (
            f"{commands.called('option_walk', **self._request())} {commands.driver('option_value')}"
        )

    @property
    def _stand_in(self) -> str:
        return overlay.stand_in_module(self._query, NOBODY.clues, list(overlay.SUPPLIES))

    @property
    def _is_home(self) -> bool:
        return self._query.called_as == "home" or "homeConfigurations" in self._query.attribute

    def _in_a_flake(self, stage: nix.Stage, top: str, digest: bytes) -> list[str]:
        stand_in, request = self._stand_in, self._request()
        stripping = commands.driver("option_modules")
        where = {
            "reference": self._reference(top, digest),
            "file": _FLAKE_COPY,
            "path": commands.attribute_path(self._query.attribute),
        }
        helpers = f"{{ stripping = {stripping}; standIn = {stand_in}; unchecked = {UNCHECKED}; }}"
        configuration = f"{commands.driver('option_flake')} {helpers} {_nix(request | where)}"
        expression = f"[ ({self._walk} ({configuration})) ]"
        return nix.command("eval", "--json", "--expr", expression)

    def _in_file(self, stage: nix.Stage, top: str, digest: bytes) -> list[str]:
        store, ready = nix.store(stage.tmp), self._sources.ready()
        paths = {name: store + nar.source_path(input.digest) for name, input in ready.items()}
        text = self._text(self._query.file)
        return commands.evaluate_file(
            posixpath.join(top, overlay.depth_of(self._overlaid)).removesuffix("/"),
            replace(self._query, file=_MODULE, apply=self._walk),
            paths | {"asked-about": top},
            self._stand_in,
            supplyArguments=False,
            addHomeManager=not self._is_home
            and nix_files.uses_home_manager_without_importing_it(text),
        )

    def _stripped_module(self) -> str:
        is_own = 'name: builtins.match ".*/nix/store/.*" name == null'
        given = f"inputs = {{ }}; isOwn = {is_own}; standIn = {self._stand_in};"
        settings = f"{_nix(self._request())} // {{ {given} }}"
        file = f"(./. + {nix_literal('/' + self._query.file)})"
        more = UNCHECKED if self._is_home else ""
        strip = f"{commands.driver('option_modules')} ({settings})"
        return f"{{ imports = {strip} [ {file} ] ++ [ {more} ]; }}"

    def _set_outputs_aside(self) -> None:
        """Nix hands out a flake's inputs only with its outputs, which may be what fails."""
        text = self._text(self._in_flake("flake.nix"))
        self._overlaid[self._in_flake(_FLAKE_COPY)] = _LENIENT + text
        if header := _OUTPUTS.search(text):
            start, body = text[: header.end()], text[header.end() :]
            emptied = f"{start} {_LENIENT}if true then {{ }} else {body}"
            self._overlaid[self._in_flake("flake.nix")] = emptied

    def _get_past(self, error: str) -> bool:
        """Gives up as little as it can. Returns whether there was anything left to give up."""
        if diagnosis.needs_store(error) or diagnosis.wanted_network(error):
            return False
        if len(self._mended) < _MOST_FILES_MENDED and self._mend_blamed_file(error):
            return True
        if self._thorough:
            self._thorough = False
            return True
        if self._bare:
            return False
        self._bare = self._partial = self._thorough = True
        if self._query.file:
            self._overlaid[_MODULE] = self._stripped_module()
        return True

    def _mend_blamed_file(self, error: str) -> bool:
        """First it may lack variables, then it is cut down to its imports, and then to nothing."""
        blamed = (site.file for site in trace.sites(error)[:1])
        name = next((name for name in blamed if overlay.text_of(self._top, name)), "")
        if not name or posixpath.basename(name) == "flake.nix":
            return False
        text = self._text(name)
        if "undefined variable" in error and not text.startswith(_LENIENT):
            mended = _LENIENT + text
        else:
            header = _MODULE_HEADER.search(text.removeprefix(_LENIENT))
            imports = "".join(_IMPORTS.findall(text)[:1])
            mended = f"{_LENIENT}{header[1] if header else ''} {{ {imports} }}"
            mended = mended if imports and mended != text else "{ }"
            self._partial = True
        self._mended.append(name)
        self._overlaid[name] = mended
        return mended != text

    def _text(self, name: str) -> str:
        text = self._overlaid.get(name) or overlay.text_of(self._top, name) or ""
        return text.removeprefix("\ufeff")


class _Current:
    """Stands in a run's cache key for a request that changes between runs."""

    def __init__(self, request: Callable[[], dict[str, Any]]) -> None:
        self._request = request

    def __repr__(self) -> str:
        return repr(self._request())


def _subject(evidence: EvalEvidence) -> Query:
    """The configuration that the evidence is about, or else whichever the flake has."""
    if evidence.file and evidence.called_as not in nix_files.MODULES:
        raise Refused("options", "That file is no configuration, so it has no options.")
    path = [] if evidence.file else commands.attribute_path(evidence.attribute)
    ends = [i + 2 for i, name in enumerate(path[:-1]) if name.endswith("Configurations")]
    return Query(
        attribute=commands.dotted(path[: ends[0]]) if ends else "",
        file=evidence.file,
        called_as=evidence.called_as,
        system=evidence.system,
        release=evidence.release,
        update=evidence.update,
        stub_secrets=True,
    )


def _declaring_text(top: Path) -> bytes:
    """A hash of what may decide the declarations, which an edit to a definition leaves as it is."""
    digest = hashlib.sha256()
    for name, text in overlay.pasted_texts(top).items():
        declares = name.endswith("flake.nix") or _DECLARES.search(_IMPORTS.sub("", text))
        digest.update(repr((name, text if declares else _IMPORTS.findall(text))).encode())
    return digest.digest()


def _nix(value: Any) -> str:
    return f"(builtins.fromJSON {nix_literal(json.dumps(value))})"


def _lookup(
    path: OptionPath, found: dict[str, Any], result: dict[str, Any], *, partial: bool
) -> Lookup:
    return Lookup(
        path,
        found["kind"],
        found["known"],
        result["system"],
        _option(found["option"]) if found["option"] else None,
        names=tuple(found["near"] or result["levels"][found["level"]]),
        members=tuple(found["members"]),
        elsewhere=tuple(map(tuple, found["elsewhere"])),
        partial=partial,
    )


def _option(found: dict[str, Any]) -> Option:
    description = (found["description"] or "").strip()
    alias = _ALIAS.search(description)
    type_name, *element_types = found["types"] or [""]
    return Option(
        path=tuple(found["path"]),
        type=found["type"],
        type_name=type_name,
        element_types=tuple(element_types),
        choices=tuple(found["choices"] or ()),
        default=found["default"] and without_middle(found["default"].strip(), _TEXT_SIZE),
        example=found["example"] and without_middle(found["example"].strip(), _TEXT_SIZE),
        description=description,
        declared_in=tuple(found["declaredIn"]),
        read_only=found["readOnly"],
        renamed_to=(*found["root"], *commands.attribute_path(alias[1])) if alias else None,
        superseded=found["isMerged"],
        removed=found["isRemoved"],
    )
