from argparse import Namespace

from genie_agent.cli.display import print_json
from genie_agent.cli.link import query


def run(arguments: Namespace) -> int:
    tallies = query(arguments.config, "read_stats", {})["tallies"]
    if arguments.json:
        print_json(tallies)
        return 0
    for subject, counts in tallies.items():
        print(f"{subject:<20}", ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    if not tallies:
        print("Nothing has been asked yet.")
    return 0
