"""Publishes an approved proposal, and never twice.

A proposal's marker follows from its thread and its files, and GitHub keeps it: in a gist's
description, or as a pull request's branch. So every attempt can find what an earlier one made.
"""

import asyncio
import hashlib
from datetime import UTC, datetime
from urllib.parse import quote

from genie_agent.config.schema import Config
from genie_agent.root.access.caller import ToolError
from genie_agent.root.ledger.events import PublishingStarted
from genie_agent.root.ledger.history import History
from genie_agent.root.web.errors import WebError
from genie_agent.root.web.github import GitHubClient, GitHubError
from genie_agent.root.web.proposals import Gist, PullRequest, allowed_repository

_DAY_S = 24 * 3600
# GitHub makes a fork in the background, and until then answers 404 or 409.
_FORK_PAUSES_S = (0, 0.25, 1, 2, 4, 8, 15, 30, 60)


class Broker:
    def __init__(
        self, config: Config, github: GitHubClient, history: History, proposal: Gist | PullRequest
    ) -> None:
        self._config = config
        self._github = github
        self._history = history
        self._ledger = history.ledger
        self._proposal = proposal
        # A second try is often worded anew, and is the same proposal all the same.
        identity = history.thread_id + proposal.model_dump_json(exclude={"title", "body"})
        self._marker = f"genie-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"

    def check_quota(self) -> None:
        quota = self._config.github.daily_quota
        others = self._ledger.views.proposals_since(self._ledger.clock() - _DAY_S) - {self._marker}
        if len(others) >= quota:
            raise ToolError(f"The quota of {quota} a day is used up (`github.daily_quota`).")

    async def publish(self) -> str:
        """Returns the link."""
        if isinstance(self._proposal, Gist):
            return await self._publish_gist(self._proposal)
        return await self._open_pull_request(self._proposal)

    def _record_intent(self) -> None:
        with self._ledger.transaction(durable=True):
            self.check_quota()
            self._history.record(PublishingStarted(self._marker))

    async def _publish_gist(self, gist: Gist) -> str:
        if link := await self._earlier_gist():
            return link
        self._record_intent()
        files = {file.path: {"content": file.content} for file in gist.files}
        description = f"{gist.title} [{self._marker}]"
        try:
            made = await self._github.post(
                "/gists", description=description, public=False, files=files
            )
        except WebError:
            if link := await self._find_gist(self._ledger.clock()):  # Only the reply was lost.
                return link
            raise
        return str(made["html_url"])

    async def _earlier_gist(self) -> str | None:
        started = self._ledger.read(self._history.thread_id, PublishingStarted)
        times = [each.at for each in started if each.event.marker == self._marker]
        if not times:
            return None
        if link := await self._find_gist(times[0]):
            return link
        # Nothing at GitHub keeps gists apart, and it may still be at work on the last request.
        settled_at = times[-1] + 2 * self._config.web.timeout_s
        await asyncio.sleep(settled_at - self._ledger.clock())
        return await self._find_gist(times[0])

    async def _find_gist(self, asked_at: float) -> str | None:
        since = datetime.fromtimestamp(asked_at - _DAY_S, UTC)  # The two clocks may differ.
        gists, more = await self._github.listing("/gists", since=f"{since:%Y-%m-%dT%H:%M:%SZ}")
        links = [
            g["html_url"] for g in gists if (g["description"] or "").endswith(f"[{self._marker}]")
        ]
        if more and not links:
            raise ToolError("There are too many gists to tell whether this one is among them.")
        return str(links[0]) if links else None

    async def _open_pull_request(self, pull: PullRequest) -> str:
        github, settings = self._github, self._config.github
        name = (await allowed_repository(github, settings, pull.repository))["full_name"]
        head = f"{(await github.get('/user'))['login']}:{self._marker}"
        if link := await self._find_pull_request(name, head):
            return link
        self._record_intent()
        # Asked again, GitHub answers with the fork that it has.
        fork = await github.post(f"/repos/{name}/forks", default_branch_only=True)
        if fork["full_name"] == name:
            raise ToolError("The broker's account owns that repository, so it cannot fork it.")
        git = f"/repos/{fork['full_name']}/git"
        await self._wait_for_fork(git, fork["default_branch"])
        if not await self._has_branch(git, self._marker):
            await self._push(git, pull)
        try:
            made = await github.post(
                f"/repos/{name}/pulls",
                title=pull.title,
                body=pull.body,
                head=head,
                base=pull.branch,
            )
        except WebError:
            # The reply was lost, or GitHub refused a second one from the same branch.
            if link := await self._find_pull_request(name, head):
                return link
            raise
        return str(made["html_url"])

    async def _find_pull_request(self, repository: str, head: str) -> str | None:
        found = await self._github.get(f"/repos/{repository}/pulls", head=head, state="all")
        return str(found[0]["html_url"]) if found else None

    async def _has_branch(self, git: str, branch: str) -> bool:
        try:
            await self._github.get(f"{git}/ref/heads/{quote(branch)}")
        except GitHubError as error:
            if error.status in (404, 409):
                return False
            raise
        return True

    async def _wait_for_fork(self, git: str, default_branch: str) -> None:
        for pause_s in _FORK_PAUSES_S:
            await asyncio.sleep(pause_s)
            if await self._has_branch(git, default_branch):
                return
        raise ToolError("GitHub has not finished the fork. Propose it again in a few minutes.")

    async def _push(self, git: str, pull: PullRequest) -> None:
        post = self._github.post
        entries = [file.model_dump() | {"type": "blob"} for file in pull.files]
        try:
            tree = await post(f"{git}/trees", base_tree=pull.base_tree, tree=entries)
            commit = await post(
                f"{git}/commits", message=pull.title, tree=tree["sha"], parents=[pull.revision]
            )
            await post(f"{git}/refs", ref=f"refs/heads/{self._marker}", sha=commit["sha"])
        except GitHubError as error:
            if error.status != 404:
                raise
            # A branch needs `workflow` once the revision's workflows differ from the fork's.
            raise ToolError(
                "GitHub refused the branch. The token in `github.broker_token_file` needs the "
                "scopes `public_repo` and `workflow`."
            ) from None
