from argparse import Namespace

from genie_agent.cli.link import query


def run(arguments: Namespace) -> int:
    if arguments.pattern is not None:
        query(arguments.config, "block", {"pattern": arguments.pattern})
        print(f"Blocked {arguments.pattern.strip().lower()}.")
        return 0
    blocks = query(arguments.config, "list_blocks", {})
    lines = blocks["patterns"] + [f"{each} (in [people])" for each in blocks["configured"]]
    print("\n".join(lines) or "Nobody is blocked.")
    return 0
