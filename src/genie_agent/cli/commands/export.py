import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.link import query


def run(arguments: Namespace) -> int:
    folder, written, unread = Path(arguments.folder).absolute(), 0, 0
    os.umask(0o077)  # It holds people's text.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for transcript in _transcripts(arguments.config):
            # The suffix is ours alone, so no file of the operator's is replaced or removed.
            file = folder / f"{transcript['thread']}.thread.txt"
            if problem := transcript["problem"]:
                print(f"genie: {file.name}: the archive fails: {problem}", file=sys.stderr)
                unread += 1
                continue
            file.unlink(missing_ok=True)
            if transcript["text"]:
                file.write_text(transcript["text"], encoding="utf-8")
                written += 1
    except OSError as error:
        raise CommandFailed(f"cannot write {error.filename or folder}: {error.strerror}.") from None
    print(f"Wrote {written:,} transcript{'' if written == 1 else 's'} to {folder}.")
    return 1 if unread else 0


def _transcripts(config: str | None) -> Iterator[dict[str, Any]]:
    after = ""
    while page := query(config, "export", {"after": after})["transcripts"]:
        yield from page
        after = page[-1]["thread"]
