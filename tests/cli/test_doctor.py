import asyncio
import contextlib
import re

import pytest

from genie_agent.cli.checks.github import check_github
from genie_agent.config.load import load
from support.github import Reply, WebServer
from support.model import calls


def test_running_daemons_check_themselves_with_their_own_environment(site, model):
    model.defaults["tier1"] = calls("recall", query="x")
    site.up()
    site.env["PATH"] = str(site.folder)  # Here, there is neither a jail nor Nix.
    site.configure(eval={"timeout_s": 77})
    report = site.run("doctor").stdout
    assert all(re.search(rf"(?m)^ok +{x} ", report) for x in ("jail", "nix", "guard.model")), report
    failures = [line for line in report.splitlines() if line.startswith("FAIL")]
    assert ["still runs with the earlier eval" in line for line in failures] == [True, True]


async def test_a_daemon_that_is_down_fails_the_doctor(genie, site):
    await genie.start(with_guard=False)
    done = await asyncio.to_thread(site.run, "doctor")
    assert re.search(r"(?m)^FAIL +guard +genie-root cannot reach it", done.stdout)


@pytest.mark.parametrize(
    ("status", "scopes", "found", "words"),
    [
        (200, "gist, repo, workflow", ["ok", "ok"], "accepts"),
        (200, "public_repo", ["ok", "FAIL"], "lacks workflow, gist"),
        (401, "", ["FAIL", "FAIL"], "expired"),
    ],
)
async def test_github_is_asked_about_each_token(site, status, scopes, found, words):
    with contextlib.closing(WebServer()) as github:
        reply = Reply(status, {}, {"X-OAuth-Scopes": scopes})
        github.pages = {"/rate_limit": reply, "/user": reply}
        tokens = {f"{x}_token_file": site.secret(x, f"{x}-token") for x in ("read", "broker")}
        site.configure(github={"api_url": github.url, "web_url": github.url, **tokens})
        findings = [finding async for finding in check_github(load(str(site.config)))]
    assert ([each.state for each in findings], words in findings[1].detail) == (found, True)
    sent = [request.headers["Authorization"] for request in github.requests]
    assert sent == ["Bearer read-token", "Bearer broker-token"]
