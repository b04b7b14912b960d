import asyncio
import threading
from dataclasses import replace
from urllib.parse import unquote

import psutil
import pytest

from genie_agent.cli.snapshot import pack_flake
from genie_agent.root.ledger.events import WorktreeAdded
from genie_agent.root.ledger.history import History
from genie_agent.wire import matrix, operator
from genie_agent.wire.files import Snapshot
from support.daemons import PATIENCE_S, until
from support.github import BOT, BROKER_TOKEN, Reply
from support.model import Http, calls, verdict
from support.room import ROOM
from support.site import FRIEND, GITHUB_TOKEN, OWNER, STRANGER, git

FILES = {
    "flake.nix": "{ outputs = _: { x = y; }; }\n",
    "bin/run.sh": "old\r\nsame\r\n",
    "latin.txt": b"caf\xe9\n",
    "env": f"TOKEN={GITHUB_TOKEN}\n",
}
FIX = {"flake.nix": "{ outputs = _: { x = 1; }; }\n"}
GIST = {"kind": "gist", "title": "Notes", "text": "Use mkForce."}
PULL = {"kind": "pull_request", "title": "Define x", "text": "y is undefined."}


@pytest.fixture
def edited(genie, github):
    """Gives thread `t` an edited clone of o/r."""
    revision = github.add_repository("o/r", FILES)

    async def edited(files=FIX, **fields):
        turn = await genie.submit(sender=FRIEND)
        await genie.posts()
        store = genie.parts.trees
        known = {"revision": revision, "url": f"{github.url}/o/r.git", "branch": "main"}
        snapshot = Snapshot(**pack_flake(f"path:{github.folder}/o/r", None)["source"])
        with store.arriving("t"):
            tree = replace(store.unpack("t", snapshot), **known | fields)
            copy = store.edited("t", tree, files)
            History(genie.parts.ledger, "t", turn).record(WorktreeAdded(), vars(copy))
        return revision

    return edited


@pytest.fixture
def publish(genie, use):
    """Proposes in a trusted thread and agrees. Returns the last post's words."""

    async def publish(proposal, thread="t"):
        assert "approval was requested" in await use("propose", thread=thread, **proposal)
        return (await genie.ask("!approve", thread, sender=FRIEND)).body

    return publish


async def request_post(genie):
    return [post for post in await genie.posts() if post.kind == "approval_request"][-1]


async def test_a_pull_request_is_the_shown_change_on_the_clones_revision(
    genie, github, edited, publish, model
):
    revision = await edited(FIX | {"bin/run.sh": "new\r\nsame\r\n", "a/b/new.nix": "1\n"})
    github.add_repository("o/r", {"later": "a later commit"})
    github.fork_delay = 2
    assert f"{github.url}/o/r/pull/1" in await publish(PULL)
    (pull,), top = github.pulls, github.folder / "o/r"
    commit = github.branches[pull["head"]]
    assert (pull["head"].partition(":")[0], pull["base"]) == (BOT, "main")
    assert git(top, "log", "-1", "--format=%P %s", commit) == f"{revision} Define x"
    assert git(top, "diff", "--numstat", revision, commit).split() == [
        *("1", "0", "a/b/new.nix", "1", "1", "bin/run.sh", "1", "1", "flake.nix")
    ]
    assert git(top, "ls-tree", commit, "bin/run.sh").startswith("100755")
    shown = (await request_post(genie)).body
    assert all(piece in shown for piece in (pull["title"], pull["body"], "+new", "+1", "o/r"))
    assert any("+new" in request.text for request in model.seen("verdict_out"))
    assert BROKER_TOKEN.encode() not in genie.site.stored()


async def test_the_models_words_mention_nobody_and_close_nothing(github, edited, publish):
    await edited()
    words = "@o/team fixes #1, closes GH-2, resolves https://a.test/o/r/issues/3 ``` .#x"
    await publish(PULL | {"title": words, "text": words})
    (pull,) = github.pulls
    for text in (pull["title"], pull["body"]):
        assert not any(signal in text for signal in ("@o", "#1", "GH-2", "issues/3"))
        assert words in text.replace("\u200b", "")
    assert pull["body"].startswith("````text\n")


@pytest.mark.parametrize(
    ("files", "fields", "cause"),
    [
        ({"env": "TOKEN=\n"}, {}, "secret was removed"),
        ({"new": GITHUB_TOKEN}, {}, "secret was removed"),
        ({"latin.txt": "cafe\n"}, {}, "same here as on GitHub"),
        ({"flake.nix": "a\u202eb\n"}, {}, "control characters"),
        ({"flake.nix": "x\n" * 20_000}, {}, "limits.answer_size"),
        ({"flake.nix": FILES["flake.nix"]}, {}, "no changes"),
        ({".github/workflows/ci.yml": "on: push\n"}, {}, "may not change workflows"),
        (FIX, {"branch": "deleted"}, "not on the branch"),
        (FIX, {"url": None}, "needs a clone"),
        (FIX, {"url": "https://a.test/o/r"}, "needs a clone"),
    ],
)
async def test_an_unfit_change_is_not_put_to_anyone(genie, edited, use, files, fields, cause):
    await edited(files, **fields)
    assert cause in await use("propose", thread="t", **PULL)
    assert not genie.parts.ledger.views.open_waits()


async def test_what_github_would_refuse_is_not_put_to_anyone(genie, github, edited, use):
    await edited()
    assert "too long" in await use("propose", thread="t", **PULL | {"title": "#1" * 100})
    github.repositories["o/r"]["archived"] = True
    assert "archived" in await use("propose", thread="t", **PULL)
    assert not genie.parts.ledger.views.open_waits()


async def test_a_fork_whose_workflows_are_behind_names_the_scope(github, edited, publish, model):
    github.has_workflow_scope = False
    github.fork("o/r")
    await edited(revision=github.add_repository("o/r", {".github/workflows/ci.yml": "on: push"}))
    await publish(PULL)
    assert "`workflow`" in model.seen("tier1")[-1].last


async def test_commits_that_were_not_shown_cannot_ride_along(github, edited, use):
    git(github.folder / "o/r", "switch", "-c", "side")
    await edited(revision=github.add_repository("o/r", {"unseen": "x"}), branch=None)
    assert "not on the branch" in await use("propose", thread="t", **PULL)


async def test_the_repository_must_be_allowed_when_asking_and_when_acting(
    genie, github, edited, use, model
):
    await edited()
    await use("propose", thread="t", **PULL)
    await genie.start(github={"repositories": ["other/*"]})
    await genie.ask("!approve", sender=FRIEND)
    assert "github.repositories" in model.seen("tier1")[-1].last
    assert "github.repositories" in await use("propose", thread="t", **PULL)
    assert not any(request.method == "POST" for request in github.requests)


async def test_a_gist_is_unlisted_and_redacted(github, publish):
    link = await publish(GIST | {"text": f"a\x1b[1m {GITHUB_TOKEN}"})
    (gist,) = github.gists
    assert (gist["html_url"] in link, gist["public"]) == (True, False)
    assert gist["files"]["genie.txt"]["content"].startswith("a [redacted:")


async def test_a_gist_without_text_holds_the_patch(github, edited, publish):
    await edited()
    await publish(GIST | {"text": ""})
    assert f"+{FIX['flake.nix']}" in github.gists[0]["files"]["fix.patch"]["content"]


@pytest.mark.parametrize(
    ("reply", "cause"), [(verdict("block", reason="x"), "did not pass"), (Http(400), "unavailable")]
)
async def test_guard_out_judges_even_the_owners_proposal(genie, github, use, model, reply, cause):
    model.script("verdict_out", reply)
    assert cause in await use("propose", sender=None, **GIST)
    assert not genie.parts.ledger.views.open_waits()


@pytest.mark.parametrize("order", [(STRANGER, FRIEND), (FRIEND, STRANGER)])
async def test_a_public_thread_needs_the_asker_and_a_trusted_person(genie, github, use, order):
    await use("propose", thread="t", sender=STRANGER, **GIST)
    assert (await genie.ask("!approve", sender="@other:example.org")).failed
    for _ in range(2):
        assert "needs approval" in (await genie.ask("!approve", sender=order[0])).body
    assert github.requests == []
    await genie.start()
    assert "Here is the gist" in (await genie.ask("!approve", sender=order[1])).body
    assert "Nothing here" in (await genie.ask("!approve", sender=order[1])).body
    assert (len(github.gists), genie.thread().trusted) == (1, False)


async def test_nobody_agrees_in_the_askers_place(genie, github, use):
    await use("propose", thread="t", **GIST)
    assert "the asker" in (await genie.ask("!approve", sender=OWNER)).body
    assert "earlier request" in await use("propose", thread="t", **GIST)


@pytest.mark.parametrize(
    ("sender", "text"), [(FRIEND, "!deny"), (FRIEND, "!forget"), (STRANGER, "The thread falls")]
)
async def test_an_ended_request_cannot_be_approved(genie, github, use, sender, text):
    await use("propose", thread="t", **GIST)
    await genie.ask(text, sender=sender)
    assert "Nothing here" in (await genie.ask("!approve", sender=FRIEND)).body
    assert github.requests == []


async def test_agreement_does_not_carry_over_to_the_next_request(genie, github, use):
    await use("propose", thread="t", sender=STRANGER, **GIST)
    await genie.ask("!approve", sender=FRIEND)
    await genie.ask("!deny", sender=STRANGER)
    await use("propose", thread="t", sender=STRANGER, **GIST | {"text": "Other"})
    assert "trusted person" in (await genie.ask("!approve", sender=STRANGER)).body


async def test_a_request_expires(genie, github, use):
    await genie.start(limits={"approval_wait_s": 0.05})
    await use("propose", thread="t", **GIST)
    await until(lambda: not genie.parts.ledger.views.open_waits())
    assert "Nothing here" in (await genie.ask("!approve", sender=FRIEND)).body


async def test_in_a_room_a_clone_becomes_a_pull_request_that_links_the_thread(github, room, model):
    github.add_repository("o/r", FILES)
    edit = calls("edit", path="flake.nix", old="= y", new="= 1")
    model.script("tier1", calls("clone", url=f"{github.url}/o/r"), edit, calls("propose", **PULL))
    anchor = await room.say(STRANGER, "Please fix it")
    (request,) = [key for key, sent in room.delivered.items() if sent.post.kind != "answer"]
    await room.react(FRIEND, "🔓")  # On the answer, where it approves nothing.
    for sender in (STRANGER, FRIEND):
        assert not github.pulls
        await room.send(matrix.RoomReaction(room=ROOM, sender=sender, target=request, emoji="🔓"))
    (pull,) = github.pulls
    assert f"https://matrix.to/#/{ROOM.id}/{anchor}?via=example.org" in unquote(pull["body"])
    assert pull["html_url"] in room.posts[-1].body


async def test_the_quota_holds_when_asking_and_when_acting_for_a_day(
    genie, github, use, publish, model
):
    await genie.start(github={"daily_quota": 1})
    await use("propose", thread="waiting", **GIST)
    await publish(GIST)
    await genie.start()
    await genie.ask("!approve", "waiting", sender=FRIEND)
    assert "github.daily_quota" in model.seen("tier1")[-1].last
    assert "github.daily_quota" in await use("propose", **GIST)
    assert len(github.gists) == 1
    tomorrow = genie.parts.ledger.clock() + 24 * 3600
    genie.parts.ledger.clock = lambda: tomorrow
    assert "Here is the gist" in await publish(GIST, "later")


@pytest.mark.parametrize(("proposal", "path"), [(GIST, "/gists"), (PULL, "/repos/o/r/pulls")])
async def test_a_lost_reply_and_a_second_try_make_one(github, edited, publish, proposal, path):
    def loses_the_reply(request):
        reply = github.otherwise(request)
        return reply if request.method == "GET" else Reply(502)

    await edited()
    github.serve(path, loses_the_reply)
    link = await publish(proposal)
    (made,) = github.gists + github.pulls
    made["state"] = "closed"
    assert made["html_url"] in link
    assert await publish(proposal | {"title": "Worded anew"}) == link
    assert len(github.gists + github.pulls) == 1


async def test_a_gist_that_appears_late_is_found(genie, github, publish):
    def lags(request):
        if request.method == "POST":
            github.otherwise(request)
            return None
        return listings.pop() if listings else github.otherwise(request)

    await genie.start(web={"timeout_s": 1})
    listings = [Reply(200, [])] * 2
    github.serve("/gists", lags)
    assert "Here is" not in await publish(GIST)
    assert "Here is" in await publish(GIST)
    assert len(github.gists) == 1


@pytest.mark.parametrize(
    ("proposal", "path"),
    [(GIST, "/gists"), (PULL, f"/repos/{BOT}/r-1/git/refs"), (PULL, "/repos/o/r/pulls")],
)
async def test_killing_root_as_github_acts_makes_one(
    genie, site, github, edited, use, proposal, path
):
    def kills_root(request):
        reply = github.otherwise(request)
        if request.method == "POST" and not killed.is_set():
            root.kill()
            killed.set()
        return reply

    await edited()
    await use("propose", thread="t", **proposal)
    await genie.stop()
    await asyncio.to_thread(site.up)
    root = psutil.Process((await genie.client.call(operator.ReadStatus(), operator.Status)).pid)
    killed = threading.Event()
    github.serve(path, kills_root)
    position = await genie.submit("!approve", sender=FRIEND)
    assert await asyncio.to_thread(killed.wait, PATIENCE_S)
    (post,) = await genie.posts(after=position)
    (made,) = github.gists + github.pulls
    assert made["html_url"] in post.body
