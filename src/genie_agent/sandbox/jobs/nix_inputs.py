"""nix_inputs.py TASK: runs Nix for the input cache, and leaves what is worth keeping in `out`."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from typing import Any


def fetch(task: dict[str, Any]) -> int:
    """Runs the commands, then keeps each new source, and what Nix noted about the fetch."""
    store, out = Path(task["store"], "nix/store"), Path(task["out"])
    for command in task["commands"]:
        output = None if command is task["commands"][-1] else subprocess.DEVNULL
        if status := subprocess.call(command, stdout=output):
            return status
    for source in store.glob("*-source"):
        if source.name not in task["known"] and not source.is_symlink():
            if source.is_dir():
                shutil.copytree(source, out / source.name, symlinks=True)
            else:
                shutil.copy(source, out)
    for folder, _, _ in os.walk(out):
        os.chmod(folder, 0o700)  # Or the cache could not remove it again.
    for notes in Path.home().glob(".cache/nix/fetcher-cache-*.sqlite"):
        _merge(notes, out / notes.name)
    return 0


def register(task: dict[str, Any]) -> int:
    """Makes the two databases that tell a fresh Nix that it has these sources already."""
    lines = "".join(f"{path}\n{digest}\n{size}\n\n0\n" for path, digest, size in task["sources"])
    program = str(Path(task["nix"]).with_name("nix-store"))
    if status := subprocess.run([program, "--load-db"], input=lines.encode()).returncode:
        return status
    for name in ("db.sqlite", "schema"):
        shutil.copy(Path(task["store"], "nix/var/nix/db", name), task["out"])
    for folder in task["notes"]:
        for notes in Path(folder).iterdir():
            _merge(notes, Path(task["out"], notes.name))
    return 0


def _merge(source: Path, target: Path) -> None:
    own = Path(shutil.copy(source, Path.home() / "merging.sqlite"))
    with contextlib.suppress(FileNotFoundError):
        shutil.copy(f"{source}-wal", f"{own}-wal")
    with contextlib.closing(sqlite3.connect(target, isolation_level=None)) as db:
        db.execute("ATTACH ? AS other", [str(own)])
        tables = db.execute("SELECT name, sql FROM other.sqlite_master WHERE type = 'table'")
        for name, definition in tables.fetchall():
            db.execute(definition.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1))
            db.execute(f'INSERT OR IGNORE INTO main."{name}" SELECT * FROM other."{name}"')


if __name__ == "__main__":
    task = json.loads(Path(sys.argv[1]).read_text())
    sys.exit({"fetch": fetch, "register": register}[task["do"]](task))
