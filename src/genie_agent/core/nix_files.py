"""Tells from a Nix file's looks what it is, what it refers to, and what a part of one lacks.

These files may not parse, which is often the very problem, so none of this needs a syntax tree.
"""

import posixpath
from collections.abc import Iterator
from itertools import islice
from typing import Literal

import re2

from genie_agent.core.clues import Clues
from genie_agent.core.nix_bindings import bindings

# `call` is for what nix-build or nix-shell would read, and `value` is taken as it is.
Role = Literal["nixos", "darwin", "home", "package", "overlay", "call", "value"]
Use = Literal["module", "function", "package", "overlay", "data", "values", "values of"]

MODULES: tuple[Role, ...] = ("nixos", "darwin", "home")
ROLE_BY_NAME: dict[str, Role] = {
    "configuration.nix": "nixos",
    "darwin-configuration.nix": "darwin",
    "home.nix": "home",
    "shell.nix": "call",
}
# Around what `completed` adds, so that traces can leave it out.
ADDED_BEFORE, ADDED_AFTER = "/*<genie*/", "/*genie>*/"

_LOOKED_AT = 64 * 1024
_MOST_REFERENCES = 200
_INERT = re2.compile(r"""(?s)#[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|''(?:''['$\\]|.)*?''""")
_COMMENT = re2.compile(r"(?ms)(?:^|\s)#[^\n]*|/\*\s.*?\*/")
_HEADER = re2.compile(r"^\s*(?:\w+\s*@|\{\s*(?:\.\.\.\s*\}|\}\s*[:@]|[\w'-]+\s*[,?}]))")
_HEADER_END = re2.compile(r"\}\s*(?:@\s*\w+\s*)?:")
_OVERLAY = re2.compile(r"^\s*\(?\s*\w+\s*:\s*\w+\s*:")
_FUNCTION = re2.compile(r"^\s*\w+\s*:\s")
_BINDINGS = re2.compile(r"^[\s.…]*(?:inherit\b|[A-Za-z_][\w'.${}-]*\s*=[^=])")
_ELISION = re2.compile(r"(?m)^[ \t]*(?:\[?\.\.\.\]?|…)[ \t]*;?[ \t]*\r?$(\s*\}\s*[:@])?")
_REFERENCE = re2.compile(
    r"(?:(callPackage|import)\s+|^|[\s\[({=;])((?:\.\.?|/etc/nixos)(?:/[\w.+-]+)+)(/?\$\{)?(\s*[{\w])?"
)
_NAMES_VALUES = re2.compile(r"(?:=|\+\+|//|\binherit)[\s(]*i?$")
_TAKES_MODULE = re2.compile(r"imports|odules|users\b|home-manager|onfiguration|verlay")
_OF_LIB = re2.compile(
    r"(?:^|[^\w.])(mk(?:Force|Default|If|Merge|Before|After|Order|Override|Option|EnableOption)"
    r"|optional(?:s|String|Attrs)?|getExe|types|makeBinPath|makeLibraryPath)\b"
)
_CONDITION = re2.compile(r"\b(?:mkIf|optional\w*|if)\s+(?:\([^()!]*\)|[\w.-]+)")
_SWITCH = re2.compile(
    r"=\s*(?:with [\w.]+;\s*)?[\w.]*(?:mkEnableOption|mkOption\s*\{[^{}]*\bbool\b)"
)
_SUPPLY_SIGNS = {
    "root file system": re2.compile(r'fileSystems(?:\.|\s*=\s*\{\s*)"/"'),
    "boot loader": re2.compile(r"\bboot\.loader\b"),
    "state version": re2.compile(r"\bstateVersion\s*="),
    "user": re2.compile(
        r"(?s)\busername\b.*\bhomeDirectory|\bhomeDirectory.*\busername|isNormalUser|primaryUser"
    ),
}
_USER = re2.compile(r"""\busers\.users\."?([a-z][\w-]*)""")
_CHANNEL = re2.compile(r"<([A-Za-z][\w-]{0,60})[\w./-]*>")


def _sets(names: str) -> "re2._Regexp":
    return re2.compile(rf"(?:^|[{{;\s])(?:config\.)?(?:{names})\s*[.=]")


_SIGNS: dict[Role, "re2._Regexp"] = {
    "darwin": _sets(
        r"system\.defaults|system\.primaryUser|system\.keyboard|homebrew|launchd\.(?:daemons|user)"
        r"|services\.(?:yabai|nix-daemon)|nix\.linux-builder|security\.pam\.services\.sudo_local"
    ),
    "nixos": _sets(
        r"boot|networking|fileSystems|environment\.(?:systemPackages|etc|\w*[vV]ariables)|hardware"
        r"|users\.(?:users|groups)|virtualisation|security|time\.timeZone|i18n\.defaultLocale|wsl"
        r"|systemd\.(?:services|timers)|system\.stateVersion|home-manager\.\w+|fonts\.packages"
    ),
    "home": _sets(
        r"home\.\w+|xdg\.(?:configFile|dataFile|userDirs|mimeApps|desktopEntries)|dconf\.settings"
        r"|wayland\.windowManager|gtk|xsession|accounts|targets|programs\.home-manager"
    ),
}
_OWN_HOME = re2.compile(r"(?m)^ {0,2}home\s*=\s*\{")
_ANY_MODULE = _sets(r"programs|services|imports|options|nix|nixpkgs|fonts|xdg|systemd|users|qt")
_BUILDS = re2.compile(r"\bmk(?:Derivation|Shell\w*)\b|\bbuild[A-Z]\w+\s+(?:rec\s*)?[{(]|Attrs\s*\(")
_DERIVATION_PART = _sets(r"(?:native|propagated)?[bB]uildInputs|shellHook|packages|installPhase")
_FLAKE_PART = re2.compile(
    r"^[\s{.…]*(?:(?:inputs|outputs|\w+Configurations|devShells|perSystem|nixConfig|modules"
    r"|(?:extraS|s)pecialArgs)\b\s*[.=]|(?:packages|apps|checks|formatter)\.[\w${}-]+[. =]"
    r"|[\w-]+(?:\.|\s*=\s*\{\s*)(?:url|inputs\.[\w-]+\.follows)\s*=)"
    r"|\b(?:nixosSystem|darwinSystem|homeManagerConfiguration)\s*\{"
)
_FINDS_NIXPKGS = re2.compile(r"<nix|\bfetch(?:Tarball|Git)\b|\bimport\s+(?:\(|\./|sources)")


def roles(name: str, text: str, clues: Clues) -> tuple[Role, ...]:
    """How the file may be meant, the likeliest first. None for a part of a flake."""
    code, base = _code(text), posixpath.basename(name)
    header, named = _header(code), ROLE_BY_NAME.get(base)
    if _OVERLAY.match(code):
        return ("overlay",)
    if named == "call" or base == clues.classic_file or "import" in header:
        return ("call",)
    if is_of_a_flake(text) and not (named and header):
        return ()
    builds = _BUILDS.search(code) is not None
    takes_modules_arguments = "..." in header and "stdenv" not in header
    if header and not (named or takes_modules_arguments) and (builds or not _is_module(code)):
        return ("package",)
    if named or _is_module(code) or (takes_modules_arguments and not builds):
        return _module_roles(name, code, named, clues)
    if _BINDINGS.match(code):
        return ("call",) if _DERIVATION_PART.search(code) else ()
    return ("package",) if header else ("value",) if _FUNCTION.match(code) else ("call",)


def is_of_a_flake(text: str) -> bool:
    code = _code(text)
    if _header(code) or _FINDS_NIXPKGS.search(code):
        return False
    is_own_option = re2.search(r"^[\s{]*(?:modules|packages|apps)\.[\w.-]+\.enable\b", code)
    return _FLAKE_PART.search(code) is not None and not is_own_option


def is_part(text: str) -> bool:
    """Whether it is some bindings alone, or has dots in place of the rest."""
    elides = any(not found[1] for found in _ELISION.finditer(text[:_LOOKED_AT]))
    return elides or _BINDINGS.match(_code(text)) is not None


def _module_roles(name: str, code: str, named: Role | None, clues: Clues) -> tuple[Role, ...]:
    shown = [role for role, sign in _SIGNS.items() if sign.search(code)]
    shown += ["home"] if _OWN_HOME.search(code) else []
    said = [role for role in clues.topics if role in MODULES]
    system: Role = "darwin" if "darwin" in shown or "darwin" in said[:1] else "nixos"
    is_nested = clues.in_home_manager and "home-manager." not in code and set(shown) <= {"home"}
    if is_nested and (not named or is_part(code)):
        return ("home",) if shown else ("home", system)
    if named:
        return ("home",) if named == "home" else ("darwin" if named == "darwin" else system,)
    is_about_home = said[:1] == ["home"] or "home" in name
    # NixOS options in Home Manager's file are a common mistake, and must stay one.
    misplaced = is_about_home and "option" in clues.complaints
    if "home-manager." not in code and ("home" in shown or misplaced):
        return ("home",)
    if shown:
        return (system,)
    return ("home", system) if is_about_home else (system, "home")


def added(code: str) -> str:
    return f"{ADDED_BEFORE}{code}{ADDED_AFTER}"


def lacks_last_semicolon(text: str) -> bool:
    code = _code(_ELISION.sub("", text[:_LOOKED_AT])).rstrip()
    is_closed = sum(map(code.count, "{[(")) == sum(map(code.count, "}])"))
    return _BINDINGS.match(code) is not None and is_closed and not code.endswith((";", "="))


def completed(name: str, text: str, role: str, clues: Clues, beside: str = "") -> str:
    """A pasted part of a file, made whole without moving any of its lines.

    `beside` is a module for a part of a module to import.
    """
    code = _code(text)
    text = _ELISION.sub(lambda found: found[0] if found[1] else "", text)
    if _HEADER.match(code) or _FUNCTION.match(code):
        return text
    module = "{ config, lib, pkgs, ... }:"
    package = "{ pkgs ? import <nixpkgs> { }, lib ? pkgs.lib }: with pkgs;"
    if _BINDINGS.match(code):
        derivation = package + ' stdenv.mkDerivation ({ name = "part"; } // rec {'
        if "header" not in clues.complaints and (names := sorted(set(_OF_LIB.findall(code)))):
            module += f" let inherit (lib) {' '.join(names)}; in"
        before, after = (f"{module} {{", "}") if role in MODULES else (derivation, "})")
        if beside and role in MODULES:
            before, after = f"{before} imports = [ {beside} {{", "} ]; }"
        if lacks_last_semicolon(text) and "syntax" not in clues.complaints:
            after = f"; {after}"
    elif "header" in clues.complaints or posixpath.basename(name) in ROLE_BY_NAME:
        return text
    elif role in MODULES:
        before, after = module, ""
    elif _BUILDS.search(code) and not _FINDS_NIXPKGS.search(code):
        before, after = package, ""
    else:
        return text
    return f"{added(before)}{text}\n{added(after)}"


def references(name: str, text: str) -> Iterator[tuple[str, Use]]:
    """The paths that the file names, from the top of its tree, and what each is used as."""
    code = _COMMENT.sub(" ", text[:_LOOKED_AT])
    for found in islice(_REFERENCE.finditer(code), _MOST_REFERENCES):
        verb, written, interpolation, argument = found.groups()
        if interpolation:
            continue
        relative = posixpath.join(posixpath.dirname(name), written)
        path = posixpath.normpath(relative.removeprefix("/etc/nixos/"))
        statement = code[max(found.start() - 300, 0) : found.start() + 1].rpartition(";")[2]
        use: Use = "module"
        if verb == "callPackage":
            use = "package"
        elif verb and "verlay" in statement + written and not argument:
            use = "overlay"
        elif verb and _NAMES_VALUES.search(statement) and not _TAKES_MODULE.search(statement):
            use = "values of" if argument else "values"
        elif verb and argument:
            use = "function"
        elif not (verb or path.endswith(".nix") or "imports" in statement or "odules" in statement):
            use = "data"
        yield path, use


def channels(text: str) -> list[str]:
    """The names between angle brackets, such as `nixpkgs` of `<nixpkgs/lib>`."""
    return list(dict.fromkeys(_CHANNEL.findall(_code(text))))


def uses_home_manager_without_importing_it(text: str) -> bool:
    code = _code(text)
    sets_it = re2.search(r"(?:^|[{;\s])home-manager\s*(?:\.\w|=\s*\{)", code) is not None
    return sets_it and not re2.search(r"home-manager[\w}]*/(?:nixos|nix-darwin)", text)


def users_of_no_kind(text: str) -> list[str]:
    """Those that a part of a configuration adds to, without saying what kind of user each is."""
    names = [] if re2.search("is(?:Normal|System)User", text) else _USER.findall(text[:_LOOKED_AT])
    return sorted(set(names) - {"root"})


def built_by(name: str, role: str, clues: Clues) -> str:
    if role == "call" and "shell.nix" in (name, clues.classic_file):
        return "nix-shell"
    return "nix-build" if role == "package" or (role == "call" and clues.classic_file) else ""


def not_set(supplies: list[str], text: str) -> list[str]:
    return [name for name in supplies if not _SUPPLY_SIGNS[name].search(text[:_LOOKED_AT])]


def own_switches(text: str) -> list[str]:
    """The options that the module declares, and without which it defines nothing."""
    conditions = " ".join(_CONDITION.findall(_code(text))) if "options" in text else ""
    tested, data = set(re2.findall(r"[\w-]+", conditions)), text[:_LOOKED_AT].encode()
    found = [
        ".".join(each.path[1:])
        for each in (bindings(data) if tested else ())
        if each.path[0] == "options" and each.path[-1] in tested and "type" not in each.path
        if _SWITCH.match(data[each.equals : each.equals + 300].decode(errors="replace"))
    ]
    return found[:20]


def arguments(text: str) -> list[str]:
    return list(re2.findall(r"[{,]\s*([\w'-]+)", _header(_code(text)))[:50])


def _code(text: str) -> str:
    """With an underscore for each string, and without comments."""
    start = text[:_LOOKED_AT].removeprefix("\ufeff")
    return str(_INERT.sub(lambda found: " " if found[0][0] in "#/" else "_", start))


def _header(code: str) -> str:
    end = _HEADER_END.search(code) if _HEADER.match(code) else None
    return code[: end.start()] if end else ""


def _is_module(code: str) -> bool:
    return any(sign.search(code) for sign in (*_SIGNS.values(), _ANY_MODULE, _OWN_HOME))
