"""Git's account of a mirror, redacted.

Git shows pieces of files, in which a secret may lack the lines that give it away. So each file
is redacted whole, and its lines replace those that git shows.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from subprocess import PIPE, STDOUT

from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.readers.files import fit

_MARGIN = b"+- \t"
_BLOBS = re.compile(rb"index ([0-9a-f,]{40,})\.\.([0-9a-f]{40,})")
# After it git repeats the start of some earlier line.
_HUNK = re.compile(rb"@@+ [-+\d, ]+ @@+")
_BLAMED = re.compile(rb"(\^?[0-9a-f]+ .*?\b\d+\) )(.*)", re.DOTALL)


def read(
    mirror: str,
    git: str,
    env: Mapping[str, str],
    redactor: Redactor,
    arguments: list[str],
    room: int,
) -> str:
    """For `grep`, `arguments` hold -z and -n. For `blame`, they end in REVISION -- PATH."""
    env = {**env, "GIT_DIR": mirror}
    seen: set[bytes] = set()
    cleaned: dict[bytes, bytes] = {}

    def learn(blob: bytes, *, may_be_other: bool = False) -> None:
        if blob in seen:
            return
        seen.add(blob)
        command = [git, "cat-file", "blob", os.fsdecode(blob)]
        done = subprocess.run(command, env=env, capture_output=True)
        if done.returncode and not may_be_other:
            raise Refused("invalid", "Name one revision, and give the path from the top as path.")
        if (clean := redactor.redact_file(done.stdout)) != done.stdout:
            cleaned.update(_changed_lines(done.stdout, clean))

    def shown(line: bytes) -> bytes:
        start = b""
        if arguments[0] == "grep" and line.count(b"\0") >= 2:
            blob, number, line = line.split(b"\0", 2)
            learn(blob)
            start = b"%s:%s:" % (blob.partition(b":")[2], number)
        elif arguments[0] == "blame" and (blamed := _BLAMED.match(line)):
            learn(f"{arguments[-3]}:{arguments[-1]}".encode())
            start, line = blamed.groups()
        elif blobs := _BLOBS.match(line):
            for blob in (*blobs[1].split(b","), blobs[2]):
                learn(blob, may_be_other=True)  # A submodule's commit.
        elif hunk := _HUNK.match(line):
            return hunk[0]
        text = line.rstrip().lstrip(_MARGIN)
        return start + (line.replace(text, cleaned[text]) if text in cleaned else line)

    if arguments[0] == "show":  # REVISION:PATH, or a blob's own name.
        learn(arguments[arguments.index("--") - 1].encode(), may_be_other=True)
    command = [git, "--no-pager", "--literal-pathspecs", *arguments]
    with subprocess.Popen(command, env=env, stdout=PIPE, stderr=STDOUT) as process:
        lines, size = [], 0
        for line in process.stdout or ():
            lines.append(shown(line.removesuffix(b"\n")))
            # Far more than is shown, so that the redactor sees a commit message's key whole.
            if (size := size + len(line)) > room + 64 * 1024:
                break
        process.kill()
    text = redactor.redact(printable(b"\n".join(lines).decode(errors="replace")))
    return fit(text.splitlines(), room, "name a path")


def _changed_lines(data: bytes, clean: bytes) -> Iterator[tuple[bytes, bytes]]:
    after = clean.split(b"\n")
    for number, line in enumerate(data.split(b"\n")):
        # A file that the redactor withholds whole comes back as one line.
        if line != (new := after[min(number, len(after) - 1)]):
            yield line.rstrip().lstrip(_MARGIN), new.rstrip().lstrip(_MARGIN)
