import random
import subprocess
from pathlib import Path

import pytest

import genie_agent
from genie_agent.repair import shape
from genie_agent.repair.source import Source
from support.registry import REAL, SMALL

PIECES = [
    *("a", "b.c", "1", "1.5", "./p", "./p/${a}", "<n>", '"s"', '"${a}"', "''t ''${x}''", "x:y"),
    *("{", "}", "[", "]", "(", ")", ";", ":", ",", "=", "?", "@", "...", "++", "//", "-", "!"),
    *("let", "in", "with", "rec", "inherit", "if", "then", "else", "{ }", "a = 1;", "a: "),
]


def look(text):
    return shape.digest(Source("a.nix", text))


def test_it_agrees_with_nix_on_what_is_a_syntax_error():
    chance, verdicts = random.Random(18), set()
    for _ in range(60):
        text = " ".join(chance.choices(PIECES, k=chance.randint(1, 4)))
        command = ["nix-instantiate", "--store", "dummy://", "--parse", "-E", f"with {{ }}; {text}"]
        said = subprocess.run(command, capture_output=True, text=True).stderr
        verdicts.add(is_wrong := "syntax error" in said)
        assert (Source("a.nix", text).root is None) == is_wrong, text
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    "top",
    [
        SMALL,
        Path(genie_agent.__file__).parent,
        pytest.param(REAL, marks=pytest.mark.needs_real_nix),
    ],
)
def test_real_files_parse(top):
    files = [file for file in Path(top).rglob("*.nix") if file.is_file()]
    assert files
    assert [file for file in files if not Source("a.nix", file.read_text()).root] == []


def test_spans_are_exact_and_nixs_columns_count_bytes():
    source = Source("a.nix", '{ a, b ? 1, }:\r\n{ "é" = a |> f; c = b; }')
    assert [source.of(node) for node in source.nodes("binding")] == ['"é" = a |> f;', "c = b;"]
    assert source.text[source.offset(2, 18)] == "c"


def test_a_pasted_part_of_a_file_has_a_tree():
    assert Source("a.nix", "a.b = 1;\n...\nc = 2;", pasted=True).root.kind == "set"
    assert Source("a.nix", "a.b = 1;").root is None


def test_a_shape_ignores_only_what_cannot_matter():
    assert look("{ b, a }: { x.y = (a); inherit b; }") == look("{a,b}: {b=b; x={y=a;};} # c")
    assert look("[ a b ]") != look("[ b a ]")
    assert look("a: rec { inherit a; }") != look("a: rec { a = a; }")
    assert look("(a + b) * c") != look("a + b * c")
