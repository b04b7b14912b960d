"""Walks and removes folders of any depth and with any permissions, following no link."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and all under it, each folder before its contents, and made readable if it is ours.

    Leaves out what vanishes meanwhile, and what lies too deep for any path to name it.
    """
    waiting = [str(top)]
    while waiting:
        path = waiting.pop()
        try:
            found = os.lstat(path)
            is_folder = stat.S_ISDIR(found.st_mode)
            needed = stat.S_IRUSR | (stat.S_IXUSR if is_folder else 0)
            if found.st_mode & needed != needed and found.st_uid == os.geteuid():
                os.chmod(path, stat.S_IMODE(found.st_mode) | needed)
            if is_folder:
                waiting += (f"{path}/{name}" for name in sorted(os.listdir(path), reverse=True))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                raise
        else:
            yield path, found


def remove(top: Path) -> None:
    """Removes a folder, file or link, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISDIR(top.lstat().st_mode):
            top.unlink()
            return
        top.chmod(0o700)
        with _opened(top) as at:
            # Inner folders move up to the top, so depth costs no stack, descriptors or path.
            while names := os.listdir(at):
                for name in names:
                    with contextlib.suppress(FileNotFoundError):
                        _take_apart(name, at)
        top.rmdir()


def _take_apart(name: str, top: int) -> None:
    if not _is_left_as_folder(name, top):
        return
    with _opened(name, top) as at:
        for inner in os.listdir(at):
            if _is_left_as_folder(inner, at):
                os.rename(inner, secrets.token_hex(8), src_dir_fd=at, dst_dir_fd=top)
    os.rmdir(name, dir_fd=top)


def _is_left_as_folder(name: str, at: int) -> bool:
    """Anything else is unlinked. A folder is made ours to enter and to move."""
    try:
        os.unlink(name, dir_fd=at)
    except IsADirectoryError:
        os.chmod(name, 0o700, dir_fd=at)
        return True
    return False


@contextlib.contextmanager
def _opened(folder: Path | str, at: int | None = None) -> Iterator[int]:
    descriptor = os.open(folder, _FOLDER, dir_fd=at)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
