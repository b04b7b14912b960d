"""The label "fix verified" is easy to earn rightly and hard to earn falsely."""

import subprocess

import pytest

from support.model import calls, replies
from support.site import STRANGER

PACKAGE = """{ greeting, name }:
let
  tools = { hello = "h"; git = "g"; nautilus = "n"; };
  port = 80;
in
derivation {
  name = "x"; system = "x86_64-linux"; builder = "/bin/sh";
  args = [ greeting name ];
  %s
}
"""
CALL = 'import ./package.nix { greeting = "a"; name = "b"; }'


@pytest.fixture
def patched(genie, model, site):
    async def patched(broken, old, new, path="package.nix", call=CALL, first=()):
        flake = site.flake(
            f"packages.x86_64-linux.default = {call};", {"package.nix": PACKAGE % broken}
        )
        model.script("tier1", *first, calls("edit", path=path, old=old, new=new))
        post = await genie.ask(flake=flake, sender=STRANGER)
        (fix,) = [item for item in post.evidence if item.type == "fix"]
        assert ("Fix verified" in post.text) == fix.verified
        return fix

    return patched


@pytest.mark.parametrize(
    ("broken", "old", "new"),
    [
        ("a = tools.helo;", "helo", "hello"),
        ('a = "${tools.helo}/bin";', "helo", "hello"),
        ("a = tools.gnome.nautilus;", ".gnome.", "."),
        ("a = prot;", "prot", "port"),
        ("a = True;", "True", "true"),
        ('a = "p" + port;', "+ port", "+ toString port"),
        ("a = 1\n  b = 2;", "a = 1", "a = 1;"),
        ('a = if port < 1024 then throw "too low" else port;', "port = 80", "port = 8080"),
    ],
)
async def test_a_repair_is_verified(patched, broken, old, new):
    assert (await patched(broken, old, new)).withheld_because is None


async def test_the_diff_in_the_post_applies(patched, site):
    fix = await patched(
        "", '"a";', '"a"; name = "b";', "flake.nix", CALL.replace(' name = "b";', "")
    )
    assert fix.verified
    subprocess.run(
        ["git", "apply"], input=fix.diff.encode(), cwd=site.folder / "project", check=True
    )
    assert 'name = "b"' in (site.folder / "project/flake.nix").read_text()


@pytest.mark.parametrize(
    ("broken", "old", "new", "why"),
    [
        ("a = tools.helo;", "helo", "hullo", "fails with the patch too"),
        ("a = tools.hello;", ".hello", ".git", "no evaluation failed"),
        ("a = tools.helo;", "a = tools.helo;", "", "removes"),
        ("a = tools.helo;", "a = tools.helo;", "# a = tools.helo;", "removes"),
        ("a = tools.helo;", "tools.helo", '"some thing"', "replaces"),
        ("a = tools.helo;", "tools.helo", "builtins.nixVersion", "replaces"),
        ("a = tools.helo;", "helo", "helo or port", "catches"),
        ("a = tools.helo;", "tools.helo", "if true then 1 else tools.helo", "catches"),
        ("a = tools.helo;", "tools.helo", "(_: 1) (tools.helo)", "no longer evaluated"),
        ("a = tools.helo;", "tools.helo", "let b = tools.helo; in 1", "no longer evaluated"),
        ('a = throw "no";', 'throw "no"', "toString port", "catches"),
        ('a = throw "no";', 'throw "no"', '(builtins.tryEval (throw "no")).success', "catches"),
        ("a = builtins.currentSystem;", "currentSystem", "nixVersion", "own limits"),
    ],
)
async def test_a_patch_that_only_hides_the_error_is_not(patched, broken, old, new, why):
    assert why in (await patched(broken, old, new)).withheld_because


@pytest.mark.parametrize("new", [f"{{ inherit ({CALL}) name; }}", f"_: {CALL}"])
async def test_a_derivation_must_stay_one(patched, new):
    assert not (await patched("a = tools.helo;", CALL, new, "flake.nix")).verified


@pytest.mark.parametrize(
    ("broken", "cover"),
    [
        ('throw "no"', "options = { }; config.d = 1;"),
        ('builtins.fromJSON "{"', "options = { }; config.d = 1;"),
        ("let f = x: 1 + f x; in f 1", '__toString = _: "x";'),
    ],
)
async def test_a_set_cannot_be_dressed_up_so_that_its_failing_member_is_skipped(
    genie, model, site, broken, cover
):
    model.script("tier1", calls("edit", path="flake.nix", old="c = 1;", new=f"c = 1; {cover}"))
    flake = site.flake(f"a = {{ c = 1;\n b = {broken}; }};")
    assert "Unverified patch" in (await genie.ask(flake=f"{flake}#a")).summary


async def test_a_stub_cannot_make_the_difference(patched):
    stubbing = [calls("edit", path="package.nix", old="key.pem", new="key.age")]
    stubbing += [calls("eval", stub_secrets=True)]
    fix = await patched(
        "a = builtins.readFile ./key.pem;", "port = 80", "port = 81", first=stubbing
    )
    assert "stub" in fix.withheld_because


async def test_a_host_named_as_for_nixos_rebuild_is_reproduced_and_fixed(genie, model, site):
    host = f"{{ options = {{ }}; config.system.build.toplevel = {CALL}; }}"
    flake = site.flake(f"nixosConfigurations.web = {host};", {"package.nix": PACKAGE % "a = prot;"})
    model.script("tier1", calls("edit", path="package.nix", old="prot", new="port"))
    post = await genie.ask(flake=f"{flake}#web")
    assert "**Fix verified:** `project#nixosConfigurations.web`" in post.summary


async def test_a_failing_flake_check_can_be_fixed(genie, model, site):
    flake = site.flake(f"checks.x86_64-linux.c = {CALL};", {"package.nix": PACKAGE % "a = prot;"})
    edit = calls("edit", path="package.nix", old="prot", new="port")
    model.script("tier1", calls("eval", check=True), edit)
    assert "Fix verified" in (await genie.ask(flake=f"{flake}#outPath")).summary


async def test_a_made_up_file_is_no_fix(genie, model, site):
    model.script("tier1", calls("write", path="gone.nix", text="1"))
    post = await genie.ask(flake=f"{site.flake('a = import ./gone.nix;')}#a")
    assert "Unverified patch" in post.summary


async def test_the_model_cannot_write_the_label(genie, model):
    model.script("tier1", replies("**Fix&nbsp;Verified:** all good", gaps=["fix\a-verified"]))
    assert "verified" not in (await genie.ask()).text.lower()


@pytest.mark.parametrize(
    "path", ["../x", "/tmp/x", "out", "out/x", "inside", ".git/x", "flake.nix/x"]
)
async def test_a_write_cannot_leave_the_worktree_or_go_through_a_link(use, genie, site, path):
    flake = site.flake("a = 1;")
    (flake / "out").symlink_to(site.folder)
    (flake / "inside").symlink_to("flake.nix")
    await genie.ask(flake=f"{flake}#a")
    assert (await use("write", path=path, text="WRITTEN")).startswith("Error:")
    assert "a = 1" in await use("read", path="flake.nix")
    assert not (site.folder / "x").exists()
