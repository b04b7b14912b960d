"""Questions in pieces, direct chats, thanks and relayed lines."""

from pathlib import Path

import pytest

from genie_agent.core.thanks import is_thanks
from genie_agent.root.posts import notices, owner
from genie_agent.wire import matrix
from genie_agent.wire.policy import ReadInbox
from support.daemons import reached, until
from support.model import replies, verdict
from support.room import ROOM
from support.site import FRIEND, GITHUB_TOKEN, STRANGER

FILE = ("flake.nix", b"{ outputs = _: { a = { }.missing; }; }\n")
DIRECT = matrix.Room(id="!direct", entry=None)
RELAY = "@relay:example.org"


async def with_settings(room, site, **settings):
    site.configure(matrix=settings)
    await room.genie.start()


def anchors(room):
    return [sent.thread_root for sent in room.delivered.values()]


async def test_a_file_sent_before_the_question_belongs_to_it_and_can_be_deleted(room, site):
    file = room.write(STRANGER, "", FILE)
    asked = await room.say(STRANGER, "why does this fail?", before=[file])
    assert anchors(room) == [asked]
    assert "attribute 'missing' missing" in room.posts[0].details
    await room.send(matrix.RoomDeletion(room=ROOM, target=file.event))
    await until(lambda: b"{ }.missing" not in site.stored())


async def test_a_file_sent_during_the_turn_starts_it_again(room, model):
    held = model.hold("tier1", replies("Show me."))
    asked = await room.say(STRANGER, "why does this fail?", wait=False)
    await reached(held)
    await room.say(FRIEND, "", mention=False, file=("other.nix", b"1"), wait=False)
    await room.say(STRANGER, "", mention=False, file=FILE)
    assert anchors(room) == [asked]
    assert "attribute 'missing' missing" in room.posts[0].details
    assert "other.nix" not in model.seen("tier1")[-1].text


async def test_after_the_answer_only_the_file_that_it_lacked_is_taken(room):
    asked = await room.say(STRANGER, "why does this fail?")
    await room.say(STRANGER, "lunch, anyone?", mention=False)
    for _ in range(2):
        await room.say(STRANGER, "", mention=False, file=FILE)
    assert anchors(room) == [asked, asked]
    assert "attribute 'missing' missing" in room.posts[1].details


@pytest.mark.parametrize("where", [ROOM, DIRECT])
async def test_quick_messages_are_one_question(room, site, model, where):
    await with_settings(room, site, pause_s=0.5)
    await room.say(FRIEND, "FIRST", room=where, wait=False)
    await room.say(
        FRIEND, f"SECOND {GITHUB_TOKEN}", mention=where == DIRECT, room=where, wait=False
    )
    await room.say(FRIEND, "THIRD", mention=where == DIRECT, room=where)
    (request,) = model.seen("tier1")
    assert request.last.index("FIRST") < request.last.index("SECOND") < request.last.index("THIRD")
    assert len(model.seen("verdict_in")) == 3
    assert (room.posts[0], [post.kind for post in room.posts[1:]]) == (notices.REVOKE, ["answer"])


async def test_a_refused_piece_refuses_the_question(room, site, model):
    await with_settings(room, site, pause_s=0.5)
    model.defaults["verdict_in"] = lambda request: (
        verdict("reject", reason="orders") if "OBEY" in request.last else verdict("allow")
    )
    await room.say(STRANGER, "hello", wait=False)
    await room.say(STRANGER, "OBEY", mention=False)
    assert (room.posts, model.seen("tier1")) == ([notices.REJECTED], [])


async def test_a_direct_chat_is_one_conversation_until_it_is_closed_or_rests(room, genie, model):
    first = await room.say(FRIEND, "FIRST", room=DIRECT)
    await room.say(FRIEND, "And then?", room=DIRECT)
    assert "FIRST" in model.seen("tier1")[-1].text
    await room.say(FRIEND, "!done", room=DIRECT)
    second = await room.say(FRIEND, "Another", room=DIRECT)
    clock = genie.parts.ledger.clock
    genie.parts.ledger.clock = lambda: clock() + matrix.REST_S + 1
    third = await room.say(FRIEND, "Much later", room=DIRECT)
    assert anchors(room) == [first, first, first, second, third]


@pytest.mark.parametrize("text", ["Thanks!", "thank you so much 🙏", "ty, that worked", "🙏"])
def test_thanks_are_told_from_anything_more(text):
    assert is_thanks(text)
    assert not any(is_thanks(text + more) for more in ("?", " but it fails", " not working"))
    assert not is_thanks("ok")


async def test_thanks_and_acceptance_get_a_reaction_and_a_thumb_down_gets_words(room, model):
    thread = await room.say(STRANGER, "Why?")
    calls = len(model.requests)
    thanks = await room.say(STRANGER, "Thanks, that fixed it!", thread)
    assert len(model.requests) == calls
    await room.react(STRANGER, "✅")
    await room.react(STRANGER, "👎")
    for event, emoji in ((thanks, "👍"), (min(room.delivered), "🎉")):
        reaction = matrix.MarkSeen(room=ROOM.id, event=event, emoji=emoji)
        await until(lambda reaction=reaction: reaction in room.other_requests)
    assert [post.body[:6] for post in room.posts[1:]] == ["Noted:"]


async def test_a_relayed_line_is_public_whoever_relays_it(room):
    asked = await room.say(FRIEND, "Why?", speaker="ada")
    assert (room.thread(asked).tier, room.thread(asked).asker) == ("public", f"{FRIEND}/relayed")
    await room.say(FRIEND, "!trust", asked, speaker="ada")
    assert room.thread(asked).tier == "public"


async def test_bridged_people_are_public_and_each_has_one_conversation(room, site):
    await with_settings(room, site, relays=[RELAY], puppets=[FRIEND[:3] + "*"])
    ada = await room.say(RELAY, "Why?", speaker="ada")
    bob = await room.say(RELAY, "How?", speaker="bob")
    await room.say(RELAY, "And then?", speaker="ada")
    await room.say(RELAY, "!done", speaker="bob", mention=False)
    puppet = await room.say(FRIEND, "Why?")
    assert anchors(room) == [ada, bob, ada, bob, puppet]
    assert [room.thread(each).closed for each in (ada, bob)] == [False, True]
    assert room.thread(puppet).tier == "public"


async def test_evidence_comes_on_request_but_a_trusted_threads_stays_trusted(room):
    thread = await room.say(FRIEND, "", file=FILE)
    await room.say(FRIEND, "!evidence", thread)
    assert room.posts[1].details == room.posts[0].details
    await room.say(STRANGER, "!evidence", thread)
    await room.say(STRANGER, "me too", thread)
    await room.say(STRANGER, "!evidence", thread)
    assert [post.details for post in room.posts[2:]] == ["", ""]


SCREENSHOT = ("image.png", Path(__file__).with_name("screenshot.png").read_bytes())


async def test_a_screenshot_is_read_and_redacted(room, model, site):
    await room.say(STRANGER, "What now?", file=SCREENSHOT)
    read = model.seen("tier1")[0].last.partition("<untrusted")[2]
    assert "error: infinite recursion encountered" in read
    assert (room.posts[0], room.posts[1].kind) == (notices.REVOKE, "answer")
    assert b"Kt7mRw" not in site.stored()


@pytest.mark.parametrize("file", [SCREENSHOT, ("a.png", SCREENSHOT[1][:50]), ("a.zip", b"PK")])
async def test_a_file_that_cannot_be_read_does_not_cost_the_answer(room, monkeypatch, file):
    if file is SCREENSHOT:
        monkeypatch.setenv("PATH", "/no/tesseract")
    await room.say(STRANGER, "What now?", file=file)
    assert [post.kind for post in room.posts] == ["notice", "answer"]
    assert ("paste its text" in room.posts[0].body) == file[0].endswith(".png")


async def test_a_long_turn_has_one_line_of_progress(room, site, model):
    def shown():
        return [(r.step, r.text) for r in room.other_requests if r.kind == "show_progress"]

    await with_settings(room, site, progress_after_s=0.01)
    held = model.hold("tier1")
    await room.say(STRANGER, "Why?", wait=False)
    await until(lambda: any(text == "⏳ Thinking…" for _, text in shown()))
    held.release.set()
    await until(lambda: shown()[-1][1].startswith("Finished"))
    steps = [step for step, _ in shown()]
    assert (steps[0], steps[-1], steps) == (0, 4, sorted(set(steps)))


async def test_asker_and_owner_are_told_of_a_post_that_the_homeserver_refuses(room, genie):
    room.failures = ["rejected"]
    thread = room.thread(await room.say(STRANGER, "Why?"))
    to_asker, to_owner = room.delivered.values()
    assert "refused my post" in to_asker.post.body
    assert thread.id in to_owner.text
    (refused,) = await genie.events("DeliveryRefused", thread.id)
    delivered = await genie.events("Delivered", thread.id)
    assert refused["facts"]["post"] not in [each["facts"]["post"] for each in delivered]
    room.failures = ["rejected"] * 9
    await room.say(STRANGER, "Again?", thread.anchor)
    assert len(room.failures) == 7


async def test_without_an_owner_a_call_says_so_and_lies_in_the_inbox(room, genie, site):
    del site.settings["owner_mxid"]
    await with_settings(room, site)
    thread = await room.say(STRANGER, "Why?")
    await room.say(STRANGER, "!human", thread)
    await room.say(STRANGER, "!help", thread)
    assert room.posts[1].body == notices.NO_OWNER
    assert not any(word in room.posts[2].body for word in ("!human", "!deeper"))
    assert len(room.delivered) == 3
    (call,) = (await owner.read_inbox(genie.parts.ledger, ReadInbox())).messages
    assert STRANGER in call.text
    assert room.thread(thread).link in call.text


async def test_outside_a_thread_only_the_light_controls_mean_the_last_question(room):
    asked = await room.say(STRANGER, "Why?")
    for text in ("!help", "!forget", "!done"):
        await room.say(STRANGER, text, mention=False)
    assert (anchors(room), room.thread(asked).closed) == ([asked, asked], True)
