"""The broken flakes. The model gets a task's question, attribute and files, and nothing else."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from pydantic import Field, JsonValue

from genie_agent.score import large
from genie_agent.wire.envelope import Shape

_KINDS = ("names", "types", "syntax", "modules", "overlays", "functions", "files", "derivations")
_FOLDER = files("genie_agent.score") / "flakes"


class Edit(Shape):
    path: str
    old: str
    new: str


class Task(Shape):
    name: str
    kind: str
    question: str
    attribute: str
    files: dict[str, str]
    error: str = Field(description="A part of what Nix says")
    fix: list[Edit] = Field(description="One right fix, of perhaps many")
    checked: str = Field(default="", description="The attribute that has `value`, if another")
    value: JsonValue

    @property
    def mended(self) -> dict[str, str]:
        texts = dict(self.files)
        for edit in self.fix:
            texts[edit.path] = texts.get(edit.path, "").replace(edit.old, edit.new, 1)
        return texts


def load_tasks() -> list[Task]:
    bundled = [task for kind in _KINDS for task in _read(kind)]
    return [Task.model_validate(task) for task in (*bundled, *large.generate())]


def _read(kind: str) -> Iterator[dict[str, Any]]:
    for name, task in tomllib.loads((_FOLDER / f"{kind}.toml").read_text("utf-8")).items():
        for file in task.pop("shared", []):
            task["files"][f"lib/{file}"] = (_FOLDER / "shared" / file).read_text("utf-8")
        yield task | {"name": name, "kind": kind}
