"""Validates the configuration, and words each mistake as its key and a remedy."""

import difflib
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from genie_agent.config import cleartext, locate
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.config.values import Section


def load(file: str | None, *, elsewhere: bool = False, credentials: str | None = None) -> Config:
    """`elsewhere` asks nothing of this host. Copies in `credentials` stand for their files."""
    return validate(locate.read(file), file, elsewhere=elsewhere, credentials=credentials)


def validate(settings: dict[str, Any], file: str | None, **context: object) -> Config:
    context |= {"file": file, "system": "user" in settings}
    try:
        config = Config.model_validate(settings, context=context)
    except ValidationError as error:
        mistakes = {_key(found["loc"]): _remedy(found) for found in error.errors()}
    else:
        cleartext.refuse_public_addresses(config)
        return config
    # The guard inherits [model], and with it that table's mistakes.
    inherited = {(f"guard.{key}", text) for key, text in mistakes.items()}
    own = dict(mistake for mistake in mistakes.items() if mistake not in inherited)
    lines = "".join(f"\n  {key}{': ' if key else ''}{text}." for key, text in own.items())
    raise ConfigError(f"{file or 'The default configuration'} needs correcting:{lines}")


def known_keys(section: type[Section] = Config, prefix: str = "") -> Iterator[str]:
    """Every dotted key, tables included."""
    for name, field in section.model_fields.items():
        yield prefix + name
        for table in sections_in(field.annotation):
            named = "NAME." if get_origin(field.annotation) is dict else ""
            yield from known_keys(table, f"{prefix}{name}.{named}")


def sections_in(annotation: Any) -> Iterator[type[Section]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from sections_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation


def _key(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]


def _remedy(error: ErrorDetails) -> str:
    # Values are never repeated: a misplaced one may be a credential.
    match error["type"]:
        case "missing":
            return "this key is required; add it"
        case "extra_forbidden":
            return f"unknown key; {_instead_of(error['loc'])}"
        case "model_type":
            return f"write this as a table, under [{_key(error['loc'])}]"
        case "int_type" | "float_type" | "bool_type" if isinstance(error["input"], str):
            wanted = "true or false" if error["type"] == "bool_type" else "a number"
            return f"write {wanted}, without quotes"
        case "value_error":
            return str(error["ctx"]["error"])
        case _:
            return (
                error["msg"].replace("Input should", "it must").replace("String should", "it must")
            )


def _instead_of(location: tuple[int | str, ...]) -> str:
    *tables, name = (part.lower() for part in location if isinstance(part, str))
    known, prefix = list(known_keys()), ""
    for table in tables:
        prefix += f"{table}." if prefix + table in known else "NAME."
    siblings = [key[len(prefix) :] for key in known if key.startswith(prefix)]
    siblings = [key for key in siblings if "." not in key]
    if name in known and name not in siblings:
        return "move it above the first [table]"
    if close := difflib.get_close_matches(name, siblings, n=1):
        return f"rename it to {close[0]}, or remove it"
    return f"remove it, or use one of {', '.join(siblings)}"
