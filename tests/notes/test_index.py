from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.root.knowledge.note_files import BUNDLED, Note
from genie_agent.root.knowledge.note_index import NoteIndex
from genie_agent.root.knowledge.note_words import gist

OFF_TOPIC = (Path(__file__).parent / "off-topic.txt").read_text().splitlines()
FRAME = """\
       … while evaluating the attribute 'value'
         at /nix/store/0ha618ixhy3gvpim0lxylwhb3qsf1mxi-source/lib/modules.nix:809:9:
          808|     throw "Module imports can't be nested lists"
             |       ^

"""


def bank(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def sources(notes):
    return [note.source for note in notes]


@pytest.mark.parametrize(
    "content",
    [
        b"# Office VPN\n\nUse wireguard.\n\nAsk first.\n",
        b"\xef\xbb\xbf# Office VPN\r\n\r\nUse wireguard.\r\n\r\nAsk first.\r\n",
        b"\n## Office VPN\nUse wireguard.\n\nAsk first.",
        b"Use wireguard.\n\nAsk first.",
        b"---\ntags: [net]\n---\n# Office VPN\nUse wireguard.\n\nAsk first.",
        b"# Office VPN\n\x1b[1mUse\0 wireguard.\n\nAsk first.\n<!--Keywords: tunnel -->",
    ],
    ids=["clean", "bom-and-crlf", "loose", "untitled", "front-matter", "controls-and-keywords"],
)
def test_a_note_reads_alike_however_it_was_saved(tmp_path, content):
    index = NoteIndex({"ops": bank(tmp_path, {"net/Office-VPN.MD": content})})
    assert index.search("wireguard", ["ops"]) == [
        Note("Office VPN", "Use wireguard.\n\nAsk first.", "ops/net/Office-VPN.MD", "ops")
    ]


def test_only_markdown_files_count(tmp_path):
    files = {"a.markdown": b"a", "empty.md": b"", "b.txt": b"b", "folder.md/c.txt": b"c"}
    hidden = {".trash/old.md": b"old", "._a.md": b"\0\5"}
    assert len(NoteIndex({"ops": bank(tmp_path, files | hidden)})) == 2


def test_a_note_that_is_not_utf_8_is_named_and_costs_no_other(tmp_path):
    index = NoteIndex({"ops": bank(tmp_path, {"a.md": b"a", "b.md": "b".encode("utf-16")})})
    assert len(index) == 1
    assert "not UTF-8" in index.unreadable["ops/b.md"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(NotADirectoryError, match=r"'ops'.*absent"):
        NoteIndex({"ops": tmp_path / "absent"})


def test_keywords_are_searched_but_not_shown(tmp_path):
    files = {"a.md": b"# VPN\n\nAsk first.\n\n<!-- keywords: tunnel -->\n"}
    (note,) = NoteIndex({"ops": bank(tmp_path, files)}).search("tunnels", ["ops"])
    assert note.text == "Ask first."


def test_only_the_named_banks_are_searched(tmp_path):
    files = {"a.md": b"# Unfree license policy\n\nAn unfree license needs approval."}
    index = NoteIndex({"nix": BUNDLED, "ops": bank(tmp_path, files)})
    question = "unfree license policy"
    assert {note.bank for note in index.search(question, ["nix"])} == {"nix"}
    assert sources(index.search(question, ["ops"])) == ["ops/a.md"]
    assert sources(index.search(question, ["nix", "ops"], 2)) == ["ops/a.md", "nix/unfree.md"]
    assert index.search(question, []) == index.search(question, ["other"]) == []


def test_a_large_bank_is_searchable_and_leaves_the_others_alone(tmp_path):
    files = {f"{n}.md": f"infinite recursion in overlay host{n}".encode() for n in range(2500)}
    index = NoteIndex({"past": bank(tmp_path, files), "nix": BUNDLED})
    question = "infinite recursion in my overlay"
    assert index.search(question, ["nix", "past"])[0].source == "nix/overlay-recursion.md"
    assert len(index.search(question, ["past"])) == 3
    assert index.search("recursion on host999", ["past"])[0].source == "past/999.md"


@pytest.mark.parametrize("text", ["", *OFF_TOPIC])
def test_unrelated_text_recalls_nothing(recall, text):
    assert recall(text) == []


def test_a_short_question_needs_no_technical_word(recall):
    assert recall("my fonts look like boxes")[0] == "fonts"


def test_a_shared_phrase_is_enough_in_everyday_words(tmp_path):
    files = {"a.md": b"# Office VPN\n\nAsk first."}
    index = NoteIndex({"ops": bank(tmp_path, files)})
    assert sources(index.search("is the office vpn open on sundays?", ["ops"])) == ["ops/a.md"]
    assert index.search("is the office open on sundays without a vpn?", ["ops"]) == []


def test_a_product_name_counts_for_less_than_the_problem(tmp_path):
    files = {f"{n}.md": b"# Other\n\nNothing here." for n in range(8)}
    files |= {"a.md": b"# Hyprland on Ubuntu", "b.md": b"# Timeout in the proxy"}
    index = NoteIndex({"ops": bank(tmp_path, files)})
    assert index.search("ubuntu hyprland: proxy timeout", ["ops"])[0].source == "ops/b.md"


@pytest.mark.parametrize("name", ["'a.b'", "`a.b'", '"a"', "a.b"])
def test_the_wording_around_a_name_is_searched_as_a_phrase(name):
    assert gist(f"attribute {name} missing").endswith("attribute missing")


def test_the_error_at_the_end_of_a_long_trace_decides(recall):
    trace = f"it fails\nerror:\n{FRAME * 160}       error: attribute 'currentSystem' missing\n"
    assert recall(trace)[0] == recall(trace.replace("\n", "\r\n"))[0] == "current-system"


def test_the_question_before_a_long_trace_counts(recall):
    trace = f"my overlay fails\nerror:\n{FRAME * 160}       error: infinite recursion encountered"
    assert recall(trace)[0] == "overlay-recursion"


def test_a_dirty_tree_warning_does_not_outrank_the_error(recall):
    warning = "warning: Git tree '/etc/nixos' is dirty\n"
    error = "error: path '/nix/store/0ha618ixhy3gvpim0lxylwhb3qsf1mxi-source/a.nix' does not exist"
    assert recall(warning)[0] == "dirty-tree"
    assert recall(warning + error)[0] == "untracked-file"


def test_the_searched_extract_is_bounded():
    assert len(gist("word " * 100_000 + "error: " + "word " * 100_000)) < 5000


@pytest.mark.parametrize("noise", ['"', "NOT", "title:", "*", "NEAR(", "^", "-", "\0", "\ud800"])
def test_query_syntax_is_plain_text(recall, noise):
    assert recall(f"{noise} dconf {noise} ca.desrt.dconf {noise}")[0] == "hm-dconf"


@given(st.lists(st.text() | st.sampled_from(["flake", "error:", '"', " OR ", "é"])).map("".join))
def test_any_text_gives_at_most_three_different_notes(recall, text):
    found = recall(text)
    assert len(set(found)) == len(found) <= 3
