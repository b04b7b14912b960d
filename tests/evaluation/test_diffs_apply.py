"""Whatever is posted as a diff turns the asker's own bytes into what Genie evaluated."""

import contextlib
import io
import random
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from genie_agent.cli.display import print_post
from genie_agent.core.redactor import Redactor
from genie_agent.matrix import layout
from genie_agent.matrix.brief import brief
from genie_agent.readers.patches import shown
from genie_agent.readers.runner import Readers
from genie_agent.sandbox.host import probe
from support.model import calls, replies
from support.registry import serve_registry

SECRET = "q7Zx9Kp2Vw" + "4Jm8Xb3Nf6"
# No repair rule mends it, so the only patch is the model's.
NO_RULE = "a = 1 + helo;"
PLAIN = [
    b"a",
    b"",
    b" ",
    b"end  ",
    b"\tb",
    b"-- a/x",
    b"++ b/x",
    b"```",
    b"@room",
    b"\\ x",
    b"w" * 150,
]
UNPOSTABLE = [f'token = "{SECRET}";'.encode(), b"\x0c", b"\x1b[0m", b"a\rb", "\u202e".encode()]
LATIN_1 = b"caf\xe9"
NAMES = ["f", "my file", "é", 'a"b', "end ", "a\tb", "in/folder"]
TOOLS = [["git", "apply"], ["patch", "-p1", "--batch", "--forward"]]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(post, stream):
    with contextlib.redirect_stdout(stream):
        print_post("t", post.model_dump(), as_json=False)
    return re.sub(r"\x1b\[[0-9;]*m", "", stream.getvalue())


def fenced(text):
    return re.search(r"^(`{3,})diff\n(.*?\n)\1$", text, re.DOTALL | re.MULTILINE)[2]


def assert_applies(diff, before, after):
    for tool in TOOLS:
        with tempfile.TemporaryDirectory() as top:
            for name, data in before.items():
                Path(top, name).parent.mkdir(exist_ok=True)
                Path(top, name).write_bytes(data)
            done = subprocess.run(tool, input=diff.encode(), cwd=top, capture_output=True)
            assert done.returncode == 0, (done, diff, before)
            assert {name: Path(top, name).read_bytes() for name in after} == after


def random_versions(rng):
    end = rng.choice([b"\n", b"\n", b"\r\n"])
    old = rng.choices([*PLAIN, *UNPOSTABLE, LATIN_1], k=rng.choice([0, 1, 2, 3, 12]))
    new = []
    for line in [*old, None]:
        new += [rng.choice(PLAIN)] * (rng.random() < 0.2)
        new += [line] * (line is not None and (line not in PLAIN or rng.random() < 0.8))
    opening, unended = rng.choice([b"", b"\xef\xbb\xbf"]), rng.random() < 0.3
    texts = (opening + b"".join(line + end for line in lines) for lines in (old, new))
    return [text.removesuffix(end) if unended else text for text in texts]


def test_any_diff_that_may_be_posted_applies():
    rng, redactor, applied = random.Random(1), Redactor(), 0
    for _ in range(300):
        name, (before, after) = rng.choice(NAMES), random_versions(rng)
        stored = [redactor.redact_file(x).decode(errors="replace") for x in (before, after)]
        if diff := shown({name: tuple(stored)}, redactor)["diff"]:
            assert_applies(diff, {name: before}, {name: after})
            applied += 1
    assert applied > 120


@pytest.fixture
def answer(genie, model, site):
    """The post for a flake with a misspelt name, and `files`, after the model's `steps`."""

    async def answer(*steps, outputs="a = let hello = 1; in helo;", files=None):
        model.script("tier1", *steps)
        return await genie.ask(flake=f"{site.flake(outputs, files)}#a")

    return answer


def edit(old="helo", new="hello", path="flake.nix"):
    return calls("edit", path=path, old=old, new=new)


@pytest.mark.parametrize("seed", range(3))
async def test_the_diff_applies_as_each_channel_shows_it(answer, genie, seed):
    rng, before = random.Random(seed), {}
    for name in rng.sample(NAMES, 5):
        lines = [*rng.choices(PLAIN + UNPOSTABLE, k=rng.randrange(7)), b"OLD "]
        rng.shuffle(lines)
        end = rng.choice([b"\n", b"\r\n"])
        before[name] = rng.choice([b"", b"\xef\xbb\xbf"]) + end.join(lines) + rng.choice([b"", end])
    after = {name: data.replace(b"OLD", b"NEW") for name, data in before.items()}
    post = await answer(
        *(edit("OLD", "NEW", name) for name in before), outputs="a = 1;", files=before
    )
    short = brief(post, "", attached=False)
    pieces = layout.post_pieces(short.parts, short.small_print)
    (event,) = await layout.contents(pieces, Readers(await probe()))
    diff = fenced(post.text)
    assert_applies(diff, before, after)
    assert_applies(fenced(event["body"]), before, after)
    assert fenced(printed(post, io.StringIO())) == diff
    assert f"\n{diff}" in printed(post, Terminal())
    assert [item.diff for item in post.evidence if item.type == "fix"] == [diff]


async def test_a_secret_on_the_next_line_is_no_context(answer, site):
    post = await answer(edit(), outputs=f'a = let hello = 1; in helo;\ntoken = "{SECRET}";')
    before = (site.folder / "project/flake.nix").read_bytes()
    assert "Fix verified" in post.summary
    assert "token" not in fenced(post.text)
    after = before.replace(b"helo", b"hello")
    assert_applies(fenced(post.text), {"flake.nix": before}, {"flake.nix": after})


async def test_a_change_to_a_secrets_line_is_said_in_words(answer):
    post = await answer(edit(), outputs=f'token = "{SECRET}"; a = let hello = 1; in helo;')
    assert "```diff" not in post.text
    assert "In `flake.nix`, replace line 3 with:" in post.summary
    assert 'token = "[redacted:secret]"; a = let hello = 1; in hello;' in post.summary


async def test_a_diff_too_long_to_post_is_not_posted_in_part(answer):
    long = calls("write", path="long", text="a line\n" * 2000)
    post = await answer(edit("a = 1", "a = 2"), long, outputs="a = 1;")
    assert "```diff" not in post.text
    assert "It changes `flake.nix`, `long`, and is too long to post" in post.summary


@pytest.mark.parametrize(
    ("outputs", "why"),
    [(NO_RULE, "fails with the patch too"), ("a = let helo = 1; in (helo);", "breaks")],
)
async def test_a_patch_that_does_not_evaluate_is_not_offered(answer, outputs, why):
    post = await answer(
        edit("helo;" if "fails" in why else "(helo)", "hullo;" if "fails" in why else "hullo"),
        outputs=outputs,
    )
    assert post.summary.startswith("An attempt to patch `project#a` failed")
    assert why in post.summary
    assert "undefined variable 'hullo'" in post.details
    assert "+++" not in post.model_dump_json()


async def test_code_pasted_with_crlf_gets_a_diff_with_it(genie, model):
    model.script("tier1", edit())
    code = "{\r\n  outputs = _: { a = let hello = 1; in helo; };\r\n}\r\n"
    post = await genie.ask(f"```nix\r\n{code}```")
    before, after = ({"flake.nix": x.encode()} for x in (code, code.replace("helo", "hello")))
    assert_applies(fenced(post.text), before, after)


async def test_a_second_patch_says_that_it_is_the_whole(answer, genie, model):
    assert "whole patch" not in (await answer(edit())).summary
    model.script("tier1", edit("a =", "b = 2; a ="))
    assert "whole patch" in (await genie.ask("Applied. Now add b.")).summary


async def test_a_quote_may_come_from_either_version(answer, model):
    quotes = [{"source": "flake.nix", "quote": f"in {name};"} for name in ("helo", "hello")]
    reply = replies("A typo.", confidence=0.95, evidence=quotes)
    # The verifier does not look at a verified fix.
    post = await answer(
        edit("in helo", "in hello"), reply, outputs="a = let hello = 1; helo = 2; in helo;"
    )
    assert (post.confidence, post.gaps) == (0.95, [])
    shown = model.seen("verification")[0].last
    assert "in hello;" in shown
    assert "in helo;" in shown.partition("before the patch")[2]


async def test_a_diff_in_the_models_words_is_not_taken_for_a_tried_one(answer):
    sketch = replies("Try:\n```diff\n-helo\n+SKETCH\n```\nThat is all.")
    assert "not applied or evaluated" in (await answer(sketch, outputs=NO_RULE)).gaps[0]
    failed = await answer(edit(new="hullo"), sketch, outputs=NO_RULE)
    assert failed.body == "Try:\n(A diff is left out.)\nThat is all."


async def test_a_quote_from_deep_in_a_large_file_is_found(answer):
    quote = [{"source": "large:9", "quote": "the needle"}]
    files = {"large": "hay\n" * 400_000 + "the\n  needle\n"}
    assert (await answer(replies(evidence=quote), files=files)).gaps == []


async def test_a_pasted_module_is_patched_under_its_own_name(genie, model, site, forge):
    serve_registry(site, forge)
    code = (
        '{ pkgs, ... }: {\nhome.stateVersion = "26.05";\nhome.packages = with pgks; [ htop ];\n}\n'
    )
    model.script("tier1", edit("pgks", "pkgs", "home.nix"))
    post = await genie.ask(f"My home.nix:\n```nix\n{code}```")
    assert post.summary.startswith("**Fix verified:** `home.nix")
    after = code.replace("pgks", "pkgs").encode()
    assert_applies(fenced(post.text), {"home.nix": code.encode()}, {"home.nix": after})
