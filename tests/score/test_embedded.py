"""`genie ask` with no [model]. SmolLM2-135M stands where the fallback would."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from genie_agent.llm.embedded.catalog import FALLBACK
from genie_agent.llm.embedded.convert import DESCRIPTION_FILES, convert
from genie_agent.root.posts.notices import WEAK_MODEL
from support.site import STRANGER, Site, json_lines


def ask(site, thread, *options):
    flake = site.flake("greeting = builtins.head [ ];")
    question = ["Why does it fail?", "--flake", f"{flake}#greeting", "--thread", thread]
    done = site.run("ask", *question, "--json", *options)
    assert done.stdout, done.stderr
    return json_lines(done.stdout)


def converse(site):
    """The owner skips the guards, and a stranger meets them."""
    return ask(site, "owner") + ask(site, "stranger", "--as", STRANGER)


@pytest.fixture(scope="module")
def recorded():
    site = Site("http://127.0.0.1:9")
    site.configure(model=None, guard=None, tape={"mode": "record", "folder": "tape"})
    site.env["XDG_CACHE_HOME"] = str(site.folder / "cache")
    models = site.folder / "cache/genie-agent/models"
    models.mkdir(parents=True)
    names = (*DESCRIPTION_FILES, "model.safetensors")
    files = [hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", f) for f in names]
    try:
        convert(Path(files[0]).parent, models / FALLBACK.filename)
        yield site, converse(site)
    finally:
        site.close()


def test_ask_starts_the_embedded_model_and_posts_the_real_error(recorded):
    _, (post, _) = recorded
    assert post["kind"] == "answer"
    assert WEAK_MODEL in post["text"]
    assert "builtins.head" in post["evidence"][0]["result"]["stderr_tail"]


def test_a_tape_of_the_embedded_model_replays_to_the_same_posts(recorded, site):
    first, posts = recorded
    tape = first.folder / "tape"
    site.configure(model=None, guard=None, tape={"mode": "replay", "folder": tape})
    # There is no model to serve, and no way to fetch one.
    site.env |= {"XDG_CACHE_HOME": str(site.folder / "cache"), "HF_HUB_OFFLINE": "1"}
    assert converse(site) == posts
    assert len((tape / "guard.jsonl").read_text().splitlines()) > 1
    assert not (site.folder / "cache").exists()
