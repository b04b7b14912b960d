import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from genie_agent.root.knowledge.index.question import wanted_from_index
from genie_agent.root.knowledge.index.search import search

BEST = {
    "htop": "htop",
    "HTOP": "htop",
    "pkgs.htop": "htop",
    "ripgerp": "ripgrep",
    "firefx": "firefox",
    "rg": "ripgrep",
    "dig": "bind.dnsutils",
    "dnssec-keygn": "bind",
    "which package has dnssec-keygen?": "bind",
    "What provides the `rg` command": "ripgrep",
    "zsh: command not found: rg": "ripgrep",
    "bash: line 1: dnssec-keygen: command not found": "bind",
    "sh: 1: rg: not found": "ripgrep",
    "/usr/bin/env: 'rg': No such file or directory": "ripgrep",
    "which package provides dnssec-keygen and nsupdate?": "bind",
    "which package has rg, fd or ag?": "ripgrep",
    "how do I install tmux on NixOS?": "tmux",
    "how do I enable ssh?": "services.openssh.enable",
    "requests": "python313Packages.requests",
    "python3Packages.requests": "python313Packages.requests",
    "web browser": "firefox",
    "process viewer": "htop",
    "terminal multiplexor": "tmux",
    "is there an option for mouse support in tmux?": "programs.tmux.mouse",
    "how do I set the hostname": "networking.hostName",
    "services.openssh.enabel": "services.openssh.enable",
    "services.openssh": "services.openssh.enable",
    "users.users.ada.isNormalUser": "users.users.<name>.isNormalUser",
    "is there an option for the machine name?": "networking.hostName",
    "home.stateVersion": "home.stateVersion",
}


def test_the_best_hit_by_name_misspelling_program_and_plain_words(index):
    assert {text: hit["name"] for text in BEST for hit in search(index, text, 1)} == BEST


def test_a_hit_has_what_an_answer_needs(index, site):
    editor = json.loads(site.run("search", "vscode", "--json").stdout)[0]
    assert (editor["kind"], editor["version"], editor["license"]) == ("package", "1.0", ["unfree"])
    assert (editor["unfree"], editor["broken"]) == (True, False)
    assert (search(index, "rg")[0]["kind"], search(index, "htop")[0]["kind"]) == (
        "program",
        "package",
    )
    shown = site.run("search", "networking.hostName").stdout
    assert 'type: string\n  default: "nixos"\n  declared in: nixos/modules/some.nix' in shown
    assert search(index, "programs.tmux.enable")[0]["systems"] == ["NixOS", "Home Manager"]
    assert search(index, "zzyzx qwxyz") == []


def test_without_an_index_the_command_and_the_doctor_name_the_remedy(site):
    done = site.run("search", "htop")
    assert done.returncode == 1
    assert "genie index update" in done.stderr
    assert "genie index update" in site.run("doctor").stdout


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*'".*:()<>-\0é\ud800 ', "AND", "tmux", "programs", "name"])))
def test_no_text_is_read_as_query_syntax(index, pieces):
    assert len(search(index, "".join(pieces))) <= 10


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("Hi all. Which package has dig? Thanks.", "Which package has dig?"),
        ("I get\n```\nbash: rg: command not found\n```", "rg: command not found"),
        (
            "tmux ignores my mouse. Any option for that?",
            "tmux ignores my mouse. Any option for that?",
        ),
        ("Why does it fail?\n```\n# which package is it\n```", None),
    ],
)
def test_what_a_message_wants_from_the_index(message, wanted):
    assert wanted_from_index(message) == wanted
