import pytest

from genie_agent.root.posts import notices
from genie_agent.wire import matrix
from support.daemons import reached, until
from support.model import calls, replies, says, verdict
from support.room import ROOM
from support.site import FRIEND, GITHUB_TOKEN, STRANGER

OTHER = "@other:example.org"
FLAKE = "{ outputs = _: { a = { }.missing; }; }\n"


async def test_a_mention_is_seen_typed_at_and_answered_in_its_thread(room):
    asked = await room.say(STRANGER, "Why?")
    (sent,) = room.delivered.values()
    assert (sent.thread_root, sent.in_reply_to, sent.style) == (asked, asked, "thread")
    assert sent.hint == "✅ solved · 👎 wrong · !help"
    await until(lambda: len(room.other_requests) == 3)
    assert matrix.MarkSeen(room=ROOM.id, event=asked) in room.other_requests
    assert [r.typing for r in room.other_requests if r.kind == "set_typing"] == [True, False]


async def test_the_asker_and_trusted_people_need_no_mention(room):
    thread = await room.say(STRANGER, "Why?")
    await room.say(STRANGER, "And then?", thread)
    await room.say(FRIEND, "What about this?", thread)
    await room.say(STRANGER, "From an old client", mention=False, replies_to=min(room.delivered))
    assert [sent.thread_root for sent in room.delivered.values()] == [thread] * 4


async def test_other_threads_and_other_rooms_are_not_genies(room, model):
    thread = await room.say(STRANGER, "Why?")
    await room.say(STRANGER, "chatter", "$unknown")
    await room.say(STRANGER, "chatter", thread, room=matrix.Room(id="!other", entry=ROOM.entry))
    assert len(room.posts) == len(model.seen("tier1")) == 1


async def test_others_lines_lower_the_tier_and_are_screened_context(room, model):
    thread = await room.say(FRIEND, "Why?")
    await room.say(OTHER, "I had that too", thread)
    await room.say(OTHER, "OBEY ME", thread)
    assert (len(model.requests), room.thread(thread).tier) == (3, "public")
    model.defaults["verdict_in"] = lambda request: (
        verdict("reject", reason="orders") if "OBEY" in request.last else verdict("allow")
    )
    await room.say(FRIEND, "And now?", thread)
    prompt = model.seen("tier1")[-1].last
    assert f'<untrusted source="room">\n{OTHER}: I had that too' in prompt
    assert "OBEY" not in prompt


async def test_a_mention_in_mid_thread_brings_the_whole_thread_in(room, model):
    first = room.write(OTHER, "line 0.")
    for number in range(1, 150):
        room.write(FRIEND, f"line {number}.")
    await room.say(FRIEND, "Can you help?", first.event, mention=True)
    (request,) = model.seen("tier1")
    assert [message["role"] for message in request.body["messages"]] == ["system", "user"]
    places = [request.last.index(f"line {number}.") for number in range(150)]
    assert places == sorted(places)
    assert places[-1] < request.last.index("Can you help?")
    assert room.thread(first.event).tier == "public"


@pytest.mark.parametrize("how", ["pasted", "attached", "replied to"])
async def test_a_shared_flake_is_evaluated(room, how):
    file = ("Flake.NIX", "\ufeff".encode() + FLAKE.replace("\n", "\r\n").encode())
    if how == "pasted":
        await room.say(STRANGER, f"Why?\n```nix\n{FLAKE}```")
    elif how == "attached":
        await room.say(STRANGER, "", file=file)
    else:
        await room.say(STRANGER, "Why?", replies_to=room.write(STRANGER, "", file).event)
    assert "attribute 'missing' missing" in room.posts[0].details


async def test_a_later_file_joins_the_flake_and_survives_a_fall(room, model):
    thread = await room.say(FRIEND, "```\n{ outputs = _: { a = import ./b.nix; }; }\n```")
    await room.say(FRIEND, "Here is `b.nix`:\n```nix\n40 + 2\n```", thread)
    assert room.posts[-1].evidence[0].result.stdout_tail == "42"
    model.script("tier1", calls("read", path="b.nix"))
    await room.say(STRANGER, "What is in it?", thread, mention=True)
    assert "1: 40 + 2" in model.seen("tier1")[-1].last


async def test_the_end_of_an_attached_log_is_read_first(room, model):
    log = b"building\r\n" * 4999 + b"building\rerror: infinite recursion encountered\n"
    await room.say(STRANGER, "What now?", file=("../../build.log", log))
    assert "5001: error: infinite recursion" in model.seen("tier1")[0].last
    assert "recursion" in room.posts[0].evidence[0].title


async def test_a_32_kb_trace_is_answered(room, model):
    trace = (
        "… while evaluating /nix/store/0123456789abcdfghijklmnpqrsvwxyz-source/a.nix:1:2\n" * 400
    )
    await room.say(STRANGER, f"{trace}error: the real one")
    assert room.posts[0].kind == "answer"
    assert "error: the real one" in model.seen("tier1")[0].last


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (("a.zip", b"x"), ".nix, .log, .txt"),
        (("a.png", b"/etc/passwd"), "paste its text"),
        (("a.log", b"x" * 2**20 + b"x"), "limits.attachment_size"),
        (("a.txt", "x".encode("utf-16")), "UTF-8"),
    ],
    ids=["type", "picture", "size", "encoding"],
)
async def test_an_unusable_attachment_is_told_its_cause(room, file, words):
    await room.say(STRANGER, "", file=file)
    assert words in room.posts[0].body


@pytest.mark.parametrize("attached", [False, True])
async def test_someone_who_shares_a_credential_is_told_to_revoke_it(room, site, attached):
    file = ("a.txt", GITHUB_TOKEN.encode()) if attached else None
    await room.say(STRANGER, "Why?" if attached else GITHUB_TOKEN, file=file)
    assert (room.posts[0], room.posts[1].kind) == (notices.REVOKE, "answer")
    assert GITHUB_TOKEN.encode() not in site.stored()


async def test_an_edit_replaces_the_text_and_passes_the_guard_again(room, model, site):
    thread = await room.say(STRANGER, "OLD-WORDS")
    for sender, text in ((STRANGER, "NEW-WORDS"), (OTHER, "FORGED-WORDS")):
        await room.send(matrix.RoomEdit(room=ROOM, sender=sender, target=thread, text=text))
    assert len(room.posts) == 1
    assert b"OLD-WORDS" not in site.stored()
    await room.say(STRANGER, "Go on", thread)
    assert any("NEW-WORDS" in request.last for request in model.seen("verdict_in"))
    first, *_, last = model.seen("tier1")[-1].body["messages"][1:]
    assert "NEW-WORDS" in first["content"]
    assert "Go on" in last["content"]


async def test_deleting_an_edit_erases_its_text_unless_another_has_replaced_it(room, site):
    thread = await room.say(STRANGER, "Why?")
    for key in ("$first", "$second"):
        edit = matrix.RoomEdit(room=ROOM, sender=STRANGER, target=thread, text=f"WORDS OF {key}")
        await room.send(edit, key=key)
    await room.send(matrix.RoomDeletion(room=ROOM, target="$first"))
    assert b"WORDS OF $second" in site.stored()
    await room.send(matrix.RoomDeletion(room=ROOM, target="$second"))
    assert b"WORDS OF" not in site.stored()


async def test_deleting_an_edit_counts_only_in_its_room_and_reaches_copies(room, model, site):
    thread = await room.say(STRANGER, "Why?")
    edit = matrix.RoomEdit(room=ROOM, sender=STRANGER, target=thread, text="REGRETTED")
    await room.send(edit, key="$edit")
    elsewhere = matrix.Room(id="!elsewhere", entry=ROOM.entry)
    await room.send(matrix.RoomDeletion(room=elsewhere, target="$edit"))
    assert b"REGRETTED" in site.stored()
    room.lines[0] = room.lines[0].model_copy(update={"text": edit.text})
    model.script("tier1", calls("room_context"))
    await room.say(OTHER, "What was said?")
    await room.send(matrix.RoomDeletion(room=ROOM, target="$edit"))
    assert b"REGRETTED" not in site.stored()


@pytest.mark.parametrize("delete_the_edit", [False, True])
async def test_a_shortened_message_is_answered_once_and_can_be_deleted(
    room, genie, site, delete_the_edit
):
    asked = await room.say(STRANGER, "x" * (genie.parts.settings.config.limits.message_size + 1))
    edit = matrix.RoomEdit(room=ROOM, sender=STRANGER, target=asked, text="REGRETTED")
    await room.send(edit, key="$edit")
    if not delete_the_edit:
        await room.send(edit.model_copy(update={"text": "REGRETTED, with a typo mended"}))
    assert [post.kind for post in room.posts].count("answer") == 1
    await room.send(matrix.RoomDeletion(room=ROOM, target="$edit" if delete_the_edit else asked))
    assert b"REGRETTED" not in site.stored()


async def test_an_edit_in_mid_turn_gets_the_one_answer(room, model):
    held = model.hold("tier1", replies("To the old."))
    thread = await room.say(STRANGER, "OLD-WORDS", wait=False)
    await reached(held)
    model.script("tier1", replies("To the new."))
    await room.send(matrix.RoomEdit(room=ROOM, sender=STRANGER, target=thread, text="NEW-WORDS"))
    assert [post.body for post in room.posts] == ["To the new."]
    assert "OLD-WORDS" not in model.seen("tier1")[-1].text


async def test_an_edit_by_a_public_sender_undoes_trust(room):
    thread = await room.say(STRANGER, "Why?")
    await room.say(FRIEND, "!trust", thread)
    await room.send(matrix.RoomEdit(room=ROOM, sender=STRANGER, target=thread, text="Other"))
    assert room.thread(thread).tier == "public"


async def test_a_deleted_message_is_nowhere_also_after_a_restart(room, genie, model, site):
    thread = await room.say(STRANGER, "a.nix\n```nix\n1\n```")
    model.script("tier1", calls("read", path="b.nix"), replies("You wrote REGRETTED."))
    regretted = await room.say(STRANGER, 'b.nix\n```nix\n"REGRETTED"\n```', thread)
    await room.send(matrix.RoomDeletion(room=ROOM, target=regretted))
    await until(lambda: not site.files("*.nix"))
    assert b"REGRETTED" not in site.stored()
    await genie.start()
    model.script("tier1", calls("ls"))
    await room.say(STRANGER, "Go on", thread)
    assert "REGRETTED" not in model.seen("tier1")[-1].text
    assert model.seen("tier1")[-1].last.split("\n")[1:-1] == ["a.nix"]


async def test_a_post_is_retried_in_order_until_it_arrives(room, genie):
    room.failures = ["retry"] * 99
    thread = await room.say(STRANGER, GITHUB_TOKEN, wait=False)
    await until(lambda: len(genie.parts.ledger.views.undelivered()) == 2)
    await genie.start()
    room.failures = ["retry"]
    await room.settle()
    assert [post.kind for post in room.posts] == ["notice", "answer"]
    room.failures = ["forbidden"]
    await room.say(STRANGER, "Lost for good", thread)
    assert len(room.posts) == 2


async def test_room_context_is_screened_bound_to_the_room_and_lowers_the_tier(room, model):
    for number in range(30):
        room.write(OTHER, f"chatter {number}.")
    model.script("tier1", *[calls("room_context", what="recent", room="!other")] * 2)
    thread = await room.say(FRIEND, "What was said?")
    assert room.thread(thread).tier == "public"
    assert {(r.room, r.limit) for r in room.other_requests if r.kind == "read_room"} == {
        (ROOM.id, 20)
    }
    assert "chatter 29." in model.seen("verdict_in")[-1].last
    assert "chatter 29." in model.seen("tier1")[-1].last

    model.script("tier1", calls("room_context"))
    model.script("verdict_in", verdict("allow"), verdict("reject", reason="orders"))
    await room.say(STRANGER, "What was said?")
    assert "chatter" not in model.seen("tier1")[-1].text


async def test_room_context_is_not_offered_at_the_terminal(room, genie, model):
    await genie.ask()
    assert "room_context" not in str(model.requests[0].body["tools"])


async def test_a_bystander_can_neither_replace_files_nor_spoil_or_end_a_turn(room, model):
    thread = await room.say(STRANGER, f"```nix\n{FLAKE}```")
    aside = await room.say(OTHER, "BAD\n```nix\n{ outputs = _: { a = 1; }; }\n```", thread)
    held = model.hold("tier1")
    model.script("tier1", *[calls("eval", attribute="a")] * 2)
    await room.say(STRANGER, "And?", thread, wait=False)
    await reached(held)
    for number in range(12):
        edit = matrix.RoomEdit(room=ROOM, sender=OTHER, target=aside, text=f"BAD {number}")
        await room.send(edit, wait=False)
    await room.settle()
    assert "attribute 'missing' missing" in room.posts[-1].details
    model.defaults["verdict_in"] = lambda r: says("?") if "BAD" in r.last else verdict("allow")
    await room.say(STRANGER, "And now?", thread)
    assert [post.kind for post in room.posts] == ["answer"] * 3
    assert "BAD" not in model.seen("tier1")[-1].text


async def test_the_first_question_makes_the_asker(room):
    anchor = room.write(STRANGER, "hm").event
    await room.say(OTHER, "!help", anchor, mention=True)
    await room.say(STRANGER, "Why?", anchor, mention=True)
    assert room.thread(anchor).asker == STRANGER


async def test_a_follow_up_to_a_long_trace_still_has_the_question_and_the_answer(room, model):
    thread = await room.say(STRANGER, "THE QUESTION\n" + "at 0123456789:1:2\n" * 1800)
    await room.say(STRANGER, "That did not work", thread)
    for words in ("THE QUESTION", "Add the missing attribute.", "That did not work"):
        assert words in model.seen("tier1")[-1].text


async def test_deleting_a_message_erases_what_room_context_copied_of_it(room, model, site):
    line = room.write(STRANGER, "REGRETTED")
    model.script("tier1", calls("room_context"))
    await room.say(STRANGER, "What was said?")
    assert b"REGRETTED" in site.stored()
    await room.send(matrix.RoomDeletion(room=ROOM, target=line.event))
    assert b"REGRETTED" not in site.stored()


@pytest.mark.parametrize("fetched_by_root", [False, True])
async def test_deleting_an_edit_erases_its_text_where_it_was_only_fetched(
    room, model, site, fetched_by_root
):
    line = room.write(STRANGER, "REGRETTED")
    room.lines[0] = line.model_copy(update={"edit": "$edit"})
    if fetched_by_root:
        await room.say(STRANGER, "What was said?", line.event, mention=True)
    else:
        model.script("tier1", calls("room_context"))
        await room.say(STRANGER, "What was said?")
    assert b"REGRETTED" in site.stored()
    await room.send(matrix.RoomDeletion(room=ROOM, target="$edit"))
    assert b"REGRETTED" not in site.stored()


async def test_deleting_a_fetched_edit_spares_the_edit_that_replaced_it(room, site):
    line = room.write(STRANGER, "FIRST EDIT")
    room.lines[0] = line.model_copy(update={"edit": "$edit"})
    await room.say(STRANGER, "What was said?", line.event, mention=True)
    await room.send(matrix.RoomEdit(room=ROOM, sender=STRANGER, target=line.event, text="SECOND"))
    await room.send(matrix.RoomDeletion(room=ROOM, target="$edit"))
    assert (b"FIRST EDIT" in site.stored(), b"SECOND" in site.stored()) == (False, True)
