from argparse import Namespace

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.link import query


def run(arguments: Namespace) -> int:
    pattern = arguments.pattern.strip().lower()
    before = query(arguments.config, "list_blocks", {})["patterns"]
    query(arguments.config, "unblock", {"pattern": pattern})
    if pattern not in before:
        raise CommandFailed(f"{pattern} was not blocked. `genie block` lists what is.")
    print(f"Unblocked {pattern}.")
    return 0
