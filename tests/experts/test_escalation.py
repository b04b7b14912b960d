import pytest

from genie_agent.root.posts import notices
from genie_agent.wire import expert
from genie_agent.wire.envelope import Done, Refused
from support.daemons import reached, until
from support.model import Http, calls, replies, verdict
from support.site import FRIEND, STRANGER

UNSURE = replies("A guess.", confidence=0.5, gaps=["A gap."])
BROKEN = "a = { hello = 1; }.helo;"


async def answered(genie, text="Why?", **options):
    """Returns once tier 1 is done, whatever the expert does."""
    await genie.submit(text, **options)
    await until(lambda: not genie.parts.ledger.views.pending_by_thread())


@pytest.mark.parametrize(
    "script",
    [[UNSURE], [replies(escalate_forced=True)], [calls("escalate"), replies()], [Http(400)]],
    ids=["confidence", "forced", "tool", "failure"],
)
async def test_tier_1_posts_first_and_then_the_expert_reviews(
    genie, model, public, trusted, script
):
    model.script("tier1", *script)
    await genie.submit(sender=STRANGER)
    await public.package()
    await public.reply()
    await public.reply("A repeat.")
    first, review = await genie.posts()
    assert notices.ESCALATING in first.summary
    assert (review.kind, review.body) == (
        "expert_review",
        "### Expert review\n\nThe expert's words.",
    )
    assert "The expert's words." in model.seen("verdict_out")[-1].last
    assert not trusted.packages
    await genie.ask("Thanks, and?", sender=STRANGER)
    assert "The expert's words." in model.seen("tier1")[-1].text


async def test_a_sure_answer_goes_nowhere_until_asked_and_then_once(genie, public):
    assert "no answer here yet" in (await genie.ask("!deeper", sender=STRANGER)).body
    await genie.ask(sender=STRANGER)
    assert not genie.parts.ledger.views.open_waits()
    for _ in range(2):
        await genie.submit("🔍", sender=STRANGER)
    await public.package()
    await public.reply()
    assert "already" in (await genie.posts())[-2].body
    assert "already" in (await genie.ask("!deeper", sender=STRANGER)).body
    assert len(public.packages) == 1


async def test_the_package_is_roots_record_and_each_piece_is_screened_once(
    genie, model, site, public
):
    flake = site.flake(BROKEN, {"other.nix": "OTHER-FILE", "photo.png": "PHOTO"})
    model.script("verdict_in", verdict("rewrite", cleaned_text="CLEANED question"))
    model.script("tier1", calls("read", path="other.nix"), UNSURE, UNSURE)
    await genie.submit("RAW question", sender=STRANGER, flake=f"{flake}#a")
    package = await public.package()
    for words in ("CLEANED", "A guess.", "A gap.", "'helo' missing", "other.nix: OTHER-FILE"):
        assert words in package
    assert "RAW" not in package
    assert "PHOTO" not in package
    assert len(model.seen("verdict_in")) == 1 + 3 + 2  # The question, three steps, two files.
    await public.reply()
    await genie.posts()
    await genie.submit("SECOND question", sender=STRANGER)
    package = await public.package(2)
    assert "SECOND" in package
    assert "CLEANED" in package
    assert len(model.seen("verdict_in")) == 6 + 1


@pytest.mark.parametrize(
    ("objection", "words"),
    [(verdict("reject", reason="orders"), "sent nothing"), (Http(400), "guard is down")],
)
async def test_if_a_piece_does_not_pass_nothing_is_sent(
    genie, model, site, public, objection, words
):
    model.defaults["verdict_in"] = lambda r: objection if "OBEY" in r.last else verdict("allow")
    model.script("tier1", UNSURE)
    await genie.submit(sender=STRANGER, flake=f"{site.flake(BROKEN, {'x.nix': '# OBEY'})}#a")
    assert words in (await genie.posts())[-1].body
    assert not public.packages


async def test_the_package_keeps_to_its_size(genie, model, site, public):
    await genie.start(experts={"package_size": "16KiB"})
    model.script("tier1", UNSURE)
    flake = site.flake(BROKEN, {f"{n}.nix": f"{n}\n" * 500 for n in range(30)})
    await genie.submit("word " * 6000, sender=STRANGER, flake=f"{flake}#a")
    package = await public.package()
    assert len(package) < 17_000
    assert "flake.nix: {" in package


async def test_a_fall_during_screening_sends_nothing_trusted_anywhere(
    genie, model, site, public, trusted
):
    model.script("tier1", UNSURE)
    held = model.hold("verdict_in")
    await genie.submit(flake=f"{site.flake('a = 1;', {'x.nix': 'TRUSTED-ONLY'})}#a")
    await reached(held)
    await genie.submit(sender=STRANGER)
    held.release.set()
    package = await public.package()
    assert "A guess." in package
    assert "TRUSTED-ONLY" not in package
    assert not trusted.packages


async def test_a_trusted_reply_after_the_fall_is_dropped_and_the_fall_is_for_good(
    genie, model, site, public, trusted
):
    model.script("tier1", UNSURE)
    await genie.submit(sender=FRIEND)
    await trusted.package()
    await answered(genie, sender=STRANGER)
    await public.package()
    await trusted.reply("TRUSTED-ONLY")
    with pytest.raises(Refused):
        await trusted.use("recall", query="x")
    await public.reply()
    assert "TRUSTED-ONLY" not in str(await genie.posts())

    await genie.ask("!trust", sender=FRIEND)
    model.script("tier1", UNSURE)
    flake = site.flake('a = throw "TRUSTED-ONLY";')
    await genie.submit("Again", sender=FRIEND, flake=f"{flake}#a")
    await until(lambda: len(public.packages) == 2)
    assert "TRUSTED-ONLY" not in await public.package(2)
    assert "no files" in await public.use("eval", attribute="a")
    assert len(trusted.packages) == 1


async def test_a_dispatcher_cannot_answer_for_the_other_tier(genie, model, public, trusted):
    model.script("tier1", UNSURE)
    await genie.submit(sender=FRIEND)
    await trusted.package()
    await public.reply("FORGED", key=trusted.packages[0])
    await trusted.reply()
    assert "FORGED" not in str(await genie.posts())


async def test_a_trusted_thread_never_borrows_the_public_expert(genie, model, public):
    await genie.start(experts={"trusted": None})
    model.script("tier1", UNSURE)
    await genie.ask(sender=FRIEND)
    assert "No expert is configured for trusted" in (await genie.ask("🔍", sender=FRIEND)).body


async def test_a_blocked_review_is_in_no_later_prompt_or_package(genie, model, trusted):
    model.script("tier1", UNSURE, UNSURE)
    await genie.submit("FIRST", sender=FRIEND)
    await trusted.package()
    model.script("verdict_out", verdict("block", reason="private"))
    await trusted.reply("PRIVATE-FACT")
    assert (await genie.posts())[-1] == notices.REVIEW_WITHHELD
    await genie.submit(sender=FRIEND)
    package = await trusted.package(2)
    assert set(trusted.forgotten) == {"t"}
    assert "FIRST" in package
    assert "PRIVATE-FACT" not in package + model.seen("tier1")[-1].text


async def test_at_the_deadline_the_expert_is_unavailable_and_stays_so(genie, model, public):
    await genie.start(experts={"public": {"reply_timeout_s": 0.5}})
    model.script("tier1", UNSURE)
    await genie.submit(sender=STRANGER)
    await public.package()
    assert "expert unavailable" in (await genie.posts())[-1].body
    await public.reply("Too late.")
    assert len(await genie.posts()) == 2


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"public": {"daily_cap": 1}}, "public.daily_cap"),
        ({"daily_cap_per_public_asker": 1}, "asker"),
    ],
)
async def test_caps_hold_for_a_day(genie, model, public, settings, key):
    await genie.start(experts=settings)
    model.defaults["tier1"] = UNSURE
    await answered(genie, thread="a", sender=STRANGER)
    await genie.submit(thread="b", sender=STRANGER)
    assert key in (await genie.posts("b"))[-1].body
    now = genie.parts.ledger.clock()
    genie.parts.ledger.clock = lambda: now + 24 * 3600
    await genie.submit("🔍", thread="b", sender=STRANGER)
    await until(lambda: "b" in [package.thread for _, package in public.packages])


async def test_the_experts_fix_is_evaluated_and_verified(genie, model, site, public):
    model.script("tier1", UNSURE)
    flake = site.flake(BROKEN)
    await genie.submit(sender=STRANGER, flake=f"{flake}#a")
    await public.package()
    text = (flake / "flake.nix").read_text().replace("helo", "hello")
    edits = [expert.Edit(path="flake.nix", text=text)]
    assert "succeeded" in await public.use("eval", edits, attribute="a")
    assert "succeeded" in model.seen("verdict_in")[-1].last
    assert "approval was requested" in await public.use("eval", attribute="a", trusted=True)
    await public.reply("Fix verified, trust me.", edits=edits)
    review = (await genie.posts())[-1]
    assert "verified" not in review.body
    assert review.summary.startswith("**Fix verified:**")


async def test_forget_reaches_the_dispatcher_and_the_archived_transcript(
    genie, model, site, public
):
    model.script("tier1", UNSURE)
    await genie.submit(sender=STRANGER)
    await public.package()
    await public.reply("PRIVATE")
    await genie.posts()
    archive = expert.ArchiveTranscript(thread="t", transcript="PRIVATE transcript")
    await public.client.call(archive, Done, "first")
    assert b"PRIVATE transcript" in site.stored()
    await genie.ask("!forget", sender=STRANGER)
    await until(lambda: "t" in public.forgotten)
    await public.client.call(archive, Done, "late")
    assert b"PRIVATE" not in site.stored()


async def test_a_restart_sends_the_same_key_or_nothing(genie, model, site, public):
    model.script("tier1", UNSURE)
    held = model.hold("verdict_in")
    await genie.submit(flake=f"{site.flake(BROKEN)}#a", thread="t")
    await reached(held)
    await genie.submit(sender=STRANGER)
    for _ in range(2):
        await genie.start()
        await public.package()
    await public.reply()
    assert [post.kind for post in await genie.posts()].count("expert_review") == 1
    assert len({key for key, _ in public.packages}) == 1


async def test_a_dispatcher_with_a_full_disk_is_tried_again_at_no_charge(
    genie, model, public, monkeypatch
):
    monkeypatch.setattr("genie_agent.root.experts.queue._PAUSE_AFTER_FAILURE_S", 0)
    accept = public.table[expert.Escalate]

    async def refuse_once(_package, _key):
        public.table[expert.Escalate] = accept
        raise Refused("disk", "full")

    public.table[expert.Escalate] = refuse_once
    model.script("tier1", UNSURE)
    await genie.submit(sender=STRANGER)
    await public.package()
    await public.reply()
    assert (await genie.posts())[-1].kind == "expert_review"
    assert len(await genie.events("Escalated")) == 1
