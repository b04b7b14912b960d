import json

import pytest

from genie_agent.root.evaluation import nar
from genie_agent.root.evaluation.backend import Local
from support.site import GITHUB_TOKEN, git

LIBRARY = {"flake.nix": "{ outputs = _: { value = 42; }; }"}


def uses(inputs, value="dep.value"):
    return {"flake.nix": f"{{ {inputs} outputs = {{ self, dep, ... }}: {{ a = {value}; }}; }}"}


def node(forge, site, kind, name="o/dep", **more):
    """A lock's node for the repository's head, and the URL that names it."""
    top, (owner, repo) = forge.folder / name, name.split("/")
    export = site.folder / "export" / name
    export.mkdir(parents=True, exist_ok=True)
    git(top, "--work-tree", export, "checkout", "HEAD", "--", ".")
    locked = {"narHash": nar.sri(nar.nar_digest(export)[0])}
    pinned = {
        "rev": git(top, "rev-parse", "HEAD"),
        "lastModified": int(git(top, "log", "-1", "--format=%ct")),
    }
    if kind == "tarball":
        forge.files[f"/{repo}.tar.gz"] = forge.archive(name)
        url = f"{forge.url}/{repo}.tar.gz"
        original = {"type": kind, "url": url}
    elif kind == "git":
        original, url = (
            {"type": kind, "url": f"{forge.url}/{name}", "ref": "main"},
            f"git+{forge.url}/{name}?ref=main",
        )
        locked |= pinned | {"revCount": int(git(top, "rev-list", "--count", "HEAD"))}
    else:
        original, url = {"type": kind, "owner": owner, "repo": repo}, f"{kind}:{name}"
        locked |= pinned
    return {"original": original, "locked": original | locked, **more}, url


def lock(direct, **nodes):
    nodes["root"] = {"inputs": {name: name for name in direct}}
    return {"flake.lock": json.dumps({"nodes": nodes, "root": "root", "version": 7})}


@pytest.mark.parametrize("kind", ["github", "gitlab", "git", "tarball"])
async def test_a_locked_input_is_downloaded_once_for_all_threads(
    evaluate, genie, site, forge, kind
):
    forge.push("o/dep", LIBRARY)
    dep, url = node(forge, site, kind)
    for number in range(2):
        files = uses(f'inputs.dep.url = "{url}";', f"dep.value + {number}") | lock(["dep"], dep=dep)
        await genie.start()
        evidence = await evaluate(f"{site.flake('', files)}#a", thread=f"t{number}")
        assert evidence.result.stdout_tail == str(42 + number), evidence.result.stderr_tail
    assert len(forge.downloads) == 1


@pytest.mark.parametrize("kind", ["github", "git", "tarball"])
async def test_without_a_lock_inputs_are_pinned_and_downloaded_once(evaluate, site, forge, kind):
    forge.push("o/dep", LIBRARY)
    _, url = node(forge, site, kind)
    for number in range(2):
        flake = site.flake("", uses(f'inputs.dep.url = "{url}";', f"dep.value + {number}"))
        evidence = await evaluate(flake, thread=f"t{number}")
        assert evidence.result.stdout_tail == str(42 + number), evidence.result.stderr_tail
    assert len(forge.downloads) == 1


async def test_inputs_of_inputs_take_one_more_run_and_spare_copies_of_nixpkgs(
    evaluate, site, forge, monkeypatch
):
    names = ["one", "two", "three", "nixpkgs"]
    for name in names:
        forge.push(f"o/{name}", LIBRARY | {name: ""})
    inputs = "".join(f'inputs.{name}.url = "github:o/{name}"; ' for name in names)
    outputs = "outputs = i: { value = i.one.value + i.two.value + i.three.value + i.twin.value; };"
    forge.push("o/dep", {"flake.nix": f'{{ {inputs} inputs.twin.follows = "one"; {outputs} }}'})
    nodes = {name: node(forge, site, "github", f"o/{name}")[0] for name in ["dep", *names]}
    nodes["dep"]["inputs"] = {name: name for name in names} | {"twin": ["dep", "one"]}
    flake = site.flake("", uses('inputs.dep.url = "github:o/dep";') | lock(["dep"], **nodes))
    runs, run = [], Local.run
    monkeypatch.setattr(Local, "run", lambda *given: runs.append(1) or run(*given))
    assert (await evaluate(f"{flake}#a")).result.stdout_tail == "168"
    assert (len(runs), len(forge.downloads)) == (2, 4)


async def test_a_shared_pin_is_named_and_one_input_can_be_updated(evaluate, use, site, forge):
    old = forge.push("o/dep", {"flake.nix": '{ outputs = _: { value = throw "old bug"; }; }'})
    flake = site.flake("", uses('inputs.dep.url = "github:o/dep";'))
    assert f"Genie used `dep` at `{old[:12]}`" in (await evaluate(flake, thread="u")).remarks[-1]
    new = forge.push("o/dep", LIBRARY)
    assert "earlier evaluation" in (remark := (await evaluate(flake)).remarks[-1])
    assert "may not have this error" in remark
    updated = await use("eval", attribute="a", update="dep")
    assert "it succeeded" in updated
    assert f"`dep` at `{new[:12]}`" in updated


async def test_an_update_leaves_the_other_inputs_locked(use, genie, site, forge):
    for name in ("dep", "other"):
        forge.push(f"o/{name}", LIBRARY | {name: ""})
    nodes = {name: node(forge, site, "github", f"o/{name}")[0] for name in ("dep", "other")}
    for name in nodes:
        forge.push(f"o/{name}", {"flake.nix": "{ outputs = _: { value = 1; }; }"})
    inputs = 'inputs.dep.url = "github:o/dep"; inputs.other.url = "github:o/other";'
    files = uses(inputs, "[ dep.value self.inputs.other.value ]") | lock(nodes, **nodes)
    await genie.ask(flake=f"{site.flake('', files)}#a")
    updated = await use("eval", attribute="a", update="dep")
    assert "[1,42]" in updated
    assert "`nix flake update dep`" in updated
    assert "It has: `dep`, `other`" in await use("eval", attribute="a", update="dap")


async def test_a_stale_input_is_repaired_by_a_command_that_was_tested(genie, site, forge):
    forge.push("o/dep", {"flake.nix": "{ outputs = _: { value = { }.added; }; }"})
    nodes = {"dep": node(forge, site, "github", "o/dep")[0]}
    forge.push("o/dep", LIBRARY)
    files = uses('inputs.dep.url = "github:o/dep";') | lock(nodes, **nodes)
    post = await genie.ask(flake=f"{site.flake('', files)}#a")
    assert post.summary.startswith("**Fix verified:**")
    assert "Run `nix flake update dep`." in post.summary
    assert "```diff" not in post.text


async def test_an_added_follows_takes_effect(use, genie, site, forge):
    forge.push("o/own", {"flake.nix": "{ outputs = _: { value = 7; }; }"})
    forge.push("o/base", LIBRARY)
    middle = '{ inputs.base.url = "github:o/base"; outputs = i: { inherit (i.base) value; }; }'
    forge.push("o/dep", {"flake.nix": middle})
    nodes = {name: node(forge, site, "github", f"o/{name}")[0] for name in ("dep", "own", "base")}
    nodes["dep"]["inputs"] = {"base": "base"}
    inputs = 'inputs.dep.url = "github:o/dep"; inputs.own.url = "github:o/own";'
    await genie.ask(flake=f"{site.flake('', uses(inputs) | lock(['dep', 'own'], **nodes))}#a")
    follows = 'inputs.dep.inputs.base.follows = "own"; outputs'
    await use("edit", path="flake.nix", old="outputs", new=follows)
    assert "\n7\n" in await use("eval", attribute="a")


async def test_githubs_rate_limit_is_named_and_lifted_by_the_token(evaluate, genie, site, forge):
    forge.push("o/dep", LIBRARY)
    forge.needs_token = GITHUB_TOKEN
    flake = site.flake("", uses('inputs.dep.url = "github:o/dep";'))
    evidence = await evaluate(flake)
    assert (evidence.unfetched, "GitHub's rate limit" in evidence.remarks[0]) == ("dep", True)
    token_file = site.secret("read-token", GITHUB_TOKEN)
    urls = {"api_url": forge.url, "web_url": "https://github.com"}
    await genie.start(github=urls | {"read_token_file": token_file})
    assert (await evaluate(flake, thread="u")).result.stdout_tail == "42"
    assert GITHUB_TOKEN.encode() not in site.stored()


async def test_after_outside_text_a_models_code_fetches_nothing(use, genie, site, forge):
    forge.push("o/dep", LIBRARY)
    await genie.ask(f"my flake: git+{forge.url}/o/dep")
    forge.downloads.clear()
    forge.files["/private-words"] = b"1"
    fetched = await use("eval", expression=f'builtins.fetchurl "{forge.url}/private-words"')
    await use(
        "write", path="flake.nix", text=uses(f'inputs.dep.url = "{forge.url}/x";')["flake.nix"]
    )
    assert "may fetch nothing new" in await use("eval", attribute="a")
    assert ("it failed" in fetched, forge.downloads) == (True, [])


async def test_an_input_with_the_wrong_hash_is_refused_and_spoils_nothing(evaluate, site, forge):
    forge.push("o/dep", LIBRARY)
    dep, url = node(forge, site, "tarball")
    good = forge.files["/dep.tar.gz"]
    forge.push("o/dep", {"flake.nix": '{ outputs = _: { value = "swapped"; }; }'})
    forge.files["/dep.tar.gz"] = forge.archive("o/dep")
    flake = site.flake("", uses(f'inputs.dep.url = "{url}";') | lock(["dep"], dep=dep))
    result = (await evaluate(f"{flake}#a")).result
    assert "mismatch" in result.stderr_tail
    assert result.limit_hit is None
    forge.files["/dep.tar.gz"] = good
    assert (await evaluate(f"{flake}#a")).result.stdout_tail == "42"


async def test_an_input_at_an_internal_address_is_not_fetched(evaluate, genie, site, forge):
    forge.push("o/dep", LIBRARY)
    dep, url = node(forge, site, "git")
    await genie.start(net=None)
    for files in ({}, lock(["dep"], dep=dep)):
        evidence = await evaluate(
            f"{site.flake('', uses(f'inputs.dep.url = {json.dumps(url)};') | files)}#a"
        )
        assert evidence.result.limit_hit == "egress"
        assert "public address" in evidence.remarks[0]
    assert not forge.downloads


async def test_a_fetch_during_evaluation_goes_through_the_filter(evaluate, site, forge):
    forge.files["/hello"] = b"hello"
    forge.redirects["/moved"] = f"http://localhost:{forge.address.split(':')[1]}/hello"
    digest = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"
    results = {}
    for path in ("hello", "moved", "gone"):
        fetched = f'builtins.fetchurl {{ url = "{forge.url}/{path}"; sha256 = "{digest}"; }}'
        results[path] = (
            await evaluate(f"{site.flake(f'a = builtins.readFile ({fetched});')}#a")
        ).result
    assert results["hello"].stdout_tail == '"hello"'
    assert [(r.exit, r.limit_hit) for r in results.values()] == [
        (0, None),
        (1, "egress"),
        (1, None),
    ]
    assert forge.downloads == ["/hello"]


async def test_the_cache_keeps_to_its_quota(evaluate, genie, site, forge):
    await genie.start(eval={"input_cache_size": "300KiB"})
    for name in ("one", "two", "three"):
        forge.push(f"o/{name}", LIBRARY | {"filler": name * 50_000})
        dep, url = node(forge, site, "tarball", f"o/{name}")
        flake = site.flake("", uses(f'inputs.dep.url = "{url}";') | lock(["dep"], dep=dep))
        assert (await evaluate(f"{flake}#a")).result.stdout_tail == "42"
    assert len(list((site.state / "inputs").rglob("filler"))) == 1


async def test_small_files_count_for_the_disk_that_they_take(evaluate, genie, site, forge):
    await genie.start(eval={"input_cache_size": "1MiB"})
    for name in ("one", "two"):
        forge.push(f"o/{name}", LIBRARY | {f"small/{number}": name for number in range(150)})
        dep, url = node(forge, site, "tarball", f"o/{name}")
        await evaluate(site.flake("", uses(f'inputs.dep.url = "{url}";') | lock(["dep"], dep=dep)))
    assert len(list((site.state / "inputs").rglob("small"))) == 1


async def test_a_lock_that_root_cannot_read_is_refused(genie, site):
    flake = site.flake("a = 1;", {"flake.lock": "{" + " " * (4 << 20) + "}"})
    assert "flake.lock must be" in (await genie.ask(flake=f"{flake}#a")).gaps[0]
