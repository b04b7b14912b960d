import asyncio
import json

import pytest

from genie_agent.core import flake_ref
from genie_agent.root.ledger.history import History
from genie_agent.root.worktrees.repositories import Repositories
from support.daemons import until
from support.private_key import KEY, KEY_LINES
from support.site import GITHUB_TOKEN, STRANGER, git


def flake(value):
    return f"{{ outputs = {{ self }}: {{ a = {value}; }}; }}\n"


async def test_a_flake_that_a_question_names_is_evaluated_before_any_call(genie, model, forge):
    commit = forge.push("o/r", {"flake.nix": flake("{ }.b")})
    post = await genie.ask("Why does (github:o/r) fail?", sender=STRANGER)
    assert sorted(model.roles) == ["tier1", "verdict_in", "verdict_out", "verification"]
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


async def test_git_shows_no_line_from_the_middle_of_a_key(use, forge):
    forge.push("o/r", {"flake.nix": flake(1), "key": KEY})
    forge.push("o/r", {"key": KEY.replace(KEY_LINES[6], KEY_LINES[6][::-1])})
    await use("clone", url="github:o/r")
    for command in ("show", "grep", "blame"):
        shown = await use("git", command=command, path="key", pattern="^[a-zA-Z0-9]{64}$")
        assert shown.count("\n") > 6
        assert not any(line in shown for line in KEY_LINES)


async def test_large_binaries_of_a_clone_get_stand_ins(evaluate, genie, forge):
    files = {"flake.nix": flake("builtins.pathExists ./w/2.png"), "secret": "\0GITCRYPT\0x"}
    forge.push("o/r", files | {f"w/{n}.png": f"\0{n}" * 1_500_000 for n in range(3)})
    await genie.start(limits={"worktree_size": "1MiB"})
    assert (await evaluate("github:o/r#a")).result.stdout_tail == "true"
    tree = History(genie.parts.ledger, "t").trees()["r"]
    assert (tree.stood_in, tree.encrypted) == (["w/0.png", "w/1.png", "w/2.png"], ["secret"])


async def test_threads_share_the_files_of_one_commit(evaluate, forge, site):
    forge.push("o/r", {"flake.nix": flake(1)})
    for thread in "ab":
        await evaluate("github:o/r#a", thread=thread)
    one, other = (site.state / "worktrees").glob("*/*/flake.nix")
    assert one.samefile(other)


async def test_a_repository_that_is_too_deep_is_refused_and_leaves_nothing(use, forge, site):
    forge.push("o/r", {"flake.nix": flake(1), "a/" * 120 + "f": "x"})
    assert "over 100 names deep" in await use("clone", url="github:o/r")
    assert not list((site.state / "worktrees").glob("*/*"))


async def test_one_senders_slow_clones_leave_room_for_anothers(genie, forge, site):
    forge.push("o/r", {"flake.nix": flake(1)})
    callers = []
    async with await asyncio.start_server(lambda _, w: callers.append(w), "127.0.0.1") as silent:
        address = f"127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        await genie.start(net={"allow": [forge.address, address]})
        repositories = Repositories(genie.parts.settings.config, genie.parts.sandbox)

        def clone(url, sender):
            return repositories.clone(flake_ref.parse(url), genie.parts.trees, "t", sender)

        slow = [asyncio.create_task(clone(f"git+http://{address}/{n}", "@a")) for n in range(8)]
        await until(lambda: len(callers) == 2)
        assert (await clone("github:o/r", "@b")).revision
        assert repositories.slots.waiting == 6
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)
        for caller in callers:
            caller.close()
