"""Packs local code as Nix would see it: a flake in a git checkout has only the tracked files."""

import base64
import contextlib
import glob
import os
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from subprocess import PIPE
from typing import Any

from genie_agent.cli.errors import UsageError
from genie_agent.core import binaries
from genie_agent.core.documents import is_document

_UNTRACKED_SENT = 1000
_STATUS = "status --porcelain=v2 --branch --no-renames"
# Without a flake, people keep these in a folder for each host.
_OF_A_HOST = ("configuration.nix", "darwin-configuration.nix", "home.nix")
_KEPT_IN = ("*/", "*/*/", ".nixpkgs/", ".config/*/", "*/.config/*/")


class _TooLarge(UsageError):
    pass


class _Limits:
    """Root enforces them. Here they only spare reading a huge folder, so a small one skips the
    100 ms that loading the configuration takes."""

    def __init__(self, config_file: str | None) -> None:
        self._config_file = config_file

    def check(self, top: Path, files: int, size: int) -> None:
        if (files > 5000 or size > 4 * 1024 * 1024) and (excess := self._excess(files, size)):
            raise _TooLarge(f"{top} {excess}.")

    @cached_property
    def _excess(self) -> Callable[[int, int], str | None]:
        from genie_agent.config.load import load

        return load(self._config_file).limits.worktree_excess


def pack_flake(
    reference: str, config_file: str | None, as_if_tracked: Iterable[str] = ()
) -> dict[str, Any]:
    """The `flake` of a request, from REF#ATTR. REF may also be a Nix file, or a folder of them."""
    location, _, attribute = reference.partition("#")
    # As in Nix, `path:` means every file, whether or not git tracks it.
    whole = location.startswith("path:")
    location = location.removeprefix("path:").removeprefix("git+file://")
    named = Path(os.path.realpath(os.path.expanduser(location or ".")))
    if not whole and ":" in location.partition("/")[0] and not os.path.exists(named):
        return {"source": location, "attribute": attribute}
    named = named.parent if named.name == "flake.nix" else named
    if not (os.path.isdir(named) or (named.suffix == ".nix" and os.path.isfile(named))):
        raise UsageError(
            f"{location} is not a folder or a Nix file. Give PATH#ATTR or github:OWNER/REPO#ATTR."
        )
    folder, limits = named if named.is_dir() else named.parent, _Limits(config_file)
    try:
        above = () if whole else (folder, *folder.parents)
        checkout = next((each for each in above if os.path.exists(each / ".git")), None)
        if not (named / "flake.nix").exists():
            source = _without_flake(named, folder, checkout, limits)
        elif checkout:
            source = _flake_in(checkout, folder, limits, as_if_tracked)
        else:
            source = {"files": _files(folder, _walk(folder), limits)}
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}.") from None
    return {"source": source | {"name": folder.name or "flake"}, "attribute": attribute}


def top_of(reference: str, source: dict[str, Any]) -> Path:
    """The folder from which the paths in a packed `source` count."""
    location = reference.partition("#")[0].removeprefix("path:").removeprefix("git+file://")
    named = Path(os.path.realpath(os.path.expanduser(location or ".")))
    folder = named if named.is_dir() else named.parent
    return [folder, *folder.parents][len(Path(source.get("subfolder", "")).parts)]


def pack_folder(folder: Path, config_file: str | None) -> list[dict[str, str]]:
    return _files(folder, _walk(folder), _Limits(config_file))


def pack_documents(location: str, config_file: str | None) -> dict[str, Any] | str:
    """A folder's Markdown files, tracked or not. A repository's address stays as it is."""
    folder = Path(os.path.realpath(os.path.expanduser(location)))
    if not os.path.isdir(folder):
        if ":" in location.partition("/")[0]:
            return location
        raise UsageError(f"{location} is not a folder. Give one, or github:OWNER/REPO.")
    try:
        files = _files(folder, filter(is_document, _walk(folder)), _Limits(config_file))
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}.") from None
    return {"name": folder.name or "project", "files": files}


def _flake_in(top: Path, folder: Path, limits: _Limits, added: Iterable[str]) -> dict[str, Any]:
    tracked, status = _git(top, "ls-files", f"{_STATUS} -unormal --ignored=matching")
    if added := [f"{name}/" for name in added]:
        (unknown,) = _git(top, "ls-files --others")
        tracked += (name for name in unknown if f"{name}/".startswith(tuple(added)))
        status = [line for line in status if f"{line[2:].removesuffix('/')}/" not in added]
    ignored = {line[2:] for line in status if line.startswith("! ")}
    others = (line[2:] for line in status if line.startswith(("? ", "! ")))
    hidden = [name for name in others if name.isprintable() and len(name) <= 512]
    hidden.sort(key=lambda name: (not name.endswith((".nix", "/")), name))
    del hidden[_UNTRACKED_SENT:]
    return _state(status) | {
        "files": _files(top, tracked, limits),
        "subfolder": _under(top, folder),
        "untracked": hidden,
        "ignored": [name for name in hidden if name in ignored],
    }


def _without_flake(
    named: Path, folder: Path, checkout: Path | None, limits: _Limits
) -> dict[str, Any]:
    """Nix then sees any file that the code refers to, whether or not git tracks it."""
    from genie_agent.cli.references import referred_to

    tracked, status = _git(checkout, "ls-files", f"{_STATUS} -uno") if checkout else ([], [])
    roots = _nix_files(folder) if named == folder else [named]

    def files_in(inner: Path) -> Iterable[Path]:
        if checkout and inner.is_relative_to(checkout):
            # Build products are left out, unless the whole folder is ignored or a submodule.
            (names,) = _git(inner, "ls-files --cached --others --exclude-standard")
            if names := [name for name in names if not os.path.isdir(inner / name)]:
                return (inner / name for name in names)
        return (inner / name for name in _walk(inner))

    needed = []
    for path in referred_to(roots, files_in):
        needed.append(path)
        limits.check(named, len(needed), 0)
    top = Path(os.path.commonpath([folder, *needed]))
    files, state = [], {}
    is_tracked = checkout and not {_under(checkout, root) for root in roots}.isdisjoint(tracked)
    if checkout and is_tracked and top.is_relative_to(checkout):
        with contextlib.suppress(_TooLarge):  # One file of nixpkgs does not need all the others.
            both = [*tracked, *(_under(checkout, path) for path in needed)]
            files, state, top = _files(checkout, both, limits), _state(status), checkout
    files = files or _files(top, (_under(top, path) for path in needed), limits)
    return state | {
        "files": [_with_relative_link(top, file) for file in files],
        "subfolder": _under(top, folder),
        "entry": "" if named == folder else _under(top, named),
    }


def _nix_files(folder: Path) -> list[Path]:
    def visible(pattern: str) -> list[Path]:
        return [folder / name for name in glob.glob(pattern, root_dir=folder)]

    files = visible("*.nix")
    if not {file.name for file in files} & {*_OF_A_HOST, "shell.nix", "default.nix"}:
        files += (file for name in _OF_A_HOST for at in _KEPT_IN for file in visible(at + name))
    if not files:
        raise UsageError(f"{folder} has no flake.nix, and no other Nix file.")
    return files


def _under(top: Path, path: Path) -> str:
    return str(path).removeprefix(str(top)).removeprefix("/")


def _state(status: list[str]) -> dict[str, Any]:
    revision = status[0].removeprefix("# branch.oid ")
    return {
        "revision": None if revision == "(initial)" else revision,
        "dirty": any(not line.startswith(("# ", "? ", "! ")) for line in status),
    }


def _git(top: Path, *commands: str) -> list[list[str]]:
    """Runs them all at once."""
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(top)]
    running = [
        subprocess.Popen([*git, *command.split(), "-z"], stdout=PIPE, stderr=PIPE)
        for command in commands
    ]
    said = [process.communicate() for process in running]
    for process, (_, errors) in zip(running, said, strict=True):
        if process.returncode:
            raise UsageError(f"git cannot read {top}: {os.fsdecode(errors).strip()}")
    return [os.fsdecode(output).split("\0")[:-1] for output, _ in said]


def _walk(top: Path) -> Iterator[str]:
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        for entry in os.scandir(top / prefix):
            if entry.name == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _files(top: Path, names: Iterable[str], limits: _Limits) -> list[dict[str, str]]:
    def start_of(name: str) -> bytes:
        with open(f"{top}/{name}", "rb", buffering=0) as file:
            return file.read(binaries.START)

    modes: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for name in names:
        try:
            found = os.lstat(f"{top}/{name}")
        except (FileNotFoundError, NotADirectoryError):  # Tracked, but deleted.
            continue
        if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            modes[name], sizes[name] = found.st_mode, found.st_size
        limits.check(top, len(modes), 0)
    stand_ins = dict(binaries.stand_ins(sizes, start_of))
    limits.check(top, len(modes), sum(size for name, size in sizes.items() if not stand_ins[name]))
    return [_file(top, name, mode, stand_ins[name]) for name, mode in modes.items()]


def _file(top: Path, name: str, mode: int, stand_in: bytes | None) -> dict[str, str]:
    if name.encode(errors="replace").decode() != name:
        raise UsageError(f"the file name {name!r} is not UTF-8. Rename it.")
    if stat.S_ISLNK(mode):
        type, data = "symlink", os.readlink(bytes(top / name))
    elif stand_in:
        type, data = "regular", stand_in
    else:
        with open(f"{top}/{name}", "rb", buffering=0) as file:
            type, data = "executable" if mode & stat.S_IXUSR else "regular", file.read()
    return {"path": name, "type": type, "base64": base64.b64encode(data).decode()}


def _with_relative_link(top: Path, file: dict[str, str]) -> dict[str, str]:
    """The copy lies elsewhere, where an absolute link within it would lead nowhere."""
    link = top / file["path"]
    if file["type"] != "symlink" or not link.readlink().is_relative_to(top):
        return file
    target = os.fsencode(os.path.relpath(link.readlink(), link.parent))
    return file | {"base64": base64.b64encode(target).decode()}
