import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.readers.placing import place_blocks

FILE = """{ pkgs, ... }:
{
  services.a = {
    enable = "yes";
    port = 80;
  };
  services.b = {
    enable = "yes";
  };
  packages = with pgks; [ git ];
}
"""
ENABLED = FILE.replace('"yes"', "true", 1)


def placed(answer, line=4, text=FILE):
    return place_blocks(answer, [("a.nix", line, text)]).get("a.nix")


def block(code, language="nix"):
    return f"So:\n```{language}\n{code}\n```\n"


@pytest.mark.parametrize(
    "answer",
    [
        block("enable = true;"),
        block("4:     enable = true;", ""),
        block("services.a = {\n    enable = true;\n    port = 80;\n};").replace("    e", "  e"),
        block(ENABLED),
        block("# ...\nenable = true;\n..."),
        block('enable = "yes";') + block("enable = true;") + block("enable = false;"),
        block('@@ -1 +1 @@\n-  enable = "yes";\n+  enable = true;\n   port = 80;', "diff"),
    ],
    ids=["line", "numbered", "set", "file", "elided", "quote and alternative", "diff"],
)
def test_a_block_replaces_the_lines_that_it_is_most_like(answer):
    assert placed(answer) == ENABLED


def test_of_two_like_lines_it_is_the_one_near_the_error():
    assert placed(block("enable = true;"), 8) == "true".join(FILE.rsplit('"yes"', 1))


def test_blocks_for_different_lines_all_apply_and_line_ends_stay():
    answer = block("enable = true;") + block("packages = with pkgs; [ git ];")
    wanted = ENABLED.replace("pgks", "pkgs").replace("\n", "\r\n")
    assert placed(answer, text=FILE.replace("\n", "\r\n")) == wanted


@pytest.mark.parametrize(
    "answer",
    [
        block("port = 80;"),
        block("with pgks; [ git ]"),
        block("enable = true;", "sh"),
        block("nix flake update", ""),
        block("-  absent = 1;\n+  port = 81;", "diff"),
        block(""),
    ],
)
def test_quotes_commands_and_strays_change_nothing(answer):
    assert placed(answer) is None


@given(st.lists(st.sampled_from([*FILE.split("\n"), "+", "-x", "@@", "...", "1: ", "```", "\0"])))
def test_any_block_can_be_read(lines):
    for language in ("nix", "diff"):
        assert placed(block("\n".join(lines), language)) != ""
