"""git_clone.py TASK: brings a mirror up to one commit, and prints what it did."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

# Files are shown as they were committed, whatever the repository's .gitattributes asks for.
_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding !diff\n"


def git(task: dict[str, Any], *arguments: str, check: bool = True) -> str:
    done = subprocess.run([task["git"], *arguments], stdout=subprocess.PIPE)
    if check and done.returncode:
        sys.exit(done.returncode)
    return done.stdout.decode(errors="replace").strip()


def resolve(task: dict[str, Any]) -> tuple[str, str | None, str]:
    """The commit, its ref if it has one, and the part of the written ref that is a path."""
    segments = task["ref"].split("/")
    if re.fullmatch("[0-9a-f]{40}", segments[0]):
        return segments[0], None, "/".join(segments[1:])
    prefixes = ["/".join(segments[:end]) for end in range(len(segments), 0, -1)]
    listed = git(task, "ls-remote", "--symref", "--", task["url"], "HEAD", *filter(None, prefixes))
    pairs = [line.split("\t") for line in listed.splitlines()]
    commits = {name: value for value, name in pairs if not value.startswith("ref: ")}
    if segments[0] in ("", "HEAD") and "HEAD" in commits:
        branch = next((value[5:] for value, _ in pairs if value.startswith("ref: ")), "HEAD")
        return commits["HEAD"], branch, "/".join(segments[1:])
    # A branch's name may hold slashes, so the longest that exists wins.
    for prefix in prefixes:
        for name in (f"refs/heads/{prefix}", f"refs/tags/{prefix}", prefix):
            if name in commits:
                return commits[name], name, task["ref"][len(prefix) + 1 :]
    if re.fullmatch("[0-9a-f]{7,39}", segments[0]):
        return segments[0], None, "/".join(segments[1:])
    sys.exit("fatal: the repository has no such branch or tag")


def fetch(task: dict[str, Any], commit: str, ref: str | None) -> str:
    def complete() -> str:
        """Only a commit that a kept ref vouches for; an interrupted fetch leaves loose ends."""
        found = git(task, "rev-parse", "-q", "--verify", f"{commit}^{{commit}}", check=False)
        return found and git(task, "for-each-ref", "--count=1", "--contains", found) and found

    wanted = [f"+{ref}:refs/kept/{commit}"] if ref else []
    wanted += [f"+{commit}:refs/kept/{commit}"] if len(commit) == 40 else []
    for refspec in [*wanted, "+refs/heads/*:refs/heads/*"]:
        if found := complete():
            return found
        git(task, "fetch", "--quiet", "--no-tags", "--", task["url"], refspec, check=False)
    return complete() or sys.exit("fatal: that commit could not be fetched")


if __name__ == "__main__":
    task = json.loads(sys.argv[1])
    mirror = Path(os.environ["GIT_DIR"])
    for stale in mirror.rglob("*.lock"):  # Root lets one job at a time write here.
        stale.unlink()
    git(task, "init", "--quiet", "--bare", "--template=")
    (mirror / "info").mkdir(exist_ok=True)
    (mirror / "info/attributes").write_text(_ATTRIBUTES)
    commit, ref, path = resolve(task)
    commit = fetch(task, commit, ref)
    print(json.dumps({"revision": commit, "ref": ref or "", "path": path}))
