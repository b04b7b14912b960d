import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from genie_agent.cli.display import print_json
from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.link import call_if_running
from genie_agent.config import locate
from genie_agent.core import hits


def run(arguments: Namespace) -> int:
    found = _search(arguments.config, arguments.text)
    if arguments.json:
        print_json(found)
    elif found:
        print(*map(hits.describe, found), sep="\n\n")
    else:
        print("Nothing matches.", file=sys.stderr)
    return 0


def _search(file: str | None, text: str) -> list[dict[str, Any]]:
    # There, only root's user can read the index.
    if locate.is_system(file) and (reply := call_if_running(file, "search", {"text": text})):
        return list(reply["hits"])
    from genie_agent.root.knowledge.index.search import NO_INDEX, search
    from genie_agent.root.knowledge.index.store import Index

    index = Index(Path(locate.absolute(str(locate.read(file)["state_dir"]), file)))
    if not index.about():
        raise CommandFailed(NO_INDEX)
    return search(index, text)
