import os
import tempfile
from pathlib import Path

import pytest

from genie_agent.daemon import folders


def awkward(top):
    """Deeper than a path can name, with closed folders, an odd name and a link that leads out."""
    (top / "tree/closed/inner").mkdir(parents=True)
    (top / "kept").mkdir()
    (top / "kept/file").touch()
    (top / "tree/out").symlink_to(top / "kept")
    (top / "tree/closed/inner" / os.fsdecode(b"\xff\n")).touch(0)
    for closed in ("closed/inner", "closed"):
        (top / "tree" / closed).chmod(0)
    os.chdir(top / "tree")
    for _ in range(2500):
        os.mkdir("a")
        os.chdir("a")
    os.chdir("/")
    return top / "tree"


def walks(top):
    found = [path for path, _ in folders.walk(awkward(top))]
    assert f"{top}/tree/closed/inner/\udcff\n" in found
    assert f"{top}/tree{'/a' * 1100}" in found
    assert f"{top}/tree/out/file" not in found


def removes(top):
    folders.remove(awkward(top))
    folders.remove(top / "tree")
    assert [path.name for path in top.rglob("*")] == ["kept", "file"]


@pytest.mark.parametrize("check", [walks, removes])
def test_neither_depth_nor_permissions_are_in_the_way(check):
    """In a child that is not uid 0, for which permissions would mean nothing."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            os.setuid(os.geteuid() or 65534)
            check(top := Path(tempfile.mkdtemp()))
            folders.remove(top)
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
