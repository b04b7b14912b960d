import json
import random

from genie_agent.score.breakage import faults

SOUND = 'a = let greeting = "hello"; in [ greeting 1 ] ++ [ true ];'


def score(site, *options):
    done = site.run("score", "repairs", "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_seed_gives_the_same_faults_one_of_each_kind():
    files = {"a.nix": f"{{ {SOUND} }}"}
    found = faults(files, random.Random(1))
    assert found == faults(files, random.Random(1)) != faults(files, random.Random(2))
    assert len({each.kind for each in found}) == len(found) >= 10
    assert files["a.nix"] not in {each.text for each in found}


def test_the_bundled_configurations_are_broken_and_repaired(site):
    figures = score(site, "--limit", 3)
    assert figures["faults"] == 3
    assert figures["fixed"] > 0


def test_a_patch_counts_only_if_it_gives_the_sound_value_back(site):
    broken = SOUND.replace("[ greeting", "[ greting")
    for name, meant in {"same": SOUND, "other": SOUND.replace("hello", "bye")}.items():
        site.flake(broken, name=f"cases/{name}/broken")
        site.flake(meant, name=f"cases/{name}/fixed")
        (site.folder / "cases" / name / "target").write_text("#a\r\n")
    figures = score(site, site.folder / "cases")
    assert {x["configuration"]: x["fixed"] for x in figures["results"]} == {
        "same": True,
        "other": False,
    }
    assert figures["false_verified"] == 1


def test_a_folder_without_configurations_is_refused(site):
    done = site.run("score", "repairs", site.folder / "nothing")
    assert done.returncode == 2
    assert "one folder for each configuration" in done.stderr
