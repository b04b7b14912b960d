import json

import pytest

from support.site import GITHUB_TOKEN, STRANGER, git


def flake(value):
    return f"{{ outputs = {{ self }}: {{ a = {value}; }}; }}\n"


async def test_a_flake_that_a_question_names_is_evaluated_before_any_call(genie, model, forge):
    commit = forge.push("o/r", {"flake.nix": flake("{ }.b")})
    post = await genie.ask("Why does (github:o/r) fail?", sender=STRANGER)
    assert model.roles == ["verdict_in", "tier1", "verdict_out"]
    assert f"`r#a` at {commit[:12]}" in post.details
    assert "attribute 'b' missing" in model.seen("tier1")[0].last


async def test_branches_tags_commits_and_folders_are_found(evaluate, forge):
    first = forge.push("o/r", {"flake.nix": flake(1), "hosts/x/flake.nix": flake(2)})
    git(forge.folder / "o/r", "tag", "-a", "v1", "-m", "v1")
    forge.push("o/r", {"flake.nix": flake(3)})
    forge.push("o/r", {"flake.nix": flake(4), "hosts/x/flake.nix": flake(5)}, branch="fix/it")
    expected = {
        f"github:o/r/{first}#a": "1",
        "github:o/r#a": "3",
        "gitlab:o/r/v1#a": "1",
        f"git+{forge.url}/o/r.git?ref=fix/it#a": "4",
        f"https://github.com/o/r/commit/{first[:8]}": "1",
        "github:o/r?dir=hosts/x#a": "2",
        "https://github.com/o/r/blob/fix/it/hosts/x/flake.nix": "5",
    }
    assert {ref: (await evaluate(ref)).result.stdout_tail for ref in expected} == expected


async def test_the_mirror_is_shared_but_a_branch_is_never_stale(evaluate, forge):
    forge.push("o/r", {"flake.nix": flake(1)})
    for thread in "ab":
        assert (await evaluate("github:o/r#a", thread=thread)).result.stdout_tail == "1"
    assert len(forge.downloads) == 1
    forge.push("o/r", {"flake.nix": flake(2)})
    assert (await evaluate("github:o/r#a")).result.stdout_tail == "2"


async def test_a_clone_is_raw_and_redacted(evaluate, use, forge):
    files = {"flake.nix": flake("builtins.readFile ./f"), "f": "$Id$\n", "t": GITHUB_TOKEN}
    forge.push("o/r", files | {".gitattributes": "f ident eol=crlf export-ignore\n"})
    assert json.loads((await evaluate("github:o/r#a")).result.stdout_tail) == "$Id$\n"
    assert GITHUB_TOKEN not in await use("read", path="t") + await use("git", command="show")


async def test_git_reads_the_history(use, forge):
    forge.push("o/r", {"flake.nix": flake(1)})
    forge.push("o/r", {"flake.nix": flake(22)})
    await use("clone", url="https://github.com/o/r")
    assert (await use("git", command="log")).count("Change flake.nix") == 2
    assert "a = 1;" in await use("git", command="show", revision="HEAD~1:flake.nix")
    assert "+{ outputs" in await use("git", command="diff", revision="HEAD~1")
    assert "a = 22" in await use("git", command="blame", path="flake.nix")
    assert (await use("git", command="grep", pattern="a = 2+")).startswith("flake.nix:1:")
    assert "Invalid" in await use("git", command="log", revision="--output=/tmp/x")
    await use("edit", path="flake.nix", old="22", new="23")
    assert "a = 23" in await use("git", command="diff")


@pytest.mark.parametrize(
    ("settings", "url", "words"),
    [
        ({}, "github:o/none", "not found"),
        ({}, "github:o/r/none", "no such branch"),
        ({}, "file:///etc", "HTTP(S)"),
        ({}, f"github:o/{GITHUB_TOKEN}", "credential"),
        ({"net": None}, "{url}/o/r", "public address"),
        ({"limits": {"worktree_files": 1}}, "github:o/r", "limits.worktree_files"),
        ({"limits": {"mirror_size": 500}}, "{url}/o/r", "limits.mirror_size"),
    ],
    ids=["repository", "branch", "scheme", "token", "address", "files", "history"],
)
async def test_a_refused_clone_names_its_cause(use, genie, forge, site, settings, url, words):
    forge.push("o/r", {"flake.nix": flake(1), "other": "x"})
    await genie.start(**settings)
    assert words in await use("clone", url=url.format(url=forge.url))


def test_genie_eval_takes_a_repository(site, forge):
    forge.push("o/r", {"flake.nix": flake(5)})
    assert site.run("eval", f"git+{forge.url}/o/r#a").stdout == "5\n"
