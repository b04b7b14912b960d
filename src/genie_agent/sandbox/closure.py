"""What a program needs of the host in order to run. A jail shows that, and nothing else."""

import functools
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from genie_agent.sandbox import elf, store
from genie_agent.sandbox.system import PYTHON

Closure = frozenset[Path]

_STANDARD_LIBRARY = Path(os.__file__).resolve().parent
_GIT_HELPERS = ("git", "git-remote-http", "git-remote-https")
# glibc loads this by name when a thread exits.
_UNWINDER = "libgcc_s.so.1"
# Nix loads this by name, and warns if it cannot.
RESOLVER = "libnss_dns.so.2"
_ABSOLUTE_PATH = re.compile(r"(?<![\w/$}.])/[\w./+@-]+")
_LINKER_CACHE = "/etc/ld.so.cache"


def of_program(program: Path) -> Closure:
    return _of_program(program, _last_upgrade(program))


def of_packages(folder: Path) -> Closure:
    """A folder of Python packages, and what their compiled modules need."""
    return _of_packages(folder, _last_upgrade(folder))


@functools.lru_cache(maxsize=64)
def mounts(paths: Closure) -> tuple[str, ...]:
    """Bubblewrap's arguments."""
    arguments: list[str] = []
    for path in sorted(paths):
        if paths.isdisjoint(path.parents):
            arguments += ["--ro-bind", str(path), str(path)]
    installed = _STANDARD_LIBRARY / "site-packages"
    if _STANDARD_LIBRARY in paths and installed not in paths and installed.is_dir():
        arguments += ["--size", "4096", "--tmpfs", str(installed)]
    for link, library in _links_beside_libc(paths).items():
        arguments += ["--symlink", str(library), str(link)]
    return tuple(arguments)


def _last_upgrade(path: Path) -> tuple[int, ...]:
    """Changes when packages are upgraded under a running daemon."""
    return tuple(
        os.stat(each).st_ctime_ns for each in (path, _LINKER_CACHE) if os.path.exists(each)
    )


@functools.cache
def _of_program(program: Path, _upgrade: object) -> Closure:
    if program.is_relative_to(store.STORE):
        return frozenset(store.closure(program))
    if program == PYTHON:
        compiled = Path(sysconfig.get_config_var("DESTSHARED"))
        compiled = compiled if compiled.is_dir() else _STANDARD_LIBRARY / "lib-dynload"
        return frozenset({PYTHON, _STANDARD_LIBRARY, *_needed_by_modules(compiled)})
    plugins = [RESOLVER] if program.name == "nix" else []
    paths = {program, *_whole_folders(elf.libraries_of(program, plugins))}
    for companion in [*_run_by_script(program), *_helpers(program)]:
        if (real := companion.resolve()) != program:
            paths |= {companion, *of_program(real)}
    if program.name == "nix" and (alias := program.with_name("nix-store")).exists():
        paths.add(alias)
    return frozenset(paths)


@functools.cache
def _of_packages(folder: Path, _upgrade: object) -> Closure:
    if folder.is_relative_to(store.STORE):
        return frozenset(store.closure(folder))
    return frozenset({folder, *_needed_by_modules(folder)})


def _needed_by_modules(folder: Path) -> set[Path]:
    patterns = ("*.so", "*/*.so", "*/*/*.so")
    found = (file for pattern in patterns for file in folder.glob(pattern))
    modules = [f"./{file.relative_to(folder)}" for file in found]
    return elf.libraries_of(PYTHON, [_UNWINDER, *modules], folder if modules else Path("/"))


def _run_by_script(program: Path) -> list[Path]:
    """Its interpreter, and for a wrapper the programs that it names by their full paths."""
    with program.open("rb") as file:
        start = os.fsdecode(file.read(4096))
    if not start.startswith("#!"):
        return []
    through_env = re.findall(r"\A#!\s*\S*/env +(?:-\S+ +)*(\S+)", start)
    named = map(shutil.which, [*_ABSOLUTE_PATH.findall(start), *through_env])
    return [Path(found) for found in named if found]


def _helpers(program: Path) -> list[Path]:
    if program.name != "git":
        return []
    asked = subprocess.run([program, "--exec-path"], env={}, capture_output=True, check=False)
    folder = Path(os.fsdecode(asked.stdout.rstrip(b"\n")))
    helpers = [folder / name for name in _GIT_HELPERS if (folder / name).exists()]
    return [] if program.parent == folder else helpers


def _whole_folders(files: set[Path]) -> Iterable[Path]:
    """Each mount takes time, so a folder stands for its files where it holds no others."""
    for folder in {file.parent for file in files}:
        wanted = {file for file in files if file.parent == folder}
        is_whole = all(path in wanted and not path.is_symlink() for path in folder.iterdir())
        yield from [folder] if is_whole else wanted


def _links_beside_libc(paths: Closure) -> dict[Path, Path]:
    """The linker's cache lists all that is installed, so a jail has none to find libraries by."""
    libraries = sorted(path for path in paths if ".so" in path.name and path.name[:3] == "lib")
    searched = [path.parent for path in libraries if path.name == "libc.so.6"]
    links = {folder / path.name: path for folder in searched[:1] for path in libraries}
    return {
        link: library
        for link, library in links.items()
        if link not in paths and paths.isdisjoint(library.parents)
    }
