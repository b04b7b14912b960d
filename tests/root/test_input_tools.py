"""The file tools on inputs, which no redactor has been over, and on large files."""

import contextlib
import tracemalloc

import pytest

from genie_agent.root.access.caller import Caller
from genie_agent.root.access.files import Files
from genie_agent.root.ledger.history import History
from support.model import calls
from support.private_key import KEY, KEY_LINES

MAKO = "".join(f"line {number}\n" for number in range(1, 31))


@pytest.fixture
def use(genie, model, site, monkeypatch):
    files = {"modules/mako.nix": MAKO, "home.nix": "theirs", "key": KEY, ".ignore": "*\n"}
    files |= {"odd\nname": "{ pkgs, a/b }\n", "large": "ab\n" * 200_000 + KEY}
    inputs = {"hm": site.flake("", files, name="hm"), "lib": site.flake("", name="lib")}
    (inputs["hm"] / "out").symlink_to(site.folder)
    (inputs["hm"] / "beside").symlink_to("../lib")
    monkeypatch.setattr(Files, "inputs", lambda *_: contextlib.nullcontext(inputs))
    own = site.flake("a = 1;", {"hm/home.nix": "mine"})

    async def use(tool, flake=f"{own}#a", **arguments):
        model.script("tier1", calls(tool, **arguments))
        await genie.ask(flake=flake)
        return "\n".join(model.seen("tier1")[-1].last.split("\n")[1:-1])

    return use


async def test_a_path_from_a_trace_is_read_where_the_asker_has_none_such(use):
    assert (await use("read", path="hm/modules/mako.nix:25:3")).startswith("15: line 15\n")
    assert await use("read", path="hm/home.nix") == "1: mine"
    assert await use("read", path="input:hm/home.nix") == "1: theirs"
    assert "not exist in the input hm" in await use("read", path="hm/gone.nix")


async def test_a_thread_without_files_reads_inputs(use):
    assert await use("grep", None, pattern="^theirs", path="hm") == "hm/home.nix:1: theirs"
    assert "Inputs, read-only: hm/, lib/" in await use("ls", None)


async def test_what_is_listed_is_named_so_that_it_can_be_read(use):
    assert (await use("ls")).endswith("\nInputs, read-only: input:hm/, lib/")
    assert await use("ls", path="hm/modules") == "mako.nix"
    assert await use("find", pattern="*.nix", path="lib") == "lib/flake.nix"
    found = await use("grep", pattern=r"{ pkgs\, a\/b{1} }", path="input:hm")
    assert found == "input:hm/odd\nname:1: { pkgs, a/b }"


async def test_no_link_leads_out_of_an_input(use):
    for tool, path in [("read", "out/config.toml"), ("ls", "beside"), ("grep", "modules/../..")]:
        assert "outside the input hm" in await use(tool, path=f"input:hm/{path}", pattern=".")
    assert await use("grep", pattern="owner_mxid", path="input:hm") == "No line matches."


async def test_an_input_is_read_only(use):
    assert "read-only" in await use("edit", path="hm/modules/mako.nix", old="line 30", new="")
    assert "read-only" in await use("write", path="lib/new.nix", text="")
    assert (await use("write", path="hm/new.nix", text="")).startswith("Wrote hm/new.nix.")
    assert (await use("write", path="./lib/new.nix", text="")).startswith("Wrote lib/new.nix.")


async def test_no_cut_and_no_pattern_gets_at_a_line_of_a_key(use):
    assert await use("grep", pattern=KEY_LINES[2][:20], path="input:hm") == "No line matches."
    shown = await use("read", path="hm/large", first_line=-3)
    shown += await use("grep", pattern="^.{64}$", path="hm/key")
    assert "END" in shown
    assert not any(line in shown for line in KEY_LINES)


async def test_a_large_file_is_quoted_without_entering_roots_memory(genie, site):
    flake = site.flake("a = 1;", {"w.txt": "ab\n" * 1_000_000 + "the   very\nend\n"})
    await genie.ask(flake=f"{flake}#a")
    caller, files = Caller(History(genie.parts.ledger, "t")), genie.parts.toolbox.services["files"]
    caller.history.turn = genie.parts.ledger.read("t")[-1].turn
    tracemalloc.start()
    try:
        text = await files.excerpt(caller, files.tree(caller, ""), "w.txt:7", "the very end")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text.endswith("the   very\nend\n")
    assert peak < 1_000_000
