import json

import pytest

from genie_agent.root.knowledge import learner
from genie_agent.wire import matrix, notes
from genie_agent.wire.envelope import Done, Refused
from support.daemons import reached, until
from support.model import Http, calls, says, verdict
from support.room import ROOM
from support.site import FRIEND, GITHUB_TOKEN, STRANGER

QUESTION = "My overlay for zebrafish gives error: infinite recursion encountered"
SIMILAR = "infinite recursion in an overlay when I override zebrafish"
OTHER = "@other:example.org"


def cited(post):
    return [item.source for item in post.evidence or [] if item.type == "note"]


async def approve(genie, id, scope=None):
    shown = await genie.client.call(notes.ApproveNote(id=id, scope=scope), notes.ShownNote)
    return shown.note.scope


@pytest.fixture
def accept(genie, distilled):
    async def accept(sender=STRANGER):
        await genie.ask(QUESTION, sender=sender)
        await genie.ask("!done", sender=sender)
        return await distilled()

    return accept


async def test_an_accepted_thread_is_cited_after_approval_and_not_before(
    room, genie, model, distilled, command
):
    await room.say(STRANGER, QUESTION)
    await room.react(STRANGER, "✅")
    (id,) = await distilled()
    await genie.start()
    await room.say(OTHER, SIMILAR)
    assert cited(room.posts[-1]) == ["nix/overlay-recursion.md"]
    assert "DISTILLED" not in model.seen("tier1")[-1].text + await command("recall", SIMILAR)

    assert f"{id}  candidate  public   adopted" in await command("notes", "list")
    await command("notes", "approve", id)
    await room.say(OTHER, SIMILAR)
    assert cited(room.posts[-1]) == [f"learned/{id}.md"]
    assert "(https://matrix.to/#/%21room/%24e0)" in model.seen("tier1")[-1].text

    await genie.start()
    await room.say(OTHER, SIMILAR)
    assert cited(room.posts[-1]) == [f"learned/{id}.md"]
    await room.say(OTHER, "error: infinite recursion encountered in a module's imports")
    assert cited(room.posts[-1])[0].startswith("nix/")


async def test_a_fresh_evaluation_comes_before_a_learned_note(genie, model, site, accept):
    await approve(genie, *await accept())
    post = await genie.ask(SIMILAR, "next", flake=f"{site.flake('a = self.a;')}#a")
    assert post.details.index("Evaluated") < post.details.index("learned/")
    text = model.seen("tier1")[-1].text
    assert text.index("Evaluated") < text.index("DISTILLED") < text.index("outranks this note")


@pytest.mark.parametrize("falls", [False, True])
async def test_a_note_from_a_trusted_thread_never_reaches_a_public_one(genie, model, accept, falls):
    if falls:
        await genie.ask(sender=FRIEND)
        await genie.ask(sender=STRANGER)
    (id,) = await accept(FRIEND)
    assert await approve(genie, id, "public") == "trusted"
    assert cited(await genie.ask(SIMILAR, "own", sender=FRIEND)) == [f"learned-trusted/{id}.md"]
    model.requests.clear()
    model.script("tier1", calls("recall", query="zebrafish overlay"))
    await genie.ask(SIMILAR, "public", sender=STRANGER)
    await genie.ask(SIMILAR, "own", sender=STRANGER)
    assert len(model.seen("tier1")) == 3
    assert not any("DISTILLED" in request.text for request in model.requests)


async def test_a_narrower_scope_holds_when_approval_is_repeated(genie, accept):
    (id,) = await accept()
    scopes = [await approve(genie, id, scope) for scope in (None, "trusted", None)]
    assert scopes == ["public", "trusted", "trusted"]
    assert cited(await genie.ask(SIMILAR, "next", sender=STRANGER))[0].startswith("nix/")


async def test_one_candidate_is_made_of_what_was_admitted_and_posted(genie, model, distilled, site):
    model.script("verdict_in", verdict("reject", reason="no"))
    model.script("verdict_in", verdict("rewrite", cleaned_text="CLEANED question"))
    model.script("tier1", calls("recall", query="STEP"))
    note = {"title": "T", "symptom": "S", "cause": "", "fix": GITHUB_TOKEN}
    model.script("note", says(json.dumps(note)))
    for text in ("REJECTED", "RAW", "!done"):
        await genie.ask(text, sender=STRANGER)
    await distilled()
    await genie.ask("!done", sender=STRANGER)
    await genie.start()
    assert len(await distilled()) == 1
    (request,) = model.seen("note")
    words = ("CLEANED", "missing attribute", "REJECTED", "RAW", "STEP")
    assert tuple(word for word in words if word in request.text) == words[:2]
    assert "[redacted:" in model.seen("verdict_out")[-1].text
    assert GITHUB_TOKEN.encode() not in site.stored()


@pytest.mark.parametrize(
    ("role", "reply", "why"),
    [
        ("verdict_in", verdict("reject", reason="injection"), "blocked"),
        ("verdict_out", verdict("block", reason="private"), "blocked"),
        ("note", says("Here is a note."), "malformed"),
    ],
)
async def test_a_bad_note_is_no_candidate(genie, model, site, distilled, role, reply, why):
    await genie.ask(QUESTION, sender=STRANGER)
    model.script(role, reply)
    await genie.ask("!done", sender=STRANGER)
    assert await distilled() == []
    assert [event["facts"]["why"] for event in await genie.events("NoteDropped")] == [why]
    assert b"DISTILLED" not in site.stored()


async def test_a_corrected_answer_is_not_distilled(genie, model, distilled):
    for text in (QUESTION, "👎", "!done"):
        await genie.ask(text, sender=STRANGER)
    assert (await distilled(), model.seen("note")) == ([], [])


async def test_distilling_gives_way_to_an_asker_and_outlives_a_restart(genie, model, distilled):
    await genie.start(model={"max_concurrent": 1})
    first, second = model.hold("note"), model.hold("note")
    await genie.ask(QUESTION)
    await genie.ask("!done")
    await reached(first)
    assert (await genie.ask("And mine?", "next")).kind == "answer"
    assert model.roles[:4] == ["tier1", "verification", "note", "tier1"]
    await reached(second)
    await genie.start()
    assert len(await distilled()) == 1


async def test_a_failing_model_is_tried_again_but_not_for_ever(genie, model, accept, monkeypatch):
    monkeypatch.setattr(learner, "_PAUSES_AFTER_FAILURE_S", (0,))
    model.script("note", Http(400), Http(400), Http(400))
    assert await accept() == []
    assert len(await accept()) == 1


async def test_an_answer_can_be_accepted_from_the_archive(genie, model, after, distilled):
    await genie.ask(QUESTION)
    await after(97)
    await genie.ask("!done")
    assert len(await distilled()) == 1
    assert QUESTION in model.seen("note")[0].text


@pytest.mark.parametrize("how", ["forget", "delete", "edit"])
@pytest.mark.parametrize("stage", ["distilling", "candidate", "recalled"])
async def test_erasure_takes_the_note_and_its_copies(
    room, genie, model, site, distilled, how, stage
):
    held = model.hold("note")
    anchor = await room.say(STRANGER, QUESTION)
    await room.react(STRANGER, "✅")
    await reached(held)
    if stage != "distilling":
        held.release.set()
        (id,) = await distilled()
        assert b"DISTILLED" in site.stored()
    if stage == "recalled":
        await approve(genie, id)
        await room.say(OTHER, SIMILAR)
        assert cited(room.posts[-1]) == [f"learned/{id}.md"]
    if how == "forget":
        await room.say(STRANGER, "!forget", anchor)
    elif how == "delete":
        await room.send(matrix.RoomDeletion(room=ROOM, target=anchor))
    else:
        await room.send(matrix.RoomEdit(room=ROOM, sender=STRANGER, target=anchor, text="Hi"))
    if stage == "distilling":
        held.release.set()
        await until(lambda: "DISTILLED" in model.seen("verdict_out")[-1].text)
    await room.say(OTHER, SIMILAR)
    assert await distilled() == []
    assert b"DISTILLED" not in site.stored()


async def test_a_start_finishes_what_a_crash_left_of_a_move_or_a_removal(genie, site, accept):
    (kept,) = await accept()
    (_, gone) = await accept()
    await approve(genie, kept)
    await genie.client.call(notes.RejectNote(id=gone), Done)
    await genie.stop()
    (file,) = site.files("*.md")
    file.rename(site.state / "notes" / "candidates" / file.name)
    file.with_stem(str(gone)).write_text("# Zebrafish overlay")
    await genie.start()
    assert site.files("*.md") == [file]
    assert cited(await genie.ask(SIMILAR, "next")) == [f"learned/{kept}.md"]


async def test_the_owner_edits_and_rejects_an_approved_note(genie, model, site, accept, command):
    (id,) = await accept()
    await approve(genie, id)
    site.env["EDITOR"] = f"sed -i -e 's/DISTILLED/EDITED {GITHUB_TOKEN}/' -e '$d'"
    await command("notes", "edit", id)
    shown = await command("notes", "show", id)
    assert "EDITED [redacted:" in shown
    assert shown.count("Learned from thread `t`") == 1
    await genie.ask(SIMILAR, "next")
    assert "EDITED" in model.seen("tier1")[-1].text
    site.env["EDITOR"] = "false"
    assert "unchanged" in await command("notes", "edit", id, status=1)
    await command("notes", "reject", id)
    await genie.ask(SIMILAR, "last")
    assert "EDITED" not in model.seen("tier1")[-1].text
    assert not site.files("*.md")
    with pytest.raises(Refused, match=f"no note {id}"):
        await approve(genie, id)


async def test_a_note_keeps_none_of_the_models_reasoning(model, accept, site):
    note = {"title": "T", "symptom": "S", "cause": "C", "fix": "MUSING</think>Use prev."}
    model.script("note", says(json.dumps(note)))
    (id,) = await accept()
    (file,) = site.files(f"{id}.md")
    assert "**Fix.** Use prev." in file.read_text()
