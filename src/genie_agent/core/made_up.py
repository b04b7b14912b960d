"""Plausible values for what pasted code takes from elsewhere, going by their names."""

from itertools import islice
from typing import Any

import re2

TEXT = "stand-in"
HOME = "/home/user"

_LOOKED_AT = 64 * 1024
_MOST_USES = 100
_BY_NAME: list[tuple["re2._Regexp", Any]] = [
    (re2.compile(f"(?i){sign}"), value)
    for sign, value in {
        r"stateVersion$|^version$": "25.05",
        r"(?-i:^(?:is|has|use|with)[A-Z])|enable": False,
        r"(?:home|dir|directory|path|root)$": HOME,
        r"extra(?:Config|\w*Config)$|initExtra|^text$|^style$": "",
        r"mail": "user@example.org",
        r"time_?zone": "UTC",
        r"locale": "en_US.UTF-8",
        r"layout|keymap": "us",
        r"(?:packages|modules|overlays|keys|groups|ports|list|plugins|extensions)$": [],
        r"(?:port|size|uid|gid)$": 1000,
        r"(?:user|name|host)$": "user",
    }.items()
]


def value_for(name: str, text: str, system: str) -> Any:
    """With every attribute that the text selects from it. `name` may also be `(import ./a.nix)`."""
    start, written = text[:_LOOKED_AT], re2.escape(name)
    selected = re2.finditer(rf"(?:^|[^\w./-]){written}((?:\.[\w-]+){{1,6}})", start)
    paths = [found[1].split(".")[1:] for found in islice(selected, _MOST_USES)]
    source = written if name.startswith("(") else rf"\(\s*{written}\s*\)"
    for names in re2.findall(rf"inherit\s*{source}([\w\s-]*);", start)[:_MOST_USES]:
        paths += [[each] for each in names.split()[:_MOST_USES]]
    is_text = f"${{{name}}}" in start
    return _nested(paths, system) if paths else _plain(name, system, TEXT if is_text else {})


def _nested(paths: list[list[str]], system: str) -> dict[str, Any]:
    below: dict[str, list[list[str]]] = {}
    for first, *rest in paths:
        below.setdefault(first, []).extend([rest] if rest else [])
    return {
        name: _nested(rest, system) if rest else _plain(name, system, TEXT)
        for name, rest in below.items()
    }


def _plain(name: str, system: str, otherwise: Any) -> Any:
    if name in ("system", "platform"):
        return system
    return next((value for sign, value in _BY_NAME if sign.search(name)), otherwise)
