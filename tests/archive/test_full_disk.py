import contextlib
import subprocess

import pytest

from genie_agent.wire.envelope import Refused
from support.daemons import reached, until


@pytest.fixture
def small_disk(site):
    site.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", site.state], check=True)
    yield site.state
    subprocess.run(["umount", "--lazy", site.state], check=True)


@pytest.mark.needs_root
async def test_a_full_disk_acknowledges_nothing_new_and_loses_nothing_old(
    small_disk, genie, model, monkeypatch
):
    monkeypatch.setattr("genie_agent.root.turn.queue._PAUSE_AFTER_FAILURE_S", 0.05)
    held = model.hold("tier1")
    await genie.submit("acknowledged")
    await reached(held)
    with contextlib.suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(8 << 20))
    with pytest.raises(Refused, match="disk may be full"):
        await genie.submit("not acknowledged", thread="other")
    held.release.set()
    await until(lambda: len(genie.parts.workers) and not genie.parts.workers._bound["t"].usable)
    (small_disk / "filler").unlink()
    assert [post.kind for post in await genie.posts()] == ["answer"]
    assert genie.parts.ledger.views.find_thread("other") is None
