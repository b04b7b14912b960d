import pytest

from genie_agent.config.locate import ConfigError
from genie_agent.llm.embedded import catalog
from support.model import calls
from support.room import ROOM
from support.site import FRIEND, STRANGER

ALIAS = "@stranger:elsewhere.org"


@pytest.mark.parametrize(
    "settings", [{"admission": None}, {"room": {ROOM.entry: {"admission": "trusted"}}}]
)
async def test_a_stranger_who_is_not_admitted_is_told_once(room, genie, model, settings):
    await genie.start(matrix=settings)
    for text in ("Why?", "Hello?", "!help"):
        await room.say(STRANGER, text)
    assert not model.requests
    assert [post.body for post in room.posts] == ["Sorry, here I only answer people on my list."]
    await room.say(FRIEND, "Why?")
    assert room.posts[-1].kind == "answer"


async def test_over_the_cap_there_is_one_notice_and_others_are_served(room, genie, model):
    await genie.start(people={"s": {"ids": [STRANGER, ALIAS]}})
    for number in range(13):
        await room.say((STRANGER, ALIAS)[number % 2], "Why?")
    assert [post.kind for post in room.posts] == ["answer"] * 10 + ["notice"]
    assert len(model.requests) == 30
    await room.say("@other:example.org", "Why?")
    now = genie.parts.ledger.clock()
    genie.parts.ledger.clock = lambda: now + 601
    await room.say(STRANGER, "Why?")
    assert [post.kind for post in room.posts[11:]] == ["answer"] * 2


async def test_against_a_peer_that_answers_everything_the_thread_stops(room, genie):
    await genie.start(limits={"thread_questions": 3})
    thread, answered = await room.say(FRIEND, "Why?"), 0
    while answered < len(room.posts) < 20:
        answered += 1
        await room.say(FRIEND, "Interesting!", thread)
    assert [post.kind for post in room.posts] == ["answer"] * 3 + ["notice"]


async def test_a_blocked_person_gets_nothing_and_enters_nothing(room, genie, model):
    await genie.start(people={"s": {"ids": [STRANGER], "blocked": True}})
    thread = await room.say(FRIEND, "Why?")
    await room.say(STRANGER, "BLOCKED")
    await room.say(STRANGER, "BLOCKED", thread)
    model.script("tier1", calls("room_context"))
    await room.say(FRIEND, "Go on", thread)
    assert len(room.posts) == 2
    assert not [request for request in model.requests if "BLOCKED" in request.text]
    assert room.thread(thread).trusted


async def test_a_profile_gives_its_tier_to_all_its_ids(room, genie):
    await genie.start(people={"s": {"ids": [STRANGER, ALIAS], "tier": "trusted"}})
    assert room.thread(await room.say(ALIAS, "Why?")).trusted


async def test_only_granted_tools_are_offered_or_run(genie, model, site):
    await genie.start(people={"s": {"ids": [STRANGER], "tools": ["recall"]}})
    post = await genie.ask(sender=STRANGER, flake=f"{site.flake('a = 1;')}#a")
    offered = [tool["function"]["name"] for tool in model.seen("tier1")[0].body["tools"]]
    assert offered == ["recall", "reply"]
    assert "not granted" in post.gaps[0]


async def test_a_room_has_its_own_voice_and_banks(room, genie, model, site):
    banks = {}
    for name, scope in (("open", "public"), ("private", "trusted"), ("elsewhere", "public")):
        note = f"# Frobnicator fails to quux\n\nThe {name.upper()} cure for the frobnicator quux."
        folder = site.flake("", {"note.md": note}, name=name)
        banks[name] = {"folder": folder, "scope": scope}
    own = {ROOM.entry: {"voice": "One dry sentence.", "banks": ["open", "private"]}}
    await genie.start(notes=banks, matrix={"room": own})
    for sender, cures in ((STRANGER, ["OPEN"]), (FRIEND, ["OPEN", "PRIVATE"])):
        await room.say(sender, "my frobnicator fails to quux")
        request = model.seen("tier1")[-1]
        assert [cure for cure in ("OPEN", "PRIVATE", "ELSEWHERE") if cure in request.text] == cures
    instructions = request.body["messages"][0]["content"]
    assert "One dry sentence." in instructions
    assert "not a human" in instructions


async def test_public_admission_is_refused_with_the_fallback_as_guard(room, genie, monkeypatch):
    weak = catalog.InstalledModel(catalog.FALLBACK.name, catalog.FALLBACK.path, weak=True)
    monkeypatch.setattr(catalog, "installed", lambda: weak)
    monkeypatch.setenv("GENIE_EMBEDDED_SOCKET", "model.sock")
    with pytest.raises(ConfigError, match="as the guard"):
        await genie.start(model=None, guard=None)


async def test_public_admission_is_refused_without_a_jail(room, genie, monkeypatch):
    monkeypatch.setattr("genie_agent.sandbox.host._ISOLATION", ("--no-such-option",))
    with pytest.raises(ConfigError, match='"public" is refused without a jail'):
        await genie.start(isolation="auto")
