"""Puts a fix into the files that it was made for. genie-root saw them with secrets replaced."""

import base64
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from genie_agent.cli.errors import CommandFailed
from genie_agent.core.diff import Matcher

_WORDS = re.compile(r"""[\s"';]|[^\s"';]+""")


def write_back(
    top: Path, sent: Iterable[Mapping[str, str]], fixed: Mapping[str, Sequence[str]]
) -> None:
    """Every file or none. `fixed` has the text of each as genie-root saw it, and as it left it."""
    originals = {x["path"]: base64.b64decode(x["base64"]) for x in sent if x["path"] in fixed}
    ready: dict[Path, str] = {}
    try:
        for name, (seen, edited) in fixed.items():
            if name not in originals:
                raise CommandFailed(
                    f"the fix is for {name}, which was not sent. Nothing was written."
                )
            real = originals[name].decode(errors="surrogateescape")
            text = _with_real_text(name, real, seen, edited)
            ready[top / name] = _beside(top / name, text.encode(errors="surrogateescape"))
        for name, data in originals.items():
            if (top / name).read_bytes() != data:
                raise CommandFailed(
                    f"{name} has changed meanwhile. Nothing was written; try again."
                )
        for file, temporary in ready.items():
            os.replace(temporary, file)
    except OSError as error:
        raise CommandFailed(f"cannot write in {top}: {error.strerror}.") from None
    finally:
        for temporary in ready.values():
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary)


def _with_real_text(name: str, real: str, seen: str, edited: str) -> str:
    """Lines that the fix leaves alone come from the real file. In others, stand-ins give way."""
    lines = [text.splitlines(keepends=True) for text in (real, seen, edited)]
    refusal = CommandFailed(f"the fix is too close to a secret in {name}. Apply it by hand.")
    if real == seen:
        return edited
    if len(lines[0]) != len(lines[1]):
        raise refusal
    steps = Matcher(lines[1], lines[2], autojunk=False).get_opcodes()
    secrets: dict[str, str] = {}
    for _, start, stop, _, _ in (step for step in steps if step[0] != "equal"):
        true, shown = (_WORDS.findall("".join(each[start:stop])) for each in lines[:2])
        if len(true) != len(shown):
            raise refusal
        for word, stand_in in zip(true, shown, strict=True):
            if word != stand_in and secrets.setdefault(stand_in, word) != word:
                raise refusal
    pieces: list[str] = []
    for step, start, stop, new_start, new_stop in steps:
        words = _WORDS.findall("".join(lines[2][new_start:new_stop]))
        pieces += lines[0][start:stop] if step == "equal" else [secrets.get(x, x) for x in words]
    text = "".join(pieces)
    if any(stand_in in text and stand_in not in real for stand_in in secrets):
        raise refusal
    return text


def _beside(file: Path, data: bytes) -> str:
    """A new file that can take that one's place in one step."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        if os.geteuid() == 0:
            os.chown(name, file.stat().st_uid, file.stat().st_gid)
        shutil.copymode(file, name)
    except BaseException:
        os.unlink(name)
        raise
    return name
