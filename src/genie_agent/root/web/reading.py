"""Public things on GitHub, written out as text."""

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import re2

from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.root.web.github import GitHubClient, GitHubError
from genie_agent.root.web.references import Reference

Item = dict[str, Any]

_FINE = ("success", "skipped", "neutral")
_LOG_LINES = 200
_LOG_SIZE = 256 * 1024
_TIMESTAMP = re2.compile(r"(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ")


class Reader:
    """Reads one reference. Nothing is asked of a repository until it is known to be public."""

    def __init__(self, github: GitHubClient, redactor: Redactor) -> None:
        self._github = github
        self._redactor = redactor
        self._repository = ""

    async def read(self, reference: Reference) -> str:
        if reference.kind != "gist":
            await self._enter(reference.repository)
        views = {
            "issue": self._issue,
            "files": self._files,
            "pull_checks": self._pull_checks,
            "checks": self._checks,
            "check": self._check,
            "run": self._run,
            "job": self._job,
            "gist": self._gist,
        }
        return "\n\n".join(filter(None, await views[reference.kind](reference.id)))

    async def _enter(self, repository: str) -> None:
        self._repository = (await self._github.public_repository(repository))["full_name"]

    async def _get(self, path: str) -> Any:
        return await self._github.get(f"/repos/{self._repository}/{path}")

    async def _list(self, path: str, show: Callable[[Item], str], key: str = "") -> list[str]:
        items, more = await self._github.listing(f"/repos/{self._repository}/{path}", key)
        # What failed is what is being looked for.
        items.sort(key=lambda item: _result(item) in _FINE)
        return [*map(show, items), f"[only the first {len(items)} were read]" if more else ""]

    async def _issue(self, number: str) -> list[str]:
        try:
            issue = await self._github.get_moved(f"/repos/{self._repository}/issues/{number}")
        except GitHubError as error:  # 410 is for one that was deleted, perhaps in private.
            raise (GitHubError(404) if error.status in (403, 410) else error) from None
        home = "/".join(issue["repository_url"].split("/")[-2:])
        if home != self._repository:  # It was transferred, perhaps out of public view.
            await self._enter(home)
        number = issue["number"]
        labels = [each if isinstance(each, str) else each["name"] for each in issue["labels"]]
        state = ", ".join(filter(None, [issue["state"], issue.get("state_reason"), *labels]))
        pieces = [f"# {self._repository}#{number}: {issue['title']} ({state})", _said(issue)]
        if issue["comments"]:
            pieces += await self._list(f"issues/{number}/comments", _said)
        if issue.get("pull_request"):
            pull, address = await self._get(f"pulls/{number}"), f"{self._repository}/pull/{number}"
            pieces[0] += (
                f"\nPull request, {'merged' if pull['merged'] else 'not merged'}: "
                f"{pull['head']['label']} at {pull['head']['sha']} into {pull['base']['ref']}. "
                f"See also {address}/files and {address}/checks"
            )
            pieces += await self._list(f"pulls/{number}/reviews", _said)
            if pull["review_comments"]:
                pieces += await self._list(f"pulls/{number}/comments", _said)
        return pieces

    async def _files(self, number: str) -> list[str]:
        def show(file: Item) -> str:
            return f"## {file['filename']} ({file['status']})\n{file.get('patch', '[no diff]')}"

        return await self._list(f"pulls/{number}/files", show)

    async def _pull_checks(self, number: str) -> list[str]:
        return await self._checks((await self._get(f"pulls/{number}"))["head"]["sha"])

    async def _checks(self, revision: str) -> list[str]:
        commit = f"commits/{quote(revision)}"
        lines = await self._list(f"{commit}/check-runs", _check_line, "check_runs")
        # Hydra and other outside builders report statuses, not check runs.
        lines += await self._list(f"{commit}/status", _status_line, "statuses")
        return [f"# Checks of {revision}", "\n".join(filter(None, lines)) or "There are none."]

    async def _check(self, id: str) -> list[str]:
        check = await self._get(f"check-runs/{id}")
        output = check["output"]
        pieces = [_check_line(check), output["summary"], output["text"]]
        return pieces + (await self._annotations(id) if output["annotations_count"] else [])

    async def _annotations(self, check: str) -> list[str]:
        def show(note: Item) -> str:
            return f"{note['path']}:{note['start_line']}: {note['message']}"

        return await self._list(f"check-runs/{check}/annotations", show)

    async def _run(self, id: str) -> list[str]:
        run = await self._get(f"actions/runs/{id}")
        jobs = await self._list(f"actions/runs/{id}/jobs", _check_line, "jobs")
        title = f"# {run['name']} on {run['head_branch']} at {run['head_sha']}: {_result(run)}"
        return [title, "\n".join(filter(None, jobs))]

    async def _job(self, id: str) -> list[str]:
        job = await self._get(f"actions/jobs/{id}")
        try:
            log = await self._github.download(f"/repos/{self._repository}/actions/jobs/{id}/logs")
        except GitHubError:
            notes = await self._annotations(job["check_run_url"].rpartition("/")[2])
            why = "[no log: it has expired, or needs `github.read_token_file`]"
            return [_check_line(job), why, *notes]
        cut = "[the log was cut at `web.download_size`]" if log.cut else ""
        return [_check_line(job), cut, await asyncio.to_thread(self._end_of_log, log.body)]

    def _end_of_log(self, log: bytes) -> str:
        """It ends at the last error, since clean-up steps come after that."""
        error = log.rfind(b"##[error]")
        end = log.find(b"\n", error) if error >= 0 else -1
        log = log[:end] if end >= 0 else log
        if len(log) > _LOG_SIZE:  # From a line's start, since half a secret would go unnoticed.
            log = log[-_LOG_SIZE:].partition(b"\n")[2]
        text = printable(_TIMESTAMP.sub("", log.decode(errors="replace")))
        return "\n".join(self._redactor.redact(text).splitlines()[-_LOG_LINES:])

    async def _gist(self, id: str) -> list[str]:
        gist = await self._github.get(f"/gists/{id}")
        if gist.get("public") is not True:
            raise GitHubError(404)
        files = [_gist_file(name, file or {}) for name, file in gist["files"].items()]
        more = f"[only the first {len(files)} files were read]" if gist.get("truncated") else ""
        return [f"# Gist: {gist.get('description') or id}", *files, more]


def _gist_file(name: str, file: Item) -> str:
    if file.get("encoding") == "base64":
        return f"## {name}\n[not text]"
    cut = f"\n[cut; the whole is at {file['raw_url']}]" if file.get("truncated") else ""
    return f"## {name}\n{file.get('content', '')}{cut}"


def _said(item: Item) -> str:
    """An issue, a comment or a review. A deleted account has no `user`."""
    who = (item.get("user") or {}).get("login", "ghost")
    when = (item.get("created_at") or item.get("submitted_at") or "")[:10]
    about = item.get("path") or (item["state"] if "submitted_at" in item else "")
    return f"## {', '.join(filter(None, [who, when, about]))}\n{item.get('body') or ''}".strip()


def _result(item: Item) -> str | None:
    return item.get("conclusion") or item.get("status") or item.get("state")


def _check_line(check: Item) -> str:
    failed = [step["name"] for step in check.get("steps") or [] if step["conclusion"] == "failure"]
    where = f" in {', '.join(failed)}" if failed else ""
    return f"- {check['name']}: {_result(check)}{where} {check['html_url'] or ''}"


def _status_line(status: Item) -> str:
    details = filter(None, [status["state"], status["description"], status["target_url"]])
    return f"- {status['context']}: {' '.join(details)}"
