import asyncio
import threading

import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.core.markdown import markdown_text
from genie_agent.readers.sections import sections
from genie_agent.root.knowledge.note_index import NoteIndex
from support.forge import Forge
from support.room import ROOM, matrix_settings
from support.site import FRIEND, GITHUB_TOKEN, STRANGER

GUIDE = """\
---
title: Front matter
---
Before any heading.

# Quokka

## Install {#sec-install}

```sh
# no heading
```

Burrow ports
------------

Set `quokka.burrow.port` to open the burrow. HANDBOOK
"""
QUESTION = "how do I set the quokka burrow port?"


def test_a_document_is_split_by_heading():
    assert list(sections("a/guide.md", markdown_text(GUIDE.encode()))) == [
        ("a/guide.md", "guide", "Before any heading."),
        ("a/guide.md#Install", "Quokka: Install", "```sh\n# no heading\n```"),
        ("a/guide.md#Burrow ports", "Quokka: Burrow ports", GUIDE.splitlines()[-1]),
    ]


@pytest.mark.parametrize("text", ["A paragraph.\n\n" * 900, "x" * 9000])
def test_a_long_section_is_cut_and_loses_nothing(text):
    pieces = [piece for _, _, piece in sections("a.md", text)]
    assert max(map(len, pieces)) <= 2000
    assert "".join("".join(pieces).split()) == "".join(text.split())


async def test_a_folder_is_private_until_added_as_public(genie, site, model, command):
    await genie.start()
    folder = site.flake("", {"a/Guide.MD": f"\ufeff{GUIDE}{GITHUB_TOKEN}", ".hidden/x.md": GUIDE})
    (folder / "link.md").symlink_to(site.config)
    assert "docs/project: 3. Only trusted" in await command("notes", "add", folder)
    assert GITHUB_TOKEN.encode() not in site.stored()
    await genie.ask(QUESTION, "public", sender=STRANGER)
    assert not any("HANDBOOK" in request.text for request in model.requests)
    post = await genie.ask(QUESTION, "own", sender=FRIEND)
    assert "`docs/project/a/Guide.MD#Burrow ports`" in post.details

    (folder / "a/Guide.MD").write_text(GUIDE.replace("HANDBOOK", "REVISED"))
    await command("notes", "add", folder, "--scope", "public")
    await genie.start()
    await genie.ask(QUESTION, "later", sender=STRANGER)
    assert "REVISED" in model.seen("tier1")[-1].text
    await command("notes", "remove", "project")
    await genie.ask(QUESTION, "last", sender=FRIEND)
    assert "REVISED" not in model.seen("tier1")[-1].text
    assert not site.files("*.jsonl")


async def test_a_repository_is_cloned_and_its_links_are_not_followed(genie, site, command):
    forge = Forge(site.folder / "forge")
    try:
        forge.push("o/quokka", {"README.md": "# Other\n\nText."})
        (forge.folder / "o/quokka/doc").mkdir()
        (forge.folder / "o/quokka/doc/link.md").symlink_to(site.config)
        forge.push("o/quokka", {"doc/guide.md": GUIDE})
        await genie.start(net={"allow": [forge.address]})
        added = await command("notes", "add", f"git+{forge.url}/o/quokka?dir=doc")
    finally:
        forge.close()
    assert "docs/quokka: 3." in added
    assert "docs/quokka/doc/guide.md#Burrow ports" in (await genie.ask(QUESTION)).details


async def test_what_cannot_be_added_is_named(genie, site, command):
    await genie.start(limits={"worktree_files": 1})
    empty, large = site.flake(""), site.flake("", {"a.md": "a", "b.md": "b"}, "large")
    assert "no Markdown" in await command("notes", "add", empty, status=2)
    assert "limits.worktree_files" in await command("notes", "add", large, status=2)
    assert "name:" in await command("notes", "add", large, "--name", "../up", status=2)
    latin = site.flake("", {"a.md": b"caf\xe9"}, "latin")
    assert "'a.md' is not UTF-8" in await command("notes", "add", latin, status=2)
    assert "not a folder" in await command("notes", "add", empty / "absent", status=2)


async def test_root_starts_and_answers_while_a_bank_is_indexed(genie, site, monkeypatch):
    release, rebuilt = threading.Event(), NoteIndex.rebuilt
    monkeypatch.setattr(NoteIndex, "rebuilt", lambda *all: release.wait(60) and rebuilt(*all))
    monkeypatch.setattr("genie_agent.root.knowledge.library._FIRST_WAIT_S", 0)
    await genie.start(notes={"own": {"folder": site.flake("", {"guide.md": GUIDE})}})
    try:
        assert "nix/overlay" in (await genie.ask("infinite recursion in my overlay")).details
    finally:
        release.set()
    await asyncio.wait_for(genie.parts.library.indexed(), 60)
    assert "own/guide.md" in (await genie.ask(QUESTION, "next")).details


def test_a_large_bank_is_read_again_only_when_it_has_changed(tmp_path):
    bank = tmp_path / "bank.jsonl"
    bank.write_text('["a.md", "Title", "Text"]\n' * 1000)
    index = NoteIndex({"large": bank})
    bank.write_text("damaged")
    assert len(index.rebuilt({"large": bank}, changed=[])) == 1000
    assert list(index.rebuilt({"large": bank}, changed=["large"]).unreadable) == ["large"]


def test_a_room_may_name_roots_own_banks_but_no_table_may(site):
    site.configure(
        matrix=matrix_settings(site, room={ROOM.entry: {"banks": ["learned", "docs/a"]}})
    )
    assert load(str(site.config)).matrix.room[ROOM.entry].banks == ["learned", "docs/a"]
    site.configure(notes={"learned": {"folder": site.folder}})
    with pytest.raises(ConfigError, match=r"notes\.learned"):
        load(str(site.config))
