"""A configuration that has the operator's models and limits, and none of their state or reach."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from genie_agent.config.schema import Config

_KEPT = {"isolation", "model", "guard", "eval", "limits", "budget", "skills", "redactor"}


@contextlib.contextmanager
def throwaway(config: Config, run: str, **changes: Any) -> Iterator[str]:
    """Gives its file. A table in `changes` is laid over the operator's."""
    settings = config.model_dump(mode="json", include=_KEPT, exclude_unset=True, exclude_none=True)
    if config.tape:  # Two strategies may make the same request, and get different replies.
        settings["tape"] = {"mode": config.tape.mode, "folder": str(config.tape.folder / run)}
    for name, table in changes.items():
        settings[name] = settings.get(name, {}) | table
    settings |= {"state_dir": "state", "runtime_dir": "run"}
    with tempfile.TemporaryDirectory(prefix="genie-score-") as folder:
        file = Path(folder, "config.toml")
        file.write_text("\n".join(_pairs(settings)), encoding="utf-8")
        yield str(file)


def _pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
