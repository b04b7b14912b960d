"""The index in a turn: before the first model call, as a tool, and before the post."""

import pytest

from genie_agent.core.text import code_block
from support.model import calls, replies
from support.registry import HOME, serve_registry

BAD, GOOD = (code_block(f"services.sshd.{name} = true;", "nix") for name in ("enabel", "enable"))


async def test_a_draft_goes_back_once_with_the_nearest_names(genie, model, index):
    model.script("tier1", replies(BAD), replies(GOOD))
    post = await genie.ask("ssh?")
    assert "Nearest: `services.sshd.enable`" in model.seen("tier1")[1].last
    assert (post.body, post.confidence, post.gaps) == (GOOD, 0.9, [])


async def test_a_name_that_remains_is_marked(genie, model, index):
    model.script("tier1", replies(BAD), replies(BAD))
    post = await genie.ask("I was told to use services.sshd.enabel")
    assert "`services.sshd.enabel` does not exist" in post.summary
    assert post.confidence <= 0.4
    assert len(model.seen("tier1")) == 2


async def test_the_askers_own_mistake_may_be_quoted_beside_the_fix(genie, model, index):
    model.script("tier1", replies(f"Change\n{BAD}\nto\n{GOOD}"))
    assert (await genie.ask("why does services.sshd.enabel fail?")).gaps == []


async def test_repeating_the_askers_mistake_is_no_fix(genie, model, index):
    model.script("tier1", *[replies(f"To enable it:\n{BAD}")] * 2)
    assert "does not exist" in (await genie.ask("why does services.sshd.enabel fail?")).summary


async def test_the_askers_configuration_outranks_the_index(genie, model, site, forge, index):
    serve_registry(site, forge)
    own = "{ lib, ... }: { options.services.teleporter.enable = lib.mkOption { }; }"
    files = {"home.nix": HOME.replace("home.packages", "imports = [ ./own.nix ]; home.pakages")}
    folder = site.flake("", files | {"own.nix": own})
    (folder / "flake.nix").unlink()
    code = "services.teleporter.enable = true; services.teleporter.enabl = 1; a = [ pkgs.htopp ];"
    model.script("tier1", *[replies(code_block(code, "nix"))] * 2)
    assert (await genie.ask("why?", flake=folder)).gaps == [
        "The option `services.teleporter.enabl` does not exist in your configuration. "
        "Nearest: `services.teleporter.enable`.",
        "The package `pkgs.htopp` does not exist in Genie's index. Nearest: `pkgs.htop`.",
    ]


@pytest.mark.parametrize(
    ("question", "hit"),
    [
        ("which package has dnssec-keygen?", "bind 9.20.1 (package, provides dnssec-keygen)"),
        ("is there an option for mouse support in tmux?", "programs.tmux.mouse (option of NixOS)"),
    ],
)
async def test_root_searches_before_the_first_model_call(genie, model, index, question, hit):
    post = await genie.ask(question)
    assert hit in model.seen("tier1")[0].text
    assert hit in post.details


async def test_the_tool_is_offered_once_there_is_an_index(genie, model, index):
    model.script("tier1", calls("search", query="terminal multiplexer"))
    await genie.ask("hello")
    assert "tmux 1.0" in model.seen("tier1")[1].last
    index.file.unlink()
    await genie.ask("hello", "another")
    assert '"search"' not in str(model.seen("tier1")[-1].body["tools"]).replace("'", '"')


async def test_a_note_is_posted_as_a_link_and_only_for_its_error_or_when_cited(genie, model):
    matched = await genie.ask("warning: Git tree '/home/a' is dirty", "a")
    assert "Git tree is dirty (<https://nix.dev/" in matched.details
    assert "Cause" not in matched.details
    assert (await genie.ask("uncommitted changes in my flake", "b")).details == ""
    model.script("tier1", replies("See nix/dirty-tree.md."))
    assert "dirty-tree" in (await genie.ask("uncommitted changes in my flake", "c")).details


async def test_the_evaluated_error_finds_a_note_that_the_question_does_not(genie, model, site):
    post = await genie.ask("help", flake=site.flake("a = let b = b; in b;"))
    (title,) = [item.text.splitlines()[0] for item in post.evidence if hasattr(item, "text")]
    assert "infinite recursion" in title.lower()
    assert title.lstrip("# ") in model.seen("tier1")[0].text
