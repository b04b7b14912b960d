"""No credential enters a model's context, a worker, a log, the ledger or a post."""

import pytest

from support.model import Http, calls, replies, verdict
from support.site import GITHUB_TOKEN, GUARD_KEY, MODEL_KEY, STRANGER, random_secret


async def test_each_daemon_sends_its_own_key_and_only_as_a_header(genie, model):
    await genie.ask(sender=STRANGER)
    sent = [request.headers["Authorization"] for request in model.requests]
    assert sent == [f"Bearer {key}" for key in (GUARD_KEY, MODEL_KEY, GUARD_KEY)]


async def test_the_guard_never_inherits_the_models_key(genie, model):
    await genie.start(guard=None)
    await genie.ask(sender=STRANGER)
    assert "Authorization" not in model.seen("verdict_in")[0].headers


async def test_a_redirect_does_not_carry_the_key_elsewhere(genie, model):
    model.script("tier1", Http(307, headers={"Location": f"{model.url}/elsewhere"}))
    assert (await genie.ask()).failed
    assert len(model.requests) == 1


@pytest.mark.parametrize("secret", [GITHUB_TOKEN, MODEL_KEY, random_secret("listed")])
@pytest.mark.parametrize("sender", [None, STRANGER])
def test_a_secret_from_any_side_goes_nowhere(site, model, secret, sender):
    site.configure(redactor={"secret_files": [site.secret("listed", random_secret("listed"))]})
    flake = site.flake(f'a = throw "{secret}";', {f"{secret}.txt": "", "k": secret})
    model.script("verdict_in", verdict("rewrite", cleaned_text=f"cleaned {secret}"))
    model.script("verdict_out", verdict("block", reason=secret))
    model.script(
        "tier1",
        calls("read", path="k"),
        calls("ls"),
        calls("recall", query=secret),
        *[replies(f"It is {secret[:9]}\a{secret[9:]}", gaps=[secret])] * 2,
    )
    site.up()
    speaker = ["--as", sender] if sender else []
    asked = site.run("ask", f"is {secret} ok", "--flake", f"{flake}#a", "--json", *speaker)
    assert "[redacted:" in asked.stdout
    everywhere = [asked.stdout, site.log, site.stored().decode(errors="replace")]
    assert not [text for text in everywhere + [r.text for r in model.requests] if secret in text]


def test_a_server_that_echoes_the_key_leaks_it_nowhere(site, model):
    echo = lambda request: Http(401, request.headers["Authorization"])  # noqa: E731
    model.defaults.update(tier1=echo, verdict_in=echo)
    site.up()
    said = site.run("ask", "hello").stdout + site.run("ask", "hello", "--as", STRANGER).stdout
    everything = said + site.log + site.stored().decode(errors="replace")
    assert "401" in everything
    assert MODEL_KEY not in everything
    assert GUARD_KEY not in everything


def test_logs_hold_no_message_text(site):
    site.up()
    site.run("ask", "a distinctive sentence", "--as", STRANGER)
    assert "posted" in site.log
    assert "distinctive" not in site.log
    assert "missing attribute" not in site.log
