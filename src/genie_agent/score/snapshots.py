"""Changes the files in the `flake` of a request."""

import base64
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from genie_agent.cli.snapshot import pack_folder
from genie_agent.sandbox.system import require_program
from genie_agent.wire.unpack import write_file

Flake = dict[str, Any]


def flake_of(texts: Mapping[str, str], attribute: str) -> Flake:
    # The model sees this name, so it must not be a task's, which gives the cause away.
    return with_texts({"source": {"name": "project", "files": []}, "attribute": attribute}, texts)


def nix_texts(flake: Flake) -> dict[str, str]:
    return {
        file["path"]: base64.b64decode(file["base64"]).decode(errors="replace")
        for file in flake["source"]["files"]
        if file["path"].endswith(".nix") and file["type"] != "symlink"
    }


def with_texts(flake: Flake, texts: Mapping[str, str]) -> Flake:
    files = {file["path"]: file for file in flake["source"]["files"]}
    for path, text in texts.items():
        file = files.get(path, {"path": path, "type": "regular"})
        files[path] = file | {"base64": base64.b64encode(text.encode()).decode()}
    return flake | {"source": flake["source"] | {"files": list(files.values())}}


def with_diff(flake: Flake, diff: str) -> Flake | None:
    """None if it does not apply. Root wrote it, and git refuses one that leaves the folder."""
    with tempfile.TemporaryDirectory(prefix="genie-score-") as folder:
        for file in flake["source"]["files"]:
            write_file(Path(folder, file["path"]), file["type"], base64.b64decode(file["base64"]))
        alone = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        command = [str(require_program("git")), "apply"]
        applied = subprocess.run(
            command, input=diff.encode(), cwd=folder, env=alone, capture_output=True
        )
        if applied.returncode:
            return None
        return flake | {"source": flake["source"] | {"files": pack_folder(Path(folder), None)}}
