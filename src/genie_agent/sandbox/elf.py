"""Asks a program's own loader which libraries it would load, as `ldd` does."""

import os
import re
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

_INTERPRETER = 3
_LISTED = re.compile(r"^\t(?:.* => )?(/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)


def loader_of(program: Path) -> Path | None:
    """None for what is static, or no 64-bit ELF file."""
    with program.open("rb") as file:
        header = file.read(64)
        if not header.startswith(b"\x7fELF\x02"):
            return None
        table, entry_size, count = struct.unpack_from("=Q14xHH", header, 32)
        for number in range(count):
            entry = os.pread(file.fileno(), entry_size, table + number * entry_size)
            kind, offset, size = struct.unpack_from("=I4xQ16xQ", entry)
            if kind == _INTERPRETER:
                return Path(os.fsdecode(os.pread(file.fileno(), size, offset).rstrip(b"\0")))
    return None


def libraries_of(program: Path, plugins: Sequence[str] = (), folder: Path = Path("/")) -> set[Path]:
    """With the loader, and what the `plugins` need, which are named relative to `folder`."""
    if (loader := loader_of(program)) is None:
        return set()
    # glibc's --list gives up at a missing library, which an unused plugin may well have.
    options = ["--list"] if "musl" in loader.name else []
    env = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": ":".join(plugins)}
    traced = subprocess.run(
        [loader, *options, program], env=env, cwd=folder, capture_output=True, check=False
    )
    return {loader, *listed(os.fsdecode(traced.stdout))}


def listed(trace: str) -> set[Path]:
    return {Path(os.path.normpath(path)) for path in _LISTED.findall(trace)}
