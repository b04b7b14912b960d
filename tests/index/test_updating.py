import codecs
import contextlib
import sqlite3

import pytest

from genie_agent.config.index import Index as Settings
from genie_agent.core.errors import Refused
from genie_agent.root.knowledge.index.search import search
from genie_agent.root.knowledge.index.store import Index
from support.daemons import until
from support.nix_channel import PACKAGES, as_served, package, update, write_channel
from support.registry import REAL, serve_registry


@pytest.fixture
def served(site, forge):
    """A channel that has one more package than the index."""
    folder = write_channel(site.folder / "channel", PACKAGES | {"novel": package("New")})
    forge.files |= {f"/channel/{name}": data for name, data in as_served(folder).items()}
    site.configure(index={"channel": f"{forge.url}/channel"})
    return forge.files


async def test_a_channel_replaces_the_index_and_what_cannot_be_had_is_kept(site, index, served):
    assert not search(index, "novel")
    said = await update(site)
    assert said[:3] == ["129 packages", "14 NixOS options", "4 programs"]
    assert said[3].startswith("The Home Manager options are kept as they were")
    for text, name in {
        "novel": "novel",
        "dnssec-keygen": "bind",
        "home.username": "home.username",
    }.items():
        assert search(index, text)[0]["name"] == name


async def test_old_names_outlast_a_channel_without_the_source(site, index, served):
    del served["/channel/nixexprs.tar.xz"]
    await update(site)
    assert search(index, "nix.buildCores")[0]["description"].startswith("Alias of")
    assert index.is_unlisted("", "old-top")
    assert index.is_unlisted("python3Packages", "Requests")


@pytest.mark.parametrize("name", ["packages.json.br", "options.json.br", "nixexprs.tar.xz"])
async def test_a_truncated_download_keeps_the_old_index(site, index, served, name):
    before, whole = index.file.read_bytes(), served[f"/channel/{name}"]
    served[f"/channel/{name}"] = whole[: len(whole) // 2]
    with pytest.raises(Refused, match=f"{name} is cut short"):
        await update(site)
    assert index.file.read_bytes() == before
    assert not (site.state / "index-update").exists()


def test_the_command_takes_a_folder_of_packed_or_plain_files(site):
    folder = write_channel(site.folder / "channel")
    (folder / "packages.json.br").write_bytes(as_served(folder)["packages.json.br"])
    (folder / "packages.json").unlink()
    (folder / "options.json").write_bytes(codecs.BOM_UTF8 + (folder / "options.json").read_bytes())
    done = site.run("index", "update", "--from", folder)
    assert done.returncode == 0, done.stderr
    assert "128 packages\n14 NixOS options" in done.stdout
    assert "Reading packages.json.br" in done.stderr
    assert "has no packages.json" in site.run("index", "update", "--from", site.state).stderr


async def test_root_refreshes_an_index_that_is_a_day_old(genie, index, served):
    with contextlib.closing(sqlite3.connect(index.file)) as database, database:
        database.execute("UPDATE about SET value = value - 90000 WHERE key = 'built_at'")
    await genie.start()
    await until(lambda: search(index, "novel"))


async def test_root_builds_none_unless_it_is_told_to(genie, site, served):
    await genie.ask("which package has dig?")
    assert not [*site.state.glob("index*")]
    await genie.start(index={"create": True})
    await until(Index(site.state).about)


@pytest.mark.parametrize(
    ("nixpkgs", "channel"),
    [
        (
            "https://mirror.example/nixos-25.11/nixexprs.tar.xz",
            "https://mirror.example/nixos-25.11",
        ),
        ("github:NixOS/nixpkgs/nixos-25.11", "https://channels.nixos.org/nixos-25.11"),
        ("github:NixOS/nixpkgs", "https://channels.nixos.org/nixos-unstable"),
    ],
)
def test_the_channel_follows_the_registry(nixpkgs, channel):
    assert Settings().channel_for(nixpkgs) == channel


@pytest.mark.needs_real_nix
async def test_the_real_home_manager_and_nix_darwin_are_listed(site, forge):
    serve_registry(site, forge, REAL)
    await update(site, write_channel(site.folder / "channel"))
    index = Index(site.state)
    (hit, *_) = search(index, "tmux key mode in home manager")
    assert (hit["name"], hit["default"]) == ("programs.tmux.keyMode", '"emacs"')
    assert hit["declarations"] == ["home-manager/modules/programs/tmux.nix"]
    assert search(index, "autohide the dock")[0]["name"] == "system.defaults.dock.autohide"
