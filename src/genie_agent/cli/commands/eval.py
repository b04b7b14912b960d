import sys
from argparse import Namespace

from genie_agent.cli.display import print_json
from genie_agent.cli.link import query
from genie_agent.cli.snapshot import pack_flake


def run(arguments: Namespace) -> int:
    flake = pack_flake(arguments.flake, arguments.config)
    result = query(arguments.config, "evaluate", {"flake": flake})
    if arguments.json:
        print_json(result)
    else:
        print(*filter(None, (result["stderr_tail"], result["stdout_tail"])), sep="\n", flush=True)
        limit = f", limit hit: {result['limit_hit']}" if result["limit_hit"] else ""
        status = f"exit status {result['exit']}{limit}"
        print(result["summary"], *result["remarks"], status, sep="\n", file=sys.stderr)
    return 1 if result["exit"] else 0
