import sqlite3
import subprocess
import types

import pytest

from genie_agent.config.locate import ConfigError
from genie_agent.core.redactor import Redactor
from genie_agent.root.ledger import events
from genie_agent.root.ledger.store import FILE_NAME, CannotRecord, Ledger
from support.site import FRIEND, GITHUB_TOKEN, STRANGER

OPENED = events.ThreadOpened("terminal", FRIEND, "trusted", False)


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(tmp_path, Redactor())
    yield ledger
    ledger.close()


@pytest.mark.parametrize("change", ["UPDATE events SET kind = 'x'", "DELETE FROM events"])
def test_events_cannot_be_changed(ledger, tmp_path, change):
    ledger.append("t", None, OPENED)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(tmp_path / FILE_NAME).execute(change)


def test_an_event_and_its_view_stand_or_fall_together(ledger):
    ledger.append("t", None, OPENED)
    ledger.append("t", None, events.MessageReceived("key", FRIEND, None, "trusted", False))
    with pytest.raises(sqlite3.IntegrityError):
        ledger.append("t", None, events.MessageReceived("key", STRANGER, None, "public", False))
    assert len(ledger.read("t")) == 2
    assert ledger.views.thread("t").trusted


async def test_replaying_the_events_gives_the_same_views(genie, ledger):
    await genie.ask(sender=FRIEND)
    await genie.ask(sender=STRANGER)
    for record in genie.parts.ledger.read("t"):
        ledger.append(record.thread, record.turn, record.event)
    assert ledger.views.thread("t") == genie.thread()
    assert ledger.views.pending("t") == []


def test_a_newer_format_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / FILE_NAME).execute("PRAGMA user_version = 99")
    with pytest.raises(ConfigError, match="newer format 99"):
        Ledger(tmp_path, Redactor())


def test_erasure_neither_waits_for_a_reader_nor_forgets_the_log(ledger, tmp_path):
    ledger.append("t", None, OPENED)
    record = ledger.append("t", None, events.MessageRejected(), {"reason": "ERASED"})
    reader = sqlite3.connect(tmp_path / FILE_NAME)
    reader.executescript("BEGIN; SELECT * FROM events")
    ledger.erase([record])
    reader.close()
    ledger.empty_the_log()
    assert not any(b"ERASED" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.needs_root
def test_a_full_disk_at_the_start_is_not_taken_for_a_mistake_in_the_settings(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], check=True)
    try:
        Ledger(tmp_path, Redactor()).close()
        with pytest.raises(OSError, match="No space"):
            (tmp_path / "filler").write_bytes(bytes(1 << 20))
        with pytest.raises(CannotRecord):
            Ledger(tmp_path, Redactor())
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(
    ("base", "declared", "complaint"),
    [
        (events.Event[events.Text], {"stored_as": "New"}, "how it is `erased`"),
        (events.Arrival[events.Text], {"stored_as": "New"}, "how it is `erased`"),
        (events.Event, {"stored_as": "New"}, "body's type"),
        (events.StepTaken, {"stored_as": "New"}, "body's type"),
        (events.Event[events.NoBody], {}, "a name of its own"),
        (events.Event[events.NoBody], {"stored_as": "Posted"}, "a name of its own"),
    ],
)
def test_an_event_that_is_not_fully_declared_does_not_load(base, declared, complaint):
    with pytest.raises(TypeError, match=complaint):
        types.new_class("New", (base,), declared)


def test_text_that_nothing_would_erase_is_not_stored(ledger):
    with pytest.raises(TypeError, match="declares no body"):
        ledger.append("t", None, OPENED, {"text": "words"})


async def test_a_body_that_was_redacted_beforehand_holds_no_secret_either(ledger):
    ledger.append("t", None, OPENED)
    body = await ledger.redacted({"reason": f"It has {GITHUB_TOKEN}."})
    ledger.append("t", None, events.MessageRejected(), body)
    assert ledger.read("t")[-1].body["reason"].startswith("It has [redacted")
