from argparse import Namespace
from textwrap import indent

from genie_agent.cli.display import print_json
from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.cli.link import call_if_running, query


def run(arguments: Namespace) -> int:
    if (arguments.action == "list") != (arguments.change is None):
        raise UsageError("`approve` and `revert` take a change's number, and `list` takes none.")
    if arguments.action == "list":
        changes = query(arguments.config, "list_changes", {})["changes"]
    else:
        request = {"change": arguments.change, "decision": arguments.action}
        if (reply := call_if_running(arguments.config, "decide_change", request)) is None:
            raise CommandFailed("genie-root is not running. Start it, and try again.")
        changes = reply["changes"]
    if arguments.json:
        print_json(changes)
        return 0
    for change in changes:
        until = f" until {change['until']}" if change["until"] else ""
        print(f"{change['id']}  {change['direction']}, {change['state'].replace('_', ' ')}{until}")
        print(indent("\n".join([change["diff"], change["grounds"], change["effect"]]), "    "))
    if not changes:
        print("The governor has proposed nothing.")
    return 0
