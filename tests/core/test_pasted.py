import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core.pasted import pasted_files
from genie_agent.core.text import code_block

FLAKE = "{\n  outputs = _: { };\n}\n"
LOCK = '{ "nodes": { "root": { } }, "root": "root", "version": 7 }\n'


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"```\n{FLAKE}```", [("flake.nix", FLAKE)]),
        (f"look:\n~~~Nix\n{FLAKE}".strip(), [("flake.nix", FLAKE)]),
        ("my `./hosts/web.nix`:\n\n```nix\n1\n```", [("hosts/web.nix", "1\n")]),
        ("```nix\n# home.nix\n1\n```", [("home.nix", "# home.nix\n1\n")]),
        ("in flake.nix I have\n```nix\na = 1;\n```", [(None, "a = 1;\n")]),
        ("/etc/nixos/configuration.nix\n```nix\n1\n```", [("configuration.nix", "1\n")]),
        ("~/.config/home-manager/apps/git.nix:\n```nix\n1\n```", [("apps/git.nix", "1\n")]),
        ("My home.nix fails.\nWhy?\n```nix\n1\n```", [("home.nix", "1\n")]),
        ("```\n$ cat shell.nix\n{ a = 1; }\n```", [("shell.nix", "{ a = 1; }\n")]),
        ("```\nprograms.git.enable = true;\n```", [(None, "programs.git.enable = true;\n")]),
        ("```js\n{ pkgs, ... }: { }\n```", [(None, "{ pkgs, ... }: { }\n")]),
        ("I have\n{\n  a.b = 1;\n}\nand it fails", [(None, "{\n  a.b = 1;\n}\n")]),
        ("is `programs.git.enabel = true;` right?", [(None, "programs.git.enabel = true;\n")]),
        ("error: undefined variable\n  a.b = c;", []),
        ("````nix\n''\n```\n''\n````", [(None, "''\n```\n''\n")]),
        ("```nix\nerror: infinite recursion\n```", []),
        ("```\n$ nix build\n```", []),
        ('```json\n{ "a": 1 }\n```', []),
        (f"```\n{FLAKE.strip()}``` fails", [("flake.nix", FLAKE)]),
        (f"```{FLAKE}```", [("flake.nix", FLAKE)]),
        ("my home.nix: ```nix\n1\n```", [("home.nix", "1\n")]),
        (
            "I set ```a.b = 1;``` and then ```c.d = 2;```",
            [(None, "a.b = 1;\n"), (None, "c.d = 2;\n")],
        ),
        ("do I use ``` here?\n```nix\n1\n```", [(None, "1\n")]),
        ("> a.nix\n> ```nix\n> {\n>\n>   a = 1;\n> }\n> ```", [("a.nix", "{\n\n  a = 1;\n}\n")]),
        ("- x\n  - a.nix\n    ```nix\n    [\n      1\n    ]\n    ```", [("a.nix", "[\n  1\n]\n")]),
        ('```nix\n{ a = "```"; }\n```', [(None, '{ a = "```"; }\n')]),
        (
            f"```nix\n{FLAKE}\n# b.nix\n[\n# c.nix\n]\n==> d.nix <==\n1\n```",
            [("flake.nix", FLAKE), ("b.nix", "# b.nix\n[\n# c.nix\n]\n"), ("d.nix", "1\n")],
        ),
        (
            "```console\n$ ls\na.nix\n[a@pc:~]$ cat a.nix\n1\n[a@pc:~]$ nix-build\nerror: x\n```",
            [("a.nix", "1\n")],
        ),
        (f"```nix\n{FLAKE}\nerror: x\n  at y\n```", [("flake.nix", FLAKE)]),
        ("```nix\na = ''\n$ ls\n'';\n```", [(None, "a = ''\n$ ls\n'';\n")]),
        (f"```json\n{LOCK}```", [("flake.lock", LOCK)]),
        (f"```\n{LOCK[:20]}\n```", []),
        ("a.nix fails:\n```nix\n1\n```\nthe old a.nix:\n```nix\n2\n```", [("a.nix", "1\n")]),
        ("this worked until today:\n```nix\n1\n```", [(None, "1\n")]),
    ],
)
def test_nix_blocks_become_files(text, found):
    assert pasted_files(text) == found


@given(st.lists(st.sampled_from(["```nix", "```", "\n", "../", "/", "a", ".nix", "#", " "])))
def test_no_name_leaves_the_worktree(pieces):
    for name, _ in pasted_files("".join(pieces) + "\n```nix\n1\n```"):
        assert name is None or not (name.startswith("/") or ".." in name.split("/"))


@given(st.text("`~ \n#a{};", max_size=30))
def test_code_comes_out_of_its_block_as_it_went_in(text):
    code = f"{text}1\n"
    assert [found for _, found in pasted_files(code_block(code, "nix"))] == [code]
