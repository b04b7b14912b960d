import contextlib
import gzip
import json
import threading

import pytest

from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.ledger import events
from genie_agent.wire import matrix
from genie_agent.wire.envelope import Refused
from support.daemons import until
from support.model import replies
from support.room import ROOM
from support.site import FRIEND, STRANGER


def archived_text(archive):
    return b"".join(map(gzip.decompress, archive.objects())).decode()


async def test_a_thread_closes_is_collected_and_comes_back(archive, genie, model, site, after):
    await genie.ask(sender=FRIEND)
    await genie.ask("OLD question", sender=STRANGER, flake=f"{site.flake('a = { }.b;')}#a")
    await after(23)
    assert not genie.thread().closed
    await after(2)
    assert genie.thread().closed
    assert not archive.objects()

    await after(72)
    kinds = {json.loads(line)["event"] for line in archived_text(archive).splitlines()}
    assert {"MessageAdmitted", "PolicyDecided", "StepTaken", "Posted"} <= kinds
    assert "OLD question" in archived_text(archive)
    assert b"OLD question" not in site.stored()
    assert not site.files("flake.nix")
    assert "OLD question" in str(await genie.events("MessageReceived"))

    await genie.ask("NEW question", sender=FRIEND)
    assert "OLD question" in model.seen("tier1")[-1].text
    assert (genie.thread().tier, genie.thread().closed) == ("public", False)
    await after(97)
    assert "OLD question" in archived_text(archive)
    assert "NEW question" in archived_text(archive)


async def test_a_failed_upload_postpones_collection(archive, genie, site, after):
    await genie.ask("OLD question", flake=f"{site.flake('a = 1;')}#a")
    await archive.fail(genie, True)
    await after(97)
    assert b"OLD question" in site.stored()
    assert site.files("flake.nix")
    await archive.fail(genie, False)
    await after(97)
    assert "OLD question" in archived_text(archive)


async def test_a_failing_archive_neither_stops_an_answer_nor_loses_the_past(archive, genie, after):
    await genie.ask("OLD question")
    await after(97)
    await archive.fail(genie, True)
    assert (await genie.ask("NEW question")).kind == "answer"
    await archive.fail(genie, False)
    await after(200)
    assert "OLD question" in archived_text(archive)
    assert "NEW question" in archived_text(archive)


async def test_forget_reaches_the_archive(archive, genie, site, after):
    await genie.ask("PRIVATE")
    await after(97)
    await genie.ask("!forget")
    await until(lambda: not archive.objects())
    await after(97)
    assert "PRIVATE" not in archived_text(archive)
    assert b"PRIVATE" not in site.stored()


async def test_deletions_and_edits_reach_the_archive(archive, room, model, site, after):
    thread = await room.say(STRANGER, "KEPT")
    model.script("tier1", replies("You said DELETED."))
    deleted, edited = (
        await room.say(STRANGER, "DELETED", thread),
        await room.say(STRANGER, "OLD", thread),
    )
    await after(97)
    await room.send(matrix.RoomDeletion(room=ROOM, target=deleted))
    await room.send(matrix.RoomEdit(room=ROOM, sender=STRANGER, target=edited, text="NEW"))
    await after(97)
    found = [word for word in ("KEPT", "DELETED", "OLD", "NEW") if word in archived_text(archive)]
    assert found == ["KEPT", "NEW"]


@pytest.mark.parametrize("fails", [False, True])
async def test_a_control_that_waits_for_the_archive_holds_up_no_other_event(
    room, genie, after, monkeypatch, capfd, fails
):
    thread = await room.say(STRANGER, "OLD question")
    await after(97)
    store, answering, reads = genie.parts.archivist._store, threading.Event(), []
    get = store.get

    def slow_get(name):
        reads.append(name)
        answering.wait(20)
        return 1 / 0 if fails and len(reads) == 1 else get(name)

    monkeypatch.setattr(store, "get", slow_get)
    line = room.write(STRANGER, "!deeper")
    control = matrix.RoomMessage(room=ROOM, line=line, addressed=False, thread_root=thread)
    for _ in range(2):
        with pytest.raises(Refused, match="still carrying out"):
            await room.send(control, key=line.event)
    for overtaking in (room.react(STRANGER, "✅"), room.say(STRANGER, "And?", thread)):
        with pytest.raises(Refused, match="still carrying out"):
            await overtaking
    await room.say(FRIEND, "Elsewhere")
    assert [post.kind for post in room.posts] == ["answer"] * 2
    answering.set()
    while len(room.posts) < 3:
        with contextlib.suppress(Refused):
            await room.send(control, key=line.event)
    await room.send(control, key=line.event)
    assert (len(room.posts), len(reads)) == (3, 1 + fails)
    assert ("a control failed" in capfd.readouterr().err) == fails


async def test_nothing_outlives_the_retention(archive, genie, site, after):
    await genie.ask("OLD question")
    await after(97)
    await after(365 * 24)
    assert not archive.objects()
    assert b"OLD question" not in site.stored()
    assert genie.parts.ledger.views.archive_states.needing_upkeep(*[float("inf")] * 3) == []


async def test_a_thread_with_an_open_wait_is_left_alone(genie, site, after):
    await genie.ask("OLD question")
    await genie.ask("!human")
    await after(97)
    assert b"OLD question" in site.stored()


async def test_a_thread_whose_object_is_lost_goes_on(genie, site, after):
    await genie.ask("OLD question")
    await after(97)
    site.files("*.jsonl.gz")[0].unlink()
    await genie.ask("NEW question")
    assert await genie.events("Incident")


async def test_a_large_thread_comes_back_whole_or_not_at_all(room, genie, site, after):
    thread = await room.say(STRANGER, "FIRST")
    for name in "abc":
        await room.say(STRANGER, "And?", thread, file=(f"{name}.log", b"a line\n" * 100_000))
    id = room.thread(thread).id
    before = genie.parts.ledger.read(id, events.FileShared, events.MessageReceived)
    await after(97)
    (file,) = site.files("*.jsonl.gz")
    whole = file.read_bytes()
    file.write_bytes(whole[:-20])
    with pytest.raises(ArchiveError, match="damaged"):
        await genie.parts.archivist.bring_back(id)
    assert b"FIRST" not in site.stored()
    file.write_bytes(whole)
    await genie.parts.archivist.bring_back(id)
    assert genie.parts.ledger.read(id, events.FileShared, events.MessageReceived) == before
    assert len(before) == 7
