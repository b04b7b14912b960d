"""Rewrites the reference in docs/configuration.md from the models in genie_agent.config.

Run it with the project's Python: .venv/bin/python scripts/settings_page.py
"""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from genie_agent.config import values
from genie_agent.config.load import sections_in
from genie_agent.config.schema import Config
from genie_agent.config.values import GIB, KIB, MIB, Section

PAGE = Path(__file__).parents[1] / "docs/configuration.md"
MARK = "<!-- scripts/settings_page.py writes all below this line, from src/genie_agent/config/. -->"
LIMIT = "Bounds "

_DAY_S = 24 * 3600
_PLAIN = {bool: "boolean", int: "integer", float: "number", str: "text", Path: "path"}
_KINDS = [
    (values.Size, "size"),
    (values.Seconds, "seconds"),
    (values.Url, "URL"),
    (values.Mxid, "Matrix id"),
    (values.MxidOrGlob, "Matrix id"),
    (values.HostAndPort, "host:port"),
]
_BOUNDS = {"ge": "at least {}", "le": "at most {}", "max_length": "at most {} characters"}


class Row(NamedTuple):
    key: str
    type: str
    default: str
    meaning: str


def page() -> str:
    everything = list(_rows(Config))
    limits = [_as_limit(row) for row in everything if row.meaning.startswith(LIMIT)]
    others = [row for row in everything if not row.meaning.startswith(LIMIT)]
    top = sorted((row for row in others if "." not in row.key), key=lambda row: row.key)
    general = [row for row in others if "." not in row.key and "table" not in row.type]
    parts = [PAGE.read_text().partition(MARK)[0] + MARK, "## General", _table(general)]
    for table in top:
        own = [row for row in others if row.key.startswith(f"{table.key}.")]
        if own:
            name = f"{table.key}.NAME" if table.type == "tables by name" else table.key
            bounded = any(row.key.startswith(f"{table.key}.") for row in limits)
            pointer = " More keys are under [Limits](#limits)." if bounded else ""
            parts += [f"## `[{name}]`", f"{table.meaning}.{pointer}", _table(own)]
    parts += ["## Limits", _docstrings(Config)["limits"], _table(limits, "Bounds")]
    return "\n\n".join(parts) + "\n"


def _rows(section: type[Section], prefix: str = "", filled: Any = None) -> Iterator[Row]:
    """`filled` is what the table holds when the file leaves it out."""
    for name, field in section.model_fields.items():
        meaning, _, told = _docstrings(section)[name].removesuffix(".").partition(" Default: ")
        value = getattr(filled, name) if filled else field.get_default(call_default_factory=True)
        kind = _type(field.rebuild_annotation())
        default = "required" if field.is_required() and not filled else _value(value, kind)
        yield Row(prefix + name, kind, told or default, meaning.removesuffix("."))
        # A table whose default is another table has that one's keys.
        for table in () if told else sections_in(field.annotation):
            named = "NAME." if kind == "tables by name" else ""
            yield from _rows(table, f"{prefix}{name}.{named}", isinstance(value, table) and value)


@cache
def _docstrings(section: type[Section]) -> dict[str, str]:
    body = ast.parse(inspect.getsource(section)).body[0].body
    inherited = {} if section.__base__ is Section else _docstrings(section.__base__)
    found = inherited | {
        key.target.id: " ".join(below.value.value.split())
        for key, below in pairwise(body)
        if isinstance(key, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    if missing := section.model_fields.keys() - found.keys():
        raise SystemExit(f"{section.__name__}.{min(missing)} needs a docstring under it.")
    return found


def _type(annotation: Any, marks: tuple[Any, ...] = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0], (*marks, *_marks(annotation)))
    if origin in (Union, UnionType):
        return _type(next(each for each in arguments if each is not NoneType), marks)
    if origin is Literal:
        *others, last = (f'`"{each}"`' for each in arguments)
        return f"{', '.join(others)} or {last}"
    if origin is list:
        return f"list: {_type(arguments[0])}"
    if origin is dict:
        return "tables by name" if any(sections_in(annotation)) else "free-form table"
    if issubclass(annotation, Section):
        return "table"
    kinds = (name for each, name in _KINDS if all(mark in marks for mark in _marks(each)))
    kind = next(kinds, _PLAIN[annotation])
    bounds = [
        words.format(_size(bound) if kind == "size" else bound)
        for mark in marks
        for name, words in _BOUNDS.items()
        if (bound := getattr(mark, name, None)) is not None
    ]
    return ", ".join([kind, *bounds])


def _marks(annotated: Any) -> list[Any]:
    marks = get_args(annotated)[1:]
    return [x for mark in marks for x in (mark.metadata if isinstance(mark, FieldInfo) else [mark])]


def _value(value: Any, kind: str) -> str:
    if isinstance(value, Section):
        return ""
    if value in (None, "", [], {}):
        return "none"
    if kind.startswith("size"):
        return f'`"{_size(value)}"`'
    if kind == "seconds":
        days = int(value // _DAY_S)
        return f"`{value:.0f}`" + (f" ({days} day{'s' * (days > 1)})" if days else "")
    return f"`{json.dumps(value)}`"


def _size(size: int) -> str:
    units = {"GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1}
    return next(f"{size // unit}{name}" for name, unit in units.items() if size % unit == 0)


def _as_limit(row: Row) -> Row:
    bounded = row.meaning.removeprefix(LIMIT)
    return row._replace(meaning=bounded[0].upper() + bounded[1:])


def _table(rows: list[Row], last_column: str = "Meaning") -> str:
    alike: dict[tuple[str, ...], list[str]] = {}
    for key, *jails in rows:
        alike.setdefault(tuple(jails), []).append(f"`{key}`")
    lines = [f"| {' | '.join([', '.join(keys), *jails])} |" for jails, keys in alike.items()]
    return "\n".join([f"| Key | Type | Default | {last_column} |", "|---|---|---|---|", *lines])


if __name__ == "__main__":
    PAGE.write_text(page())
