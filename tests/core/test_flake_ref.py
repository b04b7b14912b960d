from urllib.parse import quote, urlencode, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from genie_agent.core.flake_ref import BadReference, Repository, named_in, parse
from support import awkward

GITHUB = "https://github.com/o/r"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("github:o/r", Repository(GITHUB)),
        ("GitHub:o/r/fix/it?dir=a/b#x.y", Repository(GITHUB, "fix/it", "a/b", "x.y")),
        ("HTTPS://WWW.GitHub.com/o/r/tree/dev", Repository(GITHUB, "dev")),
        ("github.com/o/r/", Repository(GITHUB)),
        ("https://www.github.com/o/r/blob/main/a.nix#L3-L9", Repository(GITHUB, "main/a.nix")),
        ("github:o/.dotfiles", Repository("https://github.com/o/.dotfiles")),
        ("gitlab:g%2Fs/r?host=x.org", Repository("https://x.org/g/s/r")),
        ("https://gitlab.com/g/s/r/-/tree/dev/x", Repository("https://gitlab.com/g/s/r", "dev/x")),
        ("https://codeberg.org/o/r/src/branch/dev", Repository("https://codeberg.org/o/r", "dev")),
        ("sourcehut:~o/r", Repository("https://git.sr.ht/~o/r")),
        ("git+http://h:8/r.git?ref=dev#a", Repository("http://h:8/r.git", "dev", "", "a")),
    ],
)
def test_references_are_read_as_people_write_them(written, meant):
    assert parse(written) == meant


@pytest.mark.parametrize(
    "written",
    [
        *("github:o", "git+ssh://h/r", "file:///etc", "ext::sh", "https://u:p@h/r", "https://[/r"),
        *("github:o/r/--upload-pack=x", "github:o/r?dir=../x", f"{GITHUB}/issues/1"),
    ],
)
def test_anything_else_is_refused(written):
    with pytest.raises(BadReference):
        parse(written)


@pytest.mark.parametrize(
    ("question", "found"),
    [
        (f"see <{GITHUB}>.", GITHUB),
        ("with github:a/b, `nix build github:o/r#x` fails", "github:o/r#x"),
        ("Https://github.com/o/r fails", "Https://github.com/o/r"),
        ("see github:o/r?host=%5B:%5D", None),
        ('inputs.hm.url = "github:o/r";', None),
        (f"like {GITHUB}/issues/5 and https://nixos.org/manual/nix", None),
        ("nix run github:NixOS/nixpkgs#hello", None),
        (f"```nix\n# from {GITHUB}\n{{ a = 1; }}\n```", None),
        (f'meta.homepage = "{GITHUB}";', None),
        ("at «github:o/r/8b89f44»/flake.nix:105:11", None),
        ("• Updated input 'r':\n    'github:o/r/1' (2025-01-01)\n  → 'github:o/r/2'", None),
        (f"I followed {GITHUB} and it fails", None),
        ("https://github.com/nix-community/stylix is broken for me", None),
        (f"{GITHUB} has it\n```nix\n{{ a = 1; }}\n```", None),
        (f"my config: {GITHUB}\n```nix\n{{ a = 1; }}\n```", GITHUB),
        (f"like github:a/b, but mine is {GITHUB}", GITHUB),
        ("my repo is github:ada/home-manager", "github:ada/home-manager"),
        ("```\n$ nixos-rebuild switch --flake github:o/r#web\n```", "github:o/r#web"),
        ("my flake uses github:nix-community/home-manager and it fails", None),
        (f"my neovim plugin {GITHUB} doesn't load", None),
        (f"I switched my bar to {GITHUB} and now rebuild fails", None),
        (f"my friend's config {GITHUB} works but mine doesn't", None),
        (f"I followed the guide. Config: {GITHUB}", GITHUB),
        (f"I tried it all, here's my nix config on GitHub: {GITHUB}", GITHUB),
        (f"my flake has {GITHUB} as an input", None),
        (f"I am using flakes, config here {GITHUB}", GITHUB),
        ("my config: github.com/o/r", "github.com/o/r"),
        ("it is at https://git.internal/o/r", "https://git.internal/o/r"),
    ],
)
def test_the_repository_that_a_question_is_about(question, found):
    assert named_in(question, ["git.internal:443"]) == found


@given(
    st.lists(
        st.sampled_from(["github:", "https://", *"o/-.?#@%[ \n", "ref=", "dir=", "%2F", "tree"])
    )
)
def test_no_reference_becomes_an_option_or_leaves_its_folder(pieces):
    try:
        repository = parse("github:o/r" + "".join(pieces))
    except BadReference:
        return
    assert repository.url.startswith("https://")
    assert not repository.ref.startswith("-")
    assert ".." not in repository.subfolder.split("/")


@given(awkward.text(*"o/:#.", "?host=", "%5B", "%5D", "%00", "%0A", "99999", "?dir=", "&ref="))
@example("?host=%5B:%5D")
@example("?host=o:99999")
@example("#%00")
def test_what_is_read_can_be_written_and_read_again(rest):
    try:
        repository = parse(f"github:o/r{rest}")
    except BadReference:
        return
    assert urlsplit(repository.url).port != 0
    assert repository.attribute.isprintable()
    query = urlencode({"ref": repository.ref, "dir": repository.subfolder})
    assert parse(f"git+{repository.url}?{query}#{quote(repository.attribute)}") == repository
