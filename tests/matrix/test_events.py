import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.matrix import events
from genie_agent.matrix.wording import Me
from genie_agent.wire.envelope import encode
from genie_agent.wire.matrix import Room

ME = Me("@genie:example.org", "Nix Genie")
ROOM = Room(id="!room", entry="#nix:example.org")
ASKER = "@asker:example.org"
MENTION = {"m.mentions": {"user_ids": [ME.id]}}
PILL = '<a href="https://matrix.to/#/%40genie%3Aexample.org">Lamp</a>'
REPLY = {"m.relates_to": {"m.in_reply_to": {"event_id": "$earlier"}}}


def event(content, type="m.room.message", sender=ASKER, id="$event", **fields):
    return {"type": type, "sender": sender, "event_id": id, "content": content, **fields}


def heard(body, html=None, room=ROOM, **fields):
    formatted = {"format": "org.matrix.custom.html", "formatted_body": html} if html else {}
    return events.report(event({"msgtype": "m.text", "body": body} | formatted | fields), room, ME)


def edit_of(target, text, **fields):
    relation = {"rel_type": "m.replace", "event_id": target}
    new = {"msgtype": "m.text", "body": text}
    return event(new | {"m.new_content": new, "m.relates_to": relation}, **fields)


@pytest.mark.parametrize(
    ("body", "html"),
    [
        ("genie: why?", None),
        ("GENIE, why?", None),
        ("Nix Genie: why?", None),
        ("@genie why?", None),
        ("genie why?", None),
        ("Hi Genie! why?", None),
        ("@Nix Genie why?", None),
        ("<ada> genie: why?", None),
        ("[irc] <Ada L> genie: why?", None),
        ("@genie:example.org: why?", None),
        ("@genie:example.org\r\nwhy?", None),
        ("Lamp: why?", f"{PILL}: why?"),
        ("Lamp why?", f"{PILL} why?"),
        ("[Lamp](https://matrix.to/#/@genie:example.org) why?", f"{PILL} why?"),
    ],
)
@pytest.mark.parametrize("mentions", [{}, {"m.mentions": {}}, MENTION])
def test_an_address_counts_and_is_not_part_of_the_question(body, html, mentions):
    message = heard(body, html, **mentions)
    assert (message.addressed, message.line.text) == (True, "why?")


@pytest.mark.parametrize(
    ("body", "html"), [("ask @genie:example.org.", None), ("ask Lamp", f"ask {PILL}")]
)
def test_a_mention_further_on_counts_and_stays(body, html):
    assert heard(body, html).line.text == body


@pytest.mark.parametrize(
    ("body", "html"),
    [
        ("genie is a bot", None),
        ("genies: why?", None),
        ("genie can do that", None),
        ("<genie> why?", None),
        ("see https://example.org/genie:why", None),
        ("see https://example.org/@genie:example.org", None),
        ("set `user = @genie:example.org ;`", None),
        ("```\n@genie:example.org\n```", None),
        ("> @genie:example.org why?\n\nno idea", None),
        ("@genie:example.org.evil why?", None),
        ("@genie:elsewhere.org why?", None),
        ("> Lamp", f"<blockquote>{PILL}</blockquote>"),
        ("look", '<a href="https://matrix.to/#/@genie:example.org.evil">look</a>'),
    ],
)
def test_the_name_alone_is_no_mention(body, html):
    assert heard(body, html) is None


def test_further_on_the_mentions_field_decides_when_present():
    assert heard("ask Lamp", f"ask {PILL}", **{"m.mentions": {}}) is None
    assert heard("why?", **MENTION).addressed


def test_a_pill_for_a_namesake_is_not_for_the_bot():
    html = '<a href="https://matrix.to/#/@genie:other.org">genie</a>: why?'
    assert heard("genie: why?", html, **{"m.mentions": {"user_ids": ["@genie:other.org"]}}) is None


@pytest.mark.parametrize(
    ("body", "speaker", "text"),
    [
        ("<ada> genie: why?", "ada", "why?"),
        ("<ada> !done", "ada", "!done"),
        ("<unstable> is not found", "unstable", "<unstable> is not found"),
        ("<nixosfan> genie: why?", "nixosfan", "why?"),
        ("<nixpkgs> is not found", None, "<nixpkgs> is not found"),
    ],
)
def test_a_relayed_line_names_its_speaker(body, speaker, text):
    line = heard(body, **MENTION).line
    assert (line.speaker, line.text) == (speaker, text)


def test_everything_in_a_direct_chat_is_addressed():
    assert heard("why?", room=Room(id="!direct", entry=None)).addressed


def test_a_reply_is_the_same_with_or_without_a_fallback():
    quoted = f"> <{ME.id}> {ME.id} said\n> more\n\n> my own quote\n\nwhy?"
    with_fallback = heard(quoted, f"<mx-reply>{PILL}<pre>x</pre></mx-reply>why?", **REPLY)
    assert with_fallback == heard("> my own quote\n\nwhy?", **REPLY)
    assert with_fallback.line.text == "> my own quote\n\nwhy?"
    assert (with_fallback.addressed, with_fallback.replies_to) == (False, "$earlier")


def test_a_quote_outside_a_reply_is_kept():
    assert heard("> <@a:b.org> it fails\n\nwhy?", **MENTION).line.text.startswith("> <@a:b.org>")


@pytest.mark.parametrize(("falls_back", "replies_to"), [(True, None), (False, "$earlier")])
def test_a_thread_message_replies_only_if_its_sender_meant_to(falls_back, replies_to):
    thread = {"rel_type": "m.thread", "event_id": "$root", "is_falling_back": falls_back}
    message = heard("and?", **{"m.relates_to": REPLY["m.relates_to"] | thread})
    assert (message.thread_root, message.replies_to) == ("$root", replies_to)


def test_a_code_block_marked_only_in_html_gets_its_fence():
    code = '<pre><code class="language-nix">import &lt;nixpkgs&gt;<br>&nbsp; { }\n</code></pre>'
    message = heard("Lamp: why?\nimport <nixpkgs>\n  { }", f"<p>{PILL}: why?</p>{code}")
    assert message.line.text == "why?\n\n```nix\nimport <nixpkgs>\n  { }\n```"


@pytest.mark.parametrize("scale", [1, 8])
def test_unclosed_tags_cost_no_more_memory_than_their_length(scale):
    html = "<a></a><pre>" + "".join(f"<b x={n}>" for n in range(300 * scale)) + "<p>x" * 800 * scale
    tracemalloc.start()
    message = heard("why?", html, **MENTION)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert message.addressed
    assert peak < 50 * len(html)


@given(st.lists(st.sampled_from(["<", ">", "<pre>", "</pre>", "<code>", "</a>", "&#", "`", PILL])))
def test_any_markup_is_read(pieces):
    assert heard("why?", "".join(pieces), **MENTION).addressed


def test_a_code_block_typed_as_markdown_is_kept_as_typed():
    body = "why?\n```nix\n{ a = ''\n\t<b>''; }\n```"
    assert heard(body, "<pre><code>other</code></pre>", **MENTION).line.text == body


@pytest.mark.parametrize(
    ("body", "fields", "text"),
    [
        ("flake.nix", {}, ""),
        ("flake.nix", {"filename": "flake.nix"}, ""),
        ("genie: why?", {"filename": "flake.nix"}, "why?"),
    ],
)
def test_a_files_text_is_its_caption(body, fields, text):
    line = heard(body, msgtype="m.file", url="mxc://a/b", **fields, **MENTION).line
    assert (line.text, line.attachment.name) == (text, "flake.nix")


def test_null_counts_as_left_out():
    assert heard("why?", format=None, formatted_body=None, **MENTION).line.text == "why?"


def test_notices_and_own_messages_trigger_nothing():
    assert heard("why?", msgtype="m.notice", **MENTION) is None
    own = event({"msgtype": "m.text", "body": "why?"} | MENTION, sender=ME.id)
    assert events.report(own, ROOM, ME) is None


def test_an_edit_is_no_new_message():
    edit = events.report(edit_of("$first", "genie: better?"), ROOM, ME)
    assert (edit.kind, edit.target, edit.text) == ("room_edit", "$first", "better?")


def test_only_the_senders_own_edit_changes_a_line():
    first = event({"msgtype": "m.text", "body": "old"}, id="$first")
    assert events.line(first, edit_of("$first", "new"), ME).text == "new"
    assert events.line(first, edit_of("$first", "new", sender="@other:b.org"), ME).text == "old"
    assert events.line(first, edit_of("$second", "new"), ME).text == "old"
    assert events.line(first | {"content": {}}, edit_of("$first", "new"), ME) is None


def test_a_deletion_names_the_event_that_the_server_checked():
    inner = event({"redacts": "$inner"}, "m.room.redaction")
    assert events.report(inner, ROOM, ME).target == "$inner"
    assert events.report(inner | {"redacts": "$outer"}, ROOM, ME).target == "$outer"


_KEYS = "msgtype body formatted_body filename m.mentions user_ids m.relates_to rel_type event_id"
_KEYS += " m.in_reply_to m.new_content key redacts"
_WORDS = ["m.text", "m.file", "m.thread", "m.replace", "m.annotation", "$e", "\ud800", "x" * 600]
_WORDS += [ME.id, PILL, "<pre><a><code></pre>\ud800"]
_JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(_WORDS),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS.split()), inner)
    ),
    max_leaves=6,
)


@given(
    st.sampled_from(["m.room.message", "m.reaction", "m.room.redaction"]),
    st.sampled_from(["m.text", "m.file"]),
    st.dictionaries(st.sampled_from(_KEYS.split()), _JUNK),
)
def test_any_content_gives_a_report_that_can_be_sent_or_none(type, msgtype, content):
    odd = event({"msgtype": msgtype, "body": "a", "url": "mxc://a/b"} | content, type)
    report = events.report(odd, Room(id="!direct", entry=None), ME)
    assert report is None or encode(report, "1")
    assert (line := events.line(odd, odd, ME)) is None or line.model_dump_json()
