import asyncio
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genie_agent.matrix import layout
from genie_agent.readers.runner import Readers
from genie_agent.sandbox.host import probe


def laid_out(body, hint="", **pieces):
    async def contents():
        laid = layout.post_pieces([body, *pieces.values()], [hint])
        return await layout.contents(laid, Readers(await probe()))

    return asyncio.run(contents())


def html(body, **pieces):
    (content,) = laid_out(body, **pieces)
    return content["formatted_body"]


def test_a_post_is_a_notice_with_a_small_hint():
    (content,) = laid_out("Use `a`.", "!help", summary="**90%**")
    assert (content["msgtype"], content["m.mentions"]) == ("m.notice", {})
    assert content["body"] == "Use `a`.\n\n**90%**\n\n!help"
    assert content["formatted_body"].split("\n") == [
        "<p>Use <code>a</code>.</p>",
        "<p><strong>90%</strong></p>",
        "<p><sub>!help</sub></p>",
    ]


@pytest.mark.parametrize("rows", ["", "| 1 | 2 |"])
def test_a_table_has_a_body_and_nothing_between_its_tags_as_hydrogen_needs(rows):
    shown = html(f"| a | b |\n|---|---|\n{rows}")
    assert re.fullmatch("<table><thead><tr>.*</tr></thead><tbody>.*</tbody></table>", shown)


def test_raw_html_stays_visible_text():
    shown = html("import <nixpkgs>\n\n<details><summary>Evidence</summary></details>")
    assert "&lt;nixpkgs&gt;" in shown
    assert "<details" not in shown


def test_an_open_fence_cannot_swallow_what_follows():
    (content,) = laid_out("```nix\n{", summary="**90%**")
    assert content["body"] == "```nix\n{\n```\n\n**90%**"
    assert content["formatted_body"].endswith("</pre>\n<p><strong>90%</strong></p>")


@pytest.mark.parametrize(
    "body",
    [
        "@room",
        "&#64;room and \\@ROOM",
        "[you](https://matrix.to/#/@alice:example.org)",
        "[you](HTTPS://Matrix%2Eto/#/%40alice:example.org)",
        "[you](https://app.element.io/#/user/@alice:example.org)",
        "<https://matrix.to/#/@alice:example.org>",
        "[you](matrix:u/alice:example.org) <matrix:r/nix:example.org>",
        "[run](javascript:alert(1))",
        '<img src="https://example.org/a.png"> ![a](mxc://example.org/a)',
    ],
)
def test_model_text_cannot_ping_or_embed(body):
    (content,) = laid_out(body, summary=body, details=f"**Evidence**\n\n{body}")
    assert not re.search("<a|<img", content["formatted_body"])
    for text in (content["body"], content["formatted_body"]):
        assert not re.search(r"(?i)@room|matrix\.to|matrix:[ur]/", text)


def test_an_image_is_only_a_link():
    link = '<a href="https://example.org/a.png">a</a>'
    assert html("![a](https://example.org/a.png)") == f"<p>!{link}</p>"


def test_code_is_shown_exactly_so_that_it_can_be_copied():
    assert '<code class="language-nix">{ }@room: 1\n</code>' in html("```nix\n{ }@room: 1\n```")


def test_a_long_code_block_is_split_into_closed_blocks():
    lines = [f"名前{number} = <値>;" for number in range(4000)]
    contents = laid_out("```nix\n" + "\n".join(lines) + "\n```")
    blocks = [b for c in contents for b in re.findall(r"(?s)```nix\n(.*?)\n```", c["body"])]
    assert len(contents) > 1
    assert "\n".join(blocks).split("\n") == lines


DIFF_LINES = [
    " a\r\n",
    "+ \t\n",
    "\n",
    "\r\n",
    " ```\n",
    "-@room https://matrix.to/ \n",
    "+\r~~~\n",
]


@settings(max_examples=15, deadline=None)
@given(st.lists(st.sampled_from(DIFF_LINES), min_size=1, max_size=6), st.sampled_from([1, 4000]))
def test_a_diff_stays_byte_for_byte_however_it_is_split(lines, times):
    diff = "".join(lines) * times + f"+{'x' * 30_000}\n"
    contents = laid_out("See:", summary=f"**Fix**\n\n````diff\n{diff}````\n\nDone.")
    blocks = [b for c in contents for b in re.findall(r"(?s)````diff\n(.*?)````", c["body"])]
    assert "".join(blocks) == diff


def test_a_long_answer_is_rendered_like_a_short_one():
    assert html("- **a**\n" * 500).count("<li><strong>a</strong></li>") == 500


def test_markdown_that_is_too_costly_to_render_is_shown_as_written():
    tables = ("|a" * 100 + "\n" + "|-" * 100 + "\n" + "a\n" * 600 + "\n") * 6
    (content,) = laid_out(tables)
    assert content["body"] == tables.strip()
    assert content["formatted_body"] == f"<pre>{tables.strip()}</pre>"


@settings(max_examples=10, deadline=None)
@given(
    st.lists(st.sampled_from(["😀", "<", '"', "語 ", "\n", "\n```\n", "~~~", "é\n\n"]), max_size=4)
)
def test_every_event_fits_once_encrypted_and_nothing_is_lost(atoms):
    unit = "".join(atoms) + "ж" * 40
    text = unit * 200
    contents = laid_out(text, details=f"**Evidence**\n\n{text}")
    assert all(len(json.dumps(content)) * 4 / 3 < 65_536 - 4000 for content in contents)
    assert sum(content["body"].count("ж") for content in contents) == 2 * text.count("ж")
