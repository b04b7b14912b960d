"""Searches files with ripgrep, and shows only what matches once a file is redacted."""

import itertools
import re
import subprocess
from collections.abc import Iterable, Iterator
from subprocess import DEVNULL, PIPE

from genie_agent.core.errors import Refused
from genie_agent.core.redactor import Redactor
from genie_agent.core.text import printable
from genie_agent.readers.files import fit

_OPTIONS = (
    *("--no-config", "--no-ignore", "--hidden", "--text", "--crlf", "--no-mmap", "--no-messages"),
    *("--sort=path", "--with-filename", "--null", "--line-number", "--trim"),
    *("--max-columns=300", "--max-columns-preview"),
)
# People escape any mark, and leave Nix's braces bare. ripgrep's own syntax allows neither.
_LOOSE = re.compile(r"\\([!-/:-@\[-`{-~ ])|(\\[pPx]\{\w+\}|\{\d+(?:,\d*)?\})|(\{)")


def grep(
    top: str, start: str, rg: str, redactor: Redactor, pattern: str, prefix: str, room: int
) -> str:
    """`prefix` stands before each path that is shown."""
    pattern = _LOOSE.sub(lambda m: m[2] or rf"\x{ord(m[1] or m[3]):02x}", pattern)
    # No line is shown in under four bytes, so more than this could never fit.
    command = [rg, *_OPTIONS, f"--max-count={room // 4}", f"--regexp={pattern}"]

    def lines(matches: Iterable[tuple[bytes, bytes]]) -> Iterator[str]:
        for path, own in itertools.groupby(matches, key=lambda match: match[0]):
            with open(top.encode() + b"/" + path, "rb") as file:
                data = file.read()
            if b"\0" in data:
                continue
            if (clean := redactor.redact_file(data)) != data:
                again = subprocess.run([*command, "-"], input=clean, stdout=PIPE)
                own = _matches(iter(again.stdout.split(b"\n")[:-1]))
            name = prefix + path.removeprefix(b"./").decode(errors="replace")
            for _, match in own:
                number, _, text = printable(match.decode(errors="replace")).partition(":")
                yield f"{name}:{number}: {text.strip()}"

    everywhere = [*command, f"./{start}"]
    with subprocess.Popen(everywhere, cwd=top, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as search:
        assert search.stdout
        assert search.stderr
        output = (line.removesuffix(b"\n") for line in search.stdout)
        if found := fit(lines(_matches(output)), room, "narrow the pattern or the path"):
            search.kill()
        elif search.stderr.read():
            advice = "Escape any of ()[]*+?, and match within one line."
            raise Refused("invalid", f"That is not a valid regular expression. {advice}")
    return found


def _matches(lines: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each match's file, and its `number:text`."""
    for line in lines:
        while b"\0" not in line:  # The file's name holds a line break.
            line += b"\n" + next(lines)
        path, _, match = line.partition(b"\0")
        yield path, match
