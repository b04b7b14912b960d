import json
import time
from functools import partial

import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.root import assembly
from genie_agent.root.ledger.store import Ledger
from genie_agent.wire import notes, policy
from genie_agent.wire.envelope import Refused
from support.daemons import until
from support.forge import Forge
from support.model import Http, says, verdict
from support.site import FRIEND, STRANGER

THREAD, DAY_S = "genie.schedule.s", 24 * 3600


@pytest.fixture
def days(genie, monkeypatch):
    """Root's clock, which stands at noon on a day of the test's choosing."""

    class Days:
        noon, started = 1_780_000_000 // DAY_S * DAY_S + DAY_S // 2, time.monotonic()

        def clock(self):
            return self.noon + time.monotonic() - self.started

        async def start(self, **schedule):
            await genie.start(schedules={"s": {"cron": "0 8 * * *"} | schedule})
            await until(lambda: genie.parts.ledger.views.find_thread(THREAD))
            await genie.posts(THREAD)

        def step(self, count=1):
            self.noon += count * DAY_S
            genie.parts.channels["schedule"].submit_due(self.clock())

        async def go_on(self):
            self.step()
            await genie.posts(THREAD)

    days = Days()
    monkeypatch.setattr(assembly, "Ledger", partial(Ledger, clock=days.clock))
    return days


async def test_missed_runs_fire_once_after_a_restart_and_none_twice(genie, days, inbox):
    await days.start(run="digest")
    assert await inbox() == []
    await genie.stop()
    days.noon += 5 * DAY_S
    for _ in range(2):
        await days.start(run="digest")
        assert len(await inbox()) == 1
    for count in (0, -2, 2):
        days.step(count)
    assert len(await genie.events("ScheduleFired", THREAD)) == 1
    (decision,) = await genie.events("PolicyDecided", THREAD)
    assert decision["facts"]["point"] == "schedule"


async def test_a_run_is_skipped_while_the_last_is_unfinished(genie, days):
    await days.start(run="digest")
    days.step()
    days.step()
    (declined,) = await genie.events("MessageDeclined", THREAD)
    assert declined["facts"]["rule"] == "one_run_at_a_time"


async def test_the_time_is_that_of_the_schedules_zone(genie, days):
    await days.start(run="digest", timezone="Asia/Tokyo")
    await days.go_on()
    (fired,) = await genie.events("ScheduleFired", THREAD)
    assert int(fired["facts"]["key"].rpartition(":")[2]) % DAY_S == 23 * 3600


async def test_a_digest_counts_what_happened_since_the_last_and_reaches_matrix(days, room, inbox):
    await days.start(run="digest")
    await room.say(STRANGER, "Why?")
    await days.go_on()
    await days.go_on()
    await room.settle()
    first, second = await inbox()
    assert first.endswith("- Questions: 1\n- Answers: 1")
    assert second.endswith("Nothing has happened.")
    assert [sent.text for sent in list(room.delivered.values())[1:]] == [first, second]


async def test_a_schedule_runs_the_governor(genie, model, days, inbox):
    await days.start(run="Governor")
    model.defaults["verdict_in"] = verdict("reject", reason="abuse")
    for _ in range(3):
        await genie.ask(sender=STRANGER)
    assert await inbox() == []
    await days.go_on()
    assert "I have tightened" in (await inbox())[0]


async def test_a_watched_flake_is_reported_when_it_breaks_and_when_it_mends(
    site, model, days, inbox, request
):
    forge = Forge(site.folder / "forge")
    request.addfinalizer(forge.close)
    site.configure(net={"allow": [forge.address]})
    await days.start(run="flake", flake=f"git+{forge.url}/o/r#a")
    await days.go_on()
    for value in ("1", 'throw "its own words"', "missing", "2", "3"):
        forge.push("o/r", {"flake.nix": f"{{ outputs = _: {{ a = {value}; }}; }}"})
        await days.go_on()
    told = [text.split("` ")[1].partition(".")[0] for text in await inbox()]
    assert told[0].startswith("could not be fetched")
    assert told[1:] == ["evaluates again", "fails to evaluate", "evaluates again"]
    assert model.requests == []


async def test_nobody_can_write_in_genies_own_threads(genie):
    with pytest.raises(Refused, match="Genie's own"):
        await genie.submit(thread="genie.governor")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cron": "* * * * * *"}, "five cron fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"timezone": "Mars/Base"}, "timezone"),
        ({"run": "flake"}, "go together"),
        ({"run": "flake", "flake": "./folder"}, "public repositories"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(site, changes, cause):
    site.configure(schedules={"s": {"cron": "0 8 * * *", "run": "digest"} | changes})
    with pytest.raises(ConfigError, match=rf"schedules\.s.*{cause}"):
        load(str(site.config))


ADVICE = {"note_title": "Zorblax fails", "note_symptom": "No zorblax", "note_fix": "Add it."}
ADVICE |= {"repair_rule": "Insert the zorblax.", "setting": "fewer_questions"}


async def test_the_governors_model_reads_bad_threads_once_and_only_proposes(
    genie, model, days, inbox
):
    await days.start(run="governor")
    await genie.ask("All is well", thread="good", sender=STRANGER)
    await genie.ask("A public question", thread="disliked", sender=STRANGER)
    await genie.posts("disliked", await genie.submit("!wrong", "disliked", STRANGER))
    model.script("tier1", Http(401))
    await genie.ask("A private question", thread="failed", sender=FRIEND)
    model.defaults["advice"] = says(json.dumps(ADVICE))
    await days.go_on()
    await days.go_on()
    first, second = model.seen("advice")
    assert ("A public" in first.text, "A private" in first.text) == (True, False)
    assert "A private" in second.text
    assert sum("Insert the zorblax." in text for text in await inbox()) == 2
    (change,) = (await genie.client.call(policy.ListChanges(), policy.PolicyChanges)).changes
    assert (change.state, change.direction) == ("waiting", "tightening")
    assert not genie.parts.settings.overlay.layers
    listed = (await genie.client.call(notes.ListNotes(), notes.NoteList)).notes
    assert [note.state for note in listed] == ["candidate"] * 2
    scopes = {}
    for note in listed:
        approval = notes.ApproveNote(id=note.id, scope="public")
        scopes[note.thread] = (await genie.client.call(approval, notes.ShownNote)).note.scope
    assert scopes == {"disliked": "public", "failed": "trusted"}
    for thread, sender in (("disliked", STRANGER), ("failed", FRIEND)):
        await genie.posts(thread, await genie.submit("!forget", thread, sender))
    assert "zorblax" not in "".join(await inbox())
    assert (await genie.client.call(notes.ListNotes(), notes.NoteList)).notes == []


async def test_advice_that_the_guard_blocks_reaches_nobody(genie, model, days, inbox):
    await days.start(run="governor")
    model.script("tier1", Http(401))
    await genie.ask(sender=FRIEND)
    model.defaults["advice"] = says(json.dumps(ADVICE))
    model.defaults["verdict_out"] = verdict("block", reason="harmful")
    await days.go_on()
    assert len(model.seen("advice")) == 1
    assert await inbox() == []
    assert (await genie.client.call(notes.ListNotes(), notes.NoteList)).notes == []
