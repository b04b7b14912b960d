import base64

import pytest

from genie_agent.wire.envelope import Refused
from support.model import calls
from support.site import MODEL_KEY

FILES = {
    "hosts/web.nix": "{\r\n  services.nginx.enable = true;\r\n}\r\n",
    "hosts/db.nix": "\ufeff{ services.postgresql.enable = true; }\n",
    "logo.png": b"\x89PNG\0enable",
    "long.txt": "".join(f"line {number}\n" for number in range(1, 5001)),
}


@pytest.fixture
def use(genie, model, site):
    """Has the model call a tool on a real worktree, and returns what it is told."""
    flake = site.flake("a = 1;", FILES)
    (flake / "key").symlink_to(site.folder / "key")
    (flake / "site").symlink_to(site.folder)
    (flake / "up").symlink_to("..")
    (flake / "loop").symlink_to("loop")
    (flake / "web.nix").symlink_to("hosts/web.nix")

    async def use(tool, **arguments):
        model.script("tier1", calls(tool, **arguments))
        await genie.ask(flake=f"{flake}#a")
        return "\n".join(model.seen("tier1")[-1].last.split("\n")[1:-1])

    return use


async def test_read_numbers_lines_whatever_their_ends(use):
    assert await use("read", path="web.nix") == "1: {\n2:   services.nginx.enable = true;\n3: }"
    assert (await use("read", path="./hosts/db.nix")).startswith("1: { services")


async def test_read_is_bounded_and_can_go_on(use):
    first = await use("read", path="long.txt")
    assert len(first) <= 8192
    assert "limits.tool_output_size" in first
    assert await use("read", path="long.txt", first_line="5000") == "5000: line 5000"


async def test_grep_names_file_and_line_and_skips_binaries(use):
    assert (await use("grep", pattern=r"enable = \w+;")).splitlines() == [
        "hosts/db.nix:1: { services.postgresql.enable = true; }",
        "hosts/web.nix:2: services.nginx.enable = true;",
    ]
    assert await use("grep", pattern="true;$", path="hosts/web.nix") != "No line matches."
    assert "not a valid" in await use("grep", pattern="(")


async def test_grep_follows_no_symlink(use):
    assert await use("grep", pattern=f"{MODEL_KEY[:5]}|owner_mxid") == "No line matches."


async def test_find_matches_names_and_paths(use):
    assert await use("find", pattern="db.*") == "hosts/db.nix"
    assert "flake.nix" in (await use("find", pattern="**/*.nix")).splitlines()
    assert await use("find", pattern="config.toml") == "No file matches."


async def test_ls_marks_folders_and_links(use):
    assert {"hosts/", "flake.nix", "web.nix -> hosts/web.nix"} <= set((await use("ls")).split("\n"))


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        ("read", "key"),
        ("read", "site/config.toml"),
        ("read", "../../../ledger.sqlite"),
        ("read", "/etc/passwd"),
        ("read", "loop/../key"),
        ("ls", "up"),
        ("ls", "site"),
        ("grep", "site"),
        ("find", "up/.."),
    ],
)
async def test_no_path_leaves_the_worktree(use, tool, path):
    assert "outside the worktree" in await use(tool, path=path, pattern=".*")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"path": "gone.nix"}, "does not exist"),
        ({"path": "loop"}, "does not exist"),
        ({"path": "hosts"}, "is a folder"),
        ({"path": "logo.png"}, "binary"),
        ({"path": "a\0b"}, "not a valid path"),
        ({"path": "flake.nix", "tree": "../other"}, "no such worktree"),
        ({}, "path: Field required"),
    ],
)
async def test_a_bad_read_is_told_its_cause(use, arguments, cause):
    assert cause in await use("read", **arguments)


async def test_a_new_snapshot_replaces_the_old(genie, site):
    await genie.ask(flake=f"{site.flake('a = 1;')}#a")
    post = await genie.ask(flake=f"{site.flake('a = 2;')}#a")
    assert post.evidence[0].result.stdout_tail == "2"


@pytest.mark.parametrize(
    "files",
    [
        [("../escape", "regular")],
        [("/tmp/escape", "regular")],
        [(".git/config", "regular")],
        [("link", "symlink"), ("link/escape", "regular")],
        [("link", "symlink"), ("link", "regular")],
    ],
)
async def test_a_snapshot_cannot_write_outside_its_folder(genie, site, files):
    target = base64.b64encode(bytes(site.folder)).decode()
    source = {"name": "x", "files": [{"path": p, "type": t, "base64": target} for p, t in files]}
    with pytest.raises(Refused, match="snapshot"):
        await genie.submit(flake={"source": source})
    assert not list(site.folder.rglob("escape"))
