import json

import pytest

from genie_agent.root.evaluation import nar
from support.site import git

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


async def test_inputs_of_inputs_are_fetched_only_when_needed_and_may_follow(evaluate, site, forge):
    forge.push("o/deep", LIBRARY)
    forge.push("o/unused", {"flake.nix": "{ outputs = _: { }; }"})
    inputs = """inputs = {
      deep.url = "github:o/deep"; unused.url = "github:o/unused"; twin.follows = "deep";
    };"""
    outputs = "outputs = { deep, twin, ... }: { value = deep.value + twin.value; };"
    forge.push("o/dep", {"flake.nix": f"{{ {inputs} {outputs} }}"})
    edges = {"deep": "deep", "unused": "unused", "twin": ["dep", "deep"]}
    nodes = {
        name: node(forge, site, "github", f"o/{name}")[0] for name in ("dep", "deep", "unused")
    }
    nodes["dep"]["inputs"] = edges
    flake = site.flake("", uses('inputs.dep.url = "github:o/dep";') | lock(["dep"], **nodes))
    assert (await evaluate(f"{flake}#a")).result.stdout_tail == "84"
    assert len(forge.downloads) == 2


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


async def test_a_lock_that_root_cannot_read_is_refused(genie, site):
    flake = site.flake("a = 1;", {"flake.lock": "{" + " " * (4 << 20) + "}"})
    assert "flake.lock must be" in (await genie.ask(flake=f"{flake}#a")).gaps[0]
