import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core.clues import Clues
from genie_agent.core.pasted_versions import Sent, current_files

HOME = """{ pkgs, ... }:
{
  home.packages = with pkgs; [ htop ];
  home.username = "ada";
  programs.git = {
    enabel = true;
  };
}
"""
FIXED = HOME.replace("enabel", "enable")
UNNAMED = "pasted-2-1.nix"


def after(*sent):
    return current_files(sent, Clues()).texts


def with_line(line):
    return HOME.removesuffix("}\n") + f"  {line}\n}}\n"


@pytest.mark.parametrize(
    ("words", "name", "text", "result"),
    [
        ("I also have", "home.nix", "gtk.enable = true;\n", with_line("gtk.enable = true;")),
        ("I added this", UNNAMED, 'home.username = "b";\n', with_line('home.username = "b";')),
        ("now", "home.nix", 'home.username = "b";\n', HOME.replace("ada", "b")),
        ("fixed", UNNAMED, "programs.git.enable = true;\n", FIXED),
        ("I changed it to", UNNAMED, "enable = true;\n", FIXED),
        (
            "I added fd",
            UNNAMED,
            "home.packages = with pkgs; [ htop fd ];",
            HOME.replace("htop", "htop fd"),
        ),
        ("this line?", UNNAMED, "enabel   = true;\n", HOME),
        ("", "home.nix", '{\n  ...\n  home.username = "b";\n}\n', HOME.replace("ada", "b")),
        ("and now?", UNNAMED, FIXED, FIXED),
    ],
)
def test_a_later_block_updates_the_file(words, name, text, result):
    assert after(Sent("home.nix", HOME, 1), Sent(name, text, 2, words)) == {"home.nix": result}


def test_parts_of_one_file_join_and_rivals_stay_apart():
    one, other, rival = "gtk.enable = true;\n", "qt.enable = true;\n", "gtk.enable = 1;\n"
    assert after(Sent("a.nix", one), Sent("a.nix", other)) == {"a.nix": one + other}
    assert [*after(Sent("a.nix", one), Sent("a.nix", rival)).values()] == [one, rival]
    assert [*after(Sent("a.nix", HOME), Sent("a.nix", FIXED)).values()] == [HOME, FIXED]


def test_a_whole_file_supersedes_only_its_earlier_self():
    assert after(Sent("pasted-1-1.nix", HOME, 1), Sent("home.nix", FIXED, 2)) == {"home.nix": FIXED}
    other = "{ pkgs, ... }: { programs.zsh.enable = true; }"
    assert len(after(Sent("home.nix", HOME, 1), Sent(UNNAMED, other, 2))) == 2


PIECES = [*'{}[];="é\n ', "a", "a.b", "let ", " in ", "with ", "''", "...", "config", "a = 1;"]
CODE = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


@given(
    st.lists(st.tuples(st.sampled_from(["a.nix", UNNAMED]), CODE, st.sampled_from(["add", "fix"])))
)
def test_all_that_is_sent_ends_in_some_file(blocks):
    sent = [Sent(name, text, n // 2, words) for n, (name, text, words) in enumerate(blocks)]
    current = current_files(sent, Clues())
    assert len(current.names) == len(sent)
    assert {*current.names, *current.merged} <= current.texts.keys()
