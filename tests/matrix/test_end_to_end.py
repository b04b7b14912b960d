"""`genie up` with a real homeserver, a real client and a scripted model."""

import asyncio
import contextlib
import json
import sqlite3

import psutil
import pytest

from genie_agent.root.ledger.store import FILE_NAME
from support.daemons import PATIENCE_S, reached, until
from support.github import GitHub
from support.model import calls, replies

BROKEN = b"{\n  outputs = { self }: {\n    packages.x86_64-linux.default = helo;\n  };\n}\n"


class Scene:
    """Alice, a public user, in an encrypted room with the bot."""

    def __init__(self, site, alice, bot, room):
        self.site, self.alice, self.bot, self.room = site, alice, bot, room

    async def up(self, **changes):
        self.site.configure(matrix={"rooms": [self.room], "admission": "public"}, **changes)
        self._up = await asyncio.to_thread(self.site.up)
        await self.alice.until_joined(self.room, self.bot.id)

    def daemon(self, name):
        children = psutil.Process(self._up.pid).children()
        return next(child for child in children if f"genie_agent.{name}" in child.cmdline())

    async def ask(self, text, thread=None):
        to = None if thread else self.bot.id
        return await self.alice.say(self.room, text, to=to, thread=thread)

    async def posts(self, count):
        return await self.alice.posts(self.room, self.bot.id, count)

    async def replied_to(self, count):
        return [p["m.relates_to"]["m.in_reply_to"]["event_id"] for p in await self.posts(count)]


@pytest.fixture
async def scene(site, alice, bot):
    return Scene(site, alice, bot, await alice.create_room(encrypted=True))


async def test_a_public_user_asks_with_a_broken_flake_follows_up_and_accepts(
    scene, site, model, alice, bot
):
    await scene.up()
    held = model.hold("tier1", replies("Write `hello`, not `helo`."))
    question = await alice.attach(
        scene.room, "flake.nix", BROKEN, caption="Why does this fail?", encrypted=True, to=bot.id
    )
    await reached(held)
    await alice.until_typing(scene.room, [bot.id])
    held.release.set()
    (answer,) = await scene.posts(1)
    await alice.until_typing(scene.room, [])
    assert (answer["msgtype"], answer["m.relates_to"]["event_id"]) == ("m.notice", question)
    assert "<code>hello</code>" in answer["formatted_body"]
    assert "undefined variable 'helo'" in answer["formatted_body"]
    (seen,) = await alice.events_from(scene.room, bot.id, ["m.reaction"])
    assert seen["content"]["m.relates_to"]["event_id"] == question

    await scene.ask("Where does hello come from?", thread=question)
    _, second = await scene.posts(2)
    assert second["m.relates_to"]["event_id"] == question
    assert "Why does this fail?" in model.seen("tier1")[-1].text

    await alice.react(scene.room, second["id"], "✅\ufe0f")
    await until(lambda: is_closed(site, question))
    assert not any(p["m.relates_to"]["rel_type"] == "m.replace" for p in await scene.posts(2))
    assert bot.token not in site.log + site.stored().decode(errors="ignore")


def is_closed(site, anchor):
    file = site.state / FILE_NAME
    with contextlib.closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as ledger:
        (state,) = ledger.execute("SELECT state FROM threads WHERE anchor = ?", [anchor]).fetchone()
    return json.loads(state)["closed"]


@pytest.mark.parametrize("victim", ["matrix", "root", "synapse"])
async def test_each_question_gets_one_answer_whenever_something_is_killed(
    proxy, scene, model, synapse, victim
):
    def kill():
        if victim == "synapse":
            synapse.kill()
            proxy.drop_held()
            synapse.start()
        else:
            scene.daemon(victim).kill()
            proxy.drop_held()

    await scene.up()
    questions = [await scene.ask("before anything")]
    await scene.posts(1)

    # The bot has yet to read the question.
    channel = scene.daemon("matrix")
    channel.suspend()
    questions.append(await scene.ask("unread"))
    kill()
    if victim != "matrix":
        channel.resume()
    await scene.posts(2)

    held = model.hold("tier1")
    questions.append(await scene.ask("with the model"))
    await reached(held)
    kill()
    held.release.set()
    await scene.posts(3)

    # The answer is on its way: first short of the homeserver, then there but unconfirmed.
    for forwarded in (False, True):
        sending = proxy.hold("/send/m.room.encrypted/", forwarded=forwarded)
        questions.append(await scene.ask("being answered"))
        await asyncio.wait_for(sending.wait(), PATIENCE_S)
        kill()
        await scene.posts(len(questions))

    # A thread's posts go out in order, so any second answer would come before this one.
    questions.append(await scene.ask("afterwards", thread=questions[-1]))
    assert await scene.replied_to(len(questions)) == questions
    assert all("missing attribute" in post["body"] for post in await scene.posts(0))


async def test_edited_and_deleted_text_is_in_no_later_prompt(scene, site, model, alice):
    await scene.up()
    question = await scene.ask("Why does first-wording fail?")
    await scene.posts(1)
    regretted = await scene.ask("My host is regretted-name.", thread=question)
    await scene.posts(2)
    await alice.edit(scene.room, question, "Why does second-wording fail?")
    await alice.delete(scene.room, regretted)
    scene.daemon("root").kill()
    last = await scene.ask("And now?", thread=question)
    assert await scene.replied_to(3) == [question, regretted, last]
    prompt = model.seen("tier1")[-1].text
    assert "second-wording" in prompt
    assert "first-wording" not in prompt
    assert "regretted-name" not in prompt
    assert any("second-wording" in request.text for request in model.seen("verdict_in"))


async def test_a_mention_in_mid_thread_brings_it_in_and_nothing_else_calls_the_model(
    scene, model, alice, bot
):
    await scene.ask("asked before the bot joined")
    await scene.up()
    await alice.say(scene.room, "a notice", to=bot.id, msgtype="m.notice")
    await alice.say(scene.room, f"see https://example.org/{bot.id}")
    root = await alice.say(scene.room, "line-one")
    await alice.say(scene.room, "line-two", thread=root)
    question = await alice.say(scene.room, "Any idea?", thread=root, to=bot.id)
    assert await scene.replied_to(1) == [question]
    (request,) = model.seen("tier1")
    assert all(text in request.text for text in ("line-one", "line-two", "Any idea?"))


async def test_over_the_cap_there_is_one_notice_and_others_are_served(scene, model, bot, person):
    await scene.up(limits={"public_questions": 1})
    await scene.ask("first")
    await scene.posts(1)
    for text in ("second", "third"):
        await scene.ask(text)
    await scene.posts(2)
    carol = await person("carol", keys=True)
    await carol.join(scene.room)
    await carol.say(scene.room, "mine", to=bot.id)
    answered = ["missing attribute" in post["body"] for post in await scene.posts(3)]
    assert (answered, len(model.seen("tier1"))) == ([True, False, True], 2)


async def test_against_a_peer_that_answers_everything_the_thread_stops(scene, model):
    await scene.up(limits={"thread_questions": 2})
    root = await scene.ask("hello")
    for count in (1, 2, 3):
        await scene.posts(count)
        await scene.ask("and hello to you", thread=root)
    other = await scene.ask("another thread")
    assert (await scene.replied_to(4))[3:] == [other]
    assert len(model.seen("tier1")) == 3


async def test_a_linked_flake_gets_its_error_a_verified_diff_and_one_pull_request(
    scene, site, model, alice, bot, bob, tmp_path
):
    with contextlib.closing(GitHub(tmp_path)) as github:
        github.add_repository(
            "o/r", {"flake.nix": "{ outputs = _: { a = { hello = 1; }.helo; }; }"}
        )
        await scene.up(trusted_mxids=[bob.id], **github.settings(site))
        proposal = calls("propose", kind="pull_request", title="Fix a typo", text="It is hello.")
        model.script("tier1", calls("edit", path="flake.nix", old="helo", new="hello"), proposal)
        question = await scene.ask(f"Why does {github.url}/o/r fail?")
        request, answer, patch = await scene.posts(3)
        for words in ("Fix verified", "+{ outputs", patch["filename"]):
            assert words in answer["body"]
        await scene.ask("!evidence", thread=question)
        assert "attribute 'helo' missing" in (await scene.posts(4))[-1]["body"]
        await alice.react(scene.room, request["id"], "🔓")
        await scene.posts(5)
        assert not github.pulls
        await bob.join(scene.room)
        await bob.say(scene.room, "!approve", thread=question)
        *_, link = await scene.posts(6)
        (pull,) = github.pulls
        assert pull["html_url"] in link["body"]
