import pytest

from support.repairs import repaired, tiers

ERROR = "syntax error, unexpected '=', expecting ';'"
SOUND = """{ config, pkgs, ... }:
let
  name = "Ada L";
in
{
  home.packages = with pkgs; [
    htop # monitor
    (vim.override { a = 1; })
  ];
  programs.git = {
    ignores = [ "result" "*.swp" ];
    userName = "${name}/x";
  };
  text = ''
    echo ''${f%.txt}
  '';
  note = ''
    Two words.
  '';
  last = true;
}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('/x";', '/x"'),
        ("true;", "true"),
        ("true;", "true;;"),
        ("true;", "true,"),
        ("last =", "last:"),
        ("last =", "last"),
        ("with pkgs;", "with pkgs"),
        ("config,", "config"),
        ("... }:", "... }"),
        ("...", ".."),
        ("in\n", ""),
        ("  };\n", ""),
        ("  ];\n", ""),
        ('swp" ]', 'swp"'),
        ("git = {", "git ="),
        ("1; })", "1; }"),
        ("  ];", "  ]];"),
        ("true;\n}\n", "true;\n"),
        ('"result" ', '"result", '),
        ('"Ada L"', "“Ada L”"),
        ('"Ada L"', "'Ada L'"),
        ('"Ada L"', '"Ada L'),
        ('"Ada L"', 'Ada L"'),
        ("${name}", "${name"),
        ("  '';\n", ""),
        ("note = ''", "note ="),
        ("''${f", "${f"),
        ("last = ", "last =\u00a0"),
        ("{ config", "\ufeff{ config"),
    ],
)
def test_one_slip_is_undone_to_the_byte(right, wrong, line_end):
    broken = "»" + SOUND.replace(right, wrong, 1)
    assert repaired(broken.replace("\n", line_end), ERROR) == SOUND.replace("\n", line_end)


def test_two_slips_are_undone_in_turn():
    broken = SOUND.replace('L";', 'L"').replace("  };\n", "")
    assert repaired("»" + repaired("»" + broken, ERROR), ERROR) == SOUND


def test_a_string_does_not_swallow_the_next_binding():
    assert repaired('»{ theme = "light; width = 4; }', ERROR) == '{ theme = "light"; width = 4; }'


def test_settings_after_the_last_brace_are_taken_in():
    assert repaired("»{\n  a = 1;\n}\nb.c = 2;\n", ERROR) == "{\n  a = 1;\n  b.c = 2;\n}\n"


def test_nix_alone_says_that_there_is_a_syntax_error():
    assert tiers("»{ a = 1 }", "assertion failed") == []
