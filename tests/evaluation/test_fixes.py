"""The label "fix verified" is easy to earn rightly and hard to earn falsely."""

import subprocess

import pytest

from support.model import Http, calls, replies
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
        ("a = tools.helo;", "tools.helo", "(tools.hello)"),
        ("a = prot;", "prot", "port"),
        ('a = "p" + port;', "+ port", "+ builtins.toString port"),
        ("a = 1\n  b = 2;", "a = 1", "a = 1; # needs its semicolon"),
        ("a = 1;\n  b = 2;\n  a = 1;", "a = 1;\n  b", "b"),
        ("a = ''echo ${HOME}'';", "${HOME}", "''${HOME}"),
    ],
)
async def test_a_models_patch_is_verified_if_it_comes_to_what_a_rule_yields(
    patched, broken, old, new
):
    fix = await patched(broken, old, new)
    assert fix.verified
    assert new.partition("\n")[0] in fix.diff


async def test_the_diff_in_the_post_applies(patched, site):
    fix = await patched(
        "", '"a";', '"a"; name = "b";', "flake.nix", CALL.replace(' name = "b";', "")
    )
    assert fix.offered
    subprocess.run(
        ["git", "apply"], input=fix.diff.encode(), cwd=site.folder / "project", check=True
    )
    assert 'name = "b"' in (site.folder / "project/flake.nix").read_text()


@pytest.mark.parametrize(
    ("broken", "old", "new", "effect"),
    [
        ("a = tools.hello;", ".hello", ".git", "changes `a` from `tools.hello` to `tools.git`"),
        ("a = tools.helo;", "helo", "git", "to `tools.git`"),
        ("a = tools.helo;", "a = tools.helo;", "# a = tools.helo;", "unsets `a`"),
        ("a = [ port tools.helo ];", " tools.helo", "", "removes `tools.helo` from `a`"),
        ("a = tools.helo;", "helo", "helo or port", "changes `a`"),
        ("a = assert port > 99; 1;", "> 99", "> 99 || true", "changes `a`"),
        ('a = [ "git" helo ];', '[ "git"', 'let helo = null; in [ "git"', "sets `helo`"),
        ("a = tools.helo;", "helo;", "hello; firewall = false;", "sets `firewall` to `false`"),
    ],
)
async def test_any_other_patch_only_evaluates_and_says_what_it_changes(
    patched, broken, old, new, effect
):
    fix = await patched(broken, old, new)
    assert (fix.offered, fix.verified) == (True, False)
    assert effect in " ".join(fix.effects)


async def test_a_patch_that_fails_has_no_label_and_no_diff(patched):
    fix = await patched('a = throw "no";', '"no"', '"never"')
    assert (fix.offered, fix.diff) == (False, "")


async def test_the_rules_fix_outlasts_a_models_failed_attempt(patched):
    fix = await patched("a = tools.helo;", "helo", "hullo")
    assert fix.verified
    assert "tools.hello" in fix.diff


async def test_what_rides_on_a_fix_is_set_apart(patched):
    fix = await patched("a = tools.helo;", "tools.helo;", "tools.hello;\n  firewall = false;")
    assert fix.verified
    assert "firewall" not in fix.diff
    assert "sets `firewall` to `false`" in fix.remarks[0]


async def test_a_hunk_that_is_not_needed_is_set_apart_without_a_rule_too(patched):
    first = [calls("edit", path="package.nix", old='git = "g"', new='git = "G"')]
    fix = await patched('a = if port < 99 then throw "low" else 1;', "< 99", "< 9", first=first)
    assert not fix.verified
    assert "+  tools" not in fix.diff
    assert '"G"' in fix.remarks[0]


async def test_the_rules_repair_before_the_model_is_called(genie, model, site):
    flake = site.flake(f"a = {CALL};", {"package.nix": PACKAGE % "a = prot\n  b = tools.helo;"})
    post = await genie.ask(flake=f"{flake}#a")
    assert post.summary.startswith("**Fix verified:**")
    assert "+  a = port;\n+  b = tools.hello;" in post.summary
    assert "tools.hello" in model.seen("tier1")[0].text


async def test_the_rules_answer_when_the_model_fails(genie, model, site):
    model.defaults.update(dict.fromkeys(("tier1", "draft"), lambda _: Http(400)))
    post = await genie.ask(flake=f"{site.flake('a = True;')}#a")
    assert (post.kind, post.failed) == ("answer", False)
    assert "Nix writes `true`" in post.summary
    assert "+    a = true;" in post.summary


async def test_rivals_are_offered_as_choices(genie, site):
    flake = site.flake(f"a = {CALL};", {"package.nix": PACKAGE % "a = 1;\n  a = 2;"})
    post = await genie.ask(flake=f"{flake}#a")
    assert [item.choice for item in post.evidence if item.type == "fix"] == [1, 2]
    assert "Fix verified" not in post.text


async def test_a_partial_repair_says_which_error_is_left(genie, site):
    flake = site.flake(f"a = {CALL};", {"package.nix": PACKAGE % 'a = prot; b = throw "left";'})
    post = await genie.ask(flake=f"{flake}#a")
    assert "`prot` is not defined" in post.summary
    assert "```diff" not in post.text
    assert "error: left" in post.details


async def test_an_edit_returns_the_new_evaluation(use, genie, site):
    await genie.ask(flake=f"{site.flake('a = 1;')}#a")
    assert "error: now" in await use("edit", path="flake.nix", old="a = 1", new='a = throw "now"')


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
    assert post.summary.startswith("**Evaluates with this patch:**")
    assert "It creates `gone.nix`" in post.summary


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
