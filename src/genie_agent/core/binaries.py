"""Which binary files are too large to carry, and what stands in for them."""

from collections.abc import Callable, Iterator, Mapping

GIT_CRYPT = b"\0GITCRYPT\0"
# A PNG of one grey pixel, so that a program which expects a wallpaper can still read it.
_PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de0000"
    "000c49444154789c636868680000030401814bd3d2100000000049454e44ae426082"
)
STAND_IN = _PIXEL + b"This stands in for a large binary file.\n"
# As git does, a file counts as binary if this much of its start holds a zero byte.
START = 8000

_ALWAYS_KEPT = 16 * 1024
_KEPT_IN_ALL = 2 * 1024 * 1024


def stand_ins(
    sizes: Mapping[str, int], start_of: Callable[[str], bytes]
) -> Iterator[tuple[str, bytes | None]]:
    """Each file with its stand-in, or with None if it is kept. The smallest binaries are."""
    room = _KEPT_IN_ALL
    for name in sorted(sizes, key=sizes.__getitem__):
        start = start_of(name) if sizes[name] > _ALWAYS_KEPT else b""
        if b"\0" in start and (room := room - sizes[name]) < 0:
            yield name, (GIT_CRYPT if start.startswith(GIT_CRYPT) else b"") + STAND_IN
        else:
            yield name, None
