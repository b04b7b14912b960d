"""Worktrees on disk: each thread's own copies of the files that it is about."""

import base64
import binascii
import contextlib
import os
import secrets
import shutil
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from weakref import WeakValueDictionary

from genie_agent.config.limits import Limits
from genie_agent.core.redactor import Redactor
from genie_agent.daemon.folders import remove
from genie_agent.root.browse import BadPath, Browser, confine
from genie_agent.wire.envelope import Refused
from genie_agent.wire.files import File, Snapshot
from genie_agent.wire.unpack import check_paths, check_size, write_file


@dataclass(frozen=True)
class Tree:
    name: str
    # Its folder's name, which is random so that a new copy never overwrites one in use.
    folder: str
    subfolder: str = ""
    # The file that the asker named, if any, from the top.
    entry: str = ""
    revision: str | None = None
    dirty: bool = False
    untracked: list[str] = field(default_factory=list)
    # Those of the untracked that git ignores, which take `git add -f`. A folder ends in a slash.
    ignored: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    # Large binary files, which a few bytes stand in for.
    stood_in: list[str] = field(default_factory=list)
    # Files that are git-crypt's ciphertext.
    encrypted: list[str] = field(default_factory=list)
    pasted: bool = False
    # The texts of files that evaluation lays over a pasted tree. They are not on disk.
    stand_ins: dict[str, str] = field(default_factory=dict)
    # Where a clone came from, and the branch if it was one.
    url: str | None = None
    branch: str | None = None
    # A folder never changes. An edit makes a new one, which remembers the unedited one.
    base: str | None = None
    changed: list[str] = field(default_factory=list)

    @property
    def unedited(self) -> "Tree":
        return replace(self, folder=self.base or self.folder, base=None, changed=[])

    @property
    def described_revision(self) -> str:
        described = f"at {self.revision[:12]}" if self.revision else "as sent"
        described += " with uncommitted changes" if self.dirty else ""
        return described + (", patched" if self.changed else "")


def new_folder_name() -> str:
    return secrets.token_hex(8)


def linked_copy(source: Path, copy: Path, files: Mapping[str, bytes]) -> None:
    """Copies a tree by hard links, then writes `files`, never through a link of either kind."""
    shutil.copytree(source, copy, symlinks=True, copy_function=os.link)
    for name, data in files.items():
        file = confine(copy, name)
        plain = file == copy.resolve() / name and ".git" not in PurePosixPath(name).parts
        try:
            if not plain or name.startswith("/") or file.is_dir():
                raise BadPath(f"{name} is not the plain path of a file.")
            file.parent.mkdir(parents=True, exist_ok=True)
            mode = file.stat().st_mode if file.exists() else 0o600
            file.unlink(missing_ok=True)
            file.write_bytes(data)
            file.chmod(mode)
        except OSError as error:
            raise BadPath(f"{name} cannot be written: {error.strerror}.") from None


class TreeStore:
    """The methods that touch many files block, so root calls them in a thread."""

    def __init__(self, folder: Path, limits: Limits, redactor: Redactor) -> None:
        self._folder = folder
        self._limits = limits
        self._redactor = redactor
        self._arriving: list[str] = []
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._locks_lock = threading.Lock()

    @contextlib.contextmanager
    def arriving(self, thread: str) -> Iterator[None]:
        """Marks that a folder is being filled for a message which is not recorded yet."""
        self._arriving.append(thread)
        try:
            yield
        finally:
            self._arriving.remove(thread)

    def path(self, thread: str, tree: Tree) -> Path:
        return self._folder / thread / tree.folder

    def unpack(self, thread: str, snapshot: Snapshot) -> Tree:
        with self._writing(thread):
            return self._unpack(thread, snapshot)

    def _unpack(self, thread: str, snapshot: Snapshot) -> Tree:
        check_size(snapshot.files, self._limits)
        flake = PurePosixPath(snapshot.subfolder, "flake.nix")
        check_paths([file.path for file in snapshot.files], also=[flake])
        tree = Tree(folder=new_folder_name(), **snapshot.model_dump(exclude={"files"}))
        top = self.path(thread, tree)
        top.mkdir(parents=True)
        try:
            tree.redacted.extend(file.path for file in snapshot.files if self._write(top, file))
        except (OSError, ValueError, binascii.Error) as error:
            shutil.rmtree(top)
            cause = getattr(error, "strerror", None) or "a file is malformed"
            raise Refused("invalid", f"cannot store the files: {cause}") from None
        return tree

    def edited(self, thread: str, tree: Tree, files: Mapping[str, str]) -> Tree:
        """A copy with those files written. Every other file is a link to the one that it copies."""
        changed = list(dict.fromkeys([*tree.changed, *files]))
        copy = replace(
            tree, folder=new_folder_name(), base=tree.base or tree.folder, changed=changed
        )
        contents = {name: self._redactor.redact_file(text.encode()) for name, text in files.items()}
        with self._writing(thread):
            linked_copy(self.path(thread, tree), self.path(thread, copy), contents)
        return copy

    def changes(self, thread: str, tree: Tree) -> dict[str, tuple[str | None, str]]:
        """Each file that differs from the unedited tree: its text there, if any, and here."""

        def text(version: Tree, name: str) -> str | None:
            file = self.path(thread, version) / name
            return file.read_bytes().decode(errors="replace") if file.is_file() else None

        both = {name: (text(tree.unedited, name), text(tree, name) or "") for name in tree.changed}
        return {name: texts for name, texts in both.items() if texts[0] != texts[1]}

    def redact_in_place(self, top: Path) -> list[str]:
        """For files that a jail has just written. Returns those that held a secret."""
        found = []
        for name in Browser(top, self._redactor).files():
            # A Path for each file would take as long as the redactor.
            if not os.path.islink(path := f"{top}/{name}"):
                with open(path, "rb", buffering=0) as file:
                    data = file.read()
                if (clean := self._redactor.redact_file(data)) != data:
                    Path(path).write_bytes(clean)
                    found.append(name)
        return found

    def settled_folders(self, thread: str) -> set[str]:
        try:
            return set() if thread in self._arriving else set(os.listdir(self._folder / thread))
        except FileNotFoundError:
            return set()

    def remove(self, thread: str, folders: Collection[str]) -> None:
        with self._writing(thread):
            for folder in folders:
                remove(self._folder / thread / folder)

    def _writing(self, thread: str) -> "threading.Lock":
        """Cancelling a turn does not stop its file work, so removal must wait for that to end."""
        with self._locks_lock:
            return self._locks.setdefault(thread, threading.Lock())

    def _write(self, top: Path, file: File) -> bool:
        """Returns whether the redactor changed it."""
        sent = base64.b64decode(file.base64, validate=True)
        data = self._redactor.redact_file(sent)
        write_file(f"{top}/{file.path}", file.type, data)
        return data != sent
