import sys
from argparse import Namespace

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.link import call_if_running
from genie_agent.core.text import printable


def run(arguments: Namespace) -> int:
    update = {"next": 0, "working": True}
    while update["working"]:
        request = {"thread": arguments.thread, "after": update["next"]}
        if (reply := call_if_running(arguments.config, "watch", request)) is None:
            raise CommandFailed("genie-root is not running.")
        for line in reply["lines"]:
            print(printable(line), flush=True)
        update = reply
    print("The expert is not working on this thread now.", file=sys.stderr)
    return 0
