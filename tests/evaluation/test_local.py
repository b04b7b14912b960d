"""Real Nix in a real jail."""

import json
import subprocess
import tracemalloc

import pytest

from genie_agent.root.evaluation import nar
from support.site import GITHUB_TOKEN, git

DERIVATION = 'derivation { name = "x"; system = "x86_64-linux"; builder = "/bin/sh"; }'
LOOP = "let l = builtins.genList (x: x) 99999; in builtins.all (_: builtins.all (_: true) l) l"


async def test_the_version_under_test_is_the_one_that_runs(evaluate, site, nix):
    version = (await evaluate(f"{site.flake('a = builtins.nixVersion;')}#a")).result.stdout_tail
    assert version.startswith('"2.' if nix == "host" else f'"{nix}')


async def test_values_are_forced_and_printed(evaluate, site):
    flake = site.flake(f'"a b" = {{ n = 1 + 1; f = x: x; d = {DERIVATION}; }};')
    result = (await evaluate(f'{flake}#"a b"')).result
    value = json.loads(result.stdout_tail)
    assert (result.exit, result.limit_hit, value["n"], value["f"]) == (0, None, 2, "«lambda»")
    assert value["d"].endswith("-x.drv")


async def test_an_error_deep_in_a_value_fails_the_evaluation(evaluate, site):
    flake = site.flake('a.b = [ (throw "deep down") ];')
    result = (await evaluate(f"{flake}#a")).result
    assert (result.exit, result.limit_hit) == (1, None)
    assert "deep down" in result.stderr_tail


async def test_a_long_trace_keeps_the_error_and_the_askers_line(evaluate, site):
    deep = 'let f = n: if n == 0 then throw "the real error" else 1 + f (n - 1); in\nf 900'
    result = (
        await evaluate(f"{site.flake('a = import ./deep.nix;', {'deep.nix': deep})}#a")
    ).result
    assert "the real error" in result.stderr_tail
    assert "at deep.nix:1:" in result.stderr_tail
    assert len(result.stderr_tail) < 3000


async def test_a_loop_hits_the_timeout(evaluate, genie, site):
    await genie.start(eval={"timeout_s": 0.5})
    evidence = await evaluate(f"{site.flake(f'a = {LOOP};')}#a")
    assert evidence.result.limit_hit == "timeout"
    assert "eval.timeout_s" in evidence.remarks[0]


@pytest.mark.parametrize(
    "hog",
    [
        "builtins.genList (x: x) 100000000",
        'let grow = s: builtins.seq s (grow (s + s)); in grow "x"',
    ],
)
async def test_a_hog_hits_the_memory_limit(evaluate, genie, site, hog):
    await genie.start(eval={"memory_max": "128MiB"})
    assert (await evaluate(f"{site.flake(f'a = {hog};')}#a")).result.limit_hit == "oom"


async def test_the_network_is_out_of_reach(evaluate, model, site):
    flake = site.flake(f'a = builtins.fetchurl {{ url = "{model.url}"; sha256 = "{"0" * 52}"; }};')
    assert (await evaluate(f"{flake}#a")).result.limit_hit == "egress"


@pytest.mark.parametrize(
    ("expression", "remark"),
    [
        (f"import ({DERIVATION})", "import-from-derivation off"),
        ("builtins.currentSystem", "pure mode"),
        ("builtins.readFile /etc/passwd", "pure mode"),
        ("import <nixpkgs> { }", "pure mode"),
    ],
)
async def test_an_error_of_genies_own_making_is_marked(evaluate, site, expression, remark):
    evidence = await evaluate(f"{site.flake(f'a = {expression};')}#a")
    assert evidence.result.exit == 1
    assert remark in evidence.remarks[0]


async def test_a_flake_cannot_change_nixs_settings(evaluate, site):
    text = f"""{{
      nixConfig.allow-import-from-derivation = true;
      outputs = _: {{ a = import ({DERIVATION}); }};
    }}"""
    result = (await evaluate(f"{site.flake('', {'flake.nix': text})}#a")).result
    assert "'allow-import-from-derivation' is disabled" in result.stderr_tail


async def test_an_input_that_the_registry_lacks_is_not_found(evaluate, site):
    flake = site.flake("", {"flake.nix": "{ outputs = { self, unlisted }: { a = 1; }; }"})
    assert "cannot find flake" in (await evaluate(f"{flake}#a")).result.stderr_tail


async def test_an_untracked_file_is_unseen_and_pointed_at(evaluate, site):
    flake = site.flake("a = import ./new/shell.nix;")
    git(flake, "init")
    git(flake, "add", ".")
    git(flake, "commit", "-m", "start")
    site.flake("a = import ./new/shell.nix;", {"new/shell.nix": '"PRIVATE"'})
    evidence = await evaluate(f"{flake}#a")
    assert "`git add new" in evidence.remarks[0]
    assert b"PRIVATE" not in site.stored()
    git(flake, "add", ".")
    evidence = await evaluate(f"{flake}#a")
    assert evidence.result.stdout_tail == '"PRIVATE"'
    assert evidence.revision.endswith("with uncommitted changes")


async def test_a_flake_in_a_subfolder_sees_its_whole_checkout(evaluate, site):
    site.flake("a = [ (import ../top.nix) self.rev ];", {"../top.nix": "7"}, name="repo/sub dir")
    top = site.folder / "repo"
    git(top, "init")
    git(top, "add", ".")
    git(top, "commit", "-m", "start")
    evidence = await evaluate(top / "sub dir")
    assert json.loads(evidence.result.stdout_tail) == [7, git(top, "rev-parse", "HEAD")]


async def test_a_syntax_error_is_found_without_an_attribute(evaluate, site):
    error = (await evaluate(site.flake("a = 1"))).result.stderr_tail
    assert "syntax error" in error
    assert "at flake.nix:4:" in error
    assert "subject" not in error


async def test_a_secret_is_not_there_for_nix_to_disguise(evaluate, site):
    flake = site.flake(f'a = builtins.substring 4 36 "{GITHUB_TOKEN}";')
    assert GITHUB_TOKEN[4:] not in (await evaluate(f"{flake}#a")).result.stdout_tail


def test_the_store_path_is_the_one_nix_gives(site):
    folder = site.flake("", {"a/b": "x", "Z": ""}, name="source")
    (folder / "a/b").chmod(0o755)
    (folder / "link").symlink_to("a")
    command = ["nix-store", "--store", site.folder / "store", "--add", folder]
    added = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    assert nar.source_path(nar.nar_digest(folder)[0]) == added


def test_a_large_file_is_hashed_without_being_held_in_memory(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(16 << 20)
    tracemalloc.start()
    nar.nar_digest(tmp_path / "large")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20


async def test_apply_check_and_expressions(use, genie, site):
    flake = site.flake('lib.n = 20; checks.x86_64-linux.c = throw "unchecked";', {"b.nix": "7"})
    assert "succeeded" in await use("eval", expression="1 + 1")
    await genie.ask(flake=f"{flake}#lib.n")
    assert "\n21\n" in await use("eval", attribute="lib", apply="l: l.n + 1 # a comment")
    assert "\n14\n" in await use("eval", expression="2 * import ./b.nix")
    assert "unchecked" in await use("eval", check=True)
    assert "forbidden" in await use("eval", expression="builtins.readFile /etc/passwd")


async def test_results_are_cached_by_content(evaluate, site, monkeypatch):
    flake = site.flake("a = 1;")
    await evaluate(f"{flake}#a")
    with monkeypatch.context() as broken:
        broken.setattr("genie_agent.sandbox.capture.run", None)
        assert (await evaluate(f"{flake}#a", thread="other")).result.stdout_tail == "1"
    assert (await evaluate(f"{site.flake('a = 2;')}#a")).result.stdout_tail == "2"


async def test_a_full_store_is_an_unknown_limit(evaluate, genie, site):
    await genie.start(eval={"disk_max": "16MiB"})
    flake = site.flake("a = 1;", {f"{n}.bin": b"x" * 5_000_000 for n in range(4)})
    assert (await evaluate(f"{flake}#a")).result.limit_hit == "unknown"


async def test_secret_files_are_stubbed_on_request(use, evaluate, site):
    flake = site.flake(
        'a = [ "${./db.age}" (builtins.readFile ./secrets/x.yaml) ];', {"secrets/a": ""}
    )
    assert "can stub it" in (await evaluate(f"{flake}#a")).remarks[0]
    stubbed = await use("eval", attribute="a", stub_secrets=True)
    assert "succeeded" in stubbed
    assert "stood in for `secrets/x.yaml`" in stubbed
    assert "db.age" not in await use("ls")


async def test_options_are_looked_up_through_submodules(use, genie, site):
    port = """{ _type = "option"; default = 80; description = "The port."; files = [ ./web.nix ];
      type = { description = "integer"; getSubOptions = _: { }; }; }"""
    hosts = f"""{{ _type = "option"; default = throw "needs config";
      type = {{ description = "set"; getSubOptions = _: {{ port = {port}; }}; }}; }}"""
    flake = site.flake(
        f"nixosConfigurations.x = {{ config = {{ }}; options.web.hosts = {hosts}; }};"
    )
    await genie.ask(flake=flake)
    described = await use("options", option='web.hosts."a.org".port')
    assert described == 'web.hosts."a.org".port\nType: integer\nDefault: 80\nDescription: The port.'
    assert "Default" not in await use("options", option="web.hosts")
    assert "Nearest: web.hosts\nweb has:\nhosts" in await use("options", option="web.host")


async def test_a_long_list_of_options_comes_in_pages(use, genie, site):
    member = 'n: { name = "o${toString n}"; value = { }; }'
    many = f"builtins.listToAttrs (builtins.genList ({member}) 3000)"
    flake = site.flake(f"nixosConfigurations.x = {{ config = {{ }}; options.web = {many}; }};")
    await genie.ask(flake=flake)
    pages = [await use("options", option="web", page=1)]
    count = int(pages[0].rpartition(" ")[2].rstrip("]"))
    pages += [await use("options", option="web", page=n) for n in range(2, count + 1)]
    assert {f"o{n}" for n in range(3000)} <= set("\n".join(pages).split())


async def test_nixpkgs_advice_to_pass_impure_is_not_blamed_on_genie(evaluate, site):
    flake = site.flake('a = throw "has an unfree license; then pass `--impure`";')
    assert (await evaluate(f"{flake}#a")).remarks == []
