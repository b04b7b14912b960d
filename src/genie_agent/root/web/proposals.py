"""Works out exactly what would be published, and shows all of it to those who approve."""

import hashlib
import textwrap
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

import re2
from pydantic import BaseModel

from genie_agent.config.outside import GitHub
from genie_agent.core.diff import Changes, unified
from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import holds_stand_in
from genie_agent.core.text import code_block, code_span, one_line, printable
from genie_agent.root.access.caller import Caller, ToolError
from genie_agent.root.access.files import Files
from genie_agent.root.policy.settings import Settings
from genie_agent.root.web.github import GitHubClient, GitHubError
from genie_agent.root.web.references import repository_of
from genie_agent.root.worktrees.trees import Tree

_PLAIN, _EXECUTABLE = "100644", "100755"
_TITLE_LENGTH = 200
# GitHub's own limits for a pull request, in characters.
_PULL_TITLE_LENGTH, _PULL_BODY_LENGTH = 256, 65536
# What GitHub reads as a mention, or as an issue that "fixes" would close.
_SIGNAL = re2.compile(r"(?i)(@)(\w)|(#|gh-|/issues/|/pull/)(\d)")
_ZERO_WIDTH_SPACE = "\u200b"


class File(BaseModel):
    path: str
    content: str
    mode: str = _PLAIN


class Gist(BaseModel):
    kind: Literal["gist"] = "gist"
    title: str
    files: list[File]


class PullRequest(BaseModel):
    kind: Literal["pull_request"] = "pull_request"
    title: str
    files: list[File]
    body: str
    repository: str
    branch: str
    revision: str
    base_tree: str


@dataclass(frozen=True)
class Proposals:
    settings: Settings
    github: GitHubClient
    files: Files
    redactor: Redactor

    async def gist(self, caller: Caller, title: str, text: str, tree_name: str) -> tuple[Gist, str]:
        """The gist, and the words that show it. Without text, it holds the worktree's patch."""
        if text.strip():
            file = File(path="genie.txt", content=self._cleaned(text).rstrip() + "\n")
        else:
            changes = self._changes(caller, self.files.tree(caller, tree_name))
            file = File(path="fix.patch", content=await self._patch(caller, changes))
        proposal = Gist(title=self._title(title), files=[file])
        heading = f"I would like to publish an unlisted gist, {code_span(proposal.title)}:"
        language = "diff" if file.path == "fix.patch" else "text"
        return proposal, f"{heading}\n\n{code_block(file.content, language)}"

    async def pull_request(
        self, caller: Caller, title: str, text: str, tree_name: str
    ) -> tuple[PullRequest, str]:
        """The pull request, and the words that show it."""
        settings, github = self.settings.config.github, self.github
        tree = self.files.tree(caller, tree_name)
        name = repository_of(tree.url or "", settings.web_url)
        if not (name and tree.revision):
            raise ToolError(f"A pull request needs a clone from {settings.web_url}. Offer a gist.")
        changes = self._changes(caller, tree)
        repository = await allowed_repository(github, settings, name)
        name, branch = repository["full_name"], tree.branch or repository["default_branch"]
        if not _takes_pull_requests(repository):
            raise ToolError(
                "That repository is archived, or closed to pull requests. Offer a gist."
            )
        # They would run in the broker's fork as soon as the branch is there.
        if any(path.lower().startswith(".github/workflows/") for path in changes):
            raise ToolError("A pull request may not change workflows. Offer a gist.")
        # Any commit that the branch lacks would join the pull request without having been shown.
        if not await _is_on_branch(github, name, branch, tree.revision):
            raise ToolError(
                "The clone's revision is not on the branch. Clone a branch and edit that."
            )
        base_tree = (await github.get(f"/repos/{name}/git/commits/{tree.revision}"))["tree"]["sha"]
        upstream = _Upstream(github, name, base_tree)
        proposal = PullRequest(
            title=_defused(self._title(title)),
            files=[await upstream.changed(path, *texts) for path, texts in changes.items()],
            body=self._body(caller, text),
            repository=name,
            branch=branch,
            revision=tree.revision,
            base_tree=base_tree,
        )
        if len(proposal.title) > _PULL_TITLE_LENGTH or len(proposal.body) > _PULL_BODY_LENGTH:
            raise ToolError("The title or the text is too long for GitHub.")
        heading = (
            f"I would like to open a pull request, {code_span(proposal.title)}, "
            f"to {code_span(name)} "
            f"on its branch {code_span(branch)}, based on {code_span(tree.revision[:12])}:"
        )
        patch = await self._patch(caller, changes)
        return proposal, "\n\n".join(
            [heading, code_block(proposal.body), code_block(patch, "diff")]
        )

    async def _patch(self, caller: Caller, changes: Changes) -> str:
        readers, sender = self.files.readers, caller.history.sender
        return await readers.run(unified, changes, doing="Comparing the files", sender=sender)

    def _changes(self, caller: Caller, tree: Tree) -> Changes:
        changes = self.files.store.changes(caller.history.thread_id, tree)
        if not changes:
            raise ToolError("The worktree has no changes to propose.")
        for path, (before, after) in changes.items():
            if path in tree.redacted or holds_stand_in(after.encode()):
                raise ToolError(
                    f"A secret was removed from my copy of {path}, so it is not proposed."
                )
            if before is None and not after:
                raise ToolError(f"{path} is new and empty, which a patch cannot show.")
        return changes

    def _cleaned(self, text: str) -> str:
        return self.redactor.redact(printable(text))

    def _title(self, text: str) -> str:
        title = one_line(self._cleaned(text))
        if not 0 < len(title) <= _TITLE_LENGTH:
            raise ToolError(f"Give a title of at most {_TITLE_LENGTH} characters.")
        return title

    def _body(self, caller: Caller, text: str) -> str:
        """In a code block the model's words stay text. They are defused for a commit too."""
        lines = _defused(self._cleaned(text)).strip().split("\n")
        words = "\n".join(
            textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False)
            for line in lines
        )
        thread, server = caller.history.thread, quote(self.settings.config.server_name, safe="")
        where = (
            f"{thread.link}?via={server}"
            if thread.link
            else f"its terminal thread {code_span(thread.id)}"
        )
        origin = (
            f"A language model wrote this change for Genie, a support bot. It was agreed in {where}"
        )
        return f"{code_block(words)}\n\n{origin}" if words else origin


async def allowed_repository(github: GitHubClient, settings: GitHub, name: str) -> dict[str, Any]:
    """A repository that has moved must be allowed under its new name too."""
    if settings.allows(name):
        repository = await github.public_repository(name)
        if settings.allows(repository["full_name"]):
            return repository
    raise ToolError("That repository is not in `github.repositories`. Offer a gist.")


def _takes_pull_requests(repository: dict[str, Any]) -> bool:
    return (
        not repository.get("archived")
        and repository.get("has_pull_requests", True)
        and repository.get("pull_request_creation_policy", "all") == "all"
    )


async def _is_on_branch(github: GitHubClient, name: str, branch: str, revision: str) -> bool:
    try:
        found = await github.get(f"/repos/{name}/compare/{quote(branch)}...{revision}", per_page=1)
    except GitHubError as error:
        if error.status == 404:  # The branch is gone, or the two share no history.
            return False
        raise
    return not found["ahead_by"]


class _Upstream:
    """The revision's files as GitHub has them, read one folder at a time."""

    def __init__(self, github: GitHubClient, repository: str, top: str) -> None:
        self._github = github
        self._repository = repository
        self._top = top
        self._folders: dict[str, dict[str, Any]] = {}

    async def changed(self, path: str, before: str | None, after: str) -> File:
        """Whole files are sent, so the diff is all that changes only if `before` is GitHub's."""
        entry = await self._entry(path)
        if entry is None and before is None:
            return File(path=path, content=after)
        same = entry and before is not None and entry["sha"] == _blob_id(before)
        if not (entry and same and entry["mode"] in (_PLAIN, _EXECUTABLE)):
            raise ToolError(f"{path} is not a UTF-8 file that is the same here as on GitHub.")
        return File(path=path, content=after, mode=entry["mode"])

    async def _entry(self, path: str) -> dict[str, Any] | None:
        """What is at `path`, or the submodule or link that is in the way."""
        entry: dict[str, Any] | None = {"type": "tree", "sha": self._top}
        for name in path.split("/"):
            if entry is None or entry["type"] != "tree":
                break
            if (sha := entry["sha"]) not in self._folders:
                folder = await self._github.get(f"/repos/{self._repository}/git/trees/{sha}")
                if folder.get("truncated"):
                    raise ToolError(f"GitHub lists only part of a folder on the way to {path}.")
                self._folders[sha] = {each["path"]: each for each in folder["tree"]}
            entry = self._folders[sha].get(name)
        return entry


def _blob_id(text: str) -> str:
    data = text.encode()
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


def _defused(text: str) -> str:
    return str(
        _SIGNAL.sub(lambda found: _ZERO_WIDTH_SPACE.join(filter(None, found.groups())), text)
    )
